//! The kinds of test, a file each.
//!
//! A job has two halves. `run` is the test: it asks a worker, and never calls the op's closure. `work` is the
//! worker's answer.

pub mod options;
pub mod test_kinds;
pub mod tools;

use crate::{
    base::{Error, Result, closure},
    case::WorkerState,
    op::Op,
    worker::protocol::Task,
};
use serde::Serialize;

/// Does one task in a worker.
pub fn work(worker: &WorkerState, op: &Op, task: &Task) -> Result<serde_json::Value> {
    closure::set_limit(worker.time_limit(op));
    match task {
        Task::Check { shape, seed, retry } => json(test_kinds::check::work(worker, op, shape, *seed, retry)),
        Task::Golden { shape, retry } => json(test_kinds::golden::work(worker, op, shape, retry)),
        Task::Perf { shape, force_timing, set_aside } => {
            json(test_kinds::perf::work(worker, op, shape, *force_timing, set_aside.as_deref()))
        }
        Task::Fingerprint { kind, shape, targets } => json(tools::fingerprint::work(worker, op, *kind, shape, targets)),
        Task::Inspect(question) => tools::fingerprint::answer(worker, op, question),
        Task::Record { shape, target, facts } => json(tools::fingerprint::record(worker, op, shape, target, facts)),
        Task::Time { shape, precision, timer } => {
            json(crate::timing::alone::work(worker, op, shape, *precision, *timer))
        }
        Task::Calibrate { shape, series } => json(tools::calibrate::work(worker, op, shape, series)),
        Task::Outline { shapes } => json(tools::bench::plan_only::work(worker, op, shapes)),
        Task::Bench { shape, arm, effort, is_rerun } => {
            let pass = if *is_rerun { tools::bench::Pass::Rerun } else { tools::bench::Pass::First };
            json(tools::bench::work(worker, op, shape, arm, *effort, pass))
        }
        Task::DeviceCopy => json(tools::bench::device_copy(worker)),
        Task::Capacity => json(worker.device().and_then(|device| device.capacity())),
        Task::Profile { shape, arm, interval } => json(tools::profile::work(worker, op, shape, arm, *interval)),
        Task::Expose { shape, arm, interval, evict } => {
            json(tools::profile::expose(worker, op, shape, arm, *interval, *evict))
        }
        Task::Tune(task) => tools::tune::work(worker, op, task),
        Task::Launches => json(tools::launches::work(worker, op)),
        Task::Open => json(worker.device().map(|device| device.info())),
        Task::Code => json(test_kinds::code::work(worker, op)),
    }
}

fn json(answer: Result<impl Serialize>) -> Result<serde_json::Value> {
    serde_json::to_value(answer?).map_err(|error| Error::usage(error.to_string()))
}

/// An axis that no case of a test reads is a slip of the pen, and only repeats the other cases.
fn require_read(unread_axes: &[String]) -> Result<()> {
    match unread_axes.first() {
        Some(axis) => Err(Error::usage(format!(
            "unknown axis `{axis}`: the shapes have it, but the op never reads it"
        ))
        .next(format!("remove it from the shapes, or read it with case.size(\"{axis}\") or case.choice(\"{axis}\")"))),
        None => Ok(()),
    }
}
