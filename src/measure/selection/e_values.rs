//! A sequential rank test by e-values that a candidate is slower than the leader. It stays valid under repeated looks.
//!
//! A round holds one sample of the candidate and several of the leader, in random order. If the candidate is no slower,
//! its sample is at best equally likely to take each rank among the leader's, whatever the noise. Each factor below
//! then has an expectation of at most 1, so their products are supermartingales. By Ville's inequality the sum of those
//! ever reaches `1 / RISK` with a chance of at most `RISK`.

/// The chance that this test ever drops the fastest candidate.
const RISK: f64 = 0.01;
/// With this many samples of the leader in a round, two rounds are enough to drop a candidate.
pub(crate) const MAX_LEADER_SAMPLES: usize = 15;

/// Weighted e-values for three alternatives: the candidate comes last, mostly ranks low, or tends to rank low.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EValues([f64; 3]);

impl EValues {
    pub(crate) const NONE: Self = Self([0.5, 0.25, 0.25]);

    /// Adds a round in which the candidate was slower than `lost` of the leader's samples.
    pub(crate) fn add(&mut self, lost: usize, leader_samples: usize) {
        let last = if lost == leader_samples { (leader_samples + 1) as f64 } else { 0.0 };
        let lean = 2.0 * lost as f64 / leader_samples as f64 - 1.0;
        let [bold, steady, gentle] = self.0;
        self.0 = [bold * (0.1 + 0.9 * last), steady * (1.0 + 0.8 * lean), gentle * (1.0 + 0.3 * lean)];
    }

    /// Whether the candidate has been shown to be slower.
    pub(crate) fn is_clear(self) -> bool {
        self.0.iter().sum::<f64>() >= 1.0 / RISK
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::random::Rng;

    #[test]
    fn a_clearly_slower_candidate_lasts_two_rounds() {
        let mut e_values = EValues::NONE;
        e_values.add(MAX_LEADER_SAMPLES, MAX_LEADER_SAMPLES);
        assert!(!e_values.is_clear());
        e_values.add(MAX_LEADER_SAMPLES, MAX_LEADER_SAMPLES);
        assert!(e_values.is_clear());
    }

    #[test]
    fn an_equal_is_seldom_dropped_however_often_it_is_looked_at() {
        let is_dropped = |run: &u64| {
            let (ranks, leader_samples, mut e_values) =
                (Rng(*run).fork(0), 1 + *run as usize % MAX_LEADER_SAMPLES, EValues::NONE);
            (0..1000).any(|round| {
                e_values.add(ranks.below(round, leader_samples as u64 + 1) as usize, leader_samples);
                e_values.is_clear()
            })
        };
        let dropped = (0..10_000).filter(is_dropped).count();
        assert!((1..=100).contains(&dropped), "{dropped}");
    }
}
