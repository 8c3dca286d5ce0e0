//! The generator behind every random fill.
//!
//! Goldens depend on its bits, so it is a stored format: any change needs a new [`VERSION`]. Each value is a
//! function of a key and an index, computed with IEEE 754's basic operations alone, so every host and
//! `device/cuda/helper_kernels.cu` agree.

use super::CaseId;
use crate::base::Digest;
use serde::{Deserialize, Serialize};
use std::fmt;

pub const VERSION: u32 = 1;

/// Chooses among the data sets of a case. Goldens and baselines always use [`Seed::DEFAULT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Seed(pub u64);

impl Seed {
    pub const DEFAULT: Self = Self(0x5eed);

    /// Another seed for each `number`, short enough to type.
    pub fn derive(self, number: u64) -> Self {
        Self(Rng(self.0).fork(number).bits(0) >> 32)
    }

    /// The seed of the inputs that a case is run on after its own.
    pub fn for_later_run(self) -> Self {
        self.derive(u64::MAX)
    }
}

impl fmt::Display for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl std::str::FromStr for Seed {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16)).map(Self)
    }
}

/// A counter-based random number generator: each value is computed from its index, with no state between values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rng(pub u64);

impl Rng {
    pub fn new(case: &CaseId, buffer: &str, seed: Seed) -> Self {
        let (op, shape) = (case.op.to_string(), case.shape.sorted().to_string());
        Self(Digest::of_parts([&VERSION.to_string(), &op, &shape, buffer, &seed.to_string()]).to_u64())
    }

    /// An independent generator for each `number`.
    #[inline]
    pub fn fork(self, number: u64) -> Self {
        Self(mix(self.0 ^ mix(!number)))
    }

    /// SplitMix64, read at a position.
    #[inline]
    pub fn bits(self, index: u64) -> u64 {
        mix(self.0.wrapping_add(index.wrapping_mul(0x9E37_79B9_7F4A_7C15)))
    }

    /// Uniform in [0, 1).
    #[inline]
    pub fn unit(self, index: u64) -> f64 {
        (self.bits(index) >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Uniform among the whole numbers under `end`.
    #[inline]
    pub fn below(self, index: u64, end: u64) -> u64 {
        ((u128::from(self.bits(index)) * u128::from(end)) >> 64) as u64
    }

    /// Standard normal, by Marsaglia's polar method.
    pub fn normal(self, index: u64) -> f64 {
        let tries = self.fork(index);
        let mut at = 0;
        loop {
            let (u, v) = (2.0 * tries.unit(at) - 1.0, 2.0 * tries.unit(at + 1) - 1.0);
            let square = u * u + v * v;
            if square > 0.0 && square < 1.0 {
                return u * (-2.0 * ln(square) / square).sqrt();
            }
            at += 2;
        }
    }
}

#[inline]
fn mix(mut z: u64) -> u64 {
    z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}

/// The logarithm of a normal value under 1, from the series of atanh.
fn ln(x: f64) -> f64 {
    let exponent = (x.to_bits() >> 52) as i64 - 1022;
    let mantissa = f64::from_bits(x.to_bits() & ((1 << 52) - 1) | (1022 << 52));
    let t = (mantissa - 1.0) / (mantissa + 1.0);
    let series = (0..10).rev().fold(0.0, |sum, k| sum * (t * t) + 1.0 / f64::from(2 * k + 1));
    2.0 * t * series + exponent as f64 * std::f64::consts::LN_2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_logarithm_is_accurate() {
        for x in [1e-30, 0.1, 0.5, 0.75, 1.0 - 1e-12] {
            approx::assert_relative_eq!(ln(x), x.ln(), max_relative = 1e-9);
        }
    }

    #[test]
    fn normal_values_have_the_right_moments() {
        let moment = |power| (0..2_000_000).map(|i| Rng(7).normal(i).powi(power)).sum::<f64>() / 2e6;
        for (power, want) in [(1, 0.0), (2, 1.0), (4, 3.0)] {
            approx::assert_abs_diff_eq!(moment(power), want, epsilon = 0.008 * f64::from(power));
        }
    }
}
