//! Compares an output with its expectation, value by value.

use super::{
    Expected, Mismatch, RoundingAllowance,
    value_checker::{Output, ValueCheck, ValueChecker},
};
use crate::plan::{Array, Tolerance};

/// The result of comparing one output with its expectation.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// How many values were compared.
    pub values: usize,
    pub wrong: Option<Mismatch>,
    /// The worst error as a share of what is allowed: over 1 exactly when something is wrong.
    pub used: f64,
    /// The largest absolute error; infinite when a number met a NaN or an infinity.
    pub largest_error: f64,
}

/// Compares every value.
///
/// # Panics
/// If `got` and `want` differ in length.
pub fn compare(got: &Array, want: &Expected, tolerance: Tolerance, rounding: &RoundingAllowance) -> Comparison {
    let checker = ValueChecker::new(got.element, Output::Array(got), want, tolerance, rounding);
    let chunks = checker.by_chunks(|range| {
        let (mut wrong, mut used, mut largest) = (0, 0.0, 0.0);
        checker.each(range, |check| {
            wrong += usize::from(check.is_wrong());
            // Neither is ever NaN, and these compile to one instruction where `max` does not.
            used = if check.share > used { check.share } else { used };
            largest = if check.error > largest { check.error } else { largest };
        });
        (wrong, used, largest)
    });
    let (wrong, mut used, largest_error) =
        chunks.into_iter().fold((0, 0.0, 0.0), |a, b| (a.0 + b.0, b.1.max(a.1), b.2.max(a.2)));
    if let Some((measured, limit)) = checker.squared_error.filter(|_| largest_error.is_finite()) {
        used = if measured == 0.0 { 0.0 } else { (measured / limit).min(if wrong > 0 { f64::INFINITY } else { 1.0 }) };
    }
    let wrong = (wrong > 0).then(|| Mismatch::describe(&checker, got, wrong));
    Comparison { values: checker.len(), wrong, used, largest_error }
}

/// Each value's error as a share of what is allowed, so that the wrong ones are over 1.
///
/// # Panics
/// If `got` and `want` differ in length.
pub fn wrong_mask(got: &Array, want: &Expected, tolerance: Tolerance, rounding: &RoundingAllowance) -> Vec<f32> {
    let checker = ValueChecker::new(got.element, Output::Array(got), want, tolerance, rounding);
    let mut mask = Vec::with_capacity(checker.len());
    checker.each(0..checker.len(), |check| {
        mask.push((check.share as f32).max(if check.is_wrong() { 1f32.next_up() } else { 0.0 }));
    });
    mask
}

/// The first `most` values that are wrong.
///
/// # Panics
/// If `got` and `want` differ in length.
pub fn wrong_values(
    got: &Array,
    want: &Expected,
    tolerance: Tolerance,
    rounding: &RoundingAllowance,
    most: usize,
) -> Vec<ValueCheck> {
    let checker = ValueChecker::new(got.element, Output::Array(got), want, tolerance, rounding);
    let mut wrong = Vec::new();
    checker.each(0..checker.len(), |check| wrong.extend((check.is_wrong() && wrong.len() < most).then_some(check)));
    wrong
}
