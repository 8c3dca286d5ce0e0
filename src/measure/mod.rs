//! The one sampler, and the way from its samples to a finding. Pure, apart from the [`SampleSource`] that it is given.
//!
//! `docs/verdicts.md` explains the method.

mod across;
mod decision;
mod estimate;
mod noise;
mod paired;
mod sampler;
pub mod selection;
mod series;
mod single;
mod statistics;
mod stored;
mod throughput;
mod timer;

pub use across::{MIN_ROUNDS, across_processes};
pub use decision::{Decision, decide};
pub use estimate::Estimator;
pub use paired::{PairedTiming, Round, TimingOutcome, compare, record};
pub use sampler::{Arm, SampleSource, StoppingRule};
pub use series::{Candidate, Series};
pub use single::{SingleTiming, counted, single};
pub use statistics::Interval;
pub use stored::{ControlTimes, StoredTime, against_stored};
pub use throughput::Throughput;
pub use timer::Timer;
