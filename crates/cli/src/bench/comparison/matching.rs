//! Finding each row's partner on the other side: the same cell, or else the same problem at another batch.

use super::{
    LeftOut, Options, Pair,
    side::{Held, Side, Time},
};
use kernelgate::internal::{
    base::units::Percent,
    plan::{OpId, shape::AxisValue, sweep::ArmId},
};
use std::collections::{BTreeMap, HashMap};

pub struct Matched {
    pub pairs: Vec<Pair>,
    pub left_out: Vec<LeftOut>,
    pub unmatched: [usize; 2],
    /// How many cells of each side the other lacks.
    pub lone_cells: [usize; 2],
}

/// A timed row that the options take.
#[derive(Clone, Copy)]
struct TimedRow<'a> {
    held: &'a Held,
    arm: &'a ArmId,
    time: &'a Time,
}

/// A cell without its batch: its package, its op, and its other axes in order.
type Problem<'a> = (&'a str, &'a OpId, Vec<&'a (String, AxisValue)>);
/// Each arm's largest batch, and its row.
type LargestBatches<'a> = BTreeMap<&'a ArmId, (usize, TimedRow<'a>)>;

struct Matcher<'a> {
    sides: [&'a Side; 2],
    options: &'a Options,
}

pub fn run(sides: [&Side; 2], options: &Options) -> Matched {
    let matcher = Matcher { sides, options };
    let mut pairs: Vec<_> = sides[0].cells.iter().flat_map(|held| matcher.exact(held)).collect();
    let mut unmatched = [0, 1].map(|side| matcher.unmatched(side));
    if !options.exact && !unmatched.contains(&0) {
        for (pair, control) in matcher.rescaled() {
            unmatched = unmatched.map(|count| count.saturating_sub(1));
            pairs.push(pair.with_control(control));
        }
    }
    let lone = |side: usize| sides[side].cells.iter().filter(|held| matcher.twin(side, held).is_none()).count();
    // A log that is set against itself, arm by arm, lists each failed row once.
    let is_mirrored = std::ptr::eq(sides[0], sides[1]) && !options.arms.as_ref().is_some_and(|arms| arms.are_crossed());
    let left_out = (usize::from(is_mirrored)..2).flat_map(|side| matcher.left_out(side)).collect();
    Matched { pairs, left_out, unmatched, lone_cells: [lone(0), lone(1)] }
}

impl<'a> Matcher<'a> {
    fn takes(&self, side: usize, arm: &ArmId) -> bool {
        self.options.arms.as_ref().is_none_or(|arms| arms.takes(side, arm))
    }

    /// Whether `arm` of `side` is set against `other` of the other side.
    fn opposes(&self, side: usize, arm: &ArmId, other: &ArmId) -> bool {
        let is_crossed = self.options.arms.as_ref().is_some_and(|arms| arms.are_crossed());
        self.takes(side, arm) && self.takes(1 - side, other) && (is_crossed || arm == other)
    }

    /// The same cell on the other side.
    fn twin(&self, side: usize, held: &Held) -> Option<&'a Held> {
        let other = self.sides[1 - side];
        other.position(&held.cell).map(|position| &other.cells[position])
    }

    /// Whether the other side has a row for this one's cell. A failed one counts, so that no other batch hides it.
    fn is_answered(&self, side: usize, entrant: TimedRow) -> bool {
        let twin = self.twin(side, entrant.held);
        twin.is_some_and(|twin| twin.arms.iter().any(|(other, _)| self.opposes(side, entrant.arm, other)))
    }

    fn entrants(&self, side: usize) -> impl Iterator<Item = TimedRow<'a>> {
        self.sides[side].cells.iter().flat_map(timed).filter(move |entrant| self.takes(side, entrant.arm))
    }

    fn unmatched(&self, side: usize) -> usize {
        self.entrants(side).filter(|entrant| !self.is_answered(side, *entrant)).count()
    }

    fn exact(&self, held: &'a Held) -> Vec<Pair> {
        let Some(twin) = self.twin(0, held) else { return Vec::new() };
        let all = || timed(held).flat_map(|a| timed(twin).map(move |b| [a, b]));
        let control = self.control(all().map(|both| (both, None)));
        let opposed = all().filter(|[a, b]| self.opposes(0, a.arm, b.arm));
        opposed.map(|both| self.pair(both, None).with_control(control)).collect()
    }

    /// The largest batches of a problem, where neither has a partner of its own size. Each comes with its control.
    fn rescaled(&self) -> Vec<(Pair, Option<Percent>)> {
        let (first, second) = (self.tops(0), self.tops(1));
        let second: HashMap<_, _> = second.iter().map(|(problem, tops)| (problem, tops)).collect();
        let mut found = Vec::new();
        for (ours, theirs) in first.iter().filter_map(|(problem, tops)| Some((tops, *second.get(problem)?))) {
            let all = || ours.values().flat_map(|a| theirs.values().map(move |b| ([a.1, b.1], Some([a.0, b.0]))));
            let control = self.control(all());
            let is_wanted = |[a, b]: [TimedRow; 2]| {
                self.opposes(0, a.arm, b.arm) && !self.is_answered(0, a) && !self.is_answered(1, b)
            };
            let wanted = all().filter(|(both, _)| is_wanted(*both));
            found.extend(wanted.map(|(both, batches)| (self.pair(both, batches), control)));
        }
        found
    }

    /// In the order of the log.
    fn tops(&self, side: usize) -> Vec<(Problem<'a>, LargestBatches<'a>)> {
        let (mut positions, mut found) = (HashMap::new(), Vec::<(Problem, LargestBatches)>::new());
        for held in &self.sides[side].cells {
            let Some((problem, batch)) = problem(held) else { continue };
            let position = *positions.entry(problem.clone()).or_insert_with(|| {
                found.push((problem, LargestBatches::new()));
                found.len() - 1
            });
            for entrant in timed(held) {
                let top = found[position].1.entry(entrant.arm).or_insert((batch, entrant));
                if batch > top.0 {
                    *top = (batch, entrant);
                }
            }
        }
        found
    }

    fn control(&self, candidates: impl Iterator<Item = ([TimedRow<'a>; 2], Option<[usize; 2]>)>) -> Option<Percent> {
        let is_one_log = std::ptr::eq(self.sides[0], self.sides[1]);
        let vendors =
            candidates.filter(|([a, b], _)| !is_one_log && matches!(a.arm, ArmId::Vendor(_)) && a.arm == b.arm);
        vendors.map(|(both, batches)| self.pair(both, batches).change).max_by(|a, b| a.0.abs().total_cmp(&b.0.abs()))
    }

    fn pair(&self, [a, b]: [TimedRow; 2], batches: Option<[usize; 2]>) -> Pair {
        Pair::new(&a.held.cell, [a.arm, b.arm], [a.time, b.time], batches, self.options.threshold)
    }

    fn left_out(&self, side: usize) -> Vec<LeftOut> {
        let rows = self.sides[side].cells.iter().flat_map(|held| held.arms.iter().map(move |row| (held, row)));
        let failed = rows.filter(|(_, (arm, _))| self.takes(side, arm)).filter_map(|(held, (arm, seen))| {
            let reason = seen.as_ref().err()?.clone();
            Some(LeftOut { side, cell: held.cell.clone(), arm: arm.clone(), reason })
        });
        failed.collect()
    }
}

fn timed(held: &Held) -> impl Iterator<Item = TimedRow<'_>> {
    held.arms.iter().filter_map(move |(arm, seen)| Some(TimedRow { held, arm, time: seen.as_ref().ok()? }))
}

fn problem(held: &Held) -> Option<(Problem<'_>, usize)> {
    let (axis, case) = (held.batch_axis.as_ref()?, held.cell.case());
    let &AxisValue::Size(batch @ 1..) = case.shape.get(axis)? else { return None };
    let mut others: Vec<_> = case.shape.axes.iter().filter(|(name, _)| name != axis).collect();
    others.sort();
    Some(((held.cell.package(), &case.op, others), batch))
}
