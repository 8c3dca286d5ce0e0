//! Timing one build of a case with no baseline, for `cargo kernelgate ab`, which compares the times of two builds.

use crate::{
    base::{Result, units::Percent},
    case::WorkerState,
    measure::Timer,
    op::Op,
    plan::Shape,
    timing::alone::{self, Sampled},
    worker::protocol::Task,
};
use serde::{Deserialize, Serialize};

/// Verifies and times one case, and counts its launches and copies.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TimeTask {
    pub shape: Shape,
    /// Sampling ends once the time is known this well. `None` takes the op's budget.
    pub precision: Option<Percent>,
    /// Replaces the timer that suits the case.
    pub timer: Option<Timer>,
}

impl Task for TimeTask {
    const NAME: &str = "time";
    type Answer = Sampled;

    fn work(&self, worker: &WorkerState, op: &Op) -> Result<Self::Answer> {
        alone::work(worker, op, &self.shape, self.precision, self.timer)
    }
}
