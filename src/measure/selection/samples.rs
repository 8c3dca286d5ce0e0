//! One candidate's samples, and what they say of its time.

use super::{EliminationReason, Rank, e_values::EValues};
use crate::{
    base::units::Micros,
    measure::{
        estimate::{Centre, central_estimator, resolution},
        noise::{self, ArmSamples},
        statistics::Interval,
    },
};

/// Fewer samples give no interval but their range.
pub(crate) const MIN_SAMPLES: usize = 8;
const SHOWN_RISK: f64 = 0.005;

/// All that a search knows of one candidate.
pub(crate) struct CandidateSamples {
    /// `None` while it is still being sampled.
    pub exit: Option<EliminationReason>,
    pub is_verified: bool,
    pub e_values: EValues,
    /// One for each round that it ran in. `None` is a missing timestamp.
    pub samples: Vec<Option<f64>>,
    pub estimate: CandidateEstimate,
}

/// An estimate of a candidate's time from its samples so far, in microseconds.
pub(crate) struct CandidateEstimate {
    /// Infinite with no sample.
    pub time: f64,
    pub count: usize,
    range: Interval<f64>,
    /// Each round's influence on the logarithm of `time`.
    influences: Vec<f64>,
    averaged: usize,
    /// What the timer cannot show, as a share of `time`.
    unseen: f64,
}

impl CandidateSamples {
    pub(crate) fn new() -> Self {
        Self {
            exit: None,
            is_verified: false,
            e_values: EValues::NONE,
            samples: Vec::new(),
            estimate: CandidateEstimate::of(&[]),
        }
    }

    pub(crate) fn rank(&self) -> Rank {
        let CandidateEstimate { time, count, range, .. } = self.estimate;
        let margin = self.estimate.margin(SHOWN_RISK).exp();
        let [low, high] = [(time / margin).max(range.low), (time * margin).min(range.high)].map(Micros);
        let exit = self.exit.unwrap_or(EliminationReason::Finished);
        Rank { exit, time: Micros(time), interval: Interval { low, high }, samples: count }
    }
}

impl CandidateEstimate {
    pub(crate) fn of(samples: &[Option<f64>]) -> Self {
        let arms = [ArmSamples::new(samples.iter().flatten().copied().collect())];
        let (sorted, at) = (&arms[0].sorted, |at: Option<&f64>| at.copied().unwrap_or(f64::INFINITY));
        let (count, range) = (sorted.len(), Interval { low: at(sorted.first()), high: at(sorted.last()) });
        if count < MIN_SAMPLES {
            let time = at(sorted.get(count.saturating_sub(1) / 2));
            return Self { time, count, range, influences: Vec::new(), averaged: 0, unseen: 0.0 };
        }
        let tick = noise::tick(&arms);
        let fences = noise::fences(&arms, tick);
        let centre = Centre::new(&arms[0], central_estimator(&arms, &fences, tick), fences[0], tick);
        let mut influence = centre.influence.into_iter();
        let influences = samples.iter().map(|sample| sample.and_then(|_| influence.next()).unwrap_or(0.0)).collect();
        let unseen = resolution(tick, count) / centre.time;
        Self { time: centre.time, count, range, influences, averaged: centre.averaged, unseen }
    }

    /// How far the logarithm of its time may be off.
    pub(crate) fn margin(&self, risk: f64) -> f64 {
        Centre::margin(self.influences.iter().copied(), self.averaged, risk) + self.unseen
    }

    /// The logarithm of its time over that of another, which ran in the same rounds. A drift that moves both cancels.
    pub(crate) fn against(&self, other: &Self, risk: f64) -> Interval<f64> {
        let influences = self.influences.iter().zip(&other.influences).map(|(own, other)| own - other);
        let margin =
            Centre::margin(influences, self.averaged.min(other.averaged), risk) + self.unseen.max(other.unseen);
        let ratio = (self.time / other.time).ln();
        Interval { low: ratio - margin, high: ratio + margin }
    }
}
