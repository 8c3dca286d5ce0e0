//! An output that is a small change to an input, as an optimiser's step is to its weights.
//!
//! A tolerance that scales with the value hides such a change, so the error is also held to a share of the change, plus
//! what rounding a value of that size costs.

use super::{
    allowance::{default_shares, floor, ulp},
    scale::{scale, typical_size},
};
use crate::plan::{
    Array, ElementType, Expected,
    minifloat::{FloatFormat, power_of_two},
};
use std::{borrow::Cow, fmt};

/// The largest typical change, as a share of the typical value, that counts as small.
const SMALL: f64 = 1.0 / 8.0;
/// The most that one rounding in `f32` changes a value, as a share of it.
const F32_ROUNDING: f64 = f32::EPSILON as f64 / 2.0;

/// An input of an output's size, or an inout as it was before the run.
#[derive(Clone, Debug, PartialEq)]
pub struct Start<'a> {
    pub name: &'a str,
    /// One for each value of the expectation.
    pub values: Cow<'a, Array>,
}

/// How much arithmetic a right kernel may spend on an update.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arithmetic {
    /// A few operations for each value.
    Short,
    /// Up to about a thousand additions to the value, as in a scatter or a solver's inner steps. The change may be
    /// computed with this epsilon, which is that of an input narrower than the output, or zero.
    Long { input_epsilon: f64 },
    /// The kernel need not compute the change at all: `sin(x)` is near `x`, and has the errors of a sine.
    Unknown,
}

/// An expectation that lies close to a [`Start`].
#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    /// The name of the start's buffer.
    pub name: String,
    pub start: Array,
    /// The upper quartile of the changes that are not zero.
    pub typical_change: f64,
    pub arithmetic: Arithmetic,
    /// The output's [`scale`].
    pub typical_value: f64,
    element: ElementType,
}

impl Update {
    /// The update of the nearest start, unless none is near, or the expectation is a copy or a cast of one.
    ///
    /// An `f64` output has none: the default tolerance is already close to the reference's own rounding.
    pub fn find(element: ElementType, want: &Expected, starts: &[Start]) -> Option<Self> {
        let element = element.scalar();
        if starts.is_empty() || element == ElementType::F64 || element.float_format().is_none() {
            return None;
        }
        let typical_value = scale(want).typical;
        let reference_noise = power_of_two(-40) * typical_value;
        let change = |start: &Start| {
            let at = |index| want.value(index) - start.values.value(index);
            typical_size(want.len(), |index| Some(at(index)).filter(|by| by.abs() > reference_noise).unwrap_or(0.0))
        };
        let (typical_change, start) =
            starts.iter().map(|start| (change(start), start)).min_by(|a, b| a.0.total_cmp(&b.0))?;
        let is_small = typical_change > 0.0 && typical_change <= SMALL * typical_value;
        (is_small && !is_cast(element, want, &start.values)).then(|| Self {
            name: start.name.to_owned(),
            start: start.values.clone().into_owned(),
            typical_change,
            arithmetic: Arithmetic::Short,
            element,
            typical_value,
        })
    }

    /// The error allowed at `index`, where `want` is expected. Infinite where the start or `want` is no number.
    #[inline]
    pub fn allowed(&self, arithmetic: Arithmetic, index: usize, want: f64) -> f64 {
        let (element, start) = (self.element, self.start.value(index));
        let (change, value) = ((want - start).abs(), want.abs().max(start.abs()));
        let Some(format) = element.float_format().filter(|_| change.is_finite()) else { return f64::INFINITY };
        let (relative, of_scale) = default_shares(element, format);
        let (of_change, stored) = match element {
            // Factors such as 1 - 0.9999f keep only 12 bits.
            ElementType::F32 => (8.0 * relative, 0.0),
            // Three roundings to nearest, or a stochastic one.
            _ => (2.0 * relative, 1.5 * ulp(element, value)),
        };
        let short = of_change * change
            + 2.0 * of_scale * self.typical_change
            + F32_ROUNDING * (6.0 * value + 2.0 * self.typical_value)
            + stored
            + floor(element, format);
        let many_roundings = 48.0 * F32_ROUNDING * (value + self.typical_value);
        let changes = change + self.typical_change;
        match arithmetic {
            Arithmetic::Short => short,
            Arithmetic::Long { input_epsilon } => {
                short + (many_roundings + 2.0 * stored).min(self.typical_change / 4.0) + 4.0 * input_epsilon * changes
            }
            Arithmetic::Unknown => short + many_roundings + changes / 4.0,
        }
    }

    /// The factor `c` if `got` is off by `c` times the start and otherwise as exact as short arithmetic is.
    ///
    /// That is a missing or wrong weight decay. The roundings of long arithmetic can be as large, but are random.
    pub(super) fn wrong_decay(&self, got: &Array, want: &Expected) -> Option<f64> {
        /// Fewer errors follow the start by chance.
        const MIN_VALUES: usize = 16;
        // The start and the error, in units of what is allowed.
        let points = || {
            (0..want.len()).filter_map(|index| {
                let allowed = self.allowed(Arithmetic::Short, index, want.value(index));
                let error = got.value(index) - want.value(index);
                (allowed.is_finite() && error.is_finite()).then(|| (self.start.value(index) / allowed, error / allowed))
            })
        };
        let sum = |[xx, xy, yy]: [f64; 3], (x, y): (f64, f64)| [xx + x * x, xy + x * y, yy + y * y];
        let [xx, xy, yy] = points().fold([0.0; 3], sum);
        let factor = xy / xx;
        let explains_most = want.len() >= MIN_VALUES && factor * xy > 0.75 * yy;
        (explains_most && points().all(|(x, y)| (y - factor * x).abs() <= 1.0)).then_some(factor)
    }

    /// The start, as an output that a kernel which skipped the update would leave.
    pub(super) fn skipped(&self) -> Array {
        Array::from_dyn_fn(self.element, &[self.start.len()], &|index| self.start.value(index))
    }
}

/// Prints as the tolerance that the update is held to.
impl fmt::Display for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, typical_change, element, .. } = self;
        write!(f, "the default for {element}, on the change from `{name}` (about {typical_change:.1e}), plus rounding")
    }
}

/// Whether `want` is `start` rounded to a narrower type, in any rounding mode, saturating or not.
fn is_cast(element: ElementType, want: &Expected, start: &Array) -> bool {
    let epsilon = |element: ElementType| element.float_format().map(FloatFormat::epsilon);
    let is_rounded = |index| {
        let (want, start) = (want.value(index), start.value(index));
        let largest = element.float_format().map_or(f64::MAX, FloatFormat::largest);
        let is_in_range = want.abs() < largest && start.is_finite();
        !is_in_range || want == start || (element.round(want) == want && (want - start).abs() <= ulp(element, start))
    };
    epsilon(start.element) < epsilon(element) && (0..want.len()).all(is_rounded)
}
