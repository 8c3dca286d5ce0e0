//! Quantiles of samples and of distributions.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A closed interval, usually a confidence interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interval<T> {
    pub low: T,
    pub high: T,
}

/// `{:+}` reaches both ends.
impl<T: fmt::Display> fmt::Display for Interval<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.low.fmt(f)?;
        f.write_str(" to ")?;
        self.high.fmt(f)
    }
}

pub(crate) fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// The sample nearest to `share` of the way through values that are sorted and not empty.
pub(crate) fn quantile(sorted: &[f64], share: f64) -> f64 {
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

pub(crate) fn interquartile_range(sorted: &[f64]) -> f64 {
    quantile(sorted, 0.75) - quantile(sorted, 0.25)
}

pub(crate) fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

/// What Student's t exceeds with probability `risk`, for three or more degrees of freedom.
pub(crate) fn student(risk: f64, freedom: usize) -> f64 {
    // The normal quantile, by formula 26.2.23 of Abramowitz and Stegun.
    let t = (-2.0 * risk.ln()).sqrt();
    let normal =
        t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308)));
    let n = freedom as f64;
    (n * (normal * normal * (n - 1.5) / (n - 1.0).powi(2)).exp_m1()).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn student_quantiles_match_the_tables() {
        for (risk, freedom, want) in [(1e-3, 3, 10.215), (1e-3, 11, 4.025), (5e-4, 30, 3.646), (1e-5, 100_000, 4.265)] {
            approx::assert_relative_eq!(student(risk, freedom), want, max_relative = 0.015);
        }
    }
}
