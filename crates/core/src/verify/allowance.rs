//! A tolerance in numbers, for one element type and one scale of data.

use super::Mask;
use crate::plan::{
    ElementType, Tolerance,
    minifloat::{FloatFormat, power_of_two},
    tolerance::Rule,
};
use std::fmt;

/// The absolute error allowed at each expected value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Allowance {
    element: ElementType,
    tolerance: Tolerance,
    relative: f64,
    absolute: f64,
    /// The share of the scale that `absolute` holds.
    of_scale: f64,
    mask: Option<Mask>,
}

/// What `tolerance` allows in an output of this type whose expectation has this [`scale`](super::scale).
///
/// A normalised squared error bounds no single value, so it gives three times the typical error that it allows.
pub fn allowance(element: ElementType, tolerance: Tolerance, scale: f64) -> Allowance {
    let element = element.scalar();
    let (relative, of_scale, constant) = match (tolerance.0, element.float_format()) {
        (Rule::Within { absolute, relative }, _) => (relative.0, 0.0, absolute.0),
        (Rule::NormalisedMse(limit), _) => (3.0 * limit.0.sqrt(), 3.0 * limit.0.sqrt(), 0.0),
        (Rule::Exact | Rule::Ulps(_), _) | (_, None) => (0.0, 0.0, 0.0),
        (Rule::Default, Some(format)) => {
            let (relative, of_scale) = default_shares(element, format);
            (relative, of_scale, floor(element, format))
        }
        (Rule::SumOf(terms), Some(format)) => {
            let roundoff = format.epsilon().min(FloatFormat::F32.epsilon()) / 2.0;
            // One rounding for each addition, and two for making a term.
            let lost = (terms as f64 + 2.0) * roundoff;
            (lost + format.epsilon(), lost, floor(element, format))
        }
    };
    Allowance { element, tolerance, relative, absolute: of_scale * scale + constant, of_scale, mask: None }
}

/// The default's shares of the value and of the scale.
pub(super) fn default_shares(element: ElementType, format: FloatFormat) -> (f64, f64) {
    match element {
        ElementType::F64 => (power_of_two(-40), power_of_two(-40)),
        // Between what long f32 sums lose (2^-17) and what TF32 does (2^-12).
        ElementType::F32 => (power_of_two(-15), power_of_two(-15)),
        ElementType::F16 | ElementType::Bf16 => (2.0 * format.epsilon(), format.epsilon()),
        // No kernel computes in eight bits, so cancellation costs no more than it does in bf16.
        _ => (format.epsilon(), FloatFormat::BF16.epsilon()),
    }
}

/// Kernels flush the subnormals of `f32` and `bf16` to zero.
pub(super) fn floor(element: ElementType, format: FloatFormat) -> f64 {
    match element {
        ElementType::F32 | ElementType::Bf16 => format.least_normal(),
        _ => format.least_subnormal(),
    }
}

impl Allowance {
    /// The same error at every value.
    pub(super) fn flat(self, absolute: f64) -> Self {
        Self { relative: 0.0, absolute, of_scale: 0.0, ..self }
    }

    /// For an output with a mask. The scale leaves mask values out, so each is its own scale.
    pub fn with_mask(self, mask: Option<Mask>) -> Self {
        Self { mask, ..self }
    }

    /// A bound on the root mean square of the errors of values with this root mean square, masks among them.
    pub fn at_rms(&self, rms: f64) -> f64 {
        self.with_mask(None).at(rms) + self.mask.map_or(0.0, |_| self.of_scale * rms)
    }

    /// The error allowed where `want` is expected. Zero where that is not finite.
    #[inline]
    pub fn at(&self, want: f64) -> f64 {
        match self.tolerance.0 {
            _ if !want.is_finite() => 0.0,
            Rule::Ulps(steps) => steps as f64 * ulp(self.element, want),
            _ if self.mask.is_some_and(|mask| mask.holds(want)) => {
                (self.relative + self.of_scale) * want.abs() + self.absolute
            }
            _ => self.relative * want.abs() + self.absolute,
        }
    }
}

/// The gap from `value`, rounded to the type, to the next value away from zero.
pub(super) fn ulp(element: ElementType, value: f64) -> f64 {
    element.float_format().map_or(1.0, |format| {
        let size = element.round(value).abs().clamp(format.least_normal(), format.largest());
        f64::from_bits(size.to_bits() >> 52 << 52) * format.epsilon()
    })
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { element, tolerance, relative, absolute, .. } = self;
        match tolerance.0 {
            _ if !tolerance.follows_data() => tolerance.fmt(f),
            _ if element.float_format().is_none() => write!(f, "exact (the default for {element})"),
            Rule::Default => write!(f, "absolute {absolute:.1e} + relative {relative:.1e} (the default for {element})"),
            _ => write!(f, "absolute {absolute:.1e} + relative {relative:.1e} ({tolerance})"),
        }
    }
}
