//! The verdict of `cost` on each pair, beside the time that an H100 measured.

use crate::{
    Scratch,
    pairs::{self, Half, Pair},
};
use kernelgate::internal::{CostChange, DeviceChoice, for_tests::count_case};
use kernelgate_core::base::units::Percent;
use kernelgate_emulator::Machine;
use std::collections::HashMap;

const BUDGET: Percent = Percent(2.0);
/// A pair that is this much slower should fail, and one that is at most that much slower must pass.
const SLOWDOWN: f64 = 5.0;
const HARMLESS: f64 = 1.0;
/// The places of the two shapes in [`Pair::shapes`].
const TIMED: usize = 0;
const SMALL: usize = 1;

/// How a verdict compares with the measured time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Agreement {
    Caught,
    Missed,
    Passed,
    FalseAlarm,
    /// The time rose by between the two limits, where either verdict is right.
    Either,
}

fn agreement(measured: f64, cost: &CostChange) -> Agreement {
    match (measured, cost.exceeds(BUDGET)) {
        (SLOWDOWN.., true) => Agreement::Caught,
        (SLOWDOWN.., false) => Agreement::Missed,
        (..=HARMLESS, true) => Agreement::FalseAlarm,
        (..=HARMLESS, false) => Agreement::Passed,
        _ => Agreement::Either,
    }
}

/// For each pair, its time before the edit in µs, and the change in percent.
fn measured(pairs: &[Pair]) -> Vec<[f64; 2]> {
    let rows = pairs::rows("times.txt");
    let of_pair = |pair: &Pair| {
        let row =
            rows.iter().find(|row| row[0] == pair.name()).unwrap_or_else(|| panic!("{} has no time", pair.name()));
        [1, 3].map(|column| row[column].parse().unwrap())
    };
    pairs.iter().map(of_pair).collect()
}

/// The change of each pair's cost at one of its shapes. A side that several pairs share is counted once.
fn costs(pairs: &[Pair], shape: usize) -> Vec<CostChange> {
    let (scratch, mut counted) = (Scratch::new(DeviceChoice::Emulator), HashMap::new());
    for pair in pairs {
        for (side, op) in pair.sides.iter().zip(pair.ops()) {
            counted
                .entry((&pair.op, side))
                .or_insert_with(|| count_case(&scratch.worker, &op, &pair.shapes()[shape]).unwrap());
        }
    }
    let change = |pair: &Pair| {
        let [before, after] = pair.sides.each_ref().map(|side| &counted[&(&pair.op, side)]);
        CostChange::between(before, after, &Machine::H100)
    };
    pairs.iter().map(change).collect()
}

/// "+12.3 %, fails", in bold if that is the wrong verdict.
fn cell(measured: f64, cost: &CostChange) -> String {
    let text = format!("{:+.1} %, {}", cost.change.0, if cost.exceeds(BUDGET) { "fails" } else { "passes" });
    if matches!(agreement(measured, cost), Agreement::Missed | Agreement::FalseAlarm) {
        format!("**{text}**")
    } else {
        text
    }
}

/// Prints the tables of `docs/cost-study.md`.
pub fn print_tables(pairs: &[Pair]) {
    let (times, costs) = (measured(pairs), [TIMED, SMALL].map(|shape| costs(pairs, shape)));
    for half in [Half::HeldOut, Half::Tuning] {
        let own: Vec<_> = (0..pairs.len()).filter(|at| pairs[*at].half == half).collect();
        for (name, costs) in ["timed", "small"].iter().zip(&costs) {
            let count = |wanted| own.iter().filter(|at| agreement(times[**at][1], &costs[**at]) == wanted).count();
            let [caught, missed, passed, alarms] =
                [Agreement::Caught, Agreement::Missed, Agreement::Passed, Agreement::FalseAlarm].map(count);
            println!(
                "{half:?}, {name} shape: {caught} of {} caught, {alarms} of {} failed",
                caught + missed,
                passed + alarms
            );
        }
        println!(
            "\n| Pair | Before, µs | Time | Cost at the timed shape | Cost at the small shape |\n|---|--:|--:|--:|--:|"
        );
        for at in own {
            let ([before, change], [timed, small]) = (times[at], [&costs[TIMED][at], &costs[SMALL][at]]);
            println!(
                "| {} | {before:.0} | {change:+.1} % | {} | {} |",
                pairs[at].name(),
                cell(change, timed),
                cell(change, small)
            );
        }
        println!();
    }
}

/// Prints what each pair's `cost` test would say at its small shape.
pub fn print_findings(pairs: &[Pair]) {
    for (pair, cost) in pairs.iter().zip(costs(pairs, SMALL)) {
        println!(
            "{}: {}",
            pair.name(),
            cost.describe().join("\n  ").replace(&format!("{}/", pairs::folder().display()), "")
        );
    }
}

/// Counts every pair again at its small shape. A change to the emulator or the weights may not lose a verdict that the
/// published table has right, and each pair that fails must name a line.
pub fn the_published_verdicts_hold() {
    let (pairs, page) =
        (pairs::all(), std::fs::read_to_string(pairs::folder().join("../../docs/cost-study.md")).unwrap());
    let mut lost = Vec::new();
    for ((pair, [_, measured]), cost) in pairs.iter().zip(measured(&pairs)).zip(costs(&pairs, SMALL)) {
        let row = page.lines().find(|line| line.starts_with(&format!("| {} |", pair.name()))).unwrap();
        assert!(row.contains(&format!("| {measured:+.1} % |")), "{row}");
        let (was_wrong, now) = (row.ends_with("** |"), cell(measured, &cost));
        let is_unexplained = cost.exceeds(BUDGET) && !cost.rises.iter().any(|rise| rise.matters());
        if is_unexplained || now.starts_with("**") && !was_wrong {
            lost.push(format!("{row} is now {now}: {:?}", cost.lines()));
        }
    }
    assert!(lost.is_empty(), "{}", lost.join("\n"));
}
