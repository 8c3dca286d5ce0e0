//! Timing and tracing one program with no baseline beside it, for a comparison with a time from another process.

use super::{Measured, NotTimed, Options, TimingSession, Verify, checked_elements};
use crate::{
    base::{Result, units::Percent},
    case::WorkerState,
    device::{
        Program,
        trace::{self, LaunchSummary},
    },
    measure::{self, ControlTimes, SingleTiming, Timer},
    op::{Op, recorded::RecordedCase},
    plan::{Seed, Shape, Work},
    results::finding::Finding,
};
use serde::{Deserialize, Serialize};

/// A count is the largest in this many runs, so that work done on every second or third one shows.
const COUNTED_RUNS: usize = 4;
/// For a shape that has no budget.
const DEFAULT_PRECISION: Percent = Percent(1.0);

/// The answer to a request to time one case.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sampled {
    Timed(Box<AloneTiming>),
    /// It is wrong or runs the wrong kernels, so its time means nothing.
    Wrong(Vec<Finding>),
}

/// The time of one program, with what is needed to compare it with a time from another process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AloneTiming {
    pub single: SingleTiming,
    pub timer: Timer,
    /// The op's own budget, if this is one of its timed shapes.
    pub budget: Option<Percent>,
    pub work: Work,
    /// The number of blocks in all of the plan's launches.
    pub blocks: usize,
    /// Its launches and counts. `None` for a plan of launches where CUPTI is missing.
    #[serde(rename = "conduct")]
    pub launch_summary: Option<LaunchSummary>,
    /// The times of the control workloads, for host code.
    pub controls: Option<ControlTimes>,
    /// The share of a wall time in which the GPU was idle.
    pub host_share: f64,
    pub notes: Vec<String>,
}

/// Times the case at `shape` in a worker. Where it has a real launcher, that is what runs.
pub(crate) fn work(
    worker: &WorkerState,
    op: &Op,
    shape: &Shape,
    precision: Option<Percent>,
    timer: Option<Timer>,
) -> Result<Sampled> {
    let case = worker.record(op, shape, Seed::DEFAULT)?;
    let device = worker.device()?.info();
    device.require_timing()?;
    let program = match Program::of_launcher(&case) {
        Some(launcher) => launcher,
        None => Program::of_case(&case, &worker.toolchain, device)?,
    };
    let precision = precision.or(op.budget(shape).ok().map(|budget| budget.relative)).unwrap_or(DEFAULT_PRECISION);
    match time(worker, op, &case, &program, precision, timer) {
        Ok(timing) => Ok(Sampled::Timed(Box::new(timing))),
        Err(not_timed) => not_timed.into_findings().map(Sampled::Wrong),
    }
}

/// Times and traces one program of a case, on allocations of its own. `timer` replaces the one that suits it.
pub(crate) fn time(
    worker: &WorkerState,
    op: &Op,
    case: &RecordedCase,
    program: &Program,
    precision: Percent,
    timer: Option<Timer>,
) -> Result<AloneTiming, NotTimed> {
    let (elements, programs) = (checked_elements(op, case), [program]);
    let mut session = TimingSession::new(worker, op, case, &elements, &programs)?;
    let options = Options {
        timer,
        may_switch_timer: timer.is_none(),
        times_controls: program.plan.has_host_steps(),
        traced_runs: Some(COUNTED_RUNS),
        ..Options::new(precision)
    };
    let Measured { value: single, timer, note, controls, traces, .. } =
        super::measure(&mut session, options, measure::single)?;
    let busy = traces.iter().flatten().filter_map(|run| Some(trace::busy_time(&run.activities)?.0)).reduce(f64::min);
    Ok(AloneTiming {
        host_share: busy.filter(|_| timer == Timer::Wall).map_or(0.0, |busy| (1.0 - busy / single.time.0).max(0.0)),
        single,
        timer,
        budget: op.budget(&case.id.shape).ok().map(|budget| budget.relative),
        work: case.work,
        blocks: case.plan.blocks(),
        launch_summary: traces.as_deref().map(LaunchSummary::of),
        controls,
        notes: Vec::from_iter(note),
    })
}

/// Verifies and traces one program of a case, without timing it.
pub(crate) fn trace(
    worker: &WorkerState,
    op: &Op,
    case: &RecordedCase,
    program: &Program,
) -> Result<LaunchSummary, NotTimed> {
    let (elements, programs) = (checked_elements(op, case), [program]);
    let mut session = TimingSession::new(worker, op, case, &elements, &programs)?;
    session.verify(Verify::AllArms)?;
    Ok(LaunchSummary::of(&session.trace(COUNTED_RUNS)?))
}
