//! Running an arm with everything recorded. It is apart from timing, since recording calls slows the host.

use super::{
    context::Context,
    cupti::{Detail, Recorder},
    helper_kernels::END,
    loaded::LoadedProgram,
    restore::Restorer,
};
use crate::{
    base::{Error, Result},
    device::trace::{MemoryEvent, Span, Trace},
};
use std::{collections::HashMap, time::Duration};

/// Runs one arm under CUPTI, and gives a [`Trace`] of each run.
pub(crate) struct Tracer<'a> {
    pub context: &'a Context,
    pub restorer: Restorer,
    pub arm: usize,
    pub loaded: &'a LoadedProgram<'a>,
    pub buffer_bytes: u64,
    pub time_limit: Duration,
}

impl Tracer<'_> {
    pub(crate) fn trace(&self, runs: usize) -> Result<Vec<Trace>> {
        let cupti = self.context.cupti().map_err(|error| error.within("counts and routes are traced"))?;
        // Host code starts over, so that the memory which its setup keeps is seen, and its state is always the same.
        self.loaded.hosts().for_each(|host| host.forget());
        let recorder = cupti.record(Detail::Everything)?;
        self.loaded.prepare(self.time_limit)?;
        let mut allocations = AllocationLog::default();
        // The first run loads code and fills caches of its own, so it is not reported.
        let all = (0..=runs).map(|_| self.run(&recorder, &mut allocations));
        Ok(all.collect::<Result<Vec<_>>>()?.split_off(1))
    }

    fn run(&self, recorder: &Recorder, allocations: &mut AllocationLog) -> Result<Trace> {
        let (context, _watch) = (self.context, self.loaded.watch(self.time_limit));
        self.restorer.queue(self.arm, context.stream)?;
        context.stream.launch(&context.helpers.end())?;
        context.wait_until_idle()?;
        let before = recorder.drain()?;
        let marker = before.activities.iter().rfind(|it| it.launched().is_some_and(|it| it.kernel == END));
        let stream = marker.map(|marker| marker.stream).ok_or_else(|| {
            Error::unavailable("CUPTI records nothing here").next("stop any profiler or debugger that is attached")
        })?;
        allocations.enter(before.memory);
        let held_bytes = self.buffer_bytes + allocations.held_bytes();

        let mut steps = Vec::new();
        let start_ns = recorder.now_ns()?;
        for (step, action) in &self.loaded.actions {
            let start_ns = recorder.now_ns()?;
            action.queue(step, context.stream)?;
            steps.push((step.name().to_owned(), Span { start_ns, end_ns: recorder.now_ns()? }));
        }
        let queued_ns = recorder.now_ns()?;
        context.wait_until_idle()?;
        let span = Span { start_ns, end_ns: recorder.now_ns()? };

        let mut during = recorder.drain()?;
        // The wait just above is ours.
        during.calls.retain(|call| (start_ns..queued_ns).contains(&call.span.start_ns));
        let (activities, calls, memory) = (during.activities, during.calls, allocations.enter(during.memory));
        Ok(Trace { span, steps, activities, calls, memory, held_bytes, stream, counters: self.loaded.take_counters() })
    }
}

/// The allocations made since the setup began that are still held, by address.
#[derive(Default)]
struct AllocationLog(HashMap<u64, MemoryEvent>);

impl AllocationLog {
    /// Returns the events, less the releases of memory that was never seen to be allocated.
    fn enter(&mut self, mut events: Vec<MemoryEvent>) -> Vec<MemoryEvent> {
        events.retain_mut(|event| match event.is_release {
            true => self.0.remove(&event.address).map(|allocated| event.bytes = allocated.bytes).is_some(),
            false => {
                self.0.insert(event.address, *event);
                true
            }
        });
        events
    }

    fn held_bytes(&self) -> u64 {
        self.0.values().fold(0, |held, event| event.apply(held))
    }
}
