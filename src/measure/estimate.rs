//! Robust estimates of the time of each arm, and a confidence interval for their ratio.

use super::{
    noise::{self, ArmSamples, FINEST_TICK},
    statistics::{Interval, interquartile_range, mean, quantile, sorted, student},
};
use serde::{Deserialize, Serialize};
use std::fmt;

/// Interrupted samples are discarded only while they are at most this share.
const MAX_DISCARDED: f64 = 0.6;
/// One arm is interrupted more often than another when their shares lie this many standard errors apart.
const IMBALANCE_ERRORS: f64 = 4.0;
/// The mean replaces the interquartile mean where its standard error is under this share of that one's. For normally
/// distributed samples the share is 0.91.
const MEAN_ERROR_SHARE: f64 = 0.85;

/// How an arm's samples become one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Estimator {
    /// The mean of the middle half.
    InterquartileMean,
    /// The mean after pulling samples in to within a tick of the quartiles. When samples fall on two or three ticks,
    /// how often each occurs is what tells the time, and trimming would lose that.
    ClampedMean,
    /// For a candidate that is slow now and then when the baseline is not, which robust estimators would hide. Also for
    /// samples that are spread evenly or in two groups, as the gap between two launches is, whose middle half is unsteady.
    Mean,
    /// For runs that are mostly disturbed, as a long kernel's are when it shares the GPU in time slices.
    Minimum,
}

impl fmt::Display for Estimator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::InterquartileMean => "interquartile mean",
            Self::ClampedMean => "clamped mean",
            Self::Mean => "mean",
            Self::Minimum => "minimum",
        })
    }
}

/// A robust estimate of the location of one arm's samples.
pub(crate) struct Centre {
    pub time: f64,
    /// Each round's influence on the logarithm of `time`. Their squares add up to its variance.
    pub influence: Vec<f64>,
    /// The samples that were averaged.
    pub averaged: usize,
    pub discarded: usize,
}

impl Centre {
    /// Leaves out the samples over `fence`, which is never under the fastest.
    pub(crate) fn new(arm: &ArmSamples, estimator: Estimator, fence: f64, tick: f64) -> Self {
        let kept = under(arm, fence);
        let trim = if estimator == Estimator::InterquartileMean { kept.len() / 4 } else { 0 };
        let middle = &kept[trim..kept.len() - trim];
        let (low, high) = match estimator {
            Estimator::ClampedMean => (quantile(kept, 0.25) - tick, quantile(kept, 0.75) + tick),
            _ => (middle[0], middle[middle.len() - 1]),
        };
        let time = mean(middle.iter().map(|time| time.clamp(low, high)));
        let (low, high) = if trim > 0 { with_nearby_gap(kept, (low, high), tick) } else { (low, high) };
        // Tukey and McLaughlin: a trimmed mean varies as the winsorised samples do, over the number left.
        let winsorised = mean(kept.iter().map(|time| time.clamp(low, high)));
        let weight = 1.0 / (time * ((middle.len() * (middle.len() - 1)).max(1) as f64).sqrt());
        let influence_of =
            |&sample: &f64| if sample > fence { 0.0 } else { (sample.clamp(low, high) - winsorised) * weight };
        let influence = arm.by_round.iter().map(influence_of).collect();
        Self { time, influence, averaged: middle.len(), discarded: arm.sorted.len() - kept.len() }
    }

    /// How far the logarithm of a quantity with these influences may be off. Infinite with too few samples to say.
    pub(crate) fn margin(influence: impl Iterator<Item = f64>, averaged: usize, risk: f64) -> f64 {
        StandardError::new(influence, averaged).margin(risk)
    }
}

/// The standard error of the logarithm of a quantity, with the number of samples that it was estimated from.
#[derive(Clone, Copy)]
pub(crate) struct StandardError {
    pub value: f64,
    averaged: usize,
}

impl StandardError {
    fn new(influence: impl Iterator<Item = f64>, averaged: usize) -> Self {
        Self { value: influence.map(|one| one * one).sum::<f64>().sqrt(), averaged }
    }

    /// See [`Centre::margin`].
    pub(crate) fn margin(self, risk: f64) -> f64 {
        if self.averaged < 4 { f64::INFINITY } else { student(risk, self.averaged - 1) * self.value }
    }
}

/// The middle half can lie wholly on one side of a gap that chance could have put inside it, and then looks far
/// steadier than it is. This gives the range over which to estimate its variance.
fn with_nearby_gap(sorted: &[f64], (low, high): (f64, f64), tick: f64) -> (f64, f64) {
    let count = sorted.len() as f64;
    let trim = (count / 4.0 - 3.0 * (count * 3.0 / 16.0).sqrt()) as usize;
    let wide = (sorted[trim], sorted[sorted.len() - 1 - trim]);
    if wide.1 - wide.0 > 5.0 * (high - low + tick) { wide } else { (low, high) }
}

fn under(arm: &ArmSamples, fence: f64) -> &[f64] {
    &arm.sorted[..arm.sorted.partition_point(|time| *time <= fence)]
}

/// The estimator for samples that are well behaved once those over their fences are gone.
pub(crate) fn central_estimator(arms: &[ArmSamples], fences: &[f64], tick: f64) -> Estimator {
    let on_few_ticks = arms.iter().zip(fences).any(|(arm, fence)| interquartile_range(under(arm, *fence)) < 2.5 * tick);
    if on_few_ticks { Estimator::ClampedMean } else { Estimator::InterquartileMean }
}

/// The error that the timer's resolution leaves, in microseconds: a neighbouring tick too rare to have come up yet, and
/// a part of a tick.
pub(crate) fn resolution(tick: f64, rounds: usize) -> f64 {
    3.0 * tick / rounds as f64 + FINEST_TICK / 4.0
}

/// The times of baseline, control and candidate, and the interval of their ratio as a natural logarithm.
pub(crate) struct Estimate {
    pub estimator: Estimator,
    /// Baseline, control and candidate.
    pub times: [f64; 3],
    /// The time of the baseline and the control together.
    pub old: f64,
    /// The candidate against `old`, allowing for sampling error alone.
    pub sampling: Interval<f64>,
    /// That of the change. `None` where most runs are disturbed, so that the estimator was chosen by its interval.
    pub error: Option<StandardError>,
    pub discarded: usize,
    /// The candidate has had more than its share of slow samples, though not yet beyond chance.
    pub may_stall: bool,
}

impl Estimate {
    pub(crate) fn new(arms: &[ArmSamples; 3], tick: f64, risk: f64) -> Self {
        if !arms[..2].iter().any(|arm| arm.looks_time_sliced() || arm.is_mostly_slow(tick)) {
            return Self::central(arms, tick, risk);
        }
        // Taking the better of two intervals doubles the risk.
        let (central, least) = (Self::central(arms, tick, risk / 2.0), Self::least(arms, risk / 2.0));
        if least.width() < central.width() { least } else { Self { error: None, ..central } }
    }

    pub(crate) fn width(&self) -> f64 {
        self.sampling.high - self.sampling.low
    }

    fn central(arms: &[ArmSamples; 3], tick: f64, risk: f64) -> Self {
        let fences = noise::fences(arms, tick);
        let rounds = arms[0].sorted.len() as f64;
        let [baseline, control, candidate] =
            std::array::from_fn(|arm| 1.0 - under(&arms[arm], fences[arm]).len() as f64 / rounds);
        let share = (baseline + control + candidate) / 3.0;
        let error = (share * (1.0 - share) / rounds).sqrt().max(f64::MIN_POSITIVE);
        let excess = (candidate - baseline.midpoint(control)) / (error * 1.5f64.sqrt());
        let least = baseline.min(control).min(candidate);
        let most = baseline.max(control).max(candidate);
        // An arm that seems to lose far fewer samples may have had no undisturbed ones to be measured from.
        let is_even = (most - least) / (error * 2f64.sqrt()) < IMBALANCE_ERRORS / 2.0 || most <= 0.25;
        let is_fenced = excess < IMBALANCE_ERRORS && is_even && most <= MAX_DISCARDED;
        let fences = if is_fenced { fences } else { [f64::INFINITY; 3] };
        let estimator =
            if excess >= IMBALANCE_ERRORS { Estimator::Mean } else { central_estimator(arms, &fences, tick) };

        let by = |estimator| Self::by(estimator, arms, fences, tick, risk);
        let error = |it: &Self| it.error.map_or(f64::INFINITY, |error| error.value);
        let usual = by(estimator);
        // A neighbour's time slices also fall into groups, and a mean of those would dilute a slowdown.
        let is_undisturbed = is_fenced && !arms.iter().any(ArmSamples::looks_time_sliced);
        let mean = (is_undisturbed && estimator == Estimator::InterquartileMean).then(|| by(Estimator::Mean));
        let chosen = mean.filter(|mean| error(mean) < MEAN_ERROR_SHARE * error(&usual)).unwrap_or(usual);
        Self { may_stall: (IMBALANCE_ERRORS / 2.0..IMBALANCE_ERRORS).contains(&excess), ..chosen }
    }

    fn by(estimator: Estimator, arms: &[ArmSamples; 3], fences: [f64; 3], tick: f64, risk: f64) -> Self {
        let centres: [Centre; 3] = std::array::from_fn(|arm| Centre::new(&arms[arm], estimator, fences[arm], tick));
        let [baseline, control, candidate] = &centres;
        // Influences are compared round by round, so a drift that moves all arms together adds nothing.
        let old_influences = baseline.influence.iter().zip(&control.influence).map(|(a, b)| a.midpoint(*b));
        let influences = candidate.influence.iter().zip(old_influences).map(|(new, old)| new - old);
        let error = StandardError::new(influences, baseline.averaged.min(control.averaged).min(candidate.averaged));
        let margin = error.margin(risk);
        let old = (baseline.time * control.time).sqrt();
        let change = (candidate.time / old).ln();
        Self {
            estimator,
            times: centres.each_ref().map(|centre| centre.time),
            old,
            sampling: Interval { low: change - margin, high: change + margin },
            error: Some(error),
            discarded: centres.iter().map(|centre| centre.discarded).sum(),
            may_stall: false,
        }
    }

    /// An interval from ranks alone. Among equal arms, the k fastest samples are all old with probability under
    /// (2/3)^k and all new with probability under (1/3)^k, whatever the distribution. So an arm that has not yet had an
    /// undisturbed run gives a wide interval, not a wrong one.
    fn least(arms: &[ArmSamples; 3], risk: f64) -> Self {
        let old = sorted(arms[..2].iter().flat_map(|arm| arm.sorted.iter().copied()));
        let new = &arms[2].sorted;
        let unlikely = |times: &[f64], share: f64| {
            times.get((risk.ln() / share.ln()).ceil() as usize - 1).copied().unwrap_or(f64::INFINITY)
        };
        Self {
            estimator: Estimator::Minimum,
            times: arms.each_ref().map(|arm| arm.sorted[0]),
            old: old[0],
            sampling: Interval {
                low: (new[0] / unlikely(&old, 2.0 / 3.0)).ln(),
                high: (unlikely(new, 1.0 / 3.0) / old[0]).ln(),
            },
            error: None,
            discarded: 0,
            may_stall: false,
        }
    }
}
