//! A winner's second measurement: by the gate's own method, on fresh allocations and a fresh load of its code.

use super::{Entry, loaded::LoadedCandidates, refusal};
use crate::{
    base::{ErrorKind, Result, units::Percent},
    case::checked_elements::CheckedElements,
    device::{Placement, Program},
    measure,
    op::{budget::Budget, recorded::RecordedCase},
    timing::session::TimingSession,
    worker::tuning::{CandidateFailure, Phase, Remeasured, TuneEvent},
};
use std::time::{Duration, Instant};

/// Two loads of one kernel can differ by nearly this much, so a runner-up must beat the winner by more.
const MIN_BUDGET: Percent = Percent(1.0);

/// `leaders` has the winner, and the runner-up if there is one. `None` if the winner has now failed its check.
pub fn measure(
    mut course: LoadedCandidates,
    case: &RecordedCase,
    coverage: &CheckedElements,
    leaders: &[&Entry],
) -> Result<Option<(Remeasured, Duration)>> {
    let LoadedCandidates { worker, op, heat, trail, timer, .. } = course;
    trail.add(&TuneEvent::Phase(Phase::Auditing));
    trail.add(&TuneEvent::Running(None));
    let programs: Vec<&Program> = match leaders {
        [winner, runner_up] => vec![&runner_up.program, &runner_up.program, &winner.program],
        _ => vec![&leaders[0].program],
    };
    // The race's buffers are held meanwhile if they can be, so that the new ones must lie elsewhere.
    let open_session = || TimingSession::new(worker, op, case, coverage, &programs).map_err(refusal);
    let staged = open_session();
    course.arms.session = worker.device()?.open_session(&[], Placement::Timed)?;
    let mut arms = match staged {
        Err(error) if error.kind == ErrorKind::OutOfMemory => open_session(),
        other => other,
    }?;
    let (budget, start) = (Budget::percent(heat.precision.0.max(MIN_BUDGET.0)), Instant::now());
    let remeasured = if leaders.len() == 1 {
        let (single, timer) = arms.sample(timer, &budget, measure::single)?;
        Remeasured { time: single.time, timer, beside_runner_up: None }
    } else {
        let (paired, timer) = arms.sample(timer, &budget, measure::compare)?;
        let margin = Percent::from_ratio(1.0 / (1.0 + paired.change.fraction()));
        Remeasured { time: paired.candidate, timer, beside_runner_up: Some((paired.finding, margin)) }
    };
    let spent = start.elapsed();
    // A kernel that keeps state can be right at first, and skip work once it is timed.
    trail.add(&TuneEvent::Running(Some(leaders[0].candidate.clone())));
    if let Some(finding) = arms.later_fault(programs.len() - 1)? {
        trail.fail(&leaders[0].candidate, CandidateFailure::Found(vec![finding]), None);
        return Ok(None);
    }
    Ok(Some((remeasured, spent)))
}
