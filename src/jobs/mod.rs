//! The kinds of test, a file each.
//!
//! A job has two halves. `run` is the test: it asks a worker, and never calls the op's closure. `work` is the
//! worker's answer.

pub mod bench;
pub mod calibrate;
pub mod check;
pub mod code;
pub mod fingerprint;
pub mod fuzz;
pub mod golden;
pub mod launches;
pub mod options;
pub mod perf;
pub mod profile;
pub mod race;
pub mod time;

use crate::{
    base::{Error, Result, closure},
    op::Op,
    run::{Workbench, protocol::Task},
};
use serde::Serialize;

/// Does one task in a worker.
pub fn work(bench: &Workbench, op: &Op, task: &Task) -> Result<serde_json::Value> {
    closure::set_limit(bench.time_limit(op));
    match task {
        Task::Check { shape, seed, care } => json(check::work(bench, op, shape, *seed, care)),
        Task::Golden { shape, care } => json(golden::work(bench, op, shape, care)),
        Task::Perf { shape, force_timing, set_aside } => {
            json(perf::work(bench, op, shape, *force_timing, set_aside.as_deref()))
        }
        Task::Fingerprint { kind, shape, targets } => json(fingerprint::work(bench, op, *kind, shape, targets)),
        Task::Inspect(question) => fingerprint::answer(bench, op, question),
        Task::Record { shape, target, facts } => json(fingerprint::record(bench, op, shape, target, facts)),
        Task::Time { shape, precision, timer } => json(time::work(bench, op, shape, *precision, *timer)),
        Task::Calibrate { shape, series } => json(calibrate::work(bench, op, shape, series)),
        Task::Outline { shapes } => json(bench::outline::work(bench, op, shapes)),
        Task::Bench { shape, arm, effort, is_rerun } => {
            let pass = if *is_rerun { bench::Pass::Rerun } else { bench::Pass::First };
            json(bench::work(bench, op, shape, arm, *effort, pass))
        }
        Task::DeviceCopy => json(bench::device_copy(bench)),
        Task::Capacity => json(bench.device().and_then(|device| device.capacity())),
        Task::Profile { shape, arm, interval } => json(profile::work(bench, op, shape, arm, *interval)),
        Task::Expose { shape, arm, interval, evict } => json(profile::expose(bench, op, shape, arm, *interval, *evict)),
        Task::Tune(task) => race::work(bench, op, task),
        Task::Launches => json(launches::work(bench, op)),
        Task::Open => json(bench.device().map(|device| device.info())),
        Task::Code => json(code::work(bench, op)),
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
