//! A time against one that was stored on another day, for host code, which cannot be replayed.
//!
//! Fixed control workloads are timed beside both, and the stored time is scaled by how far they have drifted. Nothing
//! says whether a case is bound by arithmetic or by memory, so the interval covers both of those controls.

use super::{
    paired::{PairedTiming, TimingOutcome, by_interval, by_point},
    sampler::StoppingRule,
    single::SingleTiming,
    statistics::Interval,
};
use crate::base::units::{Micros, Percent};
use serde::{Deserialize, Serialize};

/// Past this drift the machine is not in the state that the stored time describes, and scaling them would be a guess.
const MAX_DRIFT: f64 = 1.25;

/// The times of the control workloads.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ControlTimes {
    /// A chain of multiply-adds, which follows the clock.
    pub compute: Micros,
    /// Reading a buffer larger than the cache.
    pub memory: Micros,
    /// The wall time of a burst of empty launches, which follows the host.
    pub launch: Micros,
}

impl ControlTimes {
    pub fn all(self) -> [Micros; 3] {
        [self.compute, self.memory, self.launch]
    }
}

/// A time, and the state of the machine that it was taken on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StoredTime {
    pub time: Micros,
    pub controls: ControlTimes,
    /// The share of `time` in which the GPU was idle. It is zero for GPU time.
    pub host_share: f64,
}

/// `baseline` in the result is the stored time as corrected, and `control` is the correction.
pub fn against_stored(
    stored: StoredTime,
    now: &SingleTiming,
    controls: ControlTimes,
    rule: &StoppingRule,
) -> PairedTiming {
    let [compute, memory, launch] = [0, 1, 2].map(|at| controls.all()[at].0 / stored.controls.all()[at].0);
    let with_host = |gpu: f64| gpu * (1.0 - stored.host_share) + launch * stored.host_share;
    let (least, most) = (with_host(compute.min(memory)), with_host(compute.max(memory)));
    let drift = (least * most).sqrt();
    let against = |time: Micros, drift: f64| Percent::from_ratio(time.0 / (stored.time.0 * drift));
    let change = against(now.time, drift);
    let interval = Interval { low: against(now.interval.low, most), high: against(now.interval.high, least) };
    let baseline = Micros(stored.time.0 * drift);
    let effective_budget = rule.effective_budget(baseline);
    let finding = match by_interval(interval, effective_budget) {
        _ if most > MAX_DRIFT || least < 1.0 / MAX_DRIFT => TimingOutcome::Inconclusive,
        TimingOutcome::Inconclusive => by_point(change, interval, Percent::from_ratio(most / drift), effective_budget),
        clear => clear,
    };
    PairedTiming {
        finding,
        baseline,
        control_time: stored.time,
        candidate: now.time,
        change,
        interval,
        control: Percent::from_ratio(drift),
        effective_budget,
        rounds: now.rounds,
        void_rounds: now.void_rounds,
        discarded: now.discarded,
        estimator: now.estimator,
        two_modes: now.two_modes,
        measuring_time: now.measuring_time,
        samples: Vec::new(),
    }
}
