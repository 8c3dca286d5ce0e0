//! The sampler with a benchmark's stopping rule, and a measurement from its samples.

use crate::{
    base::{
        Result,
        statistics::median,
        units::{Micros, Percent},
    },
    measure::{self, SampleSource, SingleTiming, StoppingRule},
    plan::Work,
    results::arm_result::{Clock, Effort, Measurement},
};
use std::time::Duration;

/// A sweep has many cells, so each stops when it is known to 1 %, or soon anyway.
pub(crate) const STOPPING_RULE: StoppingRule =
    StoppingRule { budget: Percent(1.0), floor: Micros(0.05), time_cap: Duration::from_millis(80) };

pub(crate) fn sample(source: &mut dyn SampleSource, effort: Effort) -> Result<SingleTiming> {
    measure::counted(source, &STOPPING_RULE, effort.warmup, effort.repeats)
}

/// The median and the least time of one run, from samples of `steps` runs each. There must be a sample.
pub(crate) fn measurement(samples: &[Micros], steps: usize, clock: Clock, work: Work) -> Measurement {
    // Digits past a tenth of a nanosecond would only lengthen the log.
    let rounded = |micros: f64| Micros((micros * 1e4).round().max(1.0) / 1e4);
    let samples: Vec<_> = samples.iter().map(|sample| rounded(sample.0 / steps as f64)).collect();
    let times = || samples.iter().map(|sample| sample.0);
    Measurement {
        time: rounded(median(times()).expect("there is a sample")),
        least: Micros(times().fold(f64::INFINITY, f64::min)),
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
