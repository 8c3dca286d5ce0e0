//! The size at which the GPU overtakes the CPU.

use super::TimedLine;
use crate::bench::campaign::row::Row;
use kernelgate_core::plan::{OpId, Shape, shape::AxisValue, sweep::ArmId};
use serde::Serialize;
use std::{collections::BTreeMap, fmt};

/// Where one arm of an op overtakes the CPU, for one value of each axis of choices. At least one of its two shapes is
/// given, and each was measured.
#[derive(Debug, PartialEq, Serialize)]
pub struct Crossover<'a> {
    pub package: &'a str,
    pub op: &'a OpId,
    pub arm: &'a ArmId,
    /// The largest shape at which the CPU is at least as fast.
    pub behind_at: Option<&'a Shape>,
    /// The smallest from which on the GPU is always faster.
    pub ahead_from: Option<&'a Shape>,
}

/// A problem's size is the product of its axes but the batch, and counts at its largest batch. Where there is only one
/// problem, the batch is the size.
pub(super) fn find<'a>(lines: &[TimedLine<'a>]) -> Vec<Crossover<'a>> {
    let mut series = BTreeMap::<_, Vec<(&Row, f64)>>::new();
    for line in lines.iter().filter(|line| matches!(line.row.arm, ArmId::Resident | ArmId::HostFed)) {
        let TimedLine { row, over_cpu: Some(speedup), .. } = *line else { continue };
        let choices: Vec<_> = row.shape.axes.iter().filter(|(_, it)| matches!(it, AxisValue::Choice(_))).collect();
        series.entry((&row.package, &row.op, choices, &row.arm)).or_default().push((row, speedup));
    }
    series.into_values().filter_map(of_series).collect()
}

fn of_series(mut points: Vec<(&Row, f64)>) -> Option<Crossover<'_>> {
    points.sort_by_cached_key(|(row, _)| {
        let (problem, batch) = split(row);
        (problem.iter().fold(1u128, |size, axis| size.saturating_mul(*axis as u128)), problem, batch)
    });
    let problems = points.chunk_by(|(a, _), (b, _)| split(a).0 == split(b).0);
    let saturated: Vec<_> = problems.filter_map(|batches| batches.last().copied()).collect();
    let points = if saturated.len() > 1 { saturated } else { points };
    let (row, _) = points.get(1)?;
    let behind = points.iter().rposition(|(_, speedup)| *speedup <= 1.0);
    Some(Crossover {
        package: &row.package,
        op: &row.op,
        arm: &row.arm,
        behind_at: behind.map(|position| &points[position].0.shape),
        ahead_from: points.get(behind.map_or(0, |position| position + 1)).map(|(row, _)| &row.shape),
    })
}

/// The problem's sizes, and the batch.
fn split(row: &Row) -> (Vec<usize>, usize) {
    let (mut problem, mut batch) = (Vec::new(), 1);
    for (name, value) in &row.shape.axes {
        match value {
            AxisValue::Size(size) if Some(name) == row.batch_axis.as_ref() => batch = *size,
            AxisValue::Size(size) => problem.push(*size),
            AxisValue::Choice(_) => {}
        }
    }
    (problem, batch)
}

impl fmt::Display for Crossover<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ", self.op, self.arm)?;
        match (self.behind_at, self.ahead_from) {
            (Some(behind), Some(ahead)) => write!(f, "overtakes the CPU at {ahead}, and is behind at {behind}"),
            (None, Some(ahead)) => write!(f, "is ahead of the CPU at every timed size, from {ahead}"),
            (Some(behind), None) => write!(f, "is still behind the CPU at the largest timed size, {behind}"),
            (None, None) => f.write_str("was not timed beside the CPU"),
        }
    }
}
