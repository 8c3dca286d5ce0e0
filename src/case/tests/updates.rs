use super::*;
use crate::prelude::{bf16, f8e4m3, f16};

fn in_and_out_of_place(setup: Setup) -> [Setup; 2] {
    [Setup { in_place: true, ..setup.clone() }, setup]
}

#[track_caller]
fn has_hint(verdict: Verdict, part: &str) {
    let mismatch = verdict.mismatch();
    assert!(mismatch.passing.unwrap().is_too_wide, "{mismatch:?}");
    assert!(mismatch.hints.iter().any(|hint| hint.contains(part)), "{mismatch:?}");
}

fn sgd<T: Element>(rate: f32) {
    let reference = move |p: f64, g: f64| p - f64::from(rate) * g;
    for setup in in_and_out_of_place(Setup::uniform(500)) {
        setup.passes(|setup| setup.verdict::<T, T>(reference, |p, g| p - rate * g));
        setup.passes(|setup| setup.verdict::<T, T>(reference, |p, g| p - round::<T>(round::<T>(rate) * g)));
        has_hint(setup.verdict::<T, T>(reference, |p, _| p), "the update is missing");
        has_hint(setup.verdict::<T, T>(reference, |p, g| p + rate * g), "the wrong sign");
        setup.verdict::<T, T>(reference, |p, g| p - 2.0 * rate * g).mismatch();
    }
}

#[test]
fn a_small_step_is_judged_by_its_own_size() {
    sgd::<f32>(1e-5);
    sgd::<f16>(1e-3);
    sgd::<bf16>(1e-3);
}

#[test]
fn a_missing_weight_decay_shows() {
    for (rate, spread) in [(1e-3, 1.0), (1e-4, 1.0), (1e-3, 0.02)] {
        let reference = move |p: f64, g: f64| p * (1.0 - rate * 0.01) - rate * g / (g.abs() + 1e-8);
        // The first step of AdamW, with its moments and their corrections.
        let adamw = |decay: f32| {
            move |p: f32, g: f32| {
                let (m, v) = (0.1 * g / (1.0 - 0.9f32), 0.001 * g * g / (1.0 - 0.999f32));
                p * (1.0 - rate as f32 * decay) - rate as f32 * m / (v.sqrt() + 1e-8)
            }
        };
        for setup in in_and_out_of_place(Setup::new(500, Fill::normal(0.0, spread), Fill::normal(0.0, 1.0))) {
            setup.passes(|setup| setup.verdict::<f32, f32>(reference, adamw(0.01)));
            has_hint(setup.verdict::<f32, f32>(reference, adamw(0.0)), "weight decay");
        }
    }
}

#[test]
fn a_moving_average_must_move() {
    for decay in [0.99, 0.9999, 0.99999] {
        let (reference, narrow) = (move |e: f64, p: f64| decay * e + (1.0 - decay) * p, decay as f32);
        for setup in in_and_out_of_place(Setup::uniform(500)) {
            setup.passes(|setup| setup.verdict::<f32, f32>(reference, |e, p| narrow * e + (1.0 - narrow) * p));
            setup.verdict::<f32, f32>(reference, |e, _| e).mismatch();
            setup.verdict::<f32, f32>(reference, |e, _| narrow * e).mismatch();
        }
    }
}

#[test]
fn a_change_that_rounding_hides_is_vacuous() {
    for setup in in_and_out_of_place(Setup::new(500, Fill::uniform(1.0, 2.0), Fill::uniform(-1.0, 1.0))) {
        let hidden = Verdict::Vacuous(TrivialOutput::NoUpdate);
        assert_eq!(setup.verdict::<bf16, bf16>(|p, g| p - 1e-3 * g, |p, g| p - 1e-3 * g), hidden);
        assert_eq!(setup.verdict::<f16, f16>(|p, g| p - 1e-3 * g, |p, _| p), hidden);
        assert_eq!(setup.verdict::<f32, f32>(|p, g| p - 1e-9 * g, |p, _| p), hidden);
    }
}

#[test]
fn a_stated_tolerance_stands() {
    let setup = Setup { tolerance: Tolerance::absolute(1e-4), ..Setup::uniform(500) };
    assert_eq!(setup.verdict::<f32, f32>(|p, g| p - 1e-5 * g, |p, _| p), Verdict::Right);
}

#[test]
fn copies_casts_and_residual_adds_pass() {
    let setup = Setup::uniform(300);
    setup.passes(|setup| setup.verdict::<f32, f32>(|x, _| x, |x, _| x));
    setup.passes(|setup| setup.verdict::<f32, f32>(|x, _| x / 3.0 * 3.0, |x, _| (x + 1.0) - 1.0));
    setup.passes(|setup| setup.verdict::<f16, f32>(|x, _| x, |x, _| x));
    setup.passes(|setup| setup.verdict::<f32, bf16>(|x, _| x, |x, _| x));
    setup.passes(|setup| setup.verdict::<f32, f16>(|x, _| round::<f16>(x as f32).into(), |x, _| x));
    let wide = Setup::new(300, Fill::uniform(-470.0, 470.0), Fill::constant(0.0));
    wide.passes(|setup| setup.verdict::<f32, f8e4m3>(|x, _| x.clamp(-448.0, 448.0), |x, _| x.clamp(-448.0, 448.0)));
    let cut = |x: f32| f32::from_bits(x.to_bits() & !0xFFFF);
    setup.passes(|setup| setup.verdict::<f32, bf16>(move |x, _| cut(x as f32).into(), |x, _| cut(x)));
    for size in [1.0, 0.1, 0.01] {
        let setup = Setup::new(300, Fill::normal(0.0, 1.0), Fill::normal(0.0, size));
        setup.passes(|setup| setup.verdict::<f32, f32>(|x, w| x + w, |x, w| x + w));
        setup.passes(|setup| setup.verdict::<bf16, bf16>(|x, w| x + w.tanh(), |x, w| x + round::<bf16>(w.tanh())));
    }
}

#[test]
fn updates_with_more_roundings_pass() {
    let setup = Setup::uniform(300);
    let reference = |p: f64, g: f64| p * (1.0 - 1e-3) - 1e-2 * g;
    let in_halves = |p: f32, g: f32| round::<f16>(p * round::<f16>(1.0 - 1e-3)) - round::<f16>(round::<f16>(1e-2) * g);
    setup.passes(|setup| setup.verdict::<f16, f16>(reference, in_halves));
    // Master weights, whose step is computed in the gradients' type.
    let master = Setup { in_place: true, ..setup.clone() };
    master.passes(|setup| setup.verdict::<bf16, f32>(|p, g| p - 1e-3 * g, |p, g| p - round::<bf16>(1e-3 * g)));
    // A scatter of 200 small terms into each value.
    let term = |w: f64, at: u32| 1e-5 * (w * f64::from(at)).sin();
    let sum = move |x: f64, w: f64| (0..200).fold(x, |sum, at| sum + term(w, at));
    let scatter = |x: f32, w: f32| (0..200).fold(x, |sum, at| sum + term(w.into(), at) as f32);
    Setup::uniform(100).passes(|setup| setup.verdict::<f32, f32>(sum, scatter));
}

#[test]
fn functions_that_only_happen_to_lie_near_their_input_pass() {
    let setup = Setup::uniform(300);
    let softcap = |x: f64, _| 20.0 * (x / 20.0).tanh();
    let normal = Setup::new(300, Fill::normal(0.0, 1.0), Fill::constant(0.0));
    let by_exp = |x: f32, _| 20.0 * (1.0 - 2.0 / ((x / 10.0).exp() + 1.0));
    normal.passes(|setup| setup.verdict::<f32, f32>(softcap, by_exp));
    for seed in 0..200 {
        let verdict = Setup { len: 1, seed, ..normal.clone() }.verdict::<f32, f32>(softcap, by_exp);
        assert!(!matches!(verdict, Verdict::Wrong(_)), "seed {seed}: {verdict:?}");
    }
    setup.verdict::<f32, f32>(|x, _| 100.0 * (x / 100.0).tanh(), |x, _| x).mismatch();
    // An RMS norm of data that is nearly normalised, with a sum that errs by some roundings.
    let norm: Reference = |x, _| {
        let rms = (x.iter().map(|x| x * x).sum::<f64>() / x.len() as f64).sqrt();
        x.iter().map(|x| x / rms).collect()
    };
    let signs = Setup::new(64, Fill::with(|at| if at % 3 == 0 { 1.0001 } else { -1.0001 }), Fill::constant(0.0));
    let verdict = signs.verdict_on_arrays::<f32, f32>(norm, |x, _| x.iter().map(|x| x / 1.000_102).collect());
    assert_eq!(verdict, Verdict::Right);
}
