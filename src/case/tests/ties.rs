use super::*;
use crate::prelude::f16;

/// Inputs that `factor` takes to within a rounding of `offset` plus a whole number, but not onto it.
fn near_ties(factor: f64, offset: f64) -> Setup {
    let near = move |at: usize| {
        let x = (((at % 200) as f64 - 100.0 + offset) / factor) as f32;
        let is_exact = (f64::from(x) * factor - offset).fract() == 0.0;
        if is_exact { 0.3 / factor } else { x.into() }
    };
    Setup::new(400, Fill::with(near), Fill::constant(1.0 / factor))
}

#[test]
fn either_side_of_a_tie_passes() {
    let (halves, wholes) = (near_ties(127.0, 0.5), near_ties(127.0, 0.0));
    let nearest = |x: f64, _| (x * 127.0).round_ties_even();
    let kernel = |x: f32, _| (x * 127.0).round_ties_even();
    let verdicts = [
        halves.verdict::<f32, i8>(nearest, kernel),
        halves.verdict::<f32, i8>(|x, _| x * 127.0, kernel),
        halves.verdict::<f32, f16>(nearest, kernel),
        halves.verdict::<f32, f32>(move |x, w| nearest(x, w) / 127.0, |x, w| kernel(x, w) / 127.0),
        halves.verdict::<f32, i8>(|x, scale| (x / scale).round(), |x, scale| (x * (1.0 / scale)).round()),
        halves.verdict::<f32, u8>(|x, _| (x * 127.0 + 128.0).round(), |x, _| (x * 127.0 + 128.0).round()),
        wholes.verdict::<f32, i32>(|x, _| (x * 127.0).floor(), |x, _| (x * 127.0).floor()),
    ];
    assert_eq!(verdicts, [const { Verdict::Right }; 7]);
    // The inputs do meet ties.
    Setup { tolerance: Tolerance::exact(), ..halves }.verdict::<f32, i8>(nearest, kernel).mismatch();
}

#[test]
fn a_quantiser_with_a_scale_for_each_row_passes() {
    let reference: Reference = |x, _| {
        let row = |row: &[f64]| {
            let largest = row.iter().fold(0.0, |most, x| x.abs().max(most));
            row.iter().map(|x| (x / largest * 32767.0).round()).collect::<Vec<_>>()
        };
        x.chunks(64).flat_map(row).collect()
    };
    let row = |row: &[f32]| {
        let inverse = 1.0 / (row.iter().fold(0.0, |most, x| x.abs().max(most)) / 32767.0);
        row.iter().map(|x| (x * inverse).round()).collect::<Vec<_>>()
    };
    let kernel = |x: &[f32], _: &[f32]| x.chunks(64).flat_map(row).collect();
    Setup::uniform(4096).passes(|setup| setup.verdict_on_arrays::<f32, i16>(reference, kernel));
}

#[test]
fn a_value_exactly_on_a_tie_earns_nothing() {
    let halves = Setup::new(64, Fill::with(|at| at as f64 / 4.0 - 8.25), Fill::constant(0.5));
    let away = |x: f32, scale: f32| (x / scale).round();
    assert_eq!(halves.verdict::<f32, i8>(|x, scale| (x / scale).round(), away), Verdict::Right);
    assert_eq!(halves.verdict::<f32, i8>(|x, scale| (x / scale).round_ties_even(), away).mismatch().count, 17);
    let in_f32 = |x: f64, scale: f64| (x as f32 / scale as f32).round_ties_even().into();
    assert_eq!(halves.verdict::<f32, i8>(in_f32, away).mismatch().count, 17);
    let equal = Setup::new(64, Fill::constant(0.7), Fill::uniform(0.0, 1.0).with_values([0.7], 0.2));
    equal.verdict::<f32, u8>(|x, w| f64::from(x > w), |x, w| f32::from(x >= w)).mismatch();
}

#[test]
fn a_quantiser_that_errs_by_more_than_rounding_fails() {
    let (setup, reference) = (Setup::uniform(20_000), |x: f64, _| (x * 127.0).round());
    setup.verdict::<f32, i8>(reference, |x, _| (x * 127.0).trunc()).mismatch();
    setup.verdict::<f32, i8>(reference, |x, _| (round::<f16>(x) * 127.0).round()).mismatch();
    setup.verdict::<f32, i8>(reference, |x, _| (x * 127.0 + 0.499).floor()).mismatch();
    let two_off = |x: f32, _| (x * 127.0).round() + 2.0;
    assert_eq!(near_ties(127.0, 0.5).verdict::<f32, i8>(reference, two_off).mismatch().count, 400);
}

#[test]
fn the_tolerance_that_a_mismatch_names_passes() {
    let kernels: [fn(f32, f32) -> f32; 3] = [|x, w| 5.0 * x + 1e-3 * w, |x, _| 5.001 * x, |x, _| 5.0 * round::<f16>(x)];
    let stated = [Tolerance::exact(), Tolerance::ulps(2), Tolerance::absolute(1e-6), Tolerance::normalised_mse(1e-12)];
    for kernel in kernels {
        for tolerance in stated.into_iter().chain([Tolerance::default()]) {
            let under =
                |tolerance| Setup { tolerance, ..Setup::uniform(300) }.verdict::<f32, f32>(|x, _| 5.0 * x, kernel);
            let passing = under(tolerance).mismatch().passing.unwrap();
            assert_eq!((under(passing.tolerance), passing.is_too_wide), (Verdict::Right, false), "{passing}");
        }
    }
    let passing = |kernel: fn(f32, f32) -> f32| {
        Setup::uniform(300).verdict::<f32, i8>(|x, _| 99.0 * x, kernel).mismatch().passing.unwrap()
    };
    assert_eq!(passing(|x, _| (99.0 * x).floor()).to_string(), "Tolerance::absolute(1.0)");
    assert!(passing(|_, _| 0.0).is_too_wide);
    assert_eq!(Setup::uniform(9).verdict::<f32, f32>(|x, _| x, |_, _| f32::NAN).mismatch().passing, None);
}
