//! The jobs: each kind of test, and each thing that the command line asks of a worker.
//!
//! A job has two halves, in two processes. `run` is the client: it sends tasks, and never calls the op's closure.
//! The `work` of each [`Task`](crate::worker::protocol::Task) runs in the worker, where a crash ends only that process.

pub mod options;
pub mod test_kinds;
pub mod tools;

use crate::{
    base::{Error, Result, closure},
    case::WorkerState,
    op::Op,
    worker::protocol::Request,
};
use serde_json::Value;
use test_kinds::{check, code, golden, perf};
use tools::{bench, calibrate, device, fingerprint, launches, profile, time, tune};

/// Answers a request if its task is of one type.
type Handler = fn(&Request, &WorkerState, &Op) -> Option<Result<Value>>;

/// Every task of the worker protocol.
const TASKS: &[Handler] = &[
    Request::answer_if::<check::CheckTask>,
    Request::answer_if::<golden::GoldenTask>,
    Request::answer_if::<code::CodeTask>,
    Request::answer_if::<perf::PerfTask>,
    Request::answer_if::<device::OpenTask>,
    Request::answer_if::<device::CapacityTask>,
    Request::answer_if::<time::TimeTask>,
    Request::answer_if::<launches::LaunchesTask>,
    Request::answer_if::<fingerprint::FingerprintTask>,
    Request::answer_if::<fingerprint::RecordTask>,
    Request::answer_if::<fingerprint::inspection::FuzzSampleTask>,
    Request::answer_if::<fingerprint::inspection::ReachTask>,
    Request::answer_if::<fingerprint::inspection::CasePrintTask>,
    Request::answer_if::<fingerprint::inspection::OraclesTask>,
    Request::answer_if::<fingerprint::inspection::CodeHashesTask>,
    Request::answer_if::<bench::plan_only::OutlineTask>,
    Request::answer_if::<bench::BenchTask>,
    Request::answer_if::<bench::DeviceCopyTask>,
    Request::answer_if::<profile::ProfileTask>,
    Request::answer_if::<profile::ExposeTask>,
    Request::answer_if::<calibrate::CalibrateTask>,
    Request::answer_if::<tune::tasks::TuneShapesTask>,
    Request::answer_if::<tune::tasks::TuneGpuTask>,
    Request::answer_if::<tune::tasks::CandidateSetsTask>,
    Request::answer_if::<tune::tasks::TuneAttempt>,
];

/// Does the task of one request, in the worker.
pub fn answer(worker: &WorkerState, op: &Op, request: &Request) -> Result<Value> {
    closure::set_limit(worker.time_limit(op));
    TASKS.iter().find_map(|handle| handle(request, worker, op)).unwrap_or_else(|| Err(request.unknown_task()))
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
