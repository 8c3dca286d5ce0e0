use super::*;
use crate::prelude::{bf16, f16};

/// Scores that are masked where `w` is under `limit`, by a value that replaces them or is added to them.
fn scores<T: Element>(len: usize, mask: f64, limit: f64, is_added: bool) {
    let mask = T::TYPE.round(mask);
    let cache = if is_added { 0.125 } else { 0.0 };
    let reference = move |x: f64, w: f64| if w < limit { mask + cache * x } else { 0.125 * x };
    let times =
        |factor: f32| move |x, w| if f64::from(w) < limit { mask as f32 + cache as f32 * x } else { factor * x };
    let setup = Setup::uniform(len);
    assert_eq!(setup.verdict::<T, T>(reference, times(0.125)), Verdict::Right, "{mask} {limit}");
    for factor in [0.0, 0.135] {
        setup.verdict::<T, T>(reference, times(factor)).mismatch();
    }
}

#[test]
fn a_mask_does_not_set_the_scale() {
    for (len, limit) in [(12, 0.0), (500, -0.4), (500, 0.95), (5000, 0.996)] {
        for is_added in [false, true] {
            for mask in [-100.0, -1e4, 1e9, f32::MIN.into()] {
                scores::<f32>(len, mask, limit, is_added);
            }
            scores::<f16>(len, -65504.0, limit, is_added);
            scores::<bf16>(len, -1e4, limit, is_added);
        }
    }
}

#[test]
fn several_masks_and_scaled_ones_are_left_aside_too() {
    let references: [fn(f64, f64) -> f64; 6] = [
        // Many levels, as ALiBi's slopes give, and few values that are not masked.
        |x, w| if w < 0.5 { -1e4 * (1.0 + (20.0 * (1.0 + w)).floor()) } else { x },
        |x, w| if w < 0.97 { -1e5 * (2.0 + x) } else { x },
        |x, w| x - 1e9 * (2.0 * w.abs() + 0.7).floor(),
        |x, w| if w < 0.3 { [-1e4, -3e38][usize::from(w < -0.3)] } else { x },
        |x, w| if w < 0.5 { -1e9 * (1.1 + x) } else { x },
        // Nothing but a mask and zeros.
        |_, w| if w < 0.5 { -1e9 } else { 0.0 },
    ];
    for reference in references {
        let off_by = |error: f32| move |x: f32, w: f32| reference(x.into(), w.into()) as f32 + error;
        Setup::uniform(300).passes(|setup| setup.verdict::<f32, f32>(reference, off_by(0.0)));
        Setup::uniform(300).verdict::<f32, f32>(reference, off_by(0.01)).mismatch();
    }
}

#[test]
fn flags_that_select_a_mask_excuse_nothing() {
    let setup = Setup::new(300, Fill::uniform(-1.0, 1.0), Fill::indices(2));
    let reference = |x: f64, save_as: f64| 0.125 * x + (1.0 - save_as) * -1e9;
    setup.passes(|setup| setup.verdict::<f32, f32>(reference, |x, save_as| 0.125 * x + (1.0 - save_as) * -1e9));
    setup.verdict::<f32, f32>(reference, |_, save_as| (1.0 - save_as) * -1e9).mismatch();
}

#[test]
fn a_stated_tolerance_that_sees_only_the_mask_is_vacuous() {
    let setup = Setup { tolerance: Tolerance::normalised_mse(1e-7), ..Setup::uniform(300) };
    let verdict =
        setup.verdict::<f32, f32>(|x, w| if w < 0.0 { -1e9 } else { x }, |x, w| if w < 0.0 { -1e9 } else { x });
    assert_eq!(verdict, Verdict::Vacuous(TrivialOutput::MaskOnly));
}

#[test]
fn large_values_that_are_no_mask_raise_no_alarm() {
    let wide = Setup::new(300, Fill::normal(0.0, 15.0), Fill::uniform(-1.0, 1.0));
    wide.passes(|setup| setup.verdict::<f32, f32>(|x, _| x.exp(), |x, _| (x * std::f32::consts::LOG2_E).exp2()));
    wide.passes(|setup| setup.verdict::<f32, f32>(|x, w| 1e3 * x * w - 7e3, |x, w| 1e3 * x * w - 7e3));
    wide.passes(|setup| setup.verdict::<f32, f32>(|x, _| 1.0 + x.clamp(-1.0, 3.0), |x, _| 1.0 + x.clamp(-1.0, 3.0)));
    // The spectrum of a pure tone, whose other bins are zero but for rounding.
    let tone: Reference = |x, _| (0..x.len()).map(|bin| if bin % 512 == 5 { 1024.0 } else { 0.0 }).collect();
    let noisy =
        |x: &[f32], _: &[f32]| (0..x.len()).map(|bin| if bin % 512 == 5 { 1024.0 } else { 1e-4 * x[bin] }).collect();
    assert_eq!(Setup::uniform(1024).verdict_on_arrays::<f32, f32>(tone, noisy), Verdict::Right);
}

#[test]
fn a_small_sentinel_far_above_the_values_is_a_mask() {
    let reference = |x: f64, w: f64| if w < 0.5 { -50.0 } else { 1e-3 * x };
    let times = |factor: f32| move |x: f32, w: f32| if w < 0.5 { -50.0 } else { factor * x };
    Setup::uniform(300).passes(|setup| setup.verdict::<f32, f32>(reference, times(1e-3)));
    Setup::uniform(300).verdict::<f32, f32>(reference, times(0.0)).mismatch();
}
