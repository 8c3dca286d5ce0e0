//! Finding the output values that a kernel never wrote.
//!
//! The emulator tracks which bytes are defined, so it knows. A GPU does not, so outputs are filled with a poison
//! before each run, and a value that still holds it was not written. With one run that shows only in floats, whose
//! poison is a NaN that no arithmetic makes. With two runs on different poisons it shows in integers too.

use super::{
    output_checker::{OutputChecker, bits},
    run::Observation,
};
use crate::{
    plan::{Array, BufferId, BufferSpec, Plan, Role},
    results::finding::Finding,
    verify,
};
use std::collections::BTreeMap;

/// How many unwritten values a finding lists.
const EXAMPLES: usize = 3;

/// For each output, the positions that were never written, ascending, among the values that are checked.
pub(crate) type Unwritten = BTreeMap<BufferId, Vec<usize>>;

/// The values of float outputs that still hold the poison.
pub(crate) fn after_one_run(plan: &Plan, run: &Observation) -> Unwritten {
    let floats = outputs(plan, run).filter(|(id, _)| plan.buffer(*id).element.float_format().is_some());
    floats.map(|(id, array)| (id, run.poisoned(array))).collect()
}

/// The values that held the poison after both runs. An output with the same bytes both times was written in full.
pub(crate) fn after_two_runs(plan: &Plan, first: &Observation, second: Option<&Observation>) -> Unwritten {
    let positions = |(id, array): (BufferId, &Array)| {
        let second = second.filter(|second| second.results[&id].bytes != array.bytes)?;
        let is_unwritten = |&at: &usize| second.holds_poison(&second.results[&id], at);
        Some((id, first.poisoned(array).into_iter().filter(is_unwritten).collect()))
    };
    outputs(plan, first).filter_map(positions).collect()
}

/// The results that start as poison. An inout starts with its input values instead.
fn outputs<'a>(plan: &Plan, run: &'a Observation) -> impl Iterator<Item = (BufferId, &'a Array)> {
    run.results.iter().map(|(id, array)| (*id, array)).filter(move |(id, _)| plan.buffer(*id).role == Role::Output)
}

impl Observation {
    /// The positions of the values that still hold the poison that outputs started with.
    fn poisoned(&self, array: &Array) -> Vec<usize> {
        array.indices_filled_with(self.poisons.outputs as u8)
    }

    /// Whether a value still holds the poison that outputs started with.
    pub fn holds_poison(&self, array: &Array, position: usize) -> bool {
        let size = array.element.scalar().size();
        array.bytes[position * size..][..size].iter().all(|byte| *byte == self.poisons.outputs as u8)
    }
}

impl OutputChecker<'_> {
    /// The finding for an output's `unwritten` positions, if there are any.
    pub(super) fn describe_unwritten(&self, id: BufferId, spec: &BufferSpec, unwritten: &[usize]) -> Option<Finding> {
        unwritten.first()?;
        let (output, locate) = (self.elements.subject(id, spec), self.elements.locator(id, spec));
        let mut elements: Vec<_> = unwritten.iter().map(|position| position / spec.element.parts()).collect();
        elements.dedup();
        let region = output.sampled.is_none().then(|| verify::region(spec.dims(), elements.into_iter())).flatten();
        let want = |position| Some(spec.element.format(bits(self.expectation.get(&id)?, spec, position)));
        let examples = unwritten.iter().take(EXAMPLES).map(|&position| (locate(position), want(position))).collect();
        // The last column of every row, or the last elements of all.
        let row = spec.dims().last().map_or(1, |cols| cols * spec.element.parts());
        let from = unwritten.iter().map(|position| locate(*position) % row).min().unwrap_or(0);
        let is_tail = from > 0
            && unwritten.len().is_multiple_of(row - from)
            && locate(unwritten[unwritten.len() - 1]) + 1 == spec.values();
        Some(Finding::Unwritten { output, count: unwritten.len(), region, is_tail, examples })
    }
}
