//! The statistics of timing: when to stop sampling, and what the samples say. Nothing here touches a GPU or a file.
//!
//! Samples come from a [`SampleSource`]. [`single()`] estimates one time, and [`compare`] a candidate's against its
//! baseline's. [`decide`] joins repeated comparisons into one outcome. [`against_stored`] and [`across_processes`]
//! compare times that were not taken together, and [`selection`] picks the fastest of many candidates.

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
