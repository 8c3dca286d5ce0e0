//! Change-point detection: where a series of times moved to another level.

use crate::bench::comparison::noise::DEVIATIONS;
use kernelgate_core::base::{
    statistics,
    units::{Micros, Percent},
};

/// A smaller change is never a step: processes on one GPU differ by nearly this much.
const MIN_STEP: f64 = 0.02;
/// Nor is a smaller difference, which is the gate's own floor.
const FLOOR: Micros = Micros(0.1);
/// The scatter between runs is estimated from this many on.
const RUNS_FOR_SCATTER: usize = 6;
/// A level is the median of its first runs, so that a slow drift ends up as a step too.
const RUNS_FOR_LEVEL: usize = 5;

/// A change point, given by positions in the series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LevelShift {
    /// The position of the last run at the old level, and of the first at the new.
    pub between: [usize; 2],
    pub change: Percent,
    /// Whether a later run has stayed away from the old level.
    pub confirmed: bool,
}

/// Each run is a time and its standard error, as a share. One run that leaves the level alone is no step.
pub fn shifts(runs: &[(Micros, f64)]) -> Vec<LevelShift> {
    let logs: Vec<f64> = runs.iter().map(|(time, _)| time.0.ln()).collect();
    let scatter = scatter(&logs);
    let (mut shifts, mut members) = (Vec::new(), vec![0]);
    for at in 1..runs.len() {
        let level = median(members.iter().take(RUNS_FOR_LEVEL).map(|&member| logs[member]));
        let error = median(members.iter().take(RUNS_FOR_LEVEL).map(|&member| runs[member].1));
        let side = |at: usize| {
            let noise = DEVIATIONS * scatter.max(error.hypot(runs[at].1));
            let is_away =
                (logs[at] - level).abs() > noise.max(MIN_STEP) && (runs[at].0.0 - level.exp()).abs() > FLOOR.0;
            is_away.then_some(logs[at] > level)
        };
        let is_last = at + 1 == runs.len();
        if side(at).is_none() {
            members.push(at);
        } else if is_last || side(at + 1).is_some() {
            let change = Percent::from_ratio((logs[at] - level).exp());
            shifts.push(LevelShift { between: [members[members.len() - 1], at], change, confirmed: !is_last });
            members = vec![at];
        }
    }
    shifts
}

/// The standard deviation of a run, from the differences between neighbours, of which steps are few.
fn scatter(logs: &[f64]) -> f64 {
    if logs.len() < RUNS_FOR_SCATTER {
        return 0.0;
    }
    median(logs.windows(2).map(|pair| (pair[1] - pair[0]).abs())) * 1.4826 / std::f64::consts::SQRT_2
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    statistics::median(values).expect("a level has a run")
}

#[cfg(test)]
mod tests {
    use super::*;
    use kernelgate_core::plan::random::Rng;

    fn found(times: &[f64]) -> Vec<([usize; 2], i64, bool)> {
        let runs: Vec<_> = times.iter().map(|&time| (Micros(time), 0.001)).collect();
        shifts(&runs).iter().map(|shift| (shift.between, shift.change.0.round() as i64, shift.confirmed)).collect()
    }

    #[test]
    fn a_step_lasts_and_a_spike_does_not() {
        assert_eq!(found(&[]), []);
        assert_eq!(found(&[100.0, 100.5, 110.0, 110.2, 99.0]), [([1, 2], 10, true), ([3, 4], -10, false)]);
        assert_eq!(found(&[100.0, 130.0, 100.2, 100.1]), []);
        assert_eq!(found(&[100.0, 130.0, 70.0, 70.1]), [([0, 1], 30, true), ([1, 2], -46, true)]);
        assert_eq!(found(&[1.0, 1.08, 1.08]), [], "under the floor");
    }

    #[test]
    fn a_slow_drift_ends_up_as_a_step() {
        let drifting: Vec<_> = (0..30).map(|run| 100.0 + 0.3 * f64::from(run)).collect();
        assert!(found(&drifting).len() >= 2);
    }

    #[test]
    fn scatter_between_runs_is_seldom_a_step_and_hides_no_large_one() {
        let series = |seed: u64, step: f64| -> Vec<f64> {
            let normal = |run: u64| (0..12).map(|at| Rng(seed).fork(run).unit(at)).sum::<f64>() - 6.0;
            (0..30).map(|run| 100.0 * (1.0 + 0.02 * normal(run)) * if run < 15 { 1.0 } else { step }).collect()
        };
        let alarms = (0..500).filter(|&seed| found(&series(seed, 1.0)).iter().any(|shift| shift.2)).count();
        let caught = (0..500).filter(|&seed| found(&series(seed, 1.25)).iter().any(|shift| shift.0[1] == 15)).count();
        assert!(alarms <= 20 && caught >= 490, "{alarms} alarms, {caught} caught");
    }
}
