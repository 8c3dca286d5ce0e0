//! Other processes on the GPU, and its throttling. Reports show them, but only the times decide a verdict.

use crate::base::text::{count, list};
use serde::{Deserialize, Serialize};
use std::fmt;

/// What may have disturbed a measurement.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GpuConditions {
    /// The other processes with a compute context on the GPU, busy or not. In a container NVML may list none.
    pub other_processes: usize,
    /// Whether a kernel of ours was suspended while another process ran. This is seen on the GPU itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_time_sliced: bool,
    pub throttles: Vec<Throttle>,
}

/// Why the GPU has lowered its clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Throttle {
    Power,
    Heat,
    /// The board's hardware slowdown, for heat or power.
    Hardware,
}

impl GpuConditions {
    /// From NVML's count of processes and its mask of reasons for the clocks.
    ///
    /// In a container NVML can give the host's process ids, so ours cannot be told by its id. It is one of them.
    pub fn from_nvml(processes: usize, reasons: u64) -> Self {
        let known = [(0x04 | 0x80, Throttle::Power), (0x20 | 0x40, Throttle::Heat), (0x08, Throttle::Hardware)];
        let throttles = known.into_iter().filter(|(bits, _)| reasons & bits != 0).map(|(_, throttle)| throttle);
        Self { other_processes: processes.saturating_sub(1), is_time_sliced: false, throttles: throttles.collect() }
    }

    /// Joins what NVML says with what a probe on the GPU saw. `None` if neither can tell that it is shared or not.
    pub fn combine(nvml: Option<Self>, is_time_sliced: bool) -> Option<Self> {
        let known = nvml.or_else(|| is_time_sliced.then(Self::default))?;
        Some(Self { is_time_sliced, ..known })
    }

    pub fn is_shared(&self) -> bool {
        self.other_processes > 0 || self.is_time_sliced
    }

    pub fn is_quiet(&self) -> bool {
        *self == Self::default()
    }

    /// Keeps the worse of two readings.
    pub fn merge(&mut self, other: Self) {
        self.other_processes = self.other_processes.max(other.other_processes);
        self.is_time_sliced |= other.is_time_sliced;
        self.throttles.extend(other.throttles);
        self.throttles.sort();
        self.throttles.dedup();
    }
}

impl fmt::Display for GpuConditions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.other_processes {
            0 if self.is_time_sliced => f.write_str("shared with a busy program that NVML does not list")?,
            0 => f.write_str("not shared")?,
            others => write!(f, "shared with {}", count(others, "other program"))?,
        }
        let causes = self.throttles.iter().map(|throttle| match throttle {
            Throttle::Power => "its power limit",
            Throttle::Heat => "heat",
            Throttle::Hardware => "its hardware brake",
        });
        if self.throttles.is_empty() { Ok(()) } else { write!(f, "; slowed by {}", list(causes, 3)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_own_process_and_idle_or_fixed_clocks_are_no_disturbance() {
        assert!(GpuConditions::from_nvml(1, 0x01 | 0x02).is_quiet());
        assert!(GpuConditions::from_nvml(0, 0).is_quiet());
        assert_eq!(GpuConditions::from_nvml(3, 0x20).to_string(), "shared with 2 other programs; slowed by heat");
    }

    #[test]
    fn time_slices_show_a_process_that_nvml_hides() {
        for nvml in [None, Some(GpuConditions::from_nvml(0, 0)), Some(GpuConditions::from_nvml(1, 0))] {
            assert_eq!(GpuConditions::combine(nvml.clone(), false), nvml);
            let mut seen = GpuConditions::default();
            seen.merge(GpuConditions::combine(nvml, true).unwrap());
            assert!(seen.is_shared() && !seen.is_quiet());
            assert_eq!(seen.to_string(), "shared with a busy program that NVML does not list");
        }
    }
}
