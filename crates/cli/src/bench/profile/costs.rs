//! From durations by name to the rows of a profile.

use super::record::Cost;
use kernelgate_core::base::{
    statistics::median,
    units::{Micros, Percent},
};
use std::collections::HashMap;

/// Values under their names, in the order in which the names first came.
pub struct ByName<T> {
    positions: HashMap<String, usize>,
    pub groups: Vec<(String, Vec<T>)>,
}

/// The number of iterations and their total time, of which each cost is a share.
#[derive(Clone, Copy, Debug)]
pub struct TotalTime {
    pub steps: usize,
    /// The wall time of all the steps together.
    pub wall: Micros,
}

impl<T> Default for ByName<T> {
    fn default() -> Self {
        Self { positions: HashMap::new(), groups: Vec::new() }
    }
}

impl<T> ByName<T> {
    pub fn add(&mut self, name: &str, value: T) {
        match self.positions.get(name) {
            Some(&position) => self.groups[position].1.push(value),
            None => {
                self.positions.insert(name.to_owned(), self.groups.len());
                self.groups.push((name.to_owned(), vec![value]));
            }
        }
    }
}

impl TotalTime {
    pub fn of(steps: &[Micros]) -> Self {
        Self { steps: steps.len(), wall: Micros(steps.iter().map(|step| step.0).sum()) }
    }

    pub fn share(self, times: impl IntoIterator<Item = Micros>) -> Percent {
        let total = times.into_iter().fold(0.0, |sum, time| sum + time.0);
        Percent(if self.wall.0 > 0.0 { 100.0 * total / self.wall.0 } else { 0.0 })
    }

    pub fn cost(self, name: String, times: &[Micros]) -> Cost {
        let count = times.len() as f64 / self.steps as f64;
        Cost { name, count, median: median_time(times.iter().copied()), share: self.share(times.iter().copied()) }
    }

    /// The most expensive first.
    pub fn costs(self, times: ByName<Micros>) -> Vec<Cost> {
        let mut costs: Vec<_> = times.groups.into_iter().map(|(name, times)| self.cost(name, &times)).collect();
        costs.sort_by(|a, b| b.share.0.total_cmp(&a.share.0));
        costs
    }
}

/// Zero for none.
pub fn median_time(times: impl IntoIterator<Item = Micros>) -> Micros {
    Micros(median(times.into_iter().map(|time| time.0)).unwrap_or(0.0))
}
