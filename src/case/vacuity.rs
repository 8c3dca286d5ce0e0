//! Finding vacuous checks: those that a trivially wrong output, such as all zeros, would have passed too.

use super::{output_checker::OutputChecker, unwritten::Unwritten, update::arithmetic};
use crate::{
    plan::{Array, BufferId, Role},
    results::finding::{Finding, VacuousCause, VacuousCheck},
    verify::{self, RoundingAllowance, TrivialOutput, UpdateVisibility},
};
use std::collections::BTreeMap;

/// The outputs and inouts of one run.
type Results = BTreeMap<BufferId, Array>;

impl OutputChecker<'_> {
    /// The ways in which results that passed prove nothing.
    pub fn vacuous_checks(&self, results: &Results) -> Vec<VacuousCheck> {
        let no_allowance = RoundingAllowance::default();
        let by_reference = self.compared().filter_map(|(id, spec)| {
            let (want, tolerance) = (self.expectation.get(&id)?, self.case.tolerance(id));
            let rounding = self.rounding.get(&id).unwrap_or(&no_allowance);
            let is_updated_in_place = rounding.update.as_ref().is_some_and(|update| update.name == spec.name);
            let before = self.before(id).filter(|_| !is_updated_in_place);
            let trivial = verify::vacuous_with(spec.element, want, before, tolerance, rounding)?;
            Some(VacuousCheck {
                output: self.elements.subject(id, spec),
                trivial,
                cause: VacuousCause::Tolerance(tolerance),
            })
        });
        let mut all: Vec<_> =
            by_reference.chain(self.hidden_updates()).chain(self.lenient_predicate(results)).collect();
        let is_new = |new: &VacuousCheck| all.iter().all(|old| old.output.name != new.output.name);
        all.extend(self.trivial_answer(results).filter(is_new));
        all
    }

    /// The outputs whose change from an input is too small for their type to show.
    fn hidden_updates(&self) -> Vec<VacuousCheck> {
        let updates = self.compared().filter_map(|(id, spec)| {
            let (want, rounding) = (self.expectation.get(&id)?, self.rounding.get(&id)?);
            Some((id, want, rounding.update.as_ref()?, verify::update_visibility(spec.element, want, rounding)?))
        });
        let (visible, hidden): (Vec<_>, Vec<_>) = updates.partition(|update| update.3 == UpdateVisibility::Visible);
        let vacuous_checks = hidden.into_iter().filter_map(|(id, want, update, visibility)| {
            // A 16-bit copy of master weights need not show their update, nor a moment that is right to stay as it was.
            let is_shown_elsewhere = visible
                .iter()
                .any(|(_, _, shown, _)| shown.name == update.name || visibility == UpdateVisibility::RoundedAway);
            let is_vacuous = !is_shown_elsewhere && arithmetic(self.case, self.elements, id, want, update).is_some();
            is_vacuous.then(|| VacuousCheck {
                output: self.elements.subject(id, self.case.plan.buffer(id)),
                trivial: TrivialOutput::NoUpdate,
                cause: VacuousCause::Rounding { start: update.name.clone() },
            })
        });
        vacuous_checks.collect()
    }

    fn before(&self, id: BufferId) -> Option<&Array> {
        self.elements.samples(id).is_none().then(|| self.case.input(id)).flatten()
    }

    fn lenient_predicate(&self, results: &Results) -> Option<VacuousCheck> {
        let output = self.case.plan.buffer(*self.by_predicate.first()?).into();
        let zeroed = self.altered(results, |_, array| array.bytes.fill(0));
        let passes = zeroed != *results && self.satisfies_predicates(&zeroed);
        passes.then_some(VacuousCheck { output, trivial: TrivialOutput::Zeros, cause: VacuousCause::Predicate })
    }

    /// Every result is empty, as it started, or all zeros. Zeros are an answer only from an op with no inputs.
    fn trivial_answer(&self, results: &Results) -> Option<VacuousCheck> {
        let has_inputs = self.case.plan.buffers.iter().any(|spec| spec.role == Role::Input);
        let trivial = |id: BufferId| match &results[&id] {
            got if got.is_empty() || self.before(id) == Some(got) => Some(TrivialOutput::Untouched),
            got => (has_inputs && (0..got.len()).all(|index| got.value(index) == 0.0)).then_some(TrivialOutput::Zeros),
        };
        let all: Vec<_> = self.compared().map(|(id, spec)| Some((spec, trivial(id)?))).collect::<Option<_>>()?;
        all.first().map(|&(spec, trivial)| VacuousCheck { output: spec.into(), trivial, cause: VacuousCause::Data })
    }

    /// What the predicates let through only because no comparison with a NaN holds, as in `error > limit`.
    pub(super) fn passed_by_accident(&self, results: &Results, unwritten: &Unwritten) -> Vec<Finding> {
        let unwritten = |id: BufferId| unwritten.get(&id).map_or(&[][..], Vec::as_slice);
        let is_partial = self.by_predicate.iter().any(|id| !unwritten(*id).is_empty());
        let with_numbers = |id, array: &mut Array| {
            let largest = array.element.float_format().map_or(f64::MAX, |format| format.largest());
            unwritten(id).iter().for_each(|position| array.set_bits(*position, array.element.encode(largest)));
        };
        if is_partial && !self.satisfies_predicates(&self.altered(results, with_numbers)) {
            let describe = |&id: &BufferId| self.describe_unwritten(id, self.case.plan.buffer(id), unwritten(id));
            return self.by_predicate.iter().filter_map(describe).collect();
        }
        let has_nan = |&&id: &&BufferId| {
            (0..results[&id].len())
                .any(|at| results[&id].value(at).is_nan() && unwritten(id).binary_search(&at).is_err())
        };
        let is_blind = |&&id: &&BufferId| {
            self.satisfies_predicates(&self.altered(results, |other, array| {
                if other == id {
                    *array = Array::from_dyn_fn(array.element, &array.dims, &|_| f64::NAN);
                }
            }))
        };
        let blind = self.by_predicate.iter().filter(has_nan).filter(is_blind);
        let name = |id: &BufferId| &self.case.plan.buffer(*id).name;
        blind
            .map(|id| Finding::Rejected(format!("`{}` holds NaN, and the predicate would pass any NaN", name(id))))
            .collect()
    }

    /// The results, with a change to each that only a predicate checks.
    fn altered(&self, results: &Results, change: impl Fn(BufferId, &mut Array)) -> Results {
        let mut altered = results.clone();
        altered.iter_mut().filter(|(id, _)| self.by_predicate.contains(id)).for_each(|(id, array)| change(*id, array));
        altered
    }

    /// A predicate that panics on made-up results has rejected them.
    fn satisfies_predicates(&self, results: &Results) -> bool {
        matches!(self.ask_predicates(results), Ok((_, None)))
    }
}
