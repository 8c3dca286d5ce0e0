//! Warnings about the rows that a comparison's figures leave out. A mean of +0 % says nothing of a wrong kernel.

use super::{Comparison, LeftOut, Side, Warning, matching::Matched, warnings::Topic};
use kernelgate_core::base::text::{count, list};
use std::cmp::Reverse;

/// How the reason of a row starts when the op is to blame, as `Reading::failure` words it.
const FAULTS: [&str; 3] = ["wrong", "misrouted", "crashed"];

impl LeftOut {
    /// `None` for a row that was not run, or whose time cannot be trusted.
    pub fn fault(&self) -> Option<&'static str> {
        FAULTS.into_iter().find(|fault| self.reason.split(':').next() == Some(fault))
    }
}

impl Comparison {
    /// The rows with no time: those that failed first, and the second side ahead of the first.
    pub fn worst_left_out(&self) -> Vec<&LeftOut> {
        let mut rows: Vec<_> = self.left_out.iter().collect();
        rows.sort_by_key(|row| (row.fault().is_none(), Reverse(row.side)));
        rows
    }
}

/// The worst first, and the second side ahead of the first.
pub fn warnings(sides: [&Side; 2], matched: &Matched) -> Vec<Warning> {
    let each = |about, text: fn([&Side; 2], usize, &Matched) -> Option<String>| {
        [1, 0].into_iter().filter_map(move |side| Some(Warning { about, text: text(sides, side, matched)? }))
    };
    let all = each(Topic::Failed, failed).chain(each(Topic::Untimed, untimed)).chain(each(Topic::Unmatched, unmatched));
    let mut all: Vec<_> = all.collect();
    // Both sides may be one log.
    all.dedup();
    all
}

fn failed(sides: [&Side; 2], side: usize, matched: &Matched) -> Option<String> {
    let faults: Vec<_> = matched.left_out.iter().filter(|row| row.side == side).filter_map(LeftOut::fault).collect();
    let kinds = FAULTS.map(|kind| (faults.iter().filter(|fault| **fault == kind).count(), kind));
    let kinds = kinds.into_iter().filter(|(rows, _)| *rows > 0).map(|(rows, kind)| format!("{rows} {kind}"));
    let rows = count(sides[side].cells.iter().map(|cell_times| cell_times.arms.len()).sum(), "row");
    (!faults.is_empty()).then(|| {
        let (failed, name, kinds) = (faults.len(), &sides[side].name, list(kinds, FAULTS.len()));
        format!("{failed} of {rows} failed in {name} ({kinds}); the changes and their means leave those out")
    })
}

/// Rows that only the other side could time. One that neither ran, such as a slow CPU arm, is no news.
fn untimed(sides: [&Side; 2], side: usize, matched: &Matched) -> Option<String> {
    let other = sides[1 - side];
    let is_timed_there = |row: &&LeftOut| {
        let arms = other.position(&row.cell).map(|position| &other.cells[position].arms);
        arms.is_some_and(|arms| arms.iter().any(|(arm, time)| *arm == row.arm && time.is_ok()))
    };
    let rows = matched.left_out.iter().filter(|row| row.side == side && row.fault().is_none());
    let rows = rows.filter(is_timed_there).count();
    (rows > 0).then(|| format!("{} has no time for {} that {} timed", sides[side].name, count(rows, "row"), other.name))
}

fn unmatched(sides: [&Side; 2], side: usize, matched: &Matched) -> Option<String> {
    let (rows, own, other) = (matched.unmatched[side], &sides[side].name, &sides[1 - side].name);
    (rows > 0).then(|| format!("{} of {own} could not be matched with a row of {other}", count(rows, "timed row")))
}
