//! An arm on a GPU, run one stage at a time.

use super::{
    context::Context,
    cupti::{Detail, Recorder},
    driver::{self, Allocation},
    loaded::LoadedProgram,
    memory::PlacedBuffer,
    restore::Restorer,
    transfers::Transfers,
};
use crate::{
    base::{Result, watchdog::Watch},
    device::{
        Slots,
        profile_runner::{Part, ProfileRunner},
        trace::Recording,
    },
    project::settings::Cache,
};
use std::time::{Duration, Instant};

/// The [`ProfileRunner`] of a GPU.
pub(crate) struct CudaProfileRunner<'a> {
    context: &'a Context,
    loaded: &'a LoadedProgram<'a>,
    transfers: &'a Transfers,
    buffers: (&'a Slots, &'a [PlacedBuffer<'a>]),
    parts: Vec<(&'a str, Part)>,
    time_limit: Duration,
    origin: Instant,
    /// Made for the first step, so that their cost is no part of the arm's start-up.
    restore_state: Option<(Restorer, Allocation)>,
    recorder: Option<Recorder>,
    watch: Option<Watch>,
}

impl<'a> CudaProfileRunner<'a> {
    pub(crate) fn new(
        context: &'a Context,
        loaded: &'a LoadedProgram<'a>,
        transfers: &'a Transfers,
        buffers: (&'a Slots, &'a [PlacedBuffer<'a>]),
        time_limit: Duration,
    ) -> Result<Self> {
        loaded.prepare(time_limit)?;
        let (parts, origin) = (Part::all(loaded.plan, transfers.input_source()), Instant::now());
        Ok(Self {
            context,
            loaded,
            transfers,
            buffers,
            parts,
            time_limit,
            origin,
            restore_state: None,
            recorder: None,
            watch: None,
        })
    }
}

impl ProfileRunner for CudaProfileRunner<'_> {
    fn stages(&self) -> Vec<&str> {
        self.parts.iter().map(|(name, _)| *name).collect()
    }

    fn restore(&mut self, evict: bool) -> Result<()> {
        let Context { stream, helpers, settings, .. } = self.context;
        // Dropping a watch ends whichever one runs, so the old goes first.
        self.watch = None;
        self.watch = Some(self.loaded.watch(self.time_limit));
        self.loaded.take_counters();
        let (restorer, eviction) = match &mut self.restore_state {
            Some(restore_state) => restore_state,
            vacant => {
                let eviction = Allocation::new(helpers.eviction_bytes)?;
                stream.memset(eviction.0, 0, helpers.eviction_bytes)?;
                vacant.insert((
                    Restorer::new(*stream, self.buffers.0, self.buffers.1, std::slice::from_ref(self.loaded))?,
                    eviction,
                ))
            }
        };
        restorer.queue(0, *stream)?;
        if evict && settings.perf.cache == Cache::Cold {
            stream.launch(&helpers.evict(eviction.0))?;
        }
        self.context.wait_until_idle()
    }

    fn queue(&mut self, stage: usize) -> Result<()> {
        self.transfers.queue_part(&self.parts[stage].1, self.loaded, self.context.stream)
    }

    fn wait_until_idle(&mut self) -> Result<()> {
        self.context.wait_until_idle()
    }

    fn now_ns(&self) -> Result<u64> {
        self.recorder.as_ref().map_or_else(|| Ok(self.origin.elapsed().as_nanos() as u64), Recorder::now_ns)
    }

    fn start_tracing(&mut self) -> Result<()> {
        self.watch = None;
        self.recorder = Some(self.context.cupti()?.record(Detail::Everything)?);
        Ok(())
    }

    fn stop_tracing(&mut self) {
        self.recorder = None;
    }

    fn drain(&mut self) -> Result<Recording> {
        self.recorder.as_ref().map_or_else(|| Ok(Recording::default()), Recorder::drain)
    }

    fn switch_profiler(&mut self, on: bool) -> Result<()> {
        // A tool may write its whole report inside this call.
        self.watch = None;
        Ok(driver::switch_profiler(on)?)
    }
}
