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

/// The findings for each recorded case, with the candidate so many percent slower.
fn findings(percent: f64) -> Vec<TimingOutcome> {
    assert!(RECORDINGS.iter().all(|recording| recording.starts_with("# format 1:")));
    let lines = RECORDINGS.iter().flat_map(|recording| recording.lines().skip(1));
    let of_case = |line: &str| {
        let times: Vec<_> = line.split(' ').skip(1).map(|ns| ns.parse::<f64>().unwrap() / 1e3).collect();
        // Of the median: a neighbour's turns would swell a mean.
        let mut sorted = times.clone();
        sorted.sort_by(f64::total_cmp);
        let (rounds, added) = (times.as_chunks().0, percent / 100.0 * sorted[sorted.len() / 2]);
        let measure = |seed| {
            let stream = Rng(times[0].to_bits()).fork(seed);
            let mut bench = Resampled { rounds, added, stream, draws: 0, elapsed: Duration::ZERO };
            compare_paired(&mut bench, &RULES).unwrap()
        };
        (0..RUNS).map(|run| decided(run, measure).0).collect::<Vec<_>>()
    };
    lines.flat_map(of_case).collect()
}

#[test]
fn recorded_noise_meets_the_targets() {
    let (equal, slower) = (findings(0.0), findings(2.0));
    let count = |all: &[TimingOutcome], finding| all.iter().filter(|it| **it == finding).count();
    let (alarms, inconclusive) = (count(&equal, TimingOutcome::Over), count(&equal, TimingOutcome::Inconclusive));
    let (runs, caught) = (equal.len(), count(&slower, TimingOutcome::Over));
    let rates = format!("{runs} runs: {alarms} false alarms, {inconclusive} inconclusive, {caught} slowdowns caught");
    println!("{rates}");
    assert!(runs >= 1000 && alarms == 0 && 100 * inconclusive < runs && 100 * caught >= 99 * runs, "{rates}");
}
