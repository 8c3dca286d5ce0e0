//! The jobs: each kind of test, and each thing that the command line asks of a worker.
//!
//! A job has two halves, in two processes. `run` is the client: it sends tasks, and never calls the op's closure.
//! The `work` of each [`Task`] runs in the worker, where a crash ends only that process.

pub(crate) mod options;
pub(crate) mod recording;
pub(crate) mod test_kinds;
pub(crate) mod tools;

use crate::{
    base::{Error, Result, closure},
    case::WorkerState,
    op::Op,
    worker::protocol::{Request, Task},
};
use serde_json::Value;
use test_kinds::{check, code, coverage, golden, perf};
use tools::{bench, calibrate, device, fingerprint, launches, profile, time, tune};

/// Answers a request if its task is of one type.
type Handler = fn(&Request, &WorkerState, &Op) -> Option<Result<Value>>;

const fn entry<T: Task>() -> (&'static str, Handler) {
    (T::NAME, Request::answer_if::<T>)
}

/// Every task of the worker protocol, by name. `tests/pure/protocol.rs` pins the JSON of each.
pub const TASKS: &[(&str, Handler)] = &[
    entry::<check::CheckTask>(),
    entry::<test_kinds::constraints::AllowedTask>(),
    entry::<coverage::CoverageTask>(),
    entry::<golden::GoldenTask>(),
    entry::<code::CodeTask>(),
    entry::<perf::PerfTask>(),
    entry::<test_kinds::cost::CostTask>(),
    entry::<tools::cost::CostListingTask>(),
    entry::<tools::cost::CostChangeTask>(),
    entry::<recording::DryRunTask>(),
    entry::<device::OpenTask>(),
    entry::<device::CapacityTask>(),
    entry::<time::TimeTask>(),
    entry::<launches::LaunchesTask>(),
    entry::<fingerprint::FingerprintTask>(),
    entry::<fingerprint::RecordTask>(),
    entry::<fingerprint::inspection::FuzzSampleTask>(),
    entry::<fingerprint::inspection::ReachTask>(),
    entry::<fingerprint::inspection::OutlinesTask>(),
    entry::<fingerprint::inspection::CaseFingerprintTask>(),
    entry::<fingerprint::inspection::OraclesTask>(),
    entry::<fingerprint::inspection::CodeHashesTask>(),
    entry::<bench::plan_only::OutlineTask>(),
    entry::<bench::BenchTask>(),
    entry::<bench::DeviceCopyTask>(),
    entry::<profile::ProfileTask>(),
    entry::<profile::ExposeTask>(),
    entry::<calibrate::CalibrateTask>(),
    entry::<tune::tasks::TuneShapesTask>(),
    entry::<tune::tasks::TuneGpuTask>(),
    entry::<tune::tasks::CandidateSetsTask>(),
    entry::<tune::tasks::TuneAttempt>(),
];

/// Does the task of one request, in the worker.
pub(crate) fn answer(worker: &WorkerState, op: &Op, request: &Request) -> Result<Value> {
    closure::set_limit(worker.time_limit(op));
    let answer = TASKS.iter().find_map(|(_, handle)| handle(request, worker, op));
    let answer = answer.unwrap_or_else(|| Err(request.unknown_task()));
    if op.needs_gpu { answer.map_err(crate::device::emulator::for_op_that_needs_gpu) } else { answer }
}

/// An axis that no case of a test reads is most likely a typo, and only repeats the other cases.
fn require_read(unread_axes: &[String]) -> Result<()> {
    match unread_axes.first() {
        Some(axis) => Err(Error::usage(format!(
            "unknown axis `{axis}`: the shapes have it, but the op never reads it"
        ))
        .next(format!("remove it from the shapes, or read it with case.size(\"{axis}\") or case.choice(\"{axis}\")"))),
        None => Ok(()),
    }
}
