//! The verdict's error rates on the noise of real GPUs, quiet and busy: samples that the gate took of equal code.

use crate::verdicts::{RULES, decided};
use kernelgate::internal::{
    TimingOutcome,
    for_tests::{Arm, SampleSource, compare_paired},
};
use kernelgate_core::{
    base::{Result, units::Micros},
    plan::random::Rng,
};
use std::time::Duration;

const RECORDINGS: [&str; 2] = [include_str!("recorded/h100.txt"), include_str!("recorded/h200.txt")];
const RUNS: u64 = 60;
/// What restoring and evicting add to a sample.
const BETWEEN: Micros = Micros(150.0);

/// Draws recorded rounds, and deals each one's samples to the arms by their place in the order.
struct Resampled<'a> {
    rounds: &'a [[f64; 3]],
    /// Goes to each of the candidate's samples.
    added: f64,
    stream: Rng,
    draws: u64,
    elapsed: Duration,
}

impl SampleSource for Resampled<'_> {
    fn time(&mut self, order: &[Arm]) -> Result<Vec<Option<Micros>>> {
        let mut samples = Vec::new();
        for arms in order.chunks(3) {
            self.draws += 1;
            let round = self.rounds[self.stream.below(self.draws, self.rounds.len() as u64) as usize];
            for (arm, time) in arms.iter().zip(round) {
                self.elapsed += Duration::from_secs_f64((time + BETWEEN.0) / 1e6);
                samples.push(Some(Micros(time + if *arm == Arm::Candidate { self.added } else { 0.0 })));
            }
        }
        Ok(samples)
    }

    fn elapsed(&self) -> Duration {
        self.elapsed
    }
}

/// What the gate made of one recorded case in each run: its finding, its error in percent, and the modelled time.
struct Runs {
    case: &'static str,
    findings: Vec<TimingOutcome>,
    errors: Vec<f64>,
    micros: Vec<f64>,
}

/// The runs of each recorded case, with the candidate so many percent slower.
fn runs(percent: f64) -> Vec<Runs> {
    assert!(RECORDINGS.iter().all(|recording| recording.starts_with("# format 1:")));
    let lines = RECORDINGS.iter().flat_map(|recording| recording.lines().skip(1));
    let of_case = |line: &'static str| {
        let times: Vec<_> = line.split(' ').skip(1).map(|ns| ns.parse::<f64>().unwrap() / 1e3).collect();
        // Of the median: a neighbour's turns would swell a mean.
        let (rounds, added) = (times.as_chunks().0, percent / 100.0 * median(times.clone()));
        let errors = std::cell::RefCell::new(Vec::new());
        let measure = |seed| {
            let stream = Rng(times[0].to_bits()).fork(seed);
            let mut bench = Resampled { rounds, added, stream, draws: 0, elapsed: Duration::ZERO };
            let paired = compare_paired(&mut bench, &RULES).unwrap();
            errors.borrow_mut().push(paired.change.0 - percent);
            paired
        };
        let (findings, micros) = (0..RUNS).map(|run| decided(run, measure)).unzip();
        Runs { case: line.split(' ').next().unwrap(), findings, errors: errors.take(), micros }
    };
    lines.map(of_case).collect()
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The study's five cases on the quiet H100.
fn on_quiet_gpu(all: &[Runs]) -> impl Iterator<Item = &Runs> {
    all.iter().filter(|runs| runs.case.starts_with("quiet-"))
}

#[test]
fn recorded_noise_meets_the_targets() {
    let [equal, slower] = [0.0, 2.0].map(runs);
    let rms = |runs: &Runs| (runs.errors.iter().map(|it| it * it).sum::<f64>() / runs.errors.len() as f64).sqrt();
    let millis = |runs: &Runs| median(runs.micros.clone()) / 1e3;
    let (error, to_pass) = (median(on_quiet_gpu(&equal).map(rms)), median(on_quiet_gpu(&equal).map(millis)));
    let to_catch = on_quiet_gpu(&slower).map(millis).fold(0.0, f64::max);
    println!("quiet: a median error of {error:.3} % in {to_pass:.0} ms, and at most {to_catch:.0} ms to catch");
    // Half of do_bench's error, and a twentieth of nvbench's time, on the GPU of these recordings.
    assert!(error <= 0.085 && to_pass <= 129.0 && to_catch <= 129.0);
    // The gap before a second launch varies in steps, which spread the middle half of the samples.
    let with_launch_added = slower.iter().filter(|runs| runs.case.starts_with("added-")).map(millis);
    assert!(with_launch_added.fold(0.0, f64::max) <= 250.0);

    let [equal, slower] = [equal, slower].map(|all| Vec::from_iter(all.into_iter().flat_map(|runs| runs.findings)));
    let count = |all: &[TimingOutcome], finding| all.iter().filter(|it| **it == finding).count();
    let (alarms, inconclusive) = (count(&equal, TimingOutcome::Over), count(&equal, TimingOutcome::Inconclusive));
    let (runs, caught) = (equal.len(), count(&slower, TimingOutcome::Over));
    let rates = format!("{runs} runs: {alarms} false alarms, {inconclusive} inconclusive, {caught} slowdowns caught");
    println!("{rates}");
    assert!(runs >= 1000 && alarms == 0 && 100 * inconclusive < runs && 100 * caught >= 99 * runs, "{rates}");
}
