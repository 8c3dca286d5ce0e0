//! Finding the values at which either side of a tie is right.
//!
//! A reference in `f64` and a kernel in `f32` can round `127 * x` to different integers when it lies very near a half.
//! So the reference is run on inputs that are moved as rounding would move them, and a wrong value passes if the
//! reference jumps to it. A value exactly on a tie jumps for a far smaller move too. It is not excused, since there the
//! rounding rule itself is under test.

use super::{
    checked_elements::CheckedElements,
    expectation::expect_perturbed,
    rounding::{rounded_inputs, sample},
};
use crate::{
    op::recorded::RecordedCase,
    plan::{BufferId, ElementType, Expected, perturbation::Perturbation, random::Rng},
    verify::{self, ValueCheck},
};
use std::collections::BTreeMap;

/// Shrinks a move to about 2⁻⁴¹ of the value: far above the reference's rounding, and far below the kernel's.
const TINY: f64 = 1.0 / (1u64 << 19) as f64;
const MAX_DRAWS: u64 = 32;
/// A draw finds a value's tie more often than not, so this many tries in vain mean that there is none.
const MAX_MISSES: usize = 16;

/// For each of the `wrong` values that lies across a tie, its index and the reference's value on that side.
pub(crate) fn across_ties(
    case: &RecordedCase,
    elements: &CheckedElements,
    id: BufferId,
    mut wrong: Vec<ValueCheck>,
) -> BTreeMap<usize, f64> {
    // A kernel computes with `f64` inputs as exactly as the reference does.
    let narrow =
        rounded_inputs(case).into_iter().filter(|id| case.plan.buffer(*id).element.scalar() != ElementType::F64);
    let buffers: BTreeMap<_, _> =
        narrow.map(|id| (id, verify::scale(&Expected::Values(sample(case, id))).typical)).collect();
    let element = case.plan.buffer(id).element;
    let (mut found, mut misses) = (BTreeMap::new(), 0);
    for draw in 0..MAX_DRAWS {
        if buffers.is_empty() || wrong.is_empty() || (misses >= MAX_MISSES && draw >= 2) {
            break;
        }
        let moved = |factor| {
            let draws = Rng(draw).fork(1);
            expect_perturbed(case, elements, id, &Perturbation::Rounding { buffers: buffers.clone(), draws, factor })
        };
        let (Some(up), Some(down)) = (moved(1.0), moved(-1.0)) else { break };
        // A smooth reference moves both ways. At a tie it jumps one way, and stays the other.
        let jump = |value: &ValueCheck| {
            let [up, down] = [&up, &down].map(|moved| moved.value(value.index));
            let is_jump = |to, stays| value.accepts(element, to) && value.expects(element, stays);
            [(up, down), (down, up)].into_iter().find(|&(to, stays)| is_jump(to, stays)).map(|(to, _)| to)
        };
        if !wrong.iter().any(|value| jump(value).is_some()) {
            misses += wrong.len();
            continue;
        }
        let (Some(just_up), Some(just_down)) = (moved(TINY), moved(-TINY)) else { break };
        wrong.retain(|value| {
            let is_on_tie =
                [&just_up, &just_down].iter().any(|moved| !value.expects(element, moved.value(value.index)));
            let other_side = jump(value).filter(|_| !is_on_tie);
            found.extend(other_side.map(|other| (value.index, other)));
            other_side.is_none() && !is_on_tie
        });
        misses = 0;
    }
    found
}
