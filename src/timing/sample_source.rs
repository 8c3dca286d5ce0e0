//! A stage as the sampler sees it.

use crate::{
    base::{Error, Result, units::Micros},
    device::{Device, Session},
    measure::{Arm, SampleSource, Timer},
};
use std::time::{Duration, Instant};

/// Shorter kernels often run between a neighbour's turns, and those samples tell their time.
const SLICED_FROM: Micros = Micros(1000.0);
/// A process that works in bursts shows in only some probes, so once seen it must stay away for this many in a row.
const LOOKS_AFTER_TIME_SLICE: usize = 100;

pub struct GpuSampleSource<'a> {
    pub session: &'a mut dyn Session,
    pub candidate: usize,
    pub start: Instant,
    pub timer: Timer,
    /// Lets the first batch, which only warms up, change the timer.
    pub may_change_timer: bool,
}

impl SampleSource for GpuSampleSource<'_> {
    fn time(&mut self, order: &[Arm]) -> Result<Vec<Option<Micros>>> {
        let position = |arm: &Arm| match arm {
            Arm::Baseline => 0,
            Arm::Control => 1,
            Arm::Candidate => self.candidate,
        };
        let order: Vec<_> = order.iter().map(position).collect();
        let samples = self.session.time(&order)?;
        if std::mem::take(&mut self.may_change_timer) && leaves_out_neighbours(self.session, &order, &samples)? {
            self.timer = Timer::Own;
        }
        Ok(samples)
    }

    fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }
}

/// Changes to [`Timer::Own`] where these samples are long and a neighbour takes turns on the GPU. Says if it did.
pub fn leaves_out_neighbours(session: &mut dyn Session, order: &[usize], samples: &[Option<Micros>]) -> Result<bool> {
    match samples.iter().flatten().map(|time| time.0).reduce(f64::min) {
        Some(least) if least >= SLICED_FROM.0 => session.leave_out_neighbours(order, SLICED_FROM.0 / 2.0..1.05 * least),
        _ => Ok(false),
    }
}

/// Refuses a GPU that another process is on. One that has just ended may show a moment longer.
pub fn require_exclusive(device: &dyn Device) -> Result<()> {
    let (start, mut looks_owed) = (Instant::now(), 0);
    loop {
        let cause = match device.gpu_conditions() {
            Some(seen) if !seen.is_shared() && looks_owed == 0 => return Ok(()),
            Some(seen) if !seen.is_shared() => {
                looks_owed -= 1;
                continue;
            }
            Some(seen) if start.elapsed() < Duration::from_secs(1) => {
                if seen.is_time_sliced {
                    looks_owed = LOOKS_AFTER_TIME_SLICE;
                }
                std::thread::sleep(Duration::from_millis(50));
                continue;
            }
            Some(seen) => format!("it is {seen}"),
            None => "NVML (libnvidia-ml.so.1) does not say who is on it".to_owned(),
        };
        return Err(Error::unavailable(format!("perf.exclusive demands the GPU alone, and {cause}"))
            .next("see `nvidia-smi`, or set perf.exclusive = false"));
    }
}
