//! A winner's second measurement: by the gate's own method, on fresh allocations and a fresh load of its code.

use super::{Entry, course::Course, refusal};
use crate::{
    base::{ErrorKind, Result, units::Percent},
    device::{Placement, Program},
    jobs::perf::arms::Arms,
    measure,
    op::{budget::Budget, recorded::Recorded},
    run::{
        coverage::Coverage,
        tuning::{Event, Phase, Remeasured, Setback},
    },
};
use std::time::{Duration, Instant};

/// Two loads of one kernel can differ by nearly this much, so a runner-up must beat the winner by more.
const LEAST_BUDGET: Percent = Percent(1.0);

/// `leaders` has the winner, and the runner-up if there is one. `None` if the winner has now failed its check.
pub fn measure(
    mut course: Course,
    case: &Recorded,
    coverage: &Coverage,
    leaders: &[&Entry],
) -> Result<Option<(Remeasured, Duration)>> {
    let Course { bench, op, heat, trail, timer, .. } = course;
    trail.add(&Event::Phase(Phase::Auditing));
    trail.add(&Event::Running(None));
    let programs: Vec<&Program> = match leaders {
        [winner, runner_up] => vec![&runner_up.program, &runner_up.program, &winner.program],
        _ => vec![&leaders[0].program],
    };
    // The race's buffers are held meanwhile if they can be, so that the new ones must lie elsewhere.
    let stage = || Arms::new(bench, op, case, coverage, &programs).map_err(refusal);
    let staged = stage();
    course.arms.stage = bench.device()?.stage(&[], Placement::Timed)?;
    let mut arms = match staged {
        Err(error) if error.kind == ErrorKind::OutOfMemory => stage(),
        other => other,
    }?;
    let (budget, start) = (Budget::percent(heat.precision.0.max(LEAST_BUDGET.0)), Instant::now());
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
    trail.add(&Event::Running(Some(leaders[0].candidate.clone())));
    if let Some(finding) = arms.later_fault(programs.len() - 1)? {
        trail.fail(&leaders[0].candidate, Setback::Found(vec![finding]), None);
        return Ok(None);
    }
    Ok(Some((remeasured, spent)))
}
