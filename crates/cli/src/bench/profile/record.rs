//! A profile as it is stored, and as `--json` prints it.

use crate::output::clock;
use kernelgate_core::{
    base::{
        Error,
        units::{Micros, Percent},
    },
    plan::{CaseId, sweep::ArmId},
};
use serde::{Deserialize, Serialize};
use std::fmt;

pub const FORMAT: u32 = 1;

/// Where the time of one arm of a cell goes, by each tool that was run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub format: u32,
    pub subject: Subject,
    /// The GPU's model.
    pub device: Option<String>,
    /// When it was made, in seconds since 1970.
    pub at: u64,
    pub breakdown: Option<Breakdown>,
    pub nsys: Option<NsysSummary>,
    pub ncu: Option<NcuSummary>,
    /// What was asked for and is missing.
    pub gaps: Vec<Gap>,
    /// The names of the trace and of the tools' own reports, which lie beside the profile.
    pub files: Vec<String>,
}

/// What was profiled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Subject {
    Cell {
        package: String,
        case: CaseId,
        arm: ArmId,
    },
    /// The name of a file that nsys or ncu made elsewhere.
    Export(String),
}

/// What kernelgate measured itself. A step is one run of all the arm's stages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Breakdown {
    pub output: Output,
    /// The number of steps in each measured interval.
    pub steps: usize,
    /// The median step, with no tracing.
    pub wall: Micros,
    /// What is paid once, in order. None of it is in any other figure.
    pub startup: Vec<Phase>,
    /// In the order in which they first ran.
    pub stages: Vec<StageCost>,
    /// `None` without CUPTI.
    pub traced: Option<Traced>,
    /// Why the figures may be off.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// Whether the profiled arm's output was right.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Output {
    Verified,
    /// No reference or predicate ran.
    Unverified,
    Wrong(String),
}

/// One part of the start-up, such as compiling or the first launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Phase {
    pub name: String,
    pub time: Micros,
}

/// What all the stages, kernels or calls of one name took.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub name: String,
    /// How many a step has, on average.
    pub count: f64,
    /// The median time of one of them.
    pub median: Micros,
    /// Their share of the wall time of the interval that they were seen in.
    pub share: Percent,
}

/// The time of one stage, in all and split between the host and the GPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StageCost {
    /// From the end of the stage before until both the host and the GPU have finished this one. Without CUPTI, the
    /// host waits for the GPU after each stage to learn that.
    #[serde(flatten)]
    pub cost: Cost,
    /// The median time that the host was in it.
    pub host: Micros,
    /// The median time that the GPU worked for it. `None` without CUPTI.
    pub gpu: Option<Micros>,
}

/// What the GPU did in an interval of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Traced {
    /// The median step, which tracing lengthens.
    pub wall: Micros,
    /// The share of that interval in which any kernel, copy or memset ran.
    pub busy: Percent,
    /// The most expensive first.
    pub kernels: Vec<Cost>,
    /// Copies by direction, and memsets.
    pub transfers: Vec<Cost>,
    pub per_step: PerStep,
}

/// Averages, so that what happens on some steps only shows as a fraction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PerStep {
    pub kernels: f64,
    pub copies: f64,
    pub memsets: f64,
    pub synchronisations: f64,
    pub allocations: f64,
}

/// What Nsight Systems saw.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NsysSummary {
    /// The name of the NVTX ranges that the summary is kept to. `None` for a whole export, which counts as one step.
    pub range: Option<String>,
    /// How many ranges have that name.
    pub steps: usize,
    /// The median range.
    pub wall: Micros,
    /// The most expensive first, here and in `calls`.
    pub kernels: Vec<Cost>,
    pub calls: Vec<Cost>,
}

/// What Nsight Compute saw.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NcuSummary {
    /// In the order of their first launches.
    pub kernels: Vec<Counters>,
}

/// The medians over a kernel's launches. A metric that was not collected is `None`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    pub name: String,
    pub launches: usize,
    pub time: Option<Micros>,
    /// A share of the peak, as `sm_throughput` is.
    pub dram_throughput: Option<Percent>,
    pub sm_throughput: Option<Percent>,
    /// The achieved one.
    pub occupancy: Option<Percent>,
    pub l1_hit_rate: Option<Percent>,
}

/// A part of a profile that is missing, with the reason and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    pub source: Source,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// The tool or step whose part of a profile is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// The arm itself did not run.
    Arm,
    Cupti,
    Nsys,
    Ncu,
}

impl Profile {
    /// One of this moment, with nothing in it yet.
    pub fn new(subject: Subject, device: Option<String>) -> Self {
        let (at, gaps, files) = (clock::now(), Vec::new(), Vec::new());
        Self { format: FORMAT, subject, device, at, breakdown: None, nsys: None, ncu: None, gaps, files }
    }
}

impl Gap {
    pub fn new(source: Source, Error { cause, next, .. }: Error) -> Self {
        Self { source, reason: cause, next }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cell { case, arm, .. } => write!(f, "{case}, {arm}"),
            Self::Export(name) => f.write_str(name),
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lack = match self.source {
            Source::Arm => "not run",
            Source::Cupti => "not traced",
            Source::Nsys => "no nsys summary",
            Source::Ncu => "no ncu summary",
        };
        write!(f, "{lack}: {}", self.reason)
    }
}
