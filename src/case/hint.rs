//! What is unusual about a failing case, and so points at a kind of fault.

use super::checked_elements::CheckedElements;
use crate::{
    op::recorded::RecordedCase,
    plan::BufferId,
    results::{case_report::CaseHint, finding::Finding},
};

/// The hints that fit these findings.
pub(crate) fn case_hints(case: &RecordedCase, elements: &CheckedElements, findings: &[Finding]) -> Vec<CaseHint> {
    let mismatches = || {
        findings
            .iter()
            .filter_map(|finding| if let Finding::Wrong { mismatch, .. } = finding { Some(mismatch) } else { None })
    };
    let (is_wrong, is_not_finite) = (mismatches().next().is_some(), mismatches().any(|m| m.nan + m.infinite > 0));
    let huge = case.plan.buffers.iter().find(|spec| spec.layout.span() > i32::MAX as usize);
    let mut case_hints: Vec<_> = huge.map(|spec| CaseHint::Huge(spec.name.clone())).into_iter().collect();
    if !is_wrong {
        return case_hints;
    }
    for (id, spec) in
        case.plan.buffers().filter(|(_, spec)| spec.fill.is_some() && spec.element.float_format().is_some())
    {
        let values = some_values(case, elements, id);
        let (least, most) = values.iter().fold((f64::MAX, f64::MIN), |(least, most), v| (least.min(*v), most.max(*v)));
        if values.iter().any(|value| !value.is_finite()) || (is_not_finite && most.max(-least) > 80.0) {
            case_hints.push(CaseHint::SpecialValues(spec.name.clone()));
        }
        if most > least && most.abs().min(least.abs()) > 8.0 * (most - least) {
            case_hints.push(CaseHint::OffsetData(spec.name.clone()));
        }
    }
    case_hints.extend(
        case.plan.launches().map(|launch| launch.block.volume()).find(|n| !n.is_power_of_two()).map(CaseHint::OddBlock),
    );
    case_hints
}

fn some_values(case: &RecordedCase, elements: &CheckedElements, id: BufferId) -> Vec<f64> {
    let (spec, stream) = (case.plan.buffer(id), case.stream(id));
    let indices = elements.indices(id, spec).unwrap_or_else(|| (0..spec.values().min(1 << 20)).collect());
    indices
        .into_iter()
        .filter_map(|index| case.input_bits(id, stream, index))
        .map(|bits| spec.element.decode(bits))
        .collect()
}
