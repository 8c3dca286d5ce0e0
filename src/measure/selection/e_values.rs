//! The evidence that a runner is slower than the pacer, as the winnings of bets on it.
//!
//! A round holds one sample of the runner and several of the pacer, in random order. If the runner is no slower, its
//! sample is at best equally likely to take each rank among the pacer's, whatever the noise, and each bet below is
//! then fair or losing. By Ville's inequality such bets ever multiply their stake by `1 / RISK` with a chance of at
//! most `RISK`, so the winnings may be looked at after every round.

/// The chance that the fastest runner is ever dropped on this evidence.
const RISK: f64 = 0.01;
/// With this many samples of the pacer in a round, two rounds are enough to drop a runner.
pub const MAX_PACES: usize = 15;

/// The winnings of three bets: that the runner comes last, that it mostly ranks low, and that it leans that way.
#[derive(Clone, Copy, Debug)]
pub struct EValues([f64; 3]);

impl EValues {
    pub const NONE: Self = Self([0.5, 0.25, 0.25]);

    /// Adds a round in which the runner was slower than `lost` of the pacer's `paces` samples.
    pub fn add(&mut self, lost: usize, paces: usize) {
        let last = if lost == paces { (paces + 1) as f64 } else { 0.0 };
        let lean = 2.0 * lost as f64 / paces as f64 - 1.0;
        let [bold, steady, gentle] = self.0;
        self.0 = [bold * (0.1 + 0.9 * last), steady * (1.0 + 0.8 * lean), gentle * (1.0 + 0.3 * lean)];
    }

    pub fn is_clear(self) -> bool {
        self.0.iter().sum::<f64>() >= 1.0 / RISK
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::random::Rng;

    #[test]
    fn a_clear_loser_lasts_two_rounds() {
        let mut evidence = EValues::NONE;
        evidence.add(MAX_PACES, MAX_PACES);
        assert!(!evidence.is_clear());
        evidence.add(MAX_PACES, MAX_PACES);
        assert!(evidence.is_clear());
    }

    #[test]
    fn an_equal_is_seldom_dropped_however_often_it_is_looked_at() {
        let is_dropped = |run: &u64| {
            let (ranks, paces, mut evidence) = (Rng(*run).fork(0), 1 + *run as usize % MAX_PACES, EValues::NONE);
            (0..1000).any(|round| {
                evidence.add(ranks.below(round, paces as u64 + 1) as usize, paces);
                evidence.is_clear()
            })
        };
        let dropped = (0..10_000).filter(is_dropped).count();
        assert!((1..=100).contains(&dropped), "{dropped}");
    }
}
