//! Verifying, timing and counting a case alone, with no baseline. Where it has a real launcher, that is what runs.

use super::session::{self, NotTimed, TimingSession};
use crate::{
    base::{Error, ErrorKind, Result, units::Percent},
    case::WorkerState,
    device::{
        DeviceKind, Program,
        emulator::cannot_time,
        trace::{self, LaunchSummary},
    },
    measure::{self, ControlTimes, SingleTiming, Timer},
    op::{Op, budget::Budget, recorded::RecordedCase},
    plan::{Seed, Shape, Work},
    results::finding::Finding,
};
use serde::{Deserialize, Serialize};

/// Counts are the most of this many runs, so that work done on every second or third one shows.
const COUNTED_RUNS: usize = 4;
const USUAL_PRECISION: Percent = Percent(1.0);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sampled {
    Timed(Box<Timing>),
    /// Wrong or misrouted, so its time means nothing.
    Wrong(Vec<Finding>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timing {
    pub single: SingleTiming,
    pub timer: Timer,
    /// The op's own, if this is one of its timed shapes.
    pub budget: Option<Percent>,
    pub work: Work,
    /// Those of the plan's launches.
    pub blocks: usize,
    /// `None` without CUPTI, unless the case needs it: then there is no timing either.
    pub conduct: Option<LaunchSummary>,
    /// For host code.
    pub controls: Option<ControlTimes>,
    /// The share of a wall time in which the GPU was idle.
    pub host_share: f64,
    pub notes: Vec<String>,
}

/// Samples until the time is known to within `precision`. `timer` replaces the one that suits the case.
pub fn work(
    worker: &WorkerState,
    op: &Op,
    shape: &Shape,
    precision: Option<Percent>,
    timer: Option<Timer>,
) -> Result<Sampled> {
    let case = worker.record(op, shape, Seed::DEFAULT)?;
    let device = worker.device()?.info();
    if device.kind != DeviceKind::Gpu {
        return Err(cannot_time());
    }
    let program = match Program::of_launcher(&case) {
        Some(launcher) => launcher,
        None => Program::of_case(&case, &worker.toolchain, device)?,
    };
    let precision = precision.or(op.budget(shape).ok().map(|budget| budget.relative)).unwrap_or(USUAL_PRECISION);
    match alone(worker, op, &case, &program, precision, timer) {
        Ok(timing) => Ok(Sampled::Timed(Box::new(timing))),
        Err(NotTimed::Candidate(findings)) => Ok(Sampled::Wrong(findings)),
        Err(NotTimed::Baseline(why)) => Err(Error::unavailable(why)),
        Err(NotTimed::Error(error)) => Err(error),
    }
}

/// Times one program of a case, on allocations of its own.
pub fn alone(
    worker: &WorkerState,
    op: &Op,
    case: &RecordedCase,
    program: &Program,
    precision: Percent,
    timer: Option<Timer>,
) -> Result<Timing, NotTimed> {
    let (coverage, programs, is_host) = (session::coverage(op, case), [program], program.plan.has_host_steps());
    let mut arms = TimingSession::new(worker, op, case, &coverage, &programs)?;
    arms.may_change_timer &= timer.is_none();
    let notes = Vec::from_iter(arms.verify()?);
    let suited = timer.unwrap_or(match is_host {
        true if op.wall_time => Timer::Wall,
        true => Timer::Busy,
        false => Timer::for_absolute(program.plan.blocks()),
    });
    let sampled = arms.sample(suited, &Budget::percent(precision.0), measure::single);
    let controls = (is_host && sampled.is_ok()).then(|| arms.controls()).transpose()?;
    let (single, timer) = arms.verified_after(sampled)?;
    let traces = match arms.trace(COUNTED_RUNS) {
        Err(error) if !is_host && error.kind == ErrorKind::Unavailable => None,
        traced => Some(traced?),
    };
    let conduct = traces.as_deref().map(LaunchSummary::of);
    let misroutes = match &conduct {
        Some(conduct) if is_host => case.oracles.route.check_launched(&conduct.launches),
        _ => case.oracles.route.check(program.plan.launches().map(|launch| &*launch.kernel)),
    };
    if !misroutes.is_empty() {
        return Err(NotTimed::Candidate(misroutes));
    }
    let busy = traces.iter().flatten().filter_map(|run| Some(trace::busy(&run.activities)?.0)).reduce(f64::min);
    let host_share = busy.filter(|_| timer == Timer::Wall).map_or(0.0, |busy| (1.0 - busy / single.time.0).max(0.0));
    let budget = op.budget(&case.id.shape).ok().map(|budget| budget.relative);
    let (work, blocks) = (case.work, case.plan.blocks());
    Ok(Timing { single, timer, budget, work, blocks, conduct, controls, host_share, notes })
}

/// Verifies and counts one program of a case, without timing it.
pub fn conduct(
    worker: &WorkerState,
    op: &Op,
    case: &RecordedCase,
    program: &Program,
) -> Result<LaunchSummary, NotTimed> {
    let (coverage, programs) = (session::coverage(op, case), [program]);
    let mut arms = TimingSession::new(worker, op, case, &coverage, &programs)?;
    arms.verify()?;
    Ok(LaunchSummary::of(&arms.trace(COUNTED_RUNS)?))
}
