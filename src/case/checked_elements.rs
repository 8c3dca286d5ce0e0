//! Which elements of a case are checked: all of them, or samples.

use crate::{
    op::recorded::RecordedCase,
    plan::{BufferId, BufferSpec, Role, random::Rng},
    results::finding::Subject,
};
use std::{collections::BTreeMap, ops::Range};

/// Past this the host does not hold a case whole, if its op lets it sample.
const HUGE_BYTES: usize = 128 << 20;
/// An output with no more elements is never sampled.
const MAX_UNSAMPLED: usize = 1 << 16;
/// Samples are short runs, so that each costs one read and still crosses a vector's lanes.
const RUNS: usize = 512;
const RUN_LENGTH: usize = 16;

/// Why a case is run, which decides how much of it can be afforded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckScope {
    Check,
    /// A golden summarises every value, so nothing is sampled.
    Golden,
    /// Verifying an arm before it is timed.
    Perf,
    /// The same, by agreement with the baseline.
    PerfWithoutReference,
}

/// The elements of each buffer that are compared. A huge case is sampled, since its reference would take too long.
#[derive(Debug)]
pub struct CheckedElements {
    pub scope: CheckScope,
    /// Whether the full references run. Otherwise every output has a per-element one, or none is wanted.
    pub uses_full_reference: bool,
    samples: BTreeMap<BufferId, Vec<Range<usize>>>,
}

impl CheckedElements {
    pub fn new(case: &RecordedCase, scope: CheckScope) -> Self {
        let oracles = &case.oracles;
        let compared =
            || case.plan.buffers().filter(|(id, spec)| spec.role.is_result() && !oracles.diagnostic.contains(id));
        let can_sample =
            oracles.predicates.is_empty() && compared().all(|(id, _)| oracles.references_at.contains_key(&id));
        let is_huge = case.plan.storage_bytes() > HUGE_BYTES;
        let sampling = can_sample
            && match scope {
                CheckScope::Check => is_huge,
                CheckScope::Perf => true,
                CheckScope::Golden | CheckScope::PerfWithoutReference => false,
            };
        let is_sampled = |spec: &BufferSpec| {
            sampling && spec.layout.elements() > MAX_UNSAMPLED && (spec.role != Role::Input || is_huge)
        };
        let sampled = case.plan.buffers().filter(|(_, spec)| is_sampled(spec));
        Self {
            scope,
            uses_full_reference: !sampling && scope != CheckScope::PerfWithoutReference,
            samples: sampled.map(|(id, spec)| (id, draw(spec, case.stream(id).fork(0)))).collect(),
        }
    }

    pub fn is_sampled(&self) -> bool {
        !self.samples.is_empty()
    }

    /// The runs of elements that stand for this buffer. `None` when it is taken whole.
    pub fn samples(&self, id: BufferId) -> Option<&[Range<usize>]> {
        self.samples.get(&id).map(Vec::as_slice)
    }

    /// The index in the buffer of each value that is checked, when that is not all of them.
    pub fn indices(&self, id: BufferId, spec: &BufferSpec) -> Option<Vec<usize>> {
        let parts = spec.element.parts();
        Some(self.samples(id)?.iter().flat_map(|run| run.start * parts..run.end * parts).collect())
    }

    /// Turns a position among the checked values into an index in the buffer.
    pub fn locator(&self, id: BufferId, spec: &BufferSpec) -> impl Fn(usize) -> usize + use<> {
        let indices = self.indices(id, spec);
        move |position| indices.as_ref().map_or(position, |indices| indices[position])
    }

    pub fn subject(&self, id: BufferId, spec: &BufferSpec) -> Subject {
        Subject { sampled: self.indices(id, spec).map(|indices| indices.len()), ..spec.into() }
    }
}

/// Both ends, each side of where a 32-bit index or offset wraps, and runs spread at random between. Ascending.
fn draw(spec: &BufferSpec, rng: Rng) -> Vec<Range<usize>> {
    let len = spec.layout.elements();
    let wraps = [1usize << 31, 1 << 32].into_iter().flat_map(|wrap| [wrap, wrap / spec.element.size()]);
    let stratum = len / RUNS;
    let spread = (0..RUNS).map(|run| run * stratum + rng.below(run as u64, stratum as u64) as usize);
    let mut starts: Vec<_> =
        wraps.map(|wrap| wrap - RUN_LENGTH / 2).chain(spread).chain([0, len - RUN_LENGTH]).collect();
    starts.sort_unstable();
    let mut runs: Vec<Range<usize>> = Vec::new();
    for start in starts.into_iter().filter(|start| start + RUN_LENGTH <= len) {
        match runs.last_mut() {
            Some(last) if start <= last.end => last.end = start + RUN_LENGTH,
            _ => runs.push(start..start + RUN_LENGTH),
        }
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::ElementType;

    #[test]
    fn samples_hold_the_ends_and_the_wraps() {
        let len = (1 << 31) + 77;
        let spec = BufferSpec {
            name: "y".into(),
            role: Role::Output,
            element: ElementType::F32,
            layout: len.into(),
            fill: None,
        };
        let runs = draw(&spec, Rng(1));
        for index in [0, 1 << 29, 1 << 30, (1 << 31) - 1, 1 << 31, len - 1] {
            assert!(runs.iter().any(|run| run.contains(&index)), "{index}");
        }
        assert!(runs.windows(2).all(|pair| pair[0].end < pair[1].start) && runs.last().unwrap().end == len);
    }
}
