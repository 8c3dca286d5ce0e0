//! Finds vacuous checks: those that an output which is plainly wrong, such as all zeros, would pass too.

use super::{
    Expected, RoundingAllowance,
    value_checker::{Output, ValueChecker},
};
use crate::{
    base::Real,
    plan::{Array, ElementType, Tolerance},
};
use serde::{Deserialize, Serialize};
use std::fmt;

/// A handful of right values can lie close together by chance.
const MIN_FOR_A_CONSTANT: usize = 8;

/// Why a comparison proves nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TrivialOutput {
    Zeros,
    Untouched,
    Constant(Real),
    AllNan,
    /// Mask values in their places, and zeros in all others.
    MaskOnly,
    /// The start of an [`Update`](super::Update).
    NoUpdate,
}

impl fmt::Display for TrivialOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Zeros => f.write_str("an output of all zeros would pass"),
            Self::Untouched => f.write_str("a kernel that left the buffer as it was would pass"),
            Self::Constant(value) => write!(f, "an output of {value} everywhere would pass"),
            Self::AllNan => f.write_str("every expected value is NaN"),
            Self::MaskOnly => f.write_str("an output of the mask values and otherwise zeros would pass"),
            Self::NoUpdate => f.write_str("a kernel that skipped the update would pass"),
        }
    }
}

/// The trivial output that would pass although it is not the right answer, if there is one.
///
/// `before` is what a buffer that the kernel reads and writes held at the start.
pub fn vacuous(
    element: ElementType,
    want: &Expected,
    before: Option<&Array>,
    tolerance: Tolerance,
) -> Option<TrivialOutput> {
    vacuous_with(element, want, before, tolerance, &RoundingAllowance::default())
}

/// Like [`vacuous`], for a comparison that was given a rounding allowance.
pub fn vacuous_with(
    element: ElementType,
    want: &Expected,
    before: Option<&Array>,
    tolerance: Tolerance,
    rounding: &RoundingAllowance,
) -> Option<TrivialOutput> {
    if want.is_empty() {
        return None;
    }
    if (0..want.len()).all(|index| want.value(index).is_nan()) {
        return Some(TrivialOutput::AllNan);
    }
    let slips_through = |output: Output| {
        passes(&ValueChecker::new(element, output, want, tolerance, rounding))
            && !passes(&ValueChecker::new(element, output, want, Tolerance::exact(), rounding))
    };
    if slips_through(Output::Constant(0.0)) {
        return Some(TrivialOutput::Zeros);
    }
    if before.is_some_and(|before| slips_through(Output::Array(before))) {
        return Some(TrivialOutput::Untouched);
    }
    let checker = ValueChecker::new(element, Output::Constant(0.0), want, tolerance, rounding);
    if let Some(mask) = checker.mask.filter(|mask| mask.is_evident) {
        let kept = |index| Some(want.value(index)).filter(|value| value.is_nan() || mask.holds(*value)).unwrap_or(0.0);
        if slips_through(Output::Array(&Array::from_dyn_fn(element.scalar(), &[want.len()], &kept))) {
            return Some(TrivialOutput::MaskOnly);
        }
    }
    let constant = best_constant(&checker)?;
    // Where one constant is the right answer, its neighbours pass by design.
    let varies = || (1..want.len()).any(|index| element.round(want.value(index)) != element.round(want.value(0)));
    (want.len() >= MIN_FOR_A_CONSTANT && varies() && slips_through(Output::Constant(constant)))
        .then_some(TrivialOutput::Constant(Real(constant)))
}

/// Whether a comparison under the default tolerance can tell an update from its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateVisibility {
    Visible,
    /// The change is within what rounding is allowed.
    Hidden,
    /// The start is the right answer, once that is rounded to the output's type.
    RoundedAway,
}

/// `None` if `rounding` holds no update.
pub fn update_visibility(
    element: ElementType,
    want: &Expected,
    rounding: &RoundingAllowance,
) -> Option<UpdateVisibility> {
    let skipped = rounding.update.as_ref()?.skipped();
    let passes = |tolerance| passes(&ValueChecker::new(element, Output::Array(&skipped), want, tolerance, rounding));
    Some(if !passes(Tolerance::default()) {
        UpdateVisibility::Visible
    } else if passes(Tolerance::exact()) {
        UpdateVisibility::RoundedAway
    } else {
        UpdateVisibility::Hidden
    })
}

fn passes(checker: &ValueChecker) -> bool {
    checker.chunks().all(|range| {
        let mut right = true;
        checker.each(range, |check| right &= !check.is_wrong());
        right
    })
}

/// The one value most likely to pass everywhere, unless it is clear that none does.
fn best_constant(checker: &ValueChecker) -> Option<f64> {
    if checker.squared_error.is_some() {
        let mean = (0..checker.len()).map(|index| checker.want.value(index) / checker.len() as f64).sum();
        return Some(checker.element.round(mean));
    }
    let (mut low, mut high) = (f64::MIN, f64::MAX);
    for range in checker.chunks() {
        checker.each(range, |check| {
            low = low.max(check.want - check.allowed);
            high = high.min(check.want + check.allowed);
        });
        if low > high {
            return None;
        }
    }
    Some(checker.element.round(low.midpoint(high)))
}
