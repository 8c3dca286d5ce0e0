//! What a run is asked to measure. The flags, the dashboard and `campaign.json` all use this one type.

use super::{Batch, Constraint, ShapeProduct, Shard};
use kernelgate::internal::Effort;
use kernelgate_core::{
    base::{Error, Result, units::Bytes},
    plan::{ElementType, sweep::ArmId},
};
use serde::{Deserialize, Serialize};

/// The ops, shapes, arms and sampling that a run is asked for. An empty list means all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    pub packages: Vec<String>,
    /// An op's whole name, or part of `name::dtype`.
    pub ops: Vec<String>,
    pub dtypes: Vec<ElementType>,
    /// Arms, or `variant` or `vendor` for all of that kind.
    pub arms: Vec<String>,
    pub preset: Preset,
    /// Each replaces those axes of the ops that have them all.
    pub shapes: Vec<ShapeProduct>,
    pub cases: Vec<String>,
    pub batch: Option<Batch>,
    pub mem_gib: Option<f64>,
    pub constraints: Vec<Constraint>,
    pub effort: Effort,
    /// Gives each cell a fresh process.
    pub isolate: bool,
    pub shard: Option<Shard>,
    /// In how many more processes each row is timed. `None` is the usual number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reruns: Option<u8>,
}

/// How much of each op's declared grid a request takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    /// Each op's smallest size, at its smallest batch
    Smoke,
    /// Its smallest, middle and largest size, at its largest batch
    #[default]
    Quick,
    /// Every size, at the largest batch that fits --mem-gib
    Saturation,
    /// Every size and batch that it declares, and its named cases
    Full,
}

impl Request {
    /// What a batch that is found by search must fit, where `mem_gib` is not given.
    const USUAL_MEMORY: Bytes = Bytes(1 << 30);

    pub fn validate(&self) -> Result<()> {
        if self.mem_gib.is_some_and(|gib| !(gib > 0.0 && gib <= 1e6)) {
            return Err(Error::usage("--mem-gib must be above 0, and at most a million").next("give GiB, such as 0.5"));
        }
        if self.ops.iter().any(|filter| filter.trim().is_empty()) {
            return Err(Error::usage("a filter is blank").next("give part of an op's name, or no filter for all"));
        }
        let mut named = self.arms.iter().filter(|arm| !matches!(arm.as_str(), "variant" | "vendor"));
        named.try_for_each(|arm| arm.parse::<ArmId>().map(drop))?;
        self.effort.validate()
    }

    pub(super) fn takes_arm(&self, arm: &ArmId) -> bool {
        self.arms.is_empty() || self.arms.iter().any(|filter| names(filter, arm))
    }

    /// `None` leaves the batches to the op and the preset.
    pub(super) fn batch(&self) -> Option<Batch> {
        let fills = self.mem_gib.is_some() || self.preset == Preset::Saturation;
        self.batch.clone().or(fills.then_some(Batch::Largest))
    }

    pub(super) fn memory(&self) -> Bytes {
        self.mem_gib.map_or(Self::USUAL_MEMORY, |gib| Bytes((gib * f64::from(1 << 30)) as u64))
    }
}

pub(super) fn names(filter: &str, arm: &ArmId) -> bool {
    let name = arm.to_string();
    name == filter || name.split(':').next() == Some(filter)
}
