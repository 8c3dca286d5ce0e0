//! From a request to the cells that it names.

mod args;
mod batches;
mod choose;
mod constraint;
mod expand;
mod preview;
mod request;
mod shapes;
mod terms;
#[cfg(test)]
mod tests;

pub use args::{CellArgs, GridArgs};
pub use constraint::Constraint;
pub use expand::{expand, outlines};
pub use preview::GridPreview;
pub use request::{Preset, Request};
pub use terms::{Batch, ShapeProduct, Shard};

use super::manifest::Excluded;
use kernelgate::internal::Effort;
use kernelgate_core::{
    base::{Digest, Error, units::Bytes},
    plan::{
        OpId, Shape,
        sweep::{ArmId, CellPlan},
    },
};
use serde::Serialize;

/// A cell that needs more memory than any GPU has is refused at once, so it is estimated to take no time.
const MAX_GPU_MEMORY: Bytes = Bytes(192 << 30);
/// What a rerun costs, as a share of its row. It runs no reference.
pub const RERUN_COST: f64 = 0.5;

/// The cells that some requests name, and what was left out.
#[derive(Clone, Debug, Default, Serialize)]
pub struct GridPlan {
    /// By suite and op.
    pub cells: Vec<Cell>,
    pub excluded: Vec<Excluded>,
    /// What else was left out, and why.
    pub notes: Vec<String>,
}

/// An op at one shape.
#[derive(Clone, Debug, Serialize)]
pub struct Cell {
    /// Its position among the suites that were expanded.
    #[serde(skip)]
    pub suite: usize,
    pub package: String,
    pub op: OpId,
    pub shape: Shape,
    pub batch_axis: Option<String>,
    pub case: Option<String>,
    /// The arms that were asked for, in the order to run them.
    pub arms: Vec<ArmId>,
    /// An error where the op cannot describe this shape.
    pub outline: Result<CellPlan, Error>,
    pub effort: Effort,
    /// In how many more processes each of its rows is timed.
    pub reruns: usize,
}

impl GridPlan {
    pub fn rows(&self) -> usize {
        self.cells.iter().map(|cell| cell.arms.len()).sum()
    }

    /// A rough guess, for one GPU.
    pub fn seconds(&self) -> f64 {
        self.cells.iter().flat_map(|cell| cell.arms.iter().map(|arm| cell.seconds(arm) * cell.cost_with_reruns())).sum()
    }
}

impl Cell {
    /// The cell's identity, which equals `Row::cell` of its rows.
    pub fn key(&self) -> (&str, &OpId, &Shape) {
        (&self.package, &self.op, &self.shape)
    }

    pub fn sources(&self) -> Option<Digest> {
        self.outline.as_ref().ok().map(|outline| outline.sources)
    }

    /// A rough guess at what one arm's row will cost. A run corrects it by the rows that it has done.
    pub fn seconds(&self, arm: &ArmId) -> f64 {
        let Ok(CellPlan { device_bytes, work, .. }) = self.outline else { return 0.0 };
        if device_bytes > MAX_GPU_MEMORY {
            return 0.0;
        }
        let (bytes, flops) = (device_bytes.0 as f64, work.flops.unwrap_or(0) as f64);
        let Effort { warmup, repeats, steps, cpu_seconds } = self.effort;
        let one_run = match arm {
            ArmId::Cpu => (bytes / 1e9 + flops / 2e9).min(cpu_seconds.unwrap_or(2) as f64),
            ArmId::HostFed => 1e-4 + bytes / 2e10 + flops / 1e13,
            _ => 1e-4 + bytes / 1e12 + flops / 1e13,
        };
        let runs = warmup.unwrap_or(1) as f64 + repeats.unwrap_or(3) as f64 * steps.unwrap_or(1) as f64;
        // Each arm is verified, which reads its results back and compares them.
        0.1 + bytes / 5e8 + one_run * runs
    }

    /// What a row costs with its reruns, as a multiple of what it costs alone.
    pub fn cost_with_reruns(&self) -> f64 {
        1.0 + RERUN_COST * self.reruns as f64
    }

    /// Whether the cell belongs to a shard. Only its name decides, so that it stays with its machine when a request
    /// grows.
    fn is_in(&self, shard: Shard) -> bool {
        let name = Digest::of_parts([self.package.clone(), self.op.to_string(), self.shape.sorted().to_string()]);
        name.to_u64() % shard.count + 1 == shard.index
    }
}
