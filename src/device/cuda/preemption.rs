//! A clock that stops while another process has the GPU.
//!
//! Processes share a GPU in slices of a few milliseconds, so a neighbour's turns fall inside every run of a longer
//! kernel, and no statistic can take them out. One thread beside the kernel watches the GPU's timer instead. It is
//! suspended whenever the kernel is, so a jump in that timer is a neighbour's turn.

use super::{
    context::Context,
    driver::{Address, Allocation},
};
use crate::base::{Result, units::Micros};
use std::time::Duration;

/// The words of `Watch` in `helper_kernels.cu`.
const STOP: usize = 1;
const LOST: usize = 2;
const STAMPS: usize = 3;
/// How long a probe for other processes runs. It spans several time slices.
const PROBE: Duration = Duration::from_millis(8);
/// The watcher leaves after this long a sample, for a kernel that cannot finish until it has the whole GPU.
const WATCH_LIMIT: Duration = Duration::from_secs(1);

/// The timer behind [`Timer::Own`](crate::measure::Timer::Own): the GPU's time, less the time for which we were
/// preempted.
pub(crate) struct PreemptionAwareTimer<'a> {
    context: &'a Context,
    state: Allocation,
    max_samples: usize,
}

impl<'a> PreemptionAwareTimer<'a> {
    pub(crate) fn new(context: &'a Context, max_samples: usize) -> Result<Self> {
        Ok(Self { context, state: Allocation::new(8 * (STAMPS + 2 * max_samples))?, max_samples })
    }

    /// Whether another process takes turns on the GPU just now.
    pub(crate) fn finds_neighbour(&self) -> Result<bool> {
        self.watch(PROBE)?;
        Ok(Duration::from_nanos(self.words()?[LOST]) > PROBE / 20)
    }

    pub(crate) fn start(&self, samples: usize) -> Result<()> {
        self.watch(WATCH_LIMIT * samples as u32)
    }

    /// Queues a reading of the clock at the start of a sample or at its end.
    pub(crate) fn stamp(&self, sample: usize, is_end: bool) -> Result<()> {
        let to = self.address(STAMPS + 2 * sample + usize::from(is_end));
        Ok(self.context.stream.launch(&self.context.helpers.stamp(self.state.0, to))?)
    }

    /// Queues the watcher's end.
    pub(crate) fn stop(&self) -> Result<()> {
        Ok(self.context.stream.memset(self.address(STOP), 1, 8)?)
    }

    /// A sample that the watcher did not see from end to end has no time.
    pub(crate) fn read(&self, samples: usize) -> Result<Vec<Option<Micros>>> {
        let time = |pair: &[u64]| (0 < pair[0] && pair[0] < pair[1]).then(|| Micros((pair[1] - pair[0]) as f64 / 1e3));
        Ok(self.words()?[STAMPS..].chunks(2).take(samples).map(time).collect())
    }

    fn watch(&self, at_most: Duration) -> Result<()> {
        let Context { stream, helpers, .. } = self.context;
        stream.memset(self.state.0, 0, 8 * STAMPS)?;
        self.context.wait_until_idle()?;
        Ok(helpers.watch(self.state.0, at_most)?)
    }

    fn words(&self) -> Result<Vec<u64>> {
        let mut bytes = vec![0; 8 * (STAMPS + 2 * self.max_samples)];
        self.context.wait_until_idle()?;
        self.context.stream.download(&mut bytes, self.state.0)?;
        Ok(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
    }

    fn address(&self, word: usize) -> Address {
        self.state.0 + 8 * word as u64
    }
}
