//! What the samples say about the machine: its timer's tick, interruptions, and two speeds.

use super::statistics::{interquartile_range, quantile, sorted};

/// The ticks of GPU timers, in microseconds.
pub(crate) const FINEST_TICK: f64 = 0.032;
const COARSE_TICKS: [f64; 2] = [1.024, 1.0];
/// From this many microseconds up, a neighbour's time slice falls inside most runs.
const LONG: f64 = 500.0;

/// One arm's samples, in microseconds.
pub(crate) struct ArmSamples {
    pub by_round: Vec<f64>,
    pub sorted: Vec<f64>,
}

impl ArmSamples {
    pub(crate) fn new(by_round: Vec<f64>) -> Self {
        Self { sorted: sorted(by_round.iter().copied()), by_round }
    }

    /// The tenth percentile, which is undisturbed even when most samples are not.
    fn anchor(&self) -> f64 {
        quantile(&self.sorted, 0.1)
    }

    /// Whether the samples fall into two groups, each of at least 15 %, with clear space between.
    pub(crate) fn has_two_modes(&self, tick: f64) -> bool {
        let times = &self.sorted;
        let least = (times.len() * 15 / 100).max(3);
        let gap = |split: &usize| times[*split] - times[*split - 1];
        let split = (least..=times.len().saturating_sub(least)).max_by(|a, b| gap(a).total_cmp(&gap(b)));
        split.is_some_and(|split| {
            let (fast, slow) = times.split_at(split);
            let width = interquartile_range(fast).max(interquartile_range(slow)).max(tick);
            quantile(slow, 0.5) - quantile(fast, 0.5) > (4.0 * width).max(0.01 * fast[0])
        })
    }

    /// Whether runs are long enough to be cut into time slices, and spread as if they were.
    pub(crate) fn looks_time_sliced(&self) -> bool {
        self.sorted[0] >= LONG && quantile(&self.sorted, 0.75) > 1.02 * self.sorted[0]
    }

    /// Whether most runs lie far over the fastest.
    pub(crate) fn is_mostly_slow(&self, tick: f64) -> bool {
        quantile(&self.sorted, 0.5) > 1.04 * quantile(&self.sorted, 0.05) + 8.0 * tick
    }
}

/// The timer's resolution: the step in which it counts.
pub(crate) fn tick(arms: &[ArmSamples]) -> f64 {
    // Gaps between arms say nothing: they are what is being measured.
    let gaps = arms.iter().flat_map(|arm| arm.sorted.windows(2).map(|pair| pair[1] - pair[0]));
    let seen = gaps.filter(|gap| (1e-3..1.1).contains(gap)).min_by(f64::total_cmp);
    let divides_all = |tick: &f64| {
        arms.iter().flat_map(|arm| &arm.sorted).all(|time| (time / tick - (time / tick).round()).abs() < 1e-3)
    };
    seen.or_else(|| COARSE_TICKS.into_iter().find(divides_all)).map_or(FINEST_TICK, |tick| tick.max(FINEST_TICK))
}

/// For each arm, the time over which a sample counts as interrupted.
///
/// Interruptions only add time, so the spread is read from the fast side. Each arm is measured from its own fast
/// samples, so being slower throughout loses it none.
pub(crate) fn fences<const ARMS: usize>(arms: &[ArmSamples; ARMS], tick: f64) -> [f64; ARMS] {
    let pooled = sorted(arms.iter().flat_map(|arm| arm.sorted.iter().map(|time| time / arm.anchor())));
    let spread = quantile(&pooled, 0.3) - quantile(&pooled, 0.05);
    arms.each_ref().map(|arm| arm.anchor() * (1.0 + (8.0 * spread).max(0.02)) + 2.0 * tick)
}
