use super::*;
use crate::{plan::OpId, store::json, verify::RoundingAllowance};
use ElementType::*;
use proptest::{prelude::*, test_runner::RngSeed};

const INPUTS: &[u8] = b"inputs";

fn normal(len: usize) -> Vec<f64> {
    (0..len).map(|index| random::Rng(7).normal(index as u64)).collect()
}

fn array(element: ElementType, values: &[f64]) -> Array {
    Array::from_fn(element, &[values.len() / element.parts()], |index| values[index])
}

fn observed<'a>(got: &'a Array, want: Option<&'a Expected>, tolerance: Tolerance) -> ObservedOutput<'a> {
    ObservedOutput { name: "y", got, want, tolerance, scale: None, starts: &[], diagnostic: false }
}

/// A golden as it is after being written and read.
fn stored(outputs: &[ObservedOutput]) -> Golden {
    let case = CaseId { op: OpId { name: "op".into(), dtype: None }, shape: Default::default() };
    let mut read: Golden =
        serde_json::from_str(&json::pretty(&Golden::new(&case, Digest::of(INPUTS), outputs))).unwrap();
    read.attach(|_| Ok(outputs[0].got.bytes.clone())).unwrap();
    read
}

/// The drift when the kernel and the reference both go from `old` to `new`.
fn drift(element: ElementType, tolerance: Tolerance, old: &[f64], new: &[f64]) -> Drift {
    let [old, new] = [old, new].map(|values| (array(element, values), Expected::Values(values.to_vec())));
    stored(&[observed(&old.0, Some(&old.1), tolerance)])
        .drift(Digest::of(INPUTS), &[observed(&new.0, Some(&new.1), tolerance)])
}

fn tolerances() -> impl Strategy<Value = Tolerance> {
    prop::sample::select(vec![
        Tolerance::default(),
        Tolerance::exact(),
        Tolerance::ulps(3),
        Tolerance::relative(1e-7),
        Tolerance::absolute_relative(1e-3, 1e-2),
        Tolerance::sum_of(1000),
        Tolerance::normalised_mse(1e-5),
    ])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Every value errs the same way, as far as the check against the reference lets it.
    #[test]
    fn what_passes_the_reference_passes_its_golden(
        element in prop::sample::select(vec![F64, F32, F16, Bf16, F8e4m3, F8e5m2, I8, I32, U64, Cf32]),
        tolerance in tolerances(),
        len in prop::sample::select(vec![0, 2, 256, 258, 3000]),
        size in prop::sample::select(vec![1e-300, 1e-40, 1e-6, 1.0, 30.0, 4e4, 1e300]),
        direction in prop::sample::select(vec![-1.0, 1.0]),
        special in any::<bool>(),
    ) {
        // A bound on the total error means nothing once the expectation has left the type's range.
        let total = tolerance == Tolerance::normalised_mse(1e-5);
        let size = f64::min(size, element.float_format().map_or(1e17, |of| if total { of.largest() / 8.0 } else { size }));
        let mut values: Vec<f64> = normal(len).iter().map(|value| value * size).collect();
        if special && len > 2 {
            (values[0], values[100]) = (f64::NAN, f64::NEG_INFINITY);
        }
        let want = Expected::Values(values.clone());
        let allowance = verify::allowance(element, tolerance, verify::scale(&want).typical);
        let leaning = |share: f64| array(element, &values.iter().map(|v| v + direction * share * allowance.at(*v)).collect::<Vec<_>>());
        let passes = |got: &Array| verify::compare(got, &want, tolerance, &RoundingAllowance::default()).wrong.is_none();
        if let Some(got) = [1.0, 0.999, 0.9, 0.5, 0.16, 0.1, 0.0].into_iter().map(leaning).find(passes) {
            let outputs = [observed(&got, Some(&want), tolerance)];
            let drift = stored(&outputs).drift(Digest::of(INPUTS), &outputs);
            prop_assert!(drift.is_empty(), "{drift}");
        }
    }
}

#[test]
fn changes_that_keep_the_plain_sums_still_show() {
    let old = normal(100_000);
    let sampled: Vec<usize> = sample_places(old.len()).collect();
    let pairs = || (0..old.len()).step_by(2).filter(|at| !sampled.contains(at) && !sampled.contains(&(at + 1)));
    let (mut swapped, mut cancelling) = (old.clone(), old.clone());
    for at in pairs() {
        swapped.swap(at, at + 1);
        (cancelling[at], cancelling[at + 1]) = (old[at] + 0.3, old[at + 1] - 0.3);
    }
    for element in [F64, F32, F16, Bf16] {
        for tolerance in [Tolerance::default(), Tolerance::normalised_mse(1e-5), Tolerance::ulps(1)] {
            assert!(drift(element, tolerance, &old, &swapped).is_gated(), "{element} {tolerance}");
            assert!(drift(element, tolerance, &old, &cancelling).is_gated(), "{element} {tolerance}");
        }
    }
}

#[test]
fn one_value_between_the_samples_shows() {
    let old = normal(100_000);
    assert!(!sample_places(old.len()).any(|at| at == 5000));
    let with = |value: f64| [&old[..5000], &[value], &old[5001..]].concat();
    for value in [old[5000] + 0.1, f64::NAN, f64::INFINITY] {
        assert!(drift(F32, Tolerance::default(), &old, &with(value)).is_gated(), "{value}");
    }
    let next = f64::from((old[5000] as f32).next_up());
    assert!(drift(F32, Tolerance::exact(), &old, &with(next)).is_gated());
    assert!(drift(F32, Tolerance::default(), &old, &with(next)).is_empty());
    assert!(drift(F32, Tolerance::default(), &with(f64::INFINITY), &with(f64::NEG_INFINITY)).is_gated());
}

#[test]
fn the_last_bit_of_a_64_bit_integer_shows() {
    for (len, referenced) in [(3, true), (3, false), (5000, true), (5000, false)] {
        let values =
            |flip: u64| Array::from_bits(U64, &[len], |at| (u64::MAX - at as u64) ^ (flip * u64::from(at == len / 2)));
        let [old, new] = [0, 1].map(|flip| (values(flip), Expected::Exact(values(flip))));
        let [old, new] =
            [&old, &new].map(|(got, want)| [observed(got, referenced.then_some(want), Tolerance::default())]);
        let golden = stored(&old);
        assert!(golden.drift(Digest::of(INPUTS), &old).is_empty());
        assert!(golden.drift(Digest::of(INPUTS), &new).is_gated(), "{len} {referenced}");
    }
}

#[test]
fn a_large_golden_is_a_small_file() {
    let values = normal(1 << 20);
    let (got, want) = (array(F32, &values), Expected::Values(values));
    assert!(json::pretty(&stored(&[observed(&got, Some(&want), Tolerance::default())])).len() < 6000);
}

#[test]
fn drift_says_what_moved() {
    let (old, new) = ([1.0, 2.0, 3.0, 4.0], [1.0, 2.5, 3.0, 3.0]);
    let (got, want) = ([old, new].map(|v| array(F32, &v)), [old, new].map(|v| Expected::Values(v.to_vec())));
    let run =
        |kernel: usize, reference: usize| observed(&got[kernel], Some(&want[reference]), Tolerance::absolute(0.1));
    let golden = stored(&[run(0, 0)]);
    let against = |outputs: &[ObservedOutput]| golden.drift(Digest::of(INPUTS), outputs);
    let diagnostic = against(&[ObservedOutput { diagnostic: true, ..run(1, 0) }]);
    assert!(!diagnostic.is_gated() && !diagnostic.is_empty());
    let long = normal(4000);
    let drifts = [
        against(&[run(1, 1)]),
        against(&[run(0, 1)]),
        diagnostic,
        against(&[ObservedOutput { name: "z", ..run(0, 0) }]),
        against(&[observed(&array(F16, &old), None, Tolerance::default())]),
        against(&[ObservedOutput { want: None, ..run(0, 0) }]),
        golden.drift(Digest::of(b"other"), &[run(1, 1)]),
        drift(F32, Tolerance::default(), &long, &long.iter().map(|value| value * 1.01).collect::<Vec<_>>()),
    ];
    for drift in &drifts {
        assert_eq!(serde_json::from_str::<Drift>(&json::compact(drift)).unwrap(), *drift);
    }
    insta::assert_snapshot!(drifts.map(|drift| drift.to_string()).join("\n\n"));
}

#[test]
fn a_mask_hides_no_change_in_the_other_values() {
    for (element, mask) in [(F32, -1e9), (F32, f32::MIN.into()), (F16, -65504.0), (Bf16, -1e4)] {
        for (len, kept_one_in) in [(64, 2), (20_000, 2), (20_000, 700)] {
            let masked = |factor: f64| -> Vec<f64> {
                let value = |(at, x): (usize, f64)| if at % kept_one_in == 5 % kept_one_in { factor * x } else { mask };
                normal(len).into_iter().enumerate().map(value).collect()
            };
            assert!(drift(element, Tolerance::default(), &masked(1.0), &masked(1.0)).is_empty());
            assert!(drift(element, Tolerance::default(), &masked(1.0), &masked(0.0)).is_gated(), "{element} {len}");
            // With no reference, and with the scale that the first release stored.
            let [old, new] = [1.0, 0.0].map(|factor| array(element, &masked(factor)));
            let mut golden = stored(&[observed(&old, None, Tolerance::default())]);
            golden.outputs[0].scale = Real(-mask);
            assert!(golden.drift(Digest::of(INPUTS), &[observed(&new, None, Tolerance::default())]).is_gated());
        }
    }
}

#[test]
fn a_step_that_changes_in_kernel_and_reference_shows() {
    for (len, is_referenced) in [(64, true), (64, false), (5000, true), (5000, false)] {
        let start = array(F32, &normal(len));
        let starts = [Start { name: "p", values: std::borrow::Cow::Borrowed(&start) }];
        let [old, skipped] = [2e-5, 0.0].map(|step| {
            let values: Vec<f64> = start.values().iter().map(|p| p - step).collect();
            (array(F32, &values), Expected::Values(values))
        });
        let [old, skipped] = [&old, &skipped].map(|(got, want)| {
            [ObservedOutput { starts: &starts, ..observed(got, is_referenced.then_some(want), Tolerance::default()) }]
        });
        assert!(stored(&old).drift(Digest::of(INPUTS), &old).is_empty());
        assert!(stored(&skipped).drift(Digest::of(INPUTS), &skipped).is_empty());
        assert!(stored(&old).drift(Digest::of(INPUTS), &skipped).is_gated(), "{len} {is_referenced}");
    }
}
