//! Finding each row's partner on the other side: the same cell, or else the same problem at another batch.

use super::{
    LeftOut, Options, Pair,
    side::{CellTimes, RowTime, Side},
};
use kernelgate_core::{
    base::units::Percent,
    plan::{OpId, shape::AxisValue, sweep::ArmId},
};
use std::collections::{BTreeMap, HashMap};

/// The pairs of rows that were found, and what had no partner.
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
    cell_times: &'a CellTimes,
    arm: &'a ArmId,
    time: &'a RowTime,
}

/// A cell without its batch: its package, its op, and its other axes in order.
type Problem<'a> = (&'a str, &'a OpId, Vec<&'a (String, AxisValue)>);
/// Each arm's largest batch, and its row.
type LargestBatches<'a> = BTreeMap<&'a ArmId, (usize, TimedRow<'a>)>;

/// The two sides and the options, while their rows are being paired.
struct Matcher<'a> {
    sides: [&'a Side; 2],
    options: &'a Options,
}

pub fn run(sides: [&Side; 2], options: &Options) -> Matched {
    let matcher = Matcher { sides, options };
    let mut pairs: Vec<_> = sides[0].cells.iter().flat_map(|cell_times| matcher.exact(cell_times)).collect();
    let mut unmatched = [0, 1].map(|side| matcher.unmatched(side));
    if !options.exact && !unmatched.contains(&0) {
        for (pair, control) in matcher.rescaled() {
            unmatched = unmatched.map(|count| count.saturating_sub(1));
            pairs.push(pair.with_control(control));
        }
    }
    let lone = |side: usize| {
        sides[side].cells.iter().filter(|cell_times| matcher.counterpart(side, cell_times).is_none()).count()
    };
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
    fn counterpart(&self, side: usize, cell_times: &CellTimes) -> Option<&'a CellTimes> {
        let other = self.sides[1 - side];
        other.position(&cell_times.cell).map(|position| &other.cells[position])
    }

    /// Whether the other side has a row for this one's cell. A failed one counts, so that no other batch hides it.
    fn is_answered(&self, side: usize, timed_row: TimedRow) -> bool {
        let counterpart = self.counterpart(side, timed_row.cell_times);
        counterpart.is_some_and(|counterpart| {
            counterpart.arms.iter().any(|(other, _)| self.opposes(side, timed_row.arm, other))
        })
    }

    fn timed_rows(&self, side: usize) -> impl Iterator<Item = TimedRow<'a>> {
        self.sides[side].cells.iter().flat_map(timed).filter(move |timed_row| self.takes(side, timed_row.arm))
    }

    fn unmatched(&self, side: usize) -> usize {
        self.timed_rows(side).filter(|timed_row| !self.is_answered(side, *timed_row)).count()
    }

    fn exact(&self, cell_times: &'a CellTimes) -> Vec<Pair> {
        let Some(counterpart) = self.counterpart(0, cell_times) else { return Vec::new() };
        let all = || timed(cell_times).flat_map(|a| timed(counterpart).map(move |b| [a, b]));
        let control = self.control(all().map(|both| (both, None)));
        let opposed = all().filter(|[a, b]| self.opposes(0, a.arm, b.arm));
        opposed.map(|both| self.pair(both, None).with_control(control)).collect()
    }

    /// The largest batches of a problem, where neither has a partner of its own size. Each comes with its control.
    fn rescaled(&self) -> Vec<(Pair, Option<Percent>)> {
        let (first, second) = (self.largest_batches(0), self.largest_batches(1));
        let second: HashMap<_, _> =
            second.iter().map(|(problem, largest_batches)| (problem, largest_batches)).collect();
        let mut found = Vec::new();
        for (ours, theirs) in
            first.iter().filter_map(|(problem, largest_batches)| Some((largest_batches, *second.get(problem)?)))
        {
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
    fn largest_batches(&self, side: usize) -> Vec<(Problem<'a>, LargestBatches<'a>)> {
        let (mut positions, mut found) = (HashMap::new(), Vec::<(Problem, LargestBatches)>::new());
        for cell_times in &self.sides[side].cells {
            let Some((problem, batch)) = problem(cell_times) else { continue };
            let position = *positions.entry(problem.clone()).or_insert_with(|| {
                found.push((problem, LargestBatches::new()));
                found.len() - 1
            });
            for timed_row in timed(cell_times) {
                let top = found[position].1.entry(timed_row.arm).or_insert((batch, timed_row));
                if batch > top.0 {
                    *top = (batch, timed_row);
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
        Pair::new(&a.cell_times.cell, [a.arm, b.arm], [a.time, b.time], batches, self.options.threshold)
    }

    fn left_out(&self, side: usize) -> Vec<LeftOut> {
        let rows = self.sides[side]
            .cells
            .iter()
            .flat_map(|cell_times| cell_times.arms.iter().map(move |row| (cell_times, row)));
        let failed = rows.filter(|(_, (arm, _))| self.takes(side, arm)).filter_map(|(cell_times, (arm, seen))| {
            let reason = seen.as_ref().err()?.clone();
            Some(LeftOut { side, cell: cell_times.cell.clone(), arm: arm.clone(), reason })
        });
        failed.collect()
    }
}

fn timed(cell_times: &CellTimes) -> impl Iterator<Item = TimedRow<'_>> {
    cell_times.arms.iter().filter_map(move |(arm, seen)| Some(TimedRow { cell_times, arm, time: seen.as_ref().ok()? }))
}

fn problem(cell_times: &CellTimes) -> Option<(Problem<'_>, usize)> {
    let (axis, case) = (cell_times.batch_axis.as_ref()?, cell_times.cell.case());
    let &AxisValue::Size(batch @ 1..) = case.shape.get(axis)? else { return None };
    let mut others: Vec<_> = case.shape.axes.iter().filter(|(name, _)| name != axis).collect();
    others.sort();
    Some(((cell_times.cell.package(), &case.op, others), batch))
}
