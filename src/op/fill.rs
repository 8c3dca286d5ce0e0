//! How the user says what an input holds.

use super::{array_file::ArrayFile, host::Host};
use crate::{
    base::Real,
    plan::{Array, Element, Pattern},
};
use std::{fmt, ops::RangeInclusive, sync::Arc};

/// What an input holds before the run.
///
/// Values are computed in `f64` and rounded once to the buffer's type, to nearest; integers saturate. Random fills
/// depend on the op, its type, the shape and the buffer's name alone, and have the same bits on every machine.
#[derive(Clone)]
#[must_use]
pub struct Fill(pub(crate) Contents);

/// The closure given to [`Fill::computed`].
type Compute = dyn Fn(&Host<'_>) -> Vec<f64> + Send + Sync;

/// Where a fill's values come from.
#[derive(Clone)]
pub(crate) enum Contents {
    Pattern(Pattern),
    With(Arc<dyn Fn(usize) -> f64 + Send + Sync>),
    Computed(Arc<Compute>),
    Elements(Array),
    Bytes(Vec<u8>),
    File(ArrayFile),
}

impl Fill {
    /// Uniformly random from `lo` to `hi`.
    pub fn uniform(lo: f64, hi: f64) -> Self {
        Self(Contents::Pattern(Pattern::Uniform { lo: Real(lo), hi: Real(hi) }))
    }

    /// Normally distributed. A mean far above the deviation makes offset data, which exposes cancellation.
    pub fn normal(mean: f64, sd: f64) -> Self {
        Self(Contents::Pattern(Pattern::Normal { mean: Real(mean), sd: Real(sd) }))
    }

    /// One value everywhere.
    pub fn constant(value: f64) -> Self {
        Self(Contents::Pattern(Pattern::Constant(Real(value))))
    }

    /// Wide-range data: either sign, with each of these binary exponents as likely.
    pub fn wide(exponents: RangeInclusive<i32>) -> Self {
        Self(Contents::Pattern(Pattern::Wide { least: *exponents.start(), most: *exponents.end() }))
    }

    /// Random whole numbers from 0 to `end - 1`, each as likely.
    pub fn indices(end: usize) -> Self {
        Self(Contents::Pattern(Pattern::Indices { end: end as u64 }))
    }

    /// Each of the buffer's own indices once, in random order.
    pub fn permutation() -> Self {
        Self(Contents::Pattern(Pattern::Permutation))
    }

    /// `value(index)`, given the flat row-major index.
    pub fn with(value: impl Fn(usize) -> f64 + Send + Sync + 'static) -> Self {
        Self(Contents::With(Arc::new(value)))
    }

    /// All the values at once, computed from inputs that were declared earlier.
    pub fn computed(values: impl Fn(&Host<'_>) -> Vec<f64> + Send + Sync + 'static) -> Self {
        Self(Contents::Computed(Arc::new(values)))
    }

    /// Exactly these elements, which have the buffer's type.
    pub fn elements<T: Element>(elements: impl AsRef<[T]>) -> Self {
        Self(Contents::Elements(Array::from_elements(elements.as_ref())))
    }

    /// Exactly these bytes, little-endian: for packed and quantised formats.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self(Contents::Bytes(bytes.into()))
    }

    /// An array from a `.npy`, `.npz` or `.safetensors` file. One of another type is rounded to the buffer's.
    pub fn file(file: impl Into<ArrayFile>) -> Self {
        Self(Contents::File(file.into()))
    }

    /// This random fill, in ascending order.
    pub fn sorted(self) -> Self {
        Self(Contents::Pattern(Pattern::Sorted(self.into_base())))
    }

    /// This random fill, with about `share` of it (0 to 1) replaced by the type's special values: zeros of both
    /// signs, subnormals, extremes, infinities and NaN.
    pub fn with_special_values(self, share: f64) -> Self {
        self.with_values([], share)
    }

    /// This random fill, with about `share` of it (0 to 1) replaced by these values, such as a mask's `-inf`.
    pub fn with_values(self, values: impl IntoIterator<Item = f64>, share: f64) -> Self {
        let values = values.into_iter().map(Real).collect();
        Self(Contents::Pattern(Pattern::Sprinkled { base: self.into_base(), values, share: Real(share) }))
    }

    /// The plan's validation refuses a base that is not generated.
    fn into_base(self) -> Box<Pattern> {
        Box::new(self.0.pattern())
    }
}

impl Contents {
    /// How the contents enter a plan. The user's own data has the digest of nothing until it is evaluated.
    pub(crate) fn pattern(&self) -> Pattern {
        match self {
            Self::Pattern(pattern) => pattern.clone(),
            _ => Pattern::Given(crate::base::Digest::of(&[])),
        }
    }
}

impl fmt::Debug for Fill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Contents::Pattern(pattern) => write!(f, "Fill({pattern})"),
            _ => f.write_str("Fill(custom)"),
        }
    }
}
