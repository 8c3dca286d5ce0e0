//! One value of a golden, and the two sides of a run read as such values.

use super::ObservedOutput;
use crate::{
    base::Real,
    plan::{Array, ElementType, Expected},
};
use serde::{Deserialize, Serialize};
use std::fmt;

/// One value of a golden. Integers stay integers, so that those of 64 bits are exact.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Number {
    Signed(i64),
    /// Only those over `i64::MAX`.
    Unsigned(u64),
    Real(Real),
}

impl Number {
    pub(crate) fn of(array: &Array, index: usize) -> Self {
        match array.element {
            ElementType::U64 => Self::unsigned(array.bits(index)),
            ElementType::I64 => Self::Signed(array.bits(index) as i64),
            element if element.float_format().is_none() => Self::Signed(array.value(index) as i64),
            _ => Self::Real(Real(array.value(index))),
        }
    }

    fn unsigned(value: u64) -> Self {
        i64::try_from(value).map_or(Self::Unsigned(value), Self::Signed)
    }

    pub(crate) fn integer(self) -> Option<i128> {
        match self {
            Self::Signed(value) => Some(value.into()),
            Self::Unsigned(value) => Some(value.into()),
            Self::Real(_) => None,
        }
    }

    pub(crate) fn value(self) -> f64 {
        match self {
            Self::Signed(value) => value as f64,
            Self::Unsigned(value) => value as f64,
            Self::Real(value) => value.0,
        }
    }

    /// Zero for the same NaN or infinity, and infinite where only one side is a number.
    pub(crate) fn distance(self, other: Self) -> f64 {
        match (self.integer().zip(other.integer()), self.value(), other.value()) {
            (Some((a, b)), ..) => a.abs_diff(b) as f64,
            (_, a, b) if a == b || (a.is_nan() && b.is_nan()) => 0.0,
            (_, a, b) if a.is_finite() && b.is_finite() => (a - b).abs(),
            _ => f64::INFINITY,
        }
    }

    /// The bits as an element, with one zero and one NaN.
    pub(crate) fn bits(self, element: ElementType) -> u64 {
        match self.integer() {
            Some(value) => value as u64,
            None if self.value().is_nan() => u64::MAX,
            None => element.encode(element.round(self.value()) + 0.0),
        }
    }

    /// In [`digits`] digits, or as many more as it takes to round to the same element.
    pub(crate) fn shortened(self, element: ElementType) -> Self {
        let Self::Real(Real(value)) = self else { return self };
        let mut candidates = (digits(element)..17).map(|digits| to_digits(value, digits));
        Self::Real(Real(candidates.find(|short| element.encode(*short) == element.encode(value)).unwrap_or(value)))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.integer().map_or_else(|| format!("{:?}", self.value()), |value| value.to_string()))
    }
}

/// The significant digits that a golden keeps: more than the type has, and few enough to read.
pub(crate) fn digits(element: ElementType) -> usize {
    match element.scalar() {
        ElementType::F64 => 17,
        ElementType::F32 => 8,
        integer if integer.float_format().is_none() => 12,
        _ => 5,
    }
}

/// The most that keeping [`digits`] digits changes a value, as a share of it.
pub(crate) fn lost_in_storage(element: ElementType) -> f64 {
    5.001 / 10u64.pow(digits(element) as u32) as f64
}

pub(crate) fn to_digits(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().ok().filter(|short: &f64| short.is_finite()).unwrap_or(value)
}

/// The kernel's or the reference's values of one output.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub element: ElementType,
    reads: Reads<'a>,
}

/// The data behind a [`Side`].
#[derive(Clone, Copy)]
enum Reads<'a> {
    Kernel(&'a Array, Option<&'a Expected>),
    Reference(&'a Expected),
}

impl<'a> Side<'a> {
    pub(crate) fn kernel(observed: &ObservedOutput<'a>) -> Self {
        Self { element: observed.got.element, reads: Reads::Kernel(observed.got, observed.want) }
    }

    pub(crate) fn reference(observed: &ObservedOutput<'a>) -> Option<Self> {
        let want = observed.want?;
        assert_eq!(want.len(), observed.got.len(), "callers check an expectation's length");
        Some(Self { element: observed.got.element, reads: Reads::Reference(want) })
    }

    pub(crate) fn at(&self, index: usize) -> Number {
        match self.reads {
            Reads::Reference(want) => self.expected(want, index),
            Reads::Kernel(got, Some(want)) if self.overflowed(got.value(index), want.value(index)) => {
                self.expected(want, index)
            }
            Reads::Kernel(got, _) => Number::of(got, index),
        }
    }

    /// A finite expectation beyond the type's range reads as its largest value.
    fn expected(&self, want: &Expected, index: usize) -> Number {
        let value = want.value(index);
        match (self.element.float_format(), want) {
            _ if !value.is_finite() => Number::Real(Real(value)),
            (Some(format), _) => Number::Real(Real(value.clamp(-format.largest(), format.largest()))),
            (None, Expected::Exact(array)) if array.element.float_format().is_none() => Number::of(array, index),
            (None, _) if self.element == ElementType::U64 && value > 0.0 => {
                Number::unsigned(value.round_ties_even() as u64)
            }
            (None, _) => Number::Signed(value.round_ties_even() as i64),
        }
    }

    /// Whether `got` is how the type holds a `want` beyond its range: as infinity, or saturated in eight bits.
    fn overflowed(&self, got: f64, want: f64) -> bool {
        self.element.float_format().is_some_and(|format| {
            let saturated = self.element.size() == 1 && got == format.largest().copysign(want);
            want.abs() > format.largest() && (saturated || got == self.element.round(want))
        })
    }
}
