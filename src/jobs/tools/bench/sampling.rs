//! The gate's sampler at a benchmark's pace, and a measurement from its samples.

use crate::{
    base::{
        Result,
        units::{Micros, Percent},
    },
    measure::{self, SampleSource, SingleTiming, StoppingRule},
    plan::Work,
    results::arm_result::{Clock, Effort, Measurement},
};
use std::time::Duration;

/// A sweep has many cells, so each stops when it is known to 1 %, or soon anyway.
pub const RULES: StoppingRule =
    StoppingRule { budget: Percent(1.0), floor: Micros(0.05), time_cap: Duration::from_millis(80) };

pub fn sample(worker: &mut dyn SampleSource, effort: Effort) -> Result<SingleTiming> {
    measure::counted(worker, &RULES, effort.warmup, effort.repeats)
}

/// Of samples that each hold `steps` runs. There is at least one.
pub fn measurement(samples: &[Micros], steps: usize, clock: Clock, work: Work) -> Measurement {
    // Digits past a tenth of a nanosecond would only lengthen the log.
    let rounded = |micros: f64| Micros((micros * 1e4).round().max(1.0) / 1e4);
    let samples: Vec<_> = samples.iter().map(|sample| rounded(sample.0 / steps as f64)).collect();
    let mut sorted: Vec<_> = samples.iter().map(|sample| sample.0).collect();
    sorted.sort_by(f64::total_cmp);
    Measurement {
        time: rounded(sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])),
        least: Micros(sorted[0]),
        samples,
        clock,
        work,
        verified: false,
        device_bytes: None,
        capture: None,
        vendor_kernels: Vec::new(),
        compiler: None,
        float_flags: Vec::new(),
        contaminated: None,
        notes: Vec::new(),
    }
}
