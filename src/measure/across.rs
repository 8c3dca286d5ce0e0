//! Two builds that cannot share a process, each timed alone in several fresh ones.
//!
//! A process has its own allocations and code addresses, so its samples share an error that no more of them removes.
//! The unit of evidence is therefore the process, and the interval comes from the spread between processes.

use super::{
    paired::{PairedTiming, TimingOutcome, by_interval, by_point},
    sampler::StoppingRule,
    single::SingleTiming,
    statistics::{Interval, mean, sorted, student},
};
use crate::base::units::{Micros, Percent};

pub const MIN_ROUNDS: usize = 3;
/// The chance, at one look, that the truth lies past one given end of the interval.
const RISK: f64 = 0.005;
/// With this many processes a side, the slowest may be taken for a disturbed one.
const MIN_TO_TRIM: usize = 5;
/// Agreement within this share is luck, as it is for a timer with coarse ticks.
const MIN_SPREAD: f64 = 2e-4;

/// Compares equally many processes of each build. `None` while more of them could still settle it.
pub fn across_processes(
    base: &[SingleTiming],
    new: &[SingleTiming],
    rule: &StoppingRule,
    is_last: bool,
) -> Option<PairedTiming> {
    let rounds = base.len().min(new.len());
    if rounds < MIN_ROUNDS {
        return None;
    }
    let [old, now] = [base, new].map(|side| Side::of(&side[..rounds]));
    let kept = old.logs.len();
    let spread = ((old.variance + now.variance) / 2.0).sqrt().max(MIN_SPREAD);
    let margin = student(RISK, 2 * (kept - 1)) * spread * (2.0 / kept as f64).sqrt();
    let percent = |log: f64| Percent::from_ratio(log.exp());
    let (log, baseline) = (now.centre - old.centre, Micros(old.centre.exp()));
    let (change, interval) = (percent(log), Interval { low: percent(log - margin), high: percent(log + margin) });
    let half = |start: usize| mean(base[start..rounds].iter().step_by(2).map(|single| single.time.0.ln()));
    let (control, effective_budget) = (percent(half(1) - half(0)), rule.effective_budget(baseline));
    let finding = match by_interval(interval, effective_budget) {
        TimingOutcome::Inconclusive if is_last => by_point(change, interval, control, effective_budget),
        TimingOutcome::Inconclusive => return None,
        clear => clear,
    };
    let all = || base[..rounds].iter().chain(&new[..rounds]);
    Some(PairedTiming {
        finding,
        baseline,
        control_time: Micros(half(1).exp()),
        candidate: Micros(now.centre.exp()),
        change,
        interval,
        control,
        effective_budget,
        rounds,
        void_rounds: 0,
        discarded: 2 * (rounds - kept),
        estimator: new[0].estimator,
        two_modes: all().any(|single| single.two_modes),
        measuring_time: Micros(all().map(|single| single.measuring_time.0).sum()),
        samples: Vec::new(),
    })
}

/// The logarithms of one build's times, with their trimmed mean and winsorised variance.
struct Side {
    logs: Vec<f64>,
    centre: f64,
    variance: f64,
}

impl Side {
    fn of(processes: &[SingleTiming]) -> Self {
        let mut logs = sorted(processes.iter().map(|single| single.time.0.ln()));
        let mut capped = logs.clone();
        if let [.., next, slowest] = &mut capped[..]
            && processes.len() >= MIN_TO_TRIM
        {
            // As in Yuen's test, it leaves the mean, and counts in the spread as the next slowest.
            *slowest = *next;
            logs.pop();
        }
        let middle = mean(capped.iter().copied());
        let squares: f64 = capped.iter().map(|log| (log - middle).powi(2)).sum();
        Self { centre: mean(logs.iter().copied()), variance: squares / (logs.len() - 1) as f64, logs }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{measure::Estimator, plan::random::Rng};

    /// How many of 1,000 comparisons end in `wanted`, where processes differ by `spread` and one in `odd` is 10 % slow.
    fn endings(slowdown: f64, spread: f64, odd: u64, wanted: fn(TimingOutcome) -> bool) -> usize {
        let rule = StoppingRule { budget: Percent(2.0), floor: Micros(0.1), time_cap: Default::default() };
        let process = |stream: Rng, factor: f64| {
            let normal = (0..12).map(|at| stream.below(at, 1 << 20) as f64 / (1 << 20) as f64).sum::<f64>() - 6.0;
            let time =
                Micros(50.0 * factor * (1.0 + spread * normal) * if stream.below(12, odd) == 0 { 1.1 } else { 1.0 });
            SingleTiming {
                time,
                least: time,
                interval: Interval { low: time, high: time },
                rounds: 24,
                void_rounds: 0,
                discarded: 0,
                estimator: Estimator::Minimum,
                two_modes: false,
                measuring_time: time,
                samples: Vec::new(),
            }
        };
        let ending = |seed: u64| {
            let side = |arm: u64, factor| (0..10).map(|at| process(Rng(seed).fork(arm).fork(at), factor)).collect();
            let (base, new): (Vec<_>, Vec<_>) = (side(0, 1.0), side(1, 1.0 + slowdown));
            (1..=10).find_map(|n| across_processes(&base[..n], &new[..n], &rule, n == 10)).unwrap().finding
        };
        (0..1000).map(ending).filter(|finding| wanted(*finding)).count()
    }

    #[test]
    fn processes_that_differ_raise_no_alarm_and_hide_no_slowdown() {
        let is_over = |finding| finding == TimingOutcome::Over;
        assert_eq!(endings(0.0, 0.003, u64::MAX, TimingOutcome::passes), 1000);
        assert_eq!(endings(0.03, 0.003, u64::MAX, is_over), 1000);
        assert!(endings(0.0, 0.003, 20, is_over) <= 2 && endings(0.03, 0.003, 20, TimingOutcome::passes) <= 10);
        assert!(endings(0.0, 0.05, u64::MAX, is_over) <= 20, "a noisy machine is inconclusive");
    }
}
