//! What a reference says an output should hold.

use super::Array;
use rayon::prelude::*;

/// The least number of calls of a per-element reference that one task makes.
const MIN_CALLS: usize = 64;

/// An output's expectation. A complex element is two values.
#[derive(Clone, Debug, PartialEq)]
pub enum Expected {
    Values(Vec<f64>),
    /// Typed data, which keeps 64-bit integers exact. Its type need not be the output's.
    Exact(Array),
}

impl Expected {
    /// Calls a per-element reference from many threads: at each of `indices`, or at all `len` values without them.
    pub fn from_reference(len: usize, indices: Option<&[usize]>, value: &(dyn Fn(usize) -> f64 + Sync)) -> Self {
        let positions = (0..indices.map_or(len, <[usize]>::len)).into_par_iter().with_min_len(MIN_CALLS);
        Self::Values(positions.map(|at| value(indices.map_or(at, |indices| indices[at]))).collect())
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Values(values) => values.len(),
            Self::Exact(array) => array.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn value(&self, index: usize) -> f64 {
        match self {
            Self::Values(values) => values[index],
            Self::Exact(array) => array.value(index),
        }
    }
}
