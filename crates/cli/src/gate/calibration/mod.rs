//! Calibration: measures the timing gate's rates of false alarms and of missed slowdowns, for one case on this machine.

pub mod rates;
pub mod report;

use crate::project::suites::Suite;
use kernelgate::internal::{CalibrateTask, DeviceChoice, DeviceInfo, Series};
use kernelgate_core::{
    base::{Result, units::Percent},
    plan::CaseId,
};
use rates::Rates;

/// The budgets that the search tries.
const BUDGETS: [f64; 7] = [0.25, 0.5, 1.0, 2.0, 3.0, 5.0, 10.0];

/// Runs repeated comparisons of one case. It uses fresh worker processes, because times also vary between processes.
pub struct Calibrator<'a> {
    pub suite: &'a Suite,
    pub case: &'a CaseId,
    pub choice: DeviceChoice,
    pub processes: usize,
    /// The GPU that has answered.
    pub device: Option<DeviceInfo>,
}

impl Calibrator<'_> {
    /// Shares each series' runs and time among the processes. `None` for host code.
    pub fn run(&mut self, all: &[Series]) -> Result<Option<Vec<Rates>>> {
        let mut gathered = vec![Vec::new(); all.len()];
        for process in 0..self.processes {
            let share = |series: &Series| Series {
                runs: (series.runs + self.processes - 1 - process) / self.processes,
                time: series.time / self.processes as u32,
                ..series.clone()
            };
            let (places, series): (Vec<_>, Vec<_>) =
                all.iter().map(share).enumerate().filter(|(_, series)| series.runs > 0).unzip();
            if series.is_empty() {
                break;
            }
            let mut worker = self.suite.worker(self.choice);
            let task = CalibrateTask { shape: self.case.shape.clone(), series };
            let Some(results) = worker.ask(&self.case.op, task)? else { return Ok(None) };
            self.device = worker.device().cloned();
            places.into_iter().zip(results).for_each(|(place, results)| gathered[place].push(results));
        }
        Ok(Some(all.iter().zip(gathered).map(|(series, results)| Rates::of(&series.candidate, results)).collect()))
    }

    /// The least budget at which every run of equal code passes. `first` is how `equal` came out.
    pub fn least_budget(&mut self, equal: &Series, first: &Rates, floor: Percent) -> Result<Option<Percent>> {
        let holds = |budget| {
            let series = Series { budget: Some(budget), until_alarm: true, ..equal.clone() };
            let rates = self.run(&[Series { recorded_rounds: 0, ..series }])?.unwrap_or_default();
            Ok(rates.first().is_some_and(|rates| rates.passed == equal.runs))
        };
        search(first.budget, first.passed == first.runs, floor, holds)
    }
}

/// Steps through `BUDGETS` from `start`: down while budgets hold, or up until one does. None counts under `floor`.
fn search(
    start: Percent,
    start_holds: bool,
    floor: Percent,
    mut holds: impl FnMut(Percent) -> Result<bool>,
) -> Result<Option<Percent>> {
    let (budgets, mut least) = (BUDGETS.map(Percent), Percent(start.0.max(floor.0)));
    if !start_holds {
        for budget in budgets.into_iter().filter(|budget| *budget > least) {
            if holds(budget)? {
                return Ok(Some(budget));
            }
        }
        return Ok(None);
    }
    for budget in budgets.into_iter().rev().map(|budget| Percent(budget.0.max(floor.0))) {
        if budget < least {
            if !holds(budget)? {
                break;
            }
            least = budget;
        }
    }
    Ok(Some(least))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_finds_the_least_budget_from_either_side_and_stops_at_the_floor() {
        let least = |start: f64, floor, noise: f64| {
            let found = search(Percent(start), start >= noise, Percent(floor), |budget| Ok(budget.0 >= noise));
            found.unwrap().map(|budget| budget.0)
        };
        assert_eq!(least(2.0, 0.0, 0.4), Some(0.5));
        assert_eq!(least(1.0, 0.0, 4.0), Some(5.0));
        assert_eq!(least(2.0, 0.8, 0.1), Some(0.8));
        assert_eq!(least(2.0, 6.0, 0.1), Some(6.0));
        assert_eq!(least(2.0, 0.0, 20.0), None);
    }
}
