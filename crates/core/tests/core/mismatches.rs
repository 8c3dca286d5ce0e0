//! What a mismatch says about where the errors lie and what they look like.

use crate::tolerances::{compare, sums, tf32};
use kernelgate_core::{
    plan::{
        ElementType::{self, *},
        Tolerance,
        random::Rng,
    },
    verify::{Mismatch, region},
};

fn hints(element: ElementType, (got, want): (Vec<f64>, Vec<f64>)) -> String {
    compare(element, &got, &want, Tolerance::default()).wrong.expect("the output is wrong").hints.join("\n")
}

/// Normal values, and what `fault` makes of each and its index.
fn faulty(fault: impl Fn(u64, f64) -> f64) -> (Vec<f64>, Vec<f64>) {
    (0..500).map(|at| Rng(4).normal(at)).zip(0..).map(|(want, at)| (fault(at, want), want)).unzip()
}

#[test]
fn faults_with_a_signature_are_named() {
    let f16_sum = |sum: f64, term: f64| F16.round(sum + term);
    for (element, outputs, want) in [
        (F32, sums(256, 64, -1.0, |sum, term| sum + tf32(term)), "silent precision loss"),
        (F64, faulty(|_, want| F32.round(want)), "silent precision loss"),
        (F16, sums(8, 10_000, 0.0, f16_sum), "stop at 2048.0, a power of two: a narrow accumulator"),
        (F16, sums(64, 1000, -1.0, f16_sum), "narrow accumulator"),
        (F16, sums(64, 2000, 0.0, f16_sum), "narrow accumulator"),
        (Bf16, sums(64, 1000, -1.0, |sum, term| Bf16.round(sum + term)), "narrow accumulator"),
        (F32, sums(64, 1000, 0.0, f16_sum), "narrow accumulator"),
        (F16, faulty(|at, want| if at == 3 { f64::INFINITY } else { want }), "narrow accumulator overflows"),
        (F32, faulty(|at, want| if at == 3 { f64::NAN } else { want }), "NaN where a number is expected"),
        (F32, faulty(|_, want| want * 0.5), "0.5 times"),
        (F32, faulty(|_, want| want * 1.001), "1.001 times"),
        (F32, faulty(|_, want| want - 0.25), "off by -0.25"),
        (F32, faulty(|_, _| 0.0), "all zeros"),
    ] {
        let hints = hints(element, outputs);
        assert!(hints.contains(want) && hints.lines().count() == 1, "{element}: wanted `{want}`, got `{hints}`");
    }
}

#[test]
fn faults_without_one_get_no_hint() {
    for element in [F64, F32, F16, Bf16] {
        assert_eq!(hints(element, faulty(|at, _| Rng(5).normal(at))), "");
        assert_eq!(hints(element, faulty(|at, want| want + if at == 7 { 0.3 } else { 0.0 })), "");
        assert_eq!(hints(element, (vec![1.0], vec![1.5])), "");
    }
}

#[test]
fn the_examples_are_the_first_and_the_worst() {
    let (got, want) = faulty(|at, want| want + if at == 400 { 50.0 } else { (at % 2) as f64 });
    let wrong = compare(F32, &got, &want, Tolerance::absolute(0.5)).wrong.unwrap();
    assert_eq!(wrong.examples.iter().map(|example| example.index).collect::<Vec<_>>(), [1, 3, 5, 7, 400]);
    assert_eq!((wrong.count, &*wrong.examples[4].error, &*wrong.tolerance), (251, "5.00e1", "absolute 5e-1"));
    assert_eq!(serde_json::from_str::<Mismatch>(&serde_json::to_string(&wrong).unwrap()).unwrap(), wrong);
}

#[test]
fn regions_are_named() {
    type Case = (&'static [usize], fn(usize) -> bool, &'static str);
    let cases: [Case; 14] = [
        (&[7, 33], |at| at % 33 == 32, "all in the last column"),
        (&[2, 33], |at| at % 33 == 32, "all in the last column"),
        (&[1003], |at| at >= 1000, "the last 3 elements"),
        (&[7, 33], |at| at >= 228, "the last 3 elements"),
        (&[1, 33], |at| at == 32, "the last element"),
        (&[9, 8], |at| (4..=6).contains(&(at / 8)), "all in rows 4 to 6"),
        (&[1024], |at| at % 32 == 31, "every 32nd element from 31"),
        (&[40, 40], |at| at / 40 >= 32 && at % 40 >= 32, "all in the last 8 rows and the last 8 columns"),
        (&[3, 4, 5], |at| at >= 40, "all in the last slice along axis 0"),
        (&[8, 8], |at| at % 9 == 0, "all on the diagonal"),
        (&[8, 8], |at| at % 8 > at / 8, "all above the diagonal"),
        (&[1000], |at| at >= 900 && Rng(6).unit(at as u64) < 0.9 || at == 999, "all in the last 100 elements"),
        (&[64, 64], |at| Rng(6).unit(at as u64) < 0.01, ""),
        (&[4, 4], |_| true, ""),
    ];
    for (dims, is_in, want) in cases {
        assert_eq!(region(dims, (0..dims.iter().product()).filter(|at| is_in(*at))).unwrap_or_default(), want);
    }
}

#[test]
fn scattered_elements_rarely_get_a_region() {
    let named = |&seed: &u64| {
        let count = 1 + seed % 12;
        let scattered: std::collections::BTreeSet<_> = (0..count).map(|at| Rng(seed).below(at, 64 * 100)).collect();
        region(&[64, 100], scattered.into_iter().map(|at| at as usize)).is_some()
    };
    assert!((0..2000).filter(named).count() <= 20);
}
