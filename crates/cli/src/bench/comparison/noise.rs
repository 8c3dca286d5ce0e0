//! How far a row's time can lie from that of another run of the same code.
//!
//! A row's own samples show only the scatter within one process. What differs between processes is measured by the
//! row's reruns, and assumed where it has too few. Comparisons and histories both use the result.

use kernelgate::internal::{Clock, Measurement, Timer};
use kernelgate_core::{
    base::{statistics::median, units::Micros},
    plan::sweep::ArmId,
};

/// A change counts from this many standard errors. It is high because five processes give only a rough error.
pub const DEVIATIONS: f64 = 4.0;
/// The scatter of fewer processes is too often small by luck to be taken by itself.
pub const ENOUGH_PROCESSES: usize = 5;
/// The standard error of a median, over that of a mean: √(π/2).
const MEDIAN_ERROR: f64 = 1.2533;
/// The same, where the value farthest from the median has been left out of the standard deviation.
const TRIMMED_MEDIAN_ERROR: f64 = 1.5;

/// A row's time over all the processes that timed it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The median of the processes' medians.
    pub time: Micros,
    /// The standard error of `time` that the samples and the reruns show, as a share of it.
    pub measured_error: f64,
    pub processes: usize,
}

/// What a time chiefly depends on. The host varies far more than the GPU does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoiseSource {
    Gpu,
    /// The GPU's work by the host's clock, with transfers or launches.
    HostAndGpu,
    Cpu,
}

impl Estimate {
    pub fn new(measured: &Measurement, reruns: &[Micros]) -> Self {
        let within = MEDIAN_ERROR * measured.spread() / (measured.samples.len().max(1) as f64).sqrt();
        if reruns.is_empty() {
            return Self { time: measured.time, measured_error: within, processes: 1 };
        }
        let times: Vec<_> = reruns.iter().chain([&measured.time]).map(|time| time.0).collect();
        let (count, time) = (times.len(), median(times.iter().copied()).unwrap_or(measured.time.0));
        let mut logs: Vec<_> = times.iter().map(|each| (each / time).ln()).collect();
        // One process in several is often a few percent off. It does not move the median, so it must not hide a change.
        let factor = if count >= ENOUGH_PROCESSES {
            logs.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
            logs.pop();
            TRIMMED_MEDIAN_ERROR
        } else {
            MEDIAN_ERROR
        };
        Self {
            time: Micros(time),
            measured_error: (factor * standard_deviation(&logs)).max(within) / (count as f64).sqrt(),
            processes: reruns.len() + 1,
        }
    }

    /// The standard error of `time` between runs, as a share of it.
    pub fn error(&self, source: NoiseSource) -> f64 {
        let assumed = if self.processes < ENOUGH_PROCESSES { source.between_processes(self.time) } else { 0.0 };
        self.measured_error.hypot(assumed).hypot(source.drift(self.time))
    }
}

impl NoiseSource {
    pub fn of_clock(clock: Clock) -> Self {
        match clock {
            Clock::Gpu(Timer::Wall) => Self::HostAndGpu,
            Clock::Gpu(_) => Self::Gpu,
            Clock::CpuTuned | Clock::CpuReference => Self::Cpu,
        }
    }

    /// For a time whose clock is not on record.
    pub fn of_arm(arm: &ArmId) -> Self {
        match arm {
            ArmId::Cpu => Self::Cpu,
            ArmId::HostFed => Self::HostAndGpu,
            _ => Self::Gpu,
        }
    }

    /// The standard deviation between processes that is assumed, as a share of the time. `docs/evidence.md` has the
    /// measurements behind these figures and those of `drift`.
    fn between_processes(self, time: Micros) -> f64 {
        match self {
            // The gaps between a case's launches differ by a fixed amount, whatever their length.
            Self::Gpu => (0.35 / time.0).min(0.04).hypot(0.005),
            Self::HostAndGpu => 0.03,
            Self::Cpu => 0.05,
        }
    }

    /// The standard deviation of what changes too slowly for the reruns of one campaign to show.
    fn drift(self, time: Micros) -> f64 {
        match self {
            Self::Gpu => (0.1 / time.0).min(0.01).hypot(0.002),
            Self::HostAndGpu => 0.015,
            Self::Cpu => 0.05,
        }
    }
}

/// The sample standard deviation of at least two values.
fn standard_deviation(values: &[f64]) -> f64 {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt()
}

/// Whether a row's scatter is unknown even within one process, as when a slow CPU arm is called once.
pub fn has_few_samples(measured: &Measurement, reruns: &[Micros]) -> bool {
    measured.samples.len() + reruns.len() < 3
}
