//! The time of one kernel on its own: for a first baseline, an absolute budget or a benchmark.

use super::{
    estimate::{Centre, Estimator, central_estimator, resolution},
    noise::{self, ArmSamples},
    sampler::{Arm, InterimAnalysis, SampleSource, Sampler, StoppingRule},
    statistics::Interval,
};
use crate::base::{Result, units::Micros};
use serde::{Deserialize, Serialize};

/// A minimum counts as settled when this many samples lie close to it.
const NEAR_MINIMUM: usize = 6;

/// An estimate of one arm's time, with its confidence interval and its samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SingleTiming {
    pub time: Micros,
    /// The fastest sample.
    pub least: Micros,
    /// The sampling error of `time` in this process. Another process or GPU can lie outside it.
    pub interval: Interval<Micros>,
    pub rounds: usize,
    pub void_rounds: usize,
    /// Samples left out as interrupted.
    pub discarded: usize,
    pub estimator: Estimator,
    pub two_modes: bool,
    pub measuring_time: Micros,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<Micros>,
}

/// Samples the candidate until its interval is narrower than the effective budget, or the time is up.
pub fn single(source: &mut dyn SampleSource, rule: &StoppingRule) -> Result<SingleTiming> {
    counted(source, rule, None, None)
}

/// [`single`], with exactly these numbers of runs ahead of the samples, and of samples, where they are given.
pub(crate) fn counted(
    source: &mut dyn SampleSource,
    rule: &StoppingRule,
    warmup: Option<usize>,
    repeats: Option<usize>,
) -> Result<SingleTiming> {
    let mut sampler = match warmup {
        Some(runs) => Sampler::start_after(source, [Arm::Candidate], rule, runs)?,
        None => Sampler::start(source, [Arm::Candidate], rule)?,
    };
    loop {
        let look = match repeats {
            Some(rounds) => sampler.take(rounds.max(1))?,
            None => sampler.advance()?,
        };
        let single = assess(&sampler, look);
        let width = (single.interval.high.0 - single.interval.low.0) / single.time.0;
        if look.is_last || width <= rule.effective_budget(single.time).fraction() {
            return Ok(single);
        }
    }
}

fn assess(sampler: &Sampler<1>, look: InterimAnalysis) -> SingleTiming {
    let arms = [ArmSamples::new(sampler.rounds.as_flattened().to_vec())];
    let tick = noise::tick(&arms);
    let [arm] = &arms;
    let (rounds, least, most) = (arm.sorted.len(), arm.sorted[0], arm.sorted[arm.sorted.len() - 1]);
    let fences = noise::fences(&arms, tick);
    let estimator = central_estimator(&arms, &fences, tick);
    let centre = Centre::new(arm, estimator, fences[0], tick);
    // A neighbour's time slices can lengthen nearly every run, and would be taken for the kernel's own time.
    let (estimator, time, discarded, low, high) = if arm.looks_time_sliced() && centre.time > 1.02 * least {
        let near = arm.sorted[NEAR_MINIMUM.min(rounds) - 1];
        (Estimator::Minimum, least, 0, least * least / near, near)
    } else {
        let margin = Centre::margin(centre.influence.iter().copied(), centre.averaged, look.risk()).exp();
        (estimator, centre.time, centre.discarded, (centre.time / margin).max(least), (centre.time * margin).min(most))
    };
    let unseen = resolution(tick, rounds);
    SingleTiming {
        time: Micros(time),
        least: Micros(least),
        interval: Interval { low: Micros((low - unseen).max(0.0)), high: Micros(high + unseen) },
        rounds,
        void_rounds: sampler.void_rounds,
        discarded,
        estimator,
        two_modes: arm.has_two_modes(tick),
        measuring_time: sampler.spent(),
        samples: arm.by_round.iter().copied().map(Micros).collect(),
    }
}
