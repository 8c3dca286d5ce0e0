//! Timing the control workloads.

use super::{
    context::Context,
    driver::{Allocation, Event, Launch},
};
use crate::{
    base::{Result, units::Micros},
    measure::ControlTimes,
};
use std::time::Instant;

const SAMPLES: usize = 24;
/// Enough that each workload dwarfs what a pair of events costs.
const MEMORY_PASSES: usize = 4;
const LAUNCHES: usize = 32;

pub(crate) fn measure(context: &Context) -> Result<ControlTimes> {
    let Context { stream, helpers, .. } = context;
    let zeros = Allocation::new(helpers.eviction_bytes)?;
    stream.memset(zeros.0, 0, helpers.eviction_bytes)?;
    let [start, end] = [Event::new()?, Event::new()?];
    let on_gpu = |launch: &Launch, passes: usize| {
        let hold = helpers.hold(*stream)?;
        stream.record(&start)?;
        (0..passes).try_for_each(|_| stream.launch(launch))?;
        stream.record(&end)?;
        drop(hold);
        context.wait_until_idle()?;
        Ok(f64::from(end.milliseconds_since(&start)?) * 1e3)
    };
    let (spin, read, empty) = (helpers.spin(zeros.0), helpers.evict(zeros.0), helpers.end());
    Ok(ControlTimes {
        compute: typical(|| on_gpu(&spin, 1))?,
        memory: typical(|| on_gpu(&read, MEMORY_PASSES))?,
        launch: typical(|| {
            let start = Instant::now();
            (0..LAUNCHES).try_for_each(|_| stream.launch(&empty))?;
            context.wait_until_idle()?;
            Ok(start.elapsed().as_secs_f64() * 1e6)
        })?,
    })
}

/// The lower quartile, since whatever disturbs a sample lengthens it.
fn typical(sample: impl Fn() -> Result<f64>) -> Result<Micros> {
    let mut samples = (0..SAMPLES).map(|_| sample()).collect::<Result<Vec<_>>>()?;
    samples.sort_unstable_by(f64::total_cmp);
    Ok(Micros(samples[SAMPLES / 4]))
}
