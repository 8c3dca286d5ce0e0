//! The setting `perf.exclusive`: no timing while another process is on the GPU.

use crate::{
    base::{Error, Result},
    device::Device,
};
use std::time::{Duration, Instant};

/// A process that works in bursts shows in only some probes, so once seen it must stay away for this many in a row.
const PROBES_AFTER_TIME_SLICE: usize = 100;

/// Fails if another process is on the GPU. It waits up to a second, since one that has just ended may still be listed.
pub(crate) fn require_exclusive(device: &dyn Device) -> Result<()> {
    let (start, mut probes_left) = (Instant::now(), 0);
    loop {
        let cause = match device.gpu_conditions() {
            Some(seen) if !seen.is_shared() && probes_left == 0 => return Ok(()),
            Some(seen) if !seen.is_shared() => {
                probes_left -= 1;
                continue;
            }
            Some(seen) if start.elapsed() < Duration::from_secs(1) => {
                if seen.is_time_sliced {
                    probes_left = PROBES_AFTER_TIME_SLICE;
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
