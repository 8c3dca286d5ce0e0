//! An arm run one stage at a time, for a profile.

use super::{InputSource, trace::Recording};
use crate::{
    base::Result,
    plan::{Plan, Step},
};
use std::ops::Range;

/// Set in a worker that nsys or ncu has started, to the folder that holds its request. A process can have one
/// profiler, so we then leave CUPTI alone.
pub(crate) const UNDER_PROFILER: &str = "KERNELGATE_UNDER_PROFILER";

/// Runs an arm one stage at a time, so that a profile can tell the stages apart. A *step* is one run of them all.
pub trait ProfileRunner {
    fn stages(&self) -> Vec<&str>;

    /// Puts the buffers back, waits for the GPU, and starts the time limit of a step. With `evict` a kernel of ours
    /// also empties the cache, unless the settings want it warm.
    fn restore(&mut self, evict: bool) -> Result<()>;

    /// Does the host's part of a stage.
    fn queue(&mut self, stage: usize) -> Result<()>;

    /// Waits for every stream.
    fn wait_until_idle(&mut self) -> Result<()>;

    /// The host's time. While tracing, it is on the clock of the records.
    fn now_ns(&self) -> Result<u64>;

    /// Records all that the GPU does and every call to CUDA.
    fn start_tracing(&mut self) -> Result<()>;

    fn stop_tracing(&mut self);

    /// What was recorded since the last call. The GPU must be idle.
    fn drain(&mut self) -> Result<Recording>;

    /// Tells nsys or ncu to start or stop collecting.
    fn switch_profiler(&mut self, on: bool) -> Result<()>;
}

/// What one stage of a profile queues.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Upload,
    /// Positions among the plan's steps that do anything.
    Steps(Range<usize>),
    Graph,
    Download,
}

impl Part {
    /// The stages of a plan that is fed in this way, with their names.
    pub fn all(plan: &Plan, input_source: InputSource) -> Vec<(&str, Self)> {
        let mut reached = 0;
        let own = plan.stages().into_iter().filter_map(|(name, steps)| {
            let is_idle = |step: &&Step| matches!(step, Step::Copy { bytes: 0, .. } | Step::Memset { bytes: 0, .. });
            let first = reached;
            reached += plan.steps[steps].iter().filter(|step| !is_idle(step)).count();
            (first < reached).then_some((name, Self::Steps(first..reached)))
        });
        match input_source {
            InputSource::Resident => own.collect(),
            InputSource::Host => {
                [("upload", Self::Upload)].into_iter().chain(own).chain([("download", Self::Download)]).collect()
            }
            InputSource::Graph => vec![("graph", Self::Graph)],
        }
    }
}
