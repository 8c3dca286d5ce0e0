//! Taking samples: each on restored buffers and, unless asked otherwise, a cold cache, with the host ahead of the GPU.

use super::{
    context::Context,
    cupti::{Detail, Recorder},
    driver::{Allocation, Event, Graph, Launch},
    helper_kernels::{END, EVICT},
    loaded::LoadedProgram,
    preemption::PreemptionAwareTimer,
    restore::Restorer,
    transfers::Transfers,
};
use crate::{
    base::{Error, ErrorKind, Result, units::Micros},
    device::{
        InputSource,
        trace::{self, Activity},
    },
    measure::Timer,
    project::settings::{Cache, Replay},
};
use std::{
    ops::Range,
    rc::Rc,
    time::{Duration, Instant},
};

/// Commands queued behind one hold. The driver's queue blocks the host at about a thousand.
const MAX_QUEUED: usize = 256;

/// Takes samples with one timer, from `start_timing` until `stop_timing`.
pub(crate) struct GpuSampler<'a> {
    context: &'a Context,
    clock: Clock<'a>,
    time_limit: Duration,
    restorer: Restorer,
    eviction: Allocation,
    /// One for each arm, where the settings ask for graphs.
    graphs: Vec<Graph>,
    /// For a benchmark, whose arms say themselves how they are run.
    transfers: Option<Rc<Transfers>>,
}

/// The state of each kind of [`Timer`].
enum Clock<'a> {
    Own(PreemptionAwareTimer<'a>),
    Cupti(Recorder),
    Busy(Recorder),
    Wall,
    /// `overhead` is what a pair reads with nothing between. Left in, it would dilute a slowdown.
    Events {
        pairs: Vec<[Event; 2]>,
        overhead: Micros,
    },
}

impl<'a> GpuSampler<'a> {
    pub(crate) fn new(
        context: &'a Context,
        restorer: Restorer,
        transfers: Option<Rc<Transfers>>,
        wanted: Timer,
        time_limit: Duration,
    ) -> Result<Self> {
        let time_limit = time_limit.saturating_mul(transfers.as_ref().map_or(1, |transfers| transfers.steps as u32));
        let eviction = Allocation::new(context.helpers.eviction_bytes)?;
        context.stream.memset(eviction.0, 0, context.helpers.eviction_bytes)?;
        let clock = match wanted {
            Timer::Wall => Clock::Wall,
            Timer::Own => Clock::Own(PreemptionAwareTimer::new(context, MAX_QUEUED)?),
            Timer::Busy => Clock::Busy(context.cupti()?.record(Detail::Gpu)?),
            Timer::Cupti if context.cupti().is_ok() => Clock::Cupti(context.cupti()?.record(Detail::Gpu)?),
            Timer::Cupti | Timer::Events => Clock::Events { pairs: Vec::new(), overhead: Micros(0.0) },
        };
        let mut sampler = Self { context, clock, time_limit, restorer, eviction, graphs: Vec::new(), transfers };
        sampler.measure_overhead()?;
        Ok(sampler)
    }

    pub(crate) fn timer(&self) -> Timer {
        match self.clock {
            Clock::Cupti(_) => Timer::Cupti,
            Clock::Busy(_) => Timer::Busy,
            Clock::Wall => Timer::Wall,
            Clock::Own(_) => Timer::Own,
            Clock::Events { .. } => Timer::Events,
        }
    }

    fn measure_overhead(&mut self) -> Result<()> {
        if self.timer() == Timer::Events {
            let least = self.batch(&[None; 16])?.into_iter().flatten().map(|time| time.0).reduce(f64::min);
            if let Clock::Events { overhead, .. } = &mut self.clock {
                *overhead = Micros(least.unwrap_or(0.0));
            }
        }
        Ok(())
    }

    pub(crate) fn switch_to_own_timer(
        &mut self,
        arms: &[LoadedProgram],
        order: &[usize],
        plausible: Range<f64>,
    ) -> Result<bool> {
        let own = PreemptionAwareTimer::new(self.context, MAX_QUEUED)?;
        if !own.finds_neighbour()? {
            return Ok(false);
        }
        let before = std::mem::replace(&mut self.clock, Clock::Own(own));
        let samples: Option<Vec<_>> = self.time(arms, order)?.into_iter().map(|time| Some(time?.0)).collect();
        let works =
            samples.and_then(|times| times.into_iter().reduce(f64::min)).is_some_and(|it| plausible.contains(&it));
        if !works {
            if let Clock::Cupti(recorder) = &before {
                recorder.drain()?;
            }
            self.clock = before;
        }
        Ok(works)
    }

    pub(crate) fn time(&mut self, arms: &[LoadedProgram], order: &[usize]) -> Result<Vec<Option<Micros>>> {
        if self.timer().suits_host_code() {
            let walls = order
                .iter()
                .map(|&arm| self.sample_synchronously(arm, &arms[arm]).map(Some))
                .collect::<Result<Vec<_>>>()?;
            let Clock::Busy(recorder) = &self.clock else { return Ok(walls) };
            self.context.wait_until_idle()?;
            return Ok(each_sample(&recorder.drain()?.activities, order.len(), |_, own| trace::busy_time(own)));
        }
        if self.context.settings.perf.replay == Replay::Graph && self.graphs.is_empty() && self.transfers.is_none() {
            let stream = self.context.stream;
            let queue =
                |arm: &LoadedProgram| arm.actions.iter().try_for_each(|(step, action)| action.queue(step, stream));
            self.graphs = arms.iter().map(|arm| Graph::capture(stream, || queue(arm))).collect::<Result<_>>()?;
        }
        let longest = arms.iter().enumerate().map(|(at, arm)| self.commands(arm) + self.restorer.commands(at)).max();
        let per_batch = (MAX_QUEUED / (longest.unwrap_or(0) + 3)).max(1);
        let samples: Vec<_> = order.iter().map(|&arm| Some((arm, &arms[arm]))).collect();
        Ok(samples.chunks(per_batch).map(|batch| self.batch(batch)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// One sample of steps that may wait for the GPU, so the host cannot run ahead of it. Returns the wall time.
    fn sample_synchronously(&self, arm: usize, loaded: &LoadedProgram) -> Result<Micros> {
        let (Context { stream, helpers, .. }, _watch) = (self.context, loaded.watch(self.time_limit));
        self.restorer.queue(arm, *stream)?;
        // A benchmark sets host code beside launches, so both must find the cache alike.
        stream.launch(&self.eviction(if self.transfers.is_some() {
            self.context.settings.perf.cache
        } else {
            Cache::Cold
        }))?;
        self.context.wait_until_idle()?;
        let start = Instant::now();
        self.queue_steps(arm, loaded)?;
        self.context.wait_until_idle()?;
        let wall = Micros(start.elapsed().as_secs_f64() * 1e6);
        loaded.take_counters();
        stream.launch(&helpers.end())?;
        Ok(wall)
    }

    /// A sample of `None` times nothing.
    fn batch(&mut self, samples: &[Option<(usize, &LoadedProgram)>]) -> Result<Vec<Option<Micros>>> {
        let Context { stream, helpers, .. } = self.context;
        if let Clock::Events { pairs, .. } = &mut self.clock {
            while pairs.len() < samples.len() {
                pairs.push([Event::new()?, Event::new()?]);
            }
        }
        let own = if let Clock::Own(own) = &self.clock { Some(own) } else { None };
        own.map(|own| own.start(samples.len())).transpose()?;
        // The GPU waits until all is queued. Otherwise the host's pace would show in the gaps between steps.
        // One traced graph has no such gaps, and a tracer may wait for a graph's last launch before it makes the next.
        let is_one_graph =
            self.transfers.as_ref().is_some_and(|it| it.input_source() == InputSource::Graph && it.steps == 1);
        let hold = (!is_one_graph || self.timer() != Timer::Cupti).then(|| helpers.hold(*stream)).transpose()?;
        let queued = samples.iter().enumerate().try_for_each(|(position, sample)| self.queue(position, *sample));
        let queued = queued.and(own.map_or(Ok(()), PreemptionAwareTimer::stop));
        drop(hold);
        self.context.wait(Instant::now(), self.time_limit * samples.len() as u32).map_err(|(_, detail)| {
            Error::new(ErrorKind::Device, format!("a kernel failed while it was timed: {detail}"))
                .next("it passed a single run, so look for state that it keeps between launches")
        })?;
        queued?;
        match &self.clock {
            Clock::Busy(_) | Clock::Wall => Ok(vec![None; samples.len()]),
            Clock::Own(own) => own.read(samples.len()),
            Clock::Cupti(recorder) => {
                let steps: Vec<_> =
                    samples.iter().map(|sample| sample.map_or(0, |(_, arm)| self.commands(arm))).collect();
                Ok(spans(&recorder.drain()?.activities, &steps))
            }
            Clock::Events { pairs, overhead } => {
                let elapsed = |[start, end]: &[Event; 2]| {
                    Ok(Some(Micros(f64::from(end.milliseconds_since(start)?) * 1e3 - overhead.0)).filter(|t| t.0 > 0.0))
                };
                pairs[..samples.len()].iter().map(elapsed).collect()
            }
        }
    }

    fn queue(&self, position: usize, sample: Option<(usize, &LoadedProgram)>) -> Result<()> {
        let stream = self.context.stream;
        sample.iter().try_for_each(|(arm, _)| self.restorer.queue(*arm, stream))?;
        stream.launch(&self.eviction(self.context.settings.perf.cache))?;
        self.mark(position, false)?;
        sample.iter().try_for_each(|(arm, loaded)| self.queue_steps(*arm, loaded))?;
        self.mark(position, true)
    }

    fn eviction(&self, cache: Cache) -> Launch {
        match cache {
            Cache::Cold => self.context.helpers.evict(self.eviction.0),
            Cache::Warm => self.context.helpers.evict_nothing(),
        }
    }

    /// Queues all that one sample times.
    fn queue_steps(&self, arm: usize, loaded: &LoadedProgram) -> Result<()> {
        let stream = self.context.stream;
        match (&self.transfers, self.graphs.get(arm)) {
            (Some(transfers), _) => transfers.queue(loaded, stream),
            (None, Some(graph)) => Ok(graph.launch(stream)?),
            (None, None) => loaded.actions.iter().try_for_each(|(step, action)| action.queue(step, stream)),
        }
    }

    /// How many steps that is.
    fn commands(&self, loaded: &LoadedProgram) -> usize {
        loaded.actions.len() * self.transfers.as_ref().map_or(1, |transfers| transfers.steps)
    }

    /// Queues what the clock needs at one end of a sample. In a trace, the eviction marks the start.
    fn mark(&self, position: usize, is_end: bool) -> Result<()> {
        let Context { stream, helpers, .. } = self.context;
        match &self.clock {
            Clock::Own(own) => own.stamp(position, is_end),
            Clock::Events { pairs, .. } => Ok(stream.record(&pairs[position][usize::from(is_end)])?),
            _ if is_end => Ok(stream.launch(&helpers.end())?),
            _ => Ok(()),
        }
    }
}

/// The time of each sample, from its first step's start to its last one's end. `steps` says how many each has.
fn spans(activities: &[Activity], steps: &[usize]) -> Vec<Option<Micros>> {
    each_sample(activities, steps.len(), |position, own| {
        let spans = || own.iter().map(|step| step.span);
        let whole = own.len() >= steps[position] && spans().all(|it| it.start_ns != 0 && it.end_ns >= it.start_ns);
        let (start, end) = (spans().map(|it| it.start_ns).min()?, spans().map(|it| it.end_ns).max()?);
        whole.then(|| Micros((end - start) as f64 / 1e3))
    })
}

/// Gives `time` each sample's position, and what lies between its markers.
fn each_sample(
    activities: &[Activity],
    count: usize,
    time: impl Fn(usize, &[Activity]) -> Option<Micros>,
) -> Vec<Option<Micros>> {
    let is = |name: &'static str| move |activity: &Activity| activity.launched().is_some_and(|it| it.kernel == name);
    let samples: Vec<_> = activities.split(is(EVICT)).skip(1).collect();
    if samples.len() != count {
        // A marker was dropped, so no sample can be told from its neighbour.
        return vec![None; count];
    }
    samples.iter().enumerate().map(|(at, sample)| time(at, &sample[..sample.iter().position(is(END))?])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use trace::{ActivityKind, Span, TracedLaunch};

    fn activities(listed: &[(&str, u64, u64)]) -> Vec<Activity> {
        let activity = |&(name, start_ns, end_ns): &(&str, _, _)| Activity {
            kind: match name {
                "" => ActivityKind::Memset { bytes: 1 },
                _ => ActivityKind::Kernel(TracedLaunch { kernel: name.to_owned(), ..TracedLaunch::default() }),
            },
            span: Span { start_ns, end_ns },
            stream: 0,
            correlation: 0,
        };
        listed.iter().map(activity).collect()
    }

    #[test]
    fn a_span_covers_the_steps_and_their_gaps_but_no_restore() {
        let sample =
            [("", 1, 2), (EVICT, 3, 4), ("", 1000, 1500), ("k", 2000, 3000), (END, 3500, 3600), ("", 4000, 9000)];
        assert_eq!(spans(&activities(&sample), &[2]), [Some(Micros(2.0))]);
    }

    #[test]
    fn missing_records_and_timestamps_void_their_sample() {
        let good = [(EVICT, 3, 4), ("k", 1000, 2000), (END, 2500, 2600)];
        let zero = [(EVICT, 3, 4), ("k", 0, 0), (END, 2500, 2600)];
        assert_eq!(spans(&activities(&[zero, good, good].concat()), &[1, 2, 1]), [None, None, Some(Micros(1.0))]);
        assert_eq!(spans(&activities(&[&good[..], &good[1..]].concat()), &[1, 1]), [None, None]);
    }
}
