//! The flags that make a [`Request`]. Flatten them into a command's arguments.

use super::{Batch, Constraint, Preset, Request, ShapeProduct};
use kernelgate::internal::Effort;
use kernelgate_core::{base::Result, plan::ElementType};

/// Which ops, and at which shapes.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct CellArgs {
    /// Only ops of this name, or whose names contain it
    #[arg(long = "op", value_name = "FILTER", value_delimiter = ',', help_heading = "Grid")]
    pub ops: Vec<String>,
    /// Only these element types, as in f32,f16
    #[arg(long = "dtype", value_name = "TYPES", value_delimiter = ',', value_parser = dtype, help_heading = "Grid")]
    pub dtypes: Vec<ElementType>,
    /// How much of each op's grid [default: quick]
    #[arg(long, value_enum, ignore_case = true, help_heading = "Grid")]
    pub preset: Option<Preset>,
    /// Replace these axes in the ops that have them, as in "rows=4096 cols=64:4096"; may be repeated
    #[arg(long, help_heading = "Grid")]
    pub shapes: Vec<ShapeProduct>,
    /// The shapes that ops have given these names
    #[arg(long = "case", value_name = "NAME", value_delimiter = ',', help_heading = "Grid")]
    pub cases: Vec<String>,
    /// The batch axis: sizes as in 1,64 or 1:4096, `ladder` for 1, 4, 16 and on while they fit, or `max`
    #[arg(long, value_name = "SIZES|ladder|max", help_heading = "Grid")]
    pub batch: Option<Batch>,
    /// What a cell's buffers must fit; alone, it implies --batch max [default for `max` and `ladder`: 1]
    #[arg(long, value_name = "GIB", help_heading = "Grid")]
    pub mem_gib: Option<f64>,
    /// Only shapes for which this holds, as in "m >= n" or "m*n <= 2^24"; may be repeated
    #[arg(long = "where", value_name = "CONSTRAINT", help_heading = "Grid")]
    pub constraints: Vec<Constraint>,
}

/// The cells, their arms, and how much to sample each.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct GridArgs {
    #[command(flatten)]
    pub cells: CellArgs,
    /// Only these arms: resident, host-fed, graph, cpu, variant[:NAME], vendor[:NAME]
    #[arg(long = "arm", value_name = "ARMS", value_delimiter = ',', help_heading = "Grid")]
    pub arms: Vec<String>,
    /// Runs before the first sample [default: automatic]
    #[arg(long, value_name = "N", help_heading = "Sampling")]
    pub warmup: Option<usize>,
    /// Samples of each arm [default: until the median is steady]
    #[arg(long, value_name = "N", help_heading = "Sampling")]
    pub repeats: Option<usize>,
    /// Runs in one sample, back to back; the later ones find a warm cache [default: 1]
    #[arg(long, value_name = "N", help_heading = "Sampling")]
    pub steps: Option<usize>,
    /// The longest that one call of the CPU arm may take [default: 2]
    #[arg(long, value_name = "SECONDS", help_heading = "Sampling")]
    pub cpu_seconds: Option<u64>,
}

impl CellArgs {
    pub fn request(&self) -> Result<Request> {
        GridArgs { cells: self.clone(), ..GridArgs::default() }.request()
    }
}

impl GridArgs {
    /// Whether the user gave none of these flags.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn request(&self) -> Result<Request> {
        let Self { cells, arms, warmup, repeats, steps, cpu_seconds } = self.clone();
        let CellArgs { ops, dtypes, preset, shapes, cases, batch, mem_gib, constraints } = cells;
        let trimmed = |texts: Vec<String>| texts.iter().map(|text| text.trim().to_owned()).collect();
        let request = Request {
            ops: trimmed(ops),
            dtypes,
            arms: trimmed(arms),
            preset: preset.unwrap_or_default(),
            shapes,
            cases: trimmed(cases),
            batch,
            mem_gib,
            constraints,
            effort: Effort { warmup, repeats, steps, cpu_seconds },
            ..Request::default()
        };
        request.validate().map(|()| request)
    }
}

fn dtype(text: &str) -> Result<ElementType, serde_json::Error> {
    serde_json::from_value(text.trim().to_ascii_lowercase().into())
}
