//! The verdict's error rates and rules, on simulated timings.

use crate::simulated::{Disturbance::*, Machine};
use kernelgate::internal::{
    PairedTiming, StoppingRule, TimingOutcome,
    for_tests::{Arm, Combined, Estimator, combine, compare_paired, time_single},
};
use kernelgate_core::base::units::{Micros, Percent};
use std::{collections::HashMap, time::Duration};

pub const RULES: StoppingRule =
    StoppingRule { budget: Percent(1.0), floor: Micros(0.1), time_cap: Duration::from_secs(3) };
const SHORT: Machine = Machine::quiet(10.0, 0.012, 0.001);
const MIDDLE: Machine = Machine::quiet(250.0, 0.002, 0.0003);
const LONG: Machine = Machine::quiet(5000.0, 0.001, 0.0003);

fn once(machine: Machine, percent: f64, seed: u64) -> PairedTiming {
    compare_paired(&mut machine.bench(percent, seed), &RULES).unwrap()
}

fn gate(machine: Machine, percent: f64, seed: u64) -> (TimingOutcome, f64) {
    decided(seed, |seed| once(machine, percent, seed))
}

/// The final finding of measurements that each get a seed of their own, and the time spent on it.
pub fn decided(seed: u64, measure: impl Fn(u64) -> PairedTiming) -> (TimingOutcome, f64) {
    let mut all: Vec<PairedTiming> = Vec::new();
    loop {
        match combine(&all) {
            Combined::MeasureAgain => all.push(measure(4 * seed + all.len() as u64)),
            Combined::Final { outcome: finding, .. } => {
                return (finding, all.iter().map(|one| one.measuring_time.0).sum());
            }
        }
    }
}

/// Holds a machine to the targets, and prints its rates, which `docs/evidence.md` sums up.
fn holds(name: &str, machine: Machine, runs: u64, most_inconclusive: Percent, least_caught: Percent) {
    let share = |gates: &[(TimingOutcome, f64)], is: fn(TimingOutcome) -> bool| {
        Percent(100.0 * gates.iter().filter(|gate| is(gate.0)).count() as f64 / runs as f64)
    };
    let mut equal: Vec<_> = (0..runs).map(|seed| gate(machine, 0.0, seed)).collect();
    let slower: Vec<_> = (runs..2 * runs).map(|seed| gate(machine, 2.0, seed)).collect();
    equal.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (alarms, caught) =
        (share(&equal, |is| is == TimingOutcome::Over), share(&slower, |is| is == TimingOutcome::Over));
    let (inconclusive, passed) =
        (share(&equal, |is| is == TimingOutcome::Inconclusive), share(&slower, TimingOutcome::passes));
    let median = Micros(equal[equal.len() / 2].1);
    println!("| {name} | {runs} | {alarms} | {inconclusive} | {caught} | {passed} | {median} |");
    assert_eq!(alarms, Percent(0.0), "{name}");
    assert!(inconclusive <= most_inconclusive && caught >= least_caught, "{name}");
}

#[test]
fn error_rates_on_a_quiet_gpu() {
    for (name, machine, runs) in [
        ("10 µs, quiet", SHORT, 1000),
        ("250 µs, quiet", MIDDLE, 1000),
        ("5 ms, quiet", LONG, 1000),
        ("50 ms, quiet", Machine { time: 50_000.0, ..LONG }, 1000),
        ("20 µs, 1 µs ticks", Machine { time: 20.3, tick: 1.024, ..SHORT }, 300),
        ("250 µs, clock swings 3 %", MIDDLE.with(Drift(0.03)), 1000),
    ] {
        holds(name, machine, runs, Percent(1.0), Percent(99.0));
    }
}

#[test]
fn error_rates_on_a_busy_gpu() {
    for (name, machine, runs) in [
        ("10 µs, 20 % spikes", SHORT.with(Spikes(0.2)), 1000),
        ("50 µs, 3 % jitter", Machine::quiet(50.0, 0.03, 0.0005), 300),
        ("250 µs, 40 % spikes", MIDDLE.with(Spikes(0.4)), 1000),
        ("250 µs, 80 % spikes", MIDDLE.with(Spikes(0.8)), 1000),
        ("250 µs, two modes 5 % apart", MIDDLE.with(TwoModes(0.05, 0.5)), 1000),
        ("10 µs, time-sliced", SHORT.with(Slices(1.0)), 1000),
        ("250 µs, time-sliced", MIDDLE.with(Slices(1.0)), 1000),
        ("1 ms, time-sliced", Machine { time: 1000.0, ..LONG }.with(Slices(1.0)), 1000),
        ("250 µs, two modes, 25 % fast", MIDDLE.with(TwoModes(0.05, 0.75)), 1000),
        ("5 ms, half of the slices taken", LONG.with(Slices(0.5)), 1000),
    ] {
        holds(name, machine, runs, Percent(5.0), Percent(99.0));
    }
}

/// No run escapes the neighbour, so part of every sample is not the kernel's, and a slowdown reads smaller than it is.
#[test]
fn a_kernel_that_is_always_sliced_raises_no_alarm_and_shows_larger_slowdowns() {
    let machine = LONG.with(Slices(1.0));
    let over = |percent| (0..100).filter(|&seed| gate(machine, percent, seed).0 == TimingOutcome::Over).count();
    println!("5 ms, always sliced: of 100, over at 0, 2 and 5 %: {:?}", [0.0, 2.0, 5.0].map(over));
    assert_eq!([0.0, 5.0].map(over), [0, 100]);
}

#[test]
fn intervals_hold_the_truth_although_sampling_stops_when_it_likes() {
    for machine in [SHORT, SHORT.with(Spikes(0.2)), MIDDLE.with(TwoModes(0.05, 0.5)), LONG.with(Slices(0.5))] {
        let machine = Machine { load_bias: 0.0, ..machine };
        let missed = |&seed: &u64| {
            let interval = once(machine, 0.6, seed).interval;
            !(interval.low.0..=interval.high.0).contains(&0.6)
        };
        assert!((0..400).filter(missed).count() <= 4, "{machine:?}");
    }
}

/// Each measurement may end early at a greater risk, and two must agree. One that reaches the time cap is left out,
/// since there the estimate itself decides.
#[test]
fn a_change_just_within_the_budget_is_not_called_a_regression_early() {
    let (noisy, rule) =
        (Machine::quiet(50.0, 0.03, 0.0), StoppingRule { time_cap: Duration::from_millis(60), ..RULES });
    let is_early = |paired: &PairedTiming| paired.measuring_time.0 < 45_000.0;
    let early = |seed| {
        let paired = compare_paired(&mut noisy.bench(0.99, seed), &rule).unwrap();
        if is_early(&paired) { paired } else { PairedTiming { finding: TimingOutcome::Inconclusive, ..paired } }
    };
    let alarms = (0..400).filter(|&seed| decided(seed, early).0 == TimingOutcome::Over).count();
    assert!(alarms <= 2, "{alarms}");
}

#[test]
fn every_order_is_run_equally_often_and_no_arm_follows_itself() {
    let mut bench = SHORT.bench(0.0, 1);
    let paired = compare_paired(&mut bench, &RULES).unwrap();
    let mut counts = HashMap::new();
    bench.orders.rchunks(3).take(paired.rounds).for_each(|order| *counts.entry(order).or_insert(0) += 1);
    assert_eq!(counts.into_values().collect::<Vec<_>>(), [paired.rounds / 6; 6]);
    assert!(bench.orders.len() > 3 * paired.rounds, "warm-up rounds are not counted");
    assert!(bench.orders.windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn the_floor_widens_the_budget_of_a_tiny_kernel() {
    let tiny = Machine::quiet(2.0, 0.02, 0.003);
    let paired = once(tiny, 3.0, 1);
    assert!((paired.effective_budget.0 - 5.0).abs() < 0.1, "{paired:?}");
    assert_eq!((paired.finding, gate(tiny, 8.0, 1).0), (TimingOutcome::WithinBudget, TimingOutcome::Over));
}

#[test]
fn faster_means_by_more_than_the_budget() {
    assert_eq!(
        [-0.5, -3.0].map(|percent| once(SHORT, percent, 1).finding),
        [TimingOutcome::WithinBudget, TimingOutcome::Faster]
    );
}

#[test]
fn identical_samples_leave_an_interval() {
    let paired = once(Machine { tick: 1.024, ..Machine::quiet(20.48, 0.0, 0.0) }, 0.0, 1);
    assert!(paired.samples.as_flattened().iter().all(|time| *time == paired.samples[0][0]));
    assert!(paired.interval.high.0 > 0.3 && paired.interval.low.0 < -0.3, "{:?}", paired.interval);
}

#[test]
fn a_candidate_that_stalls_now_and_then_is_not_taken_for_noise() {
    let over =
        (0..100).filter(|&seed| gate(MIDDLE.with(CandidateStalls(0.2)), 0.0, seed).0 == TimingOutcome::Over).count();
    assert!(over >= 90, "{over}");
}

#[test]
fn a_noisy_control_is_inconclusive_at_the_cap() {
    let paired = once(MIDDLE.with(SlowControl(0.05)), 0.0, 1);
    assert!((4.5..5.5).contains(&paired.control.0));
    assert_eq!(paired.finding, TimingOutcome::Inconclusive);
    assert!((2.9e6..3.1e6).contains(&paired.measuring_time.0));
}

#[test]
fn the_estimator_and_the_two_modes_flag_follow_the_samples() {
    let seen = |machine| {
        let paired = once(machine, 0.0, 1);
        (paired.estimator, paired.two_modes)
    };
    let usual = (0..100).filter(|seed| once(MIDDLE, 0.0, *seed).estimator == Estimator::InterquartileMean).count();
    assert!(usual > 50 && !seen(MIDDLE).1, "{usual}");
    assert!(seen(MIDDLE.with(TwoModes(0.05, 0.5))).1);
    assert_eq!(seen(Machine { tick: 1.024, ..SHORT }), (Estimator::ClampedMean, false));
    assert_eq!(seen(LONG.with(Slices(0.6))).0, Estimator::Minimum);
    assert!((0..200).all(|seed| !once(SHORT, 0.0, seed).two_modes));
}

#[test]
fn a_lost_timestamp_voids_its_round_and_a_dead_timer_is_an_error() {
    let paired = once(MIDDLE.with(Losses(0.2)), 0.0, 1);
    assert!(paired.void_rounds > 0 && paired.rounds >= 24 && paired.finding == TimingOutcome::WithinBudget);
    assert!(paired.samples.as_flattened().iter().all(|time| time.0 > 240.0));
    let error = compare_paired(&mut MIDDLE.with(Losses(1.0)).bench(0.0, 1), &RULES).unwrap_err();
    assert!(error.cause.contains("missed a timestamp"), "{error}");
}

#[test]
fn with_no_time_at_all_one_block_is_run_and_the_result_can_be_stored() {
    let rules = StoppingRule { time_cap: Duration::ZERO, ..RULES };
    for seed in 0..200 {
        let paired = compare_paired(&mut LONG.with(Slices(0.5)).bench(0.0, seed), &rules).unwrap();
        assert_eq!(paired.rounds, 6);
        assert_eq!(serde_json::from_str::<PairedTiming>(&serde_json::to_string(&paired).unwrap()).unwrap(), paired);
    }
}

#[test]
fn a_regression_takes_two_findings_and_a_pass_a_majority() {
    use TimingOutcome::{Inconclusive as Noisy, Over, WithinBudget as Pass};
    let model = once(MIDDLE, 0.0, 1);
    let combine = |findings: &[TimingOutcome]| {
        let all: Vec<_> = findings.iter().map(|&finding| PairedTiming { finding, ..model.clone() }).collect();
        match combine(&all) {
            Combined::Final { outcome: finding, .. } => Some(finding),
            Combined::MeasureAgain => Option::None,
        }
    };
    for open in [&[][..], &[Over], &[Noisy], &[Over, Pass], &[Noisy, Over]] {
        assert!(combine(open).is_none(), "{open:?}");
    }
    for (findings, want) in [
        (&[Pass][..], Pass),
        (&[Noisy, Pass], Pass),
        (&[Over, Over], Over),
        (&[Over, Pass, Over], Over),
        (&[Over, Pass, Pass], Pass),
        (&[Over, Noisy, Pass], Noisy),
    ] {
        assert_eq!(combine(findings), Some(want), "{findings:?}");
    }
}

#[test]
fn a_single_time_is_the_kernels_own_beside_a_neighbour() {
    for machine in [SHORT, MIDDLE.with(Spikes(0.3)), MIDDLE.with(Slices(1.0)), LONG, LONG.with(Slices(0.5))] {
        for seed in 0..100 {
            let mut bench = Machine { load_bias: 0.0, ..machine }.bench(0.0, seed);
            let single = time_single(&mut bench, &RULES).unwrap();
            assert!(bench.orders.iter().all(|arm| *arm == Arm::Candidate));
            assert!((single.time.0 / machine.time - 1.0).abs() < 0.01, "{machine:?}: {}", single.time);
            assert!(
                single.least <= single.time && single.interval.low < single.time && single.time < single.interval.high
            );
        }
    }
}
