//! Finding the input that an output is a small change to, and asking the reference what kind of change it is.

use super::{checked_elements::CheckedElements, expectation::expect_perturbed};
use crate::{
    op::recorded::RecordedCase,
    plan::{
        Array, BufferId, BufferSpec, ElementType, Expected, Tolerance, minifloat::FloatFormat,
        perturbation::Perturbation,
    },
    verify::{Arithmetic, Start, Update, typical_size},
};
use std::borrow::Cow;

/// The float inputs and inouts of the output's size, at the values that are checked. A stated tolerance has none.
pub(crate) fn starts<'a>(case: &'a RecordedCase, elements: &CheckedElements, id: BufferId) -> Vec<Start<'a>> {
    let output = case.plan.buffer(id);
    if case.tolerance(id) != Tolerance::default() || output.element.float_format().is_none() {
        return Vec::new();
    }
    let indices = elements.indices(id, output);
    let start = |(input, spec): (BufferId, &'a BufferSpec)| {
        let values = match &indices {
            None => Cow::Borrowed(case.input(input)?),
            Some(indices) => {
                let stream = case.stream(input);
                let bits: Vec<u64> =
                    indices.iter().map(|at| case.input_bits(input, stream, *at)).collect::<Option<_>>()?;
                Cow::Owned(Array::from_bits(spec.element.scalar(), &[bits.len()], |at| bits[at]))
            }
        };
        Some(Start { name: &spec.name, values })
    };
    let is_alike = |spec: &BufferSpec| spec.values() == output.values() && spec.element.float_format().is_some();
    case.plan.buffers().filter(|(_, spec)| is_alike(spec)).filter_map(start).collect()
}

/// The most arithmetic that a right kernel may spend on `update`, judging by the reference at 3/4 and 1/2 of the start.
///
/// `None` if the output does not follow the start, and so is no update: a layer norm of data that happens to be
/// normalised already.
pub(crate) fn arithmetic(
    case: &RecordedCase,
    elements: &CheckedElements,
    id: BufferId,
    want: &Expected,
    update: &Update,
) -> Option<Arithmetic> {
    let (buffer, _) = case.plan.buffers().find(|(_, spec)| spec.name == update.name)?;
    let scaled = |factor| expect_perturbed(case, elements, id, &Perturbation::Scaled { buffer, factor });
    let (Some(most), Some(half)) = (scaled(0.75), scaled(0.5)) else { return Some(Arithmetic::Unknown) };
    let typical = |value: &(dyn Fn(usize) -> f64 + Sync)| typical_size(want.len(), value);
    let epsilon = |element: ElementType| element.float_format().map_or(0.0, FloatFormat::epsilon);
    let output_epsilon = epsilon(case.plan.buffer(id).element);
    let epsilons = case.plan.buffers.iter().map(|spec| epsilon(spec.element));
    let long = Arithmetic::Long { input_epsilon: epsilons.filter(|it| *it > output_epsilon).fold(0.0, f64::max) };
    if typical(&|at| want.value(at) - most.value(at)) == 0.0 {
        // The reference does not read the start, as when it comes from a file.
        return Some(long);
    }
    let start = typical(&|at| update.start.value(at));
    if typical(&|at| want.value(at) - half.value(at) - update.start.value(at) / 2.0) > start / 4.0 {
        return None;
    }
    // The second difference. A reference that rounds its results has one of a few ULP.
    let curvature = typical(&|at| want.value(at) - 2.0 * most.value(at) + half.value(at));
    let is_in_f32 = typical(&|at| want.value(at) - ElementType::F32.round(want.value(at))) == 0.0;
    let rounding = if is_in_f32 { 2.0 * output_epsilon * start } else { 0.0 };
    let is_linear = curvature <= update.typical_change / 32.0 + rounding;
    Some(if is_linear { long } else { Arithmetic::Unknown })
}
