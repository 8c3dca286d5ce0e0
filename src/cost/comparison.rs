//! The cost of new code against that of its baseline.

use super::{
    changes,
    counted::{CountedPlan, SourcePlace},
    weigh::{Bound, Loads, Scales},
};
use crate::base::units::Percent;
use kernelgate_emulator::{Machine, Metric};
use serde::{Deserialize, Serialize};
use std::{cmp::Reverse, fmt};

/// How the cost of one case differs from its baseline's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CostChange {
    /// The model of GPU that weighed the counts.
    pub profile: String,
    pub change: Percent,
    /// How far `change` may be off because the two sides were counted on different samples of blocks.
    pub uncertainty: Percent,
    /// What bounds the baseline, and the new code.
    pub bound: [Bound; 2],
    /// Each bound that matters on either side.
    pub loads: Vec<BoundLoad>,
    /// The counts that rose, those that weigh most first.
    pub rises: Vec<CostFinding>,
    pub falls: Vec<CostFinding>,
    pub notes: Vec<String>,
}

/// The load on one bound, as a share of the baseline's highest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoundLoad {
    pub bound: Bound,
    pub before: Percent,
    pub after: Percent,
}

/// A remark on one line of a kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CostFinding {
    #[serde(flatten)]
    pub place: SourcePlace,
    pub kernel: String,
    /// Names its kind, such as `bank-conflicts`.
    pub rule: String,
    /// As in "32 wavefronts for each shared load, up from 1".
    pub text: String,
    /// About how much of the cost it accounts for.
    pub weight: Percent,
}

impl CostFinding {
    /// Whether it weighs enough to have a part in a verdict. The others are advice.
    pub fn matters(&self) -> bool {
        self.weight >= Percent(1.0)
    }
}

impl fmt::Display for CostFinding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.text)
    }
}

impl CostChange {
    const MAX_LINES: usize = 6;

    pub fn between(old: &CountedPlan, new: &CountedPlan, machine: &Machine) -> Self {
        Self::weighed(old, new, &Scales::for_case(old, machine))
    }

    /// The same where a grid may be too small for the GPU at any shape. `grows` says whether larger shapes give the new
    /// launch at some position more blocks. If they do not, no copies of it stand for them, and a loss that the shape
    /// itself shows is one that they have too.
    pub(crate) fn between_grids(
        old: &CountedPlan,
        new: &CountedPlan,
        machine: &Machine,
        grows: impl Fn(usize) -> bool,
    ) -> Self {
        let filled = Self::between(old, new, machine);
        let mut alone = Self::weighed(old, new, &Scales::for_one_copy(machine));
        if alone.change.0 <= filled.change.0.max(0.0) {
            return filled;
        }
        let leaves_gpu_idle = |&(was, is): &(usize, usize)| {
            let (was, is) = (&old.launches[was], &new.launches[is]);
            let (blocks, multiprocessors) = (is.counts.blocks, u64::from(machine.multiprocessors));
            match blocks < was.counts.blocks && is.warps() < was.warps() {
                true => 2 * blocks < multiprocessors * u64::from(is.resident_blocks),
                // Beside other launches it may be a last step, whose share falls as the shape grows.
                false => blocks < multiprocessors && new.launches.len() == 1,
            }
        };
        let fixed = launch_pairs(old, new).into_iter().filter(leaves_gpu_idle).find(|(_, is)| !grows(*is));
        let Some(kernel) = fixed.map(|(_, is)| &new.launches[is].kernel) else { return filled };
        alone.notes.push(format!("larger shapes give {kernel} no more blocks, so it is weighed at its own size"));
        alone
    }

    fn weighed(old: &CountedPlan, new: &CountedPlan, scales: &Scales) -> Self {
        let (before, after) = (scales.loads_of_launches(old), scales.loads_of_launches(new));
        let (pairs, mut trusted) = (launch_pairs(old, new), after.clone());
        let mut uncertainty: f64 = 0.0;
        for &(was, is) in &pairs {
            trusted[is] = Loads::of(|bound| without_doubt(bound, before[was].get(bound), after[is].get(bound)));
            let [was, is] = [&old.launches[was].counts, &new.launches[is].counts];
            if (was.blocks, was.counted_blocks) != (is.blocks, is.counted_blocks) {
                uncertainty = uncertainty.max(2.0 * (was.sampling_error + is.sampling_error));
            }
        }
        let old_cost = scales.cost_of_loads(old, &before);
        let (rises, falls) = changes::find(old, new, &pairs, scales, old_cost);
        let [before, after] = [before, after].map(|all| Loads::of(|bound| all.iter().map(|it| it.get(bound)).sum()));
        let share = |cycles: f64| Percent(100.0 * cycles / before.get(before.highest()).max(1.0));
        let load = |bound| BoundLoad { bound, before: share(before.get(bound)), after: share(after.get(bound)) };
        let doubt = (uncertainty > 0.005).then(|| {
            format!("the two sides have different samples, so the change may be off by {:.1} %", 100.0 * uncertainty)
        });
        Self {
            profile: scales.machine.name.to_uppercase(),
            change: Percent::from_ratio(scales.cost_of_loads(new, &trusted) / old_cost.max(1.0)),
            uncertainty: Percent(100.0 * uncertainty),
            bound: [before.highest(), after.highest()],
            loads: Bound::ALL.into_iter().map(load).filter(|it| it.before.0.max(it.after.0) >= 10.0).collect(),
            rises,
            falls,
            notes: new.sampling_notes().into_iter().chain(doubt).collect(),
        }
    }

    /// Whether the cost has surely risen by more than the budget.
    pub fn exceeds(&self, budget: Percent) -> bool {
        self.change.0 - self.uncertainty.0 > budget.0
    }

    /// "cost +71.2 % on the H100, now bound by L1 and shared memory, and before by DRAM traffic"
    pub fn summary(&self) -> String {
        let bound = match self.bound {
            [before, after] if before == after => format!("bound by {after}"),
            [before, after] => format!("now bound by {after}, and before by {before}"),
        };
        format!("cost {:+.1} % on the {}, {bound}", self.change.0, self.profile)
    }

    /// The findings that a reviewer should see: those that account for the change, those against it, and advice.
    pub fn lines(&self) -> Vec<String> {
        let that_matter = |(all, remark): (&Vec<CostFinding>, &str)| -> Vec<String> {
            all.iter().filter(|it| it.matters()).take(Self::MAX_LINES).map(|it| format!("{it}{remark}")).collect()
        };
        let advice = self.rises.iter().filter(|it| !it.matters()).take(Self::MAX_LINES / 2);
        let advice = advice.map(|finding| format!("{finding} (this weighs little)"));
        let sides = match self.change.0 < 0.0 {
            true => [(&self.falls, ""), (&self.rises, " (this costs more)")],
            false => [(&self.rises, ""), (&self.falls, " (this costs less)")],
        };
        sides.into_iter().flat_map(that_matter).chain(advice).collect()
    }

    /// The summary, and then the findings.
    pub fn describe(&self) -> Vec<String> {
        [vec![self.summary()], self.lines()].concat()
    }
}

/// A kernel that was renamed or split is still compared with the one that it replaces. Where names do not tell which
/// that is, the largest launches go together.
fn launch_pairs(old: &CountedPlan, new: &CountedPlan) -> Vec<(usize, usize)> {
    let mut pairs = old.plan.launch_pairs(&new.plan);
    let unpaired = |case: &CountedPlan, side: fn(&(usize, usize)) -> usize| {
        let mut left: Vec<_> = (0..case.launches.len()).filter(|at| pairs.iter().all(|it| side(it) != *at)).collect();
        left.sort_by_key(|at| Reverse(case.launches[*at].totals[Metric::Instructions]));
        left
    };
    let (old_left, new_left) = (unpaired(old, |pair| pair.0), unpaired(new, |pair| pair.1));
    pairs.extend(old_left.into_iter().zip(new_left));
    pairs
}

/// A new load, with as much of its rise taken off as the count may be wrong by. PTX comes before ptxas, which folds
/// integer arithmetic and reorders loads.
fn without_doubt(bound: Bound, before: f64, after: f64) -> f64 {
    let doubt = match bound {
        Bound::Issue | Bound::Integer => 0.05,
        Bound::Latency => 0.05,
        _ => 0.0,
    };
    if after > before { before.max(after / (1.0 + doubt)) } else { after }
}
