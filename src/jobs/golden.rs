//! `golden`: the kernel and its reference against what was reviewed.

use super::{
    check::{self, Prober},
    options::Options,
};
use crate::{
    base::Result,
    device::Fault,
    op::{Op, recorded::Recorded},
    plan::{BufferId, Seed, Shape},
    run::{
        Finding, Workbench, Worker,
        coverage::{Coverage, Purpose},
        examine::{Checked, examine},
        finding::Vacuity,
        judge::Judge,
        protocol::{Care, Task},
        update::starts,
    },
    store::{Drift, Golden, Observed},
    verify::{self, Trivial},
};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compared {
    pub checked: Checked,
    pub standing: Standing,
    pub pending: Option<PathBuf>,
    /// The golden, if it was accepted with no reason.
    pub unexplained: Option<PathBuf>,
    #[serde(skip)]
    pub replay: Option<Fault>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    /// The output is wrong, so it is not offered.
    Wrong,
    Missing,
    Held(Drift),
}

pub fn run(op: &Op, shape: &Shape, options: &Options, worker: &mut Worker) -> Result<Compared> {
    let task = |care| Task::Golden { shape: shape.clone(), care };
    let mut compared =
        Prober::new(op, worker).keeping(options).ask(task, |compared: &mut Compared| &mut compared.checked)?;
    if !compared.checked.findings.is_empty() {
        compared.standing = Standing::Wrong;
        compared.replay = check::replay(op, shape, Seed::DEFAULT, options);
    }
    Ok(compared)
}

pub fn work(bench: &Workbench, op: &Op, shape: &Shape, care: &Care) -> Result<Compared> {
    let case = bench.record(op, shape, Seed::DEFAULT)?;
    super::require_read(&case.unread_axes)?;
    let accepted = bench.store.golden(&case.id)?;
    let coverage = Coverage::new(&case, Purpose::Golden);
    // Whatever happens next, an earlier run's offer no longer speaks for this code.
    let examined = examine(bench, op, &case, &coverage, care);
    if bench.may_offer() {
        bench.store.withdraw_golden(&case.id)?;
    }
    let (mut checked, evidence) = examined?;
    // An op's other tests may have a shape that shows its update.
    let is_only_test = op.check.is_empty() && op.fuzz.is_empty();
    let counts = |vacuity: &&Vacuity| vacuity.is_certain() || (is_only_test && vacuity.trivial == Trivial::NoUpdate);
    checked.findings.extend(checked.vacuities.iter().filter(counts).cloned().map(Finding::Vacuous));
    let mut compared = Compared { checked, standing: Standing::Wrong, pending: None, unexplained: None, replay: None };
    let Some((results, judge)) = evidence.filter(|_| compared.checked.findings.is_empty()) else { return Ok(compared) };

    let outputs: Vec<_> =
        results.iter().map(|(id, got)| (id, judge.without_ties(*id, got), starts(&case, &coverage, *id))).collect();
    let observed = outputs.iter().map(|&(id, ref got, ref starts)| Observed {
        name: &case.plan.buffer(*id).name,
        got,
        want: judge.expectation.get(id),
        tolerance: case.tolerance(*id),
        scale: scale(&case, &judge, *id),
        starts,
        // One of many right answers, and another on the next run.
        diagnostic: case.judges.diagnostic.contains(id) || (!op.deterministic && judge.by_predicate.contains(id)),
    });
    let (observed, inputs) = (observed.collect::<Vec<_>>(), case.inputs_digest());
    compared.standing =
        accepted.as_ref().map_or(Standing::Missing, |old| Standing::Held(old.value.drift(inputs, &observed)));
    compared.unexplained = accepted.filter(|old| old.reason.is_none()).map(|old| old.path);
    if bench.may_offer() && !matches!(&compared.standing, Standing::Held(drift) if !drift.is_gated()) {
        let provenance = bench.provenance(op, &case.plan, &bench.device()?.info().name);
        compared.pending = Some(bench.store.propose_golden(&Golden::new(&case.id, inputs, &observed), &provenance)?);
    }
    Ok(compared)
}

/// The scale at which the golden allows an output as much as its check did.
fn scale(case: &Recorded, judge: &Judge, id: BufferId) -> Option<f64> {
    let (leeway, want) = (judge.leeway.get(&id)?, judge.expectation.get(&id)?);
    let per_scale = verify::allowance(case.plan.buffer(id).element, case.tolerance(id), 1.0).at(0.0);
    let own = verify::scale(want);
    // What rounding does to a mask says nothing about the other values.
    let is_masked = |index| own.mask.is_some_and(|mask| mask.holds(want.value(index)));
    let extras =
        leeway.per_value.as_ref()?.iter().enumerate().filter(|(at, extra)| extra.is_finite() && !is_masked(*at));
    let most = extras.map(|(_, extra)| *extra).fold(0.0, f64::max);
    Some(leeway.scale.unwrap_or(0.0).max(own.typical) + most / per_scale)
}
