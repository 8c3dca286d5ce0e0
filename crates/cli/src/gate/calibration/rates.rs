//! One series of comparisons, counted over its processes.

use kernelgate::internal::{CalibrationResults, CalibrationRun, Candidate, TimingOutcome};
use kernelgate_core::base::{
    statistics::upper_median,
    units::{Micros, Percent},
};
use serde::Serialize;

/// How the comparisons of one series came out, counted over all its processes.
#[derive(Serialize)]
pub struct Rates {
    pub candidate: Candidate,
    pub budget: Percent,
    pub runs: usize,
    pub passed: usize,
    pub regressed: usize,
    pub inconclusive: usize,
    /// The median over the runs, as the next two are.
    pub baseline: Micros,
    pub change: Percent,
    pub measuring_time: Micros,
    /// The root mean square of the changes, which for equal code is their error.
    pub rms_change: Percent,
    /// The added work's own time, as a share of the baseline's.
    pub injected: Option<Percent>,
    pub processes: Vec<CalibrationResults>,
}

impl Rates {
    pub fn of(candidate: &Candidate, processes: Vec<CalibrationResults>) -> Self {
        let runs: Vec<_> = processes.iter().flat_map(|process| &process.runs).collect();
        let count = |is: fn(TimingOutcome) -> bool| runs.iter().filter(|run| is(run.finding)).count();
        let typical = |of: fn(&CalibrationRun) -> f64| upper_median(runs.iter().map(|run| of(run))).unwrap_or_default();
        let squares: f64 = runs.iter().map(|run| run.change.0.powi(2)).sum();
        Self {
            candidate: candidate.clone(),
            budget: processes.first().map(|process| process.budget).unwrap_or_default(),
            runs: runs.len(),
            passed: count(TimingOutcome::passes),
            regressed: count(|finding| finding == TimingOutcome::Over),
            inconclusive: count(|finding| finding == TimingOutcome::Inconclusive),
            baseline: Micros(typical(|run| run.baseline.0)),
            change: Percent(typical(|run| run.change.0)),
            measuring_time: Micros(typical(|run| run.measuring_time.0)),
            rms_change: Percent((squares / runs.len().max(1) as f64).sqrt()),
            injected: upper_median(processes.iter().filter_map(|process| Some(process.injected?.0))).map(Percent),
            processes,
        }
    }

    /// The fastest process's baseline and the slowest's.
    pub fn range_of_processes(&self) -> Option<[Micros; 2]> {
        let times =
            || self.processes.iter().filter_map(|process| upper_median(process.runs.iter().map(|it| it.baseline.0)));
        Some([times().reduce(f64::min)?, times().reduce(f64::max)?].map(Micros))
    }
}
