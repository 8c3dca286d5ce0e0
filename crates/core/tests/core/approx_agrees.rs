//! The tolerances against the `approx` crate, wherever both define a comparison.
//!
//! `approx` cannot do the comparing: it has no 8- or 16-bit floats, gives no distance to report, and scales a relative
//! error by the larger of two values, so that a wild output widens its own tolerance.

use kernelgate_core::{
    plan::{Array, Expected, Tolerance, random::Rng},
    verify::{RoundingAllowance, compare},
};

fn passes(got: f32, want: f32, tolerance: Tolerance) -> bool {
    let want = Expected::Values(vec![want.into()]);
    compare(&Array::from_elements(&[got]), &want, tolerance, &RoundingAllowance::default()).wrong.is_none()
}

/// Pairs that lie from 0 to 8 ULP apart, of both signs, many of them on either side of a power of two.
fn neighbours() -> impl Iterator<Item = (f32, f32)> {
    (0..2000).map(|draw| {
        let rng = Rng(1).fork(draw);
        let mantissa = if draw % 2 == 0 { rng.below(0, 4) } else { rng.below(0, 1 << 23) };
        let want = (rng.below(1, 2) << 31 | (1 + rng.below(2, 250)) << 23 | mantissa) as u32;
        (f32::from_bits(want - 8 + rng.below(3, 17) as u32), f32::from_bits(want))
    })
}

#[test]
fn ulps_and_absolute_errors_get_the_same_answers() {
    for (got, want) in neighbours() {
        let by_ulps = approx::ulps_eq!(got, want, epsilon = 0.0, max_ulps = 4);
        assert_eq!(passes(got, want, Tolerance::ulps(4)), by_ulps, "{got:e} for {want:e}");
        let limit = 3e-7 * f64::from(want).abs();
        let by_distance = approx::abs_diff_eq!(f64::from(got), f64::from(want), epsilon = limit);
        assert_eq!(passes(got, want, Tolerance::absolute(limit)), by_distance, "{got:e} for {want:e}");
    }
}

#[test]
fn relative_errors_get_the_same_answers_unless_the_output_is_the_larger() {
    for (got, want) in neighbours().filter(|(got, want)| got.abs() <= want.abs()) {
        let theirs = approx::relative_eq!(f64::from(got), f64::from(want), epsilon = 0.0, max_relative = 3e-7);
        assert_eq!(passes(got, want, Tolerance::relative(3e-7)), theirs, "{got:e} for {want:e}");
    }
    assert!(approx::relative_eq!(2.0, 1.0, max_relative = 0.5) && !passes(2.0, 1.0, Tolerance::relative(0.5)));
}
