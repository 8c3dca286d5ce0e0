//! Queues work on a stream, which either runs it or adds it to the graph that is being captured, and waits for it.

use std::collections::HashMap;
use std::time::Instant;

use kernelgate_emulator::Footprint;

use super::{Call, StreamHandle};
use crate::problem::ProblemKind;
use crate::program::Noticed;
use crate::record::Event;
use crate::state::order::{Clock, Timeline};
use crate::state::streams::{CaptureMode, LEGACY_STREAM, StreamName};
use crate::state::work::{Graph, Node, Work};
use crate::state::{Label, Origin, public_name};
use crate::status::{Outcome, Status};

/// `cudaStreamPerThread`.
const PER_THREAD_STREAM: u64 = 2;

/// Where a piece of work runs.
struct Position {
    stream: u64,
    name: StreamName,
    timeline: Timeline,
    /// What it has waited for. Running the work moves this past it.
    clock: Clock,
    follows_kernel: bool,
}

impl Call<'_> {
    /// The handle of the live stream that the program means.
    pub(crate) fn stream(&mut self, handle: StreamHandle) -> Outcome<u64> {
        let is_per_thread = self.raw.name.len() > self.name.len();
        // The default streams are those of the current context.
        if handle.0 <= PER_THREAD_STREAM {
            self.require_context()?;
        }
        match handle.0 {
            0 if !is_per_thread => Ok(LEGACY_STREAM),
            0 | PER_THREAD_STREAM => Ok(self.thread().default_stream.unwrap_or_else(|| {
                let own = self.driver.new_handle();
                self.driver.streams.add(own, StreamName::PerThread, 0, &mut self.driver.order);
                *self.thread().default_stream.insert(own)
            })),
            live if self.driver.streams.by_handle.contains_key(&live) => Ok(live),
            other => Err(self.invalid_handle(other, "a stream")),
        }
    }

    /// The error for a handle that is not live, which is also a fault if it once was.
    pub(crate) fn invalid_handle(&mut self, handle: u64, what: &str) -> Status {
        if let Some(&destroyed) = self.driver.destroyed.get(&handle) {
            self.report(ProblemKind::UseAfterFree, |driver, call| {
                format!("use after free: {call} is given {what} that was destroyed by {}", driver.describe(destroyed))
            });
        }
        Status::InvalidHandle
    }

    /// Whether a stream's work goes into a graph. It is an error if the stream cannot be used because of a capture.
    pub(crate) fn is_capturing(&mut self, stream: u64) -> Outcome<bool> {
        let driver = &mut *self.driver;
        if let Some(point) = &driver.streams.by_handle[&stream].capture {
            return if driver.captures[&point.graph].invalidated_by.is_some() {
                Err(Status::CaptureInvalidated)
            } else {
                Ok(true)
            };
        }
        if stream == LEGACY_STREAM && !driver.captures.is_empty() {
            let blocking = driver.streams.by_handle.values().filter(|other| other.is_blocking());
            if let Some(graph) = blocking.filter_map(|other| Some(other.capture.as_ref()?.graph)).min() {
                return Err(self.invalidate_capture(graph, Status::CaptureImplicit));
            }
        }
        Ok(false)
    }

    pub(crate) fn invalidate_capture(&mut self, graph: u64, status: Status) -> Status {
        let origin = self.origin();
        self.driver.captures.entry(graph).and_modify(|capture| _ = capture.invalidated_by.get_or_insert(origin));
        status
    }

    /// Fails a call that cannot be captured, if the stream is capturing.
    pub(crate) fn require_not_capturing(&mut self, stream: u64) -> Outcome {
        self.is_capturing(stream)?;
        match self.driver.streams.get(stream).capture.as_ref().map(|point| point.graph) {
            Some(graph) => Err(self.invalidate_capture(graph, Status::CaptureUnsupported)),
            None => Ok(()),
        }
    }

    /// Fails a call such as `cudaMalloc` during a capture whose mode forbids it.
    pub(crate) fn require_no_strict_capture(&mut self) -> Outcome {
        let (thread, mode) = (self.raw.thread, self.thread().capture_mode);
        let forbidding = self.driver.captures.iter().find(|(_, capture)| match capture.thread == thread {
            true => capture.mode != CaptureMode::Relaxed && mode != CaptureMode::Relaxed,
            false => capture.mode == CaptureMode::Global && mode == CaptureMode::Global,
        });
        match forbidding {
            Some((&graph, _)) => Err(self.invalidate_capture(graph, Status::CaptureUnsupported)),
            None => Ok(()),
        }
    }

    /// Queues work on a live stream.
    pub(crate) fn queue(&mut self, stream: u64, work: Work) -> Outcome {
        let origin = self.origin();
        // The program ended during this call, so the work's arguments were never read.
        if self.program.0.is_closed() {
            return Err(Status::InvalidValue);
        }
        if self.is_capturing(stream)? {
            let handle = self.driver.new_handle();
            if let Some(point) = &mut self.driver.streams.get(stream).capture {
                let after = std::mem::replace(&mut point.after, vec![handle]);
                let node = Node { handle, work, origin, after, is_enabled: true };
                self.driver.graphs.entry(point.graph).or_default().nodes.push(node);
            }
            return Ok(());
        }
        let (clock, own) = (self.driver.streams.before_next(stream), self.driver.streams.get(stream));
        let mut position = Position {
            stream,
            name: own.name,
            timeline: own.timelines[0],
            clock,
            follows_kernel: own.ends_with_kernel,
        };
        let outcome = self.run(&work, origin, &mut position, &mut 1);
        self.driver.streams.get(stream).ends_with_kernel = work.starts_dependents_early();
        self.driver.streams.advance(stream, position.clock, &self.driver.order);
        outcome
    }

    /// `timelines_used` counts those of the stream's that this work has taken so far.
    fn run(&mut self, work: &Work, origin: Origin, at: &mut Position, timelines_used: &mut usize) -> Outcome {
        let stream = at.stream;
        let mut label = Label { origin: Some(origin), name: None, stream: at.name };
        let mut is_watched = true;
        let footprint = match work {
            Work::Graph(graph) => return self.run_graph(graph, at, timelines_used),
            Work::Record { event } => {
                if let Some(event) = self.driver.events.get_mut(event) {
                    (event.clock, event.recorded_at, event.capture) = (at.clock.clone(), Some(Instant::now()), None);
                }
                return Ok(());
            }
            Work::Wait { event } => {
                self.driver.events.get(event).into_iter().for_each(|event| at.clock.join(&event.clock));
                return Ok(());
            }
            Work::Nothing => return Ok(()),
            Work::Allocate(address) => self.begin_life(*address),
            Work::Free(address) => self.end_life(*address, origin)?,
            _ if self.driver.context.failure.is_some() => return Ok(()),
            Work::Kernel(launch) => {
                label.name = Some(launch.kernel.name.clone());
                let footprint = self.run_kernel(launch, origin, stream, at.follows_kernel)?;
                is_watched = !launch.kernel.module.can_signal_host
                    || self.driver.allocations.host_parts(&footprint.strong_writes).is_empty();
                footprint
            }
            Work::Copy(transfer) => self.run_copy(transfer, origin, stream)?,
            Work::Memset(memset) => self.run_memset(memset, origin, stream)?,
            Work::HostFunction { function, arguments } => {
                self.driver.record(|| Event::HostFunction { stream });
                // The function may tell any thread of the host that the stream has come this far.
                self.wait_for(&at.clock)?;
                self.run_host_function(*function, *arguments, origin);
                Footprint::default()
            }
        };
        self.driver.report_races(&at.clock, &label, &footprint);
        let host_use = if is_watched { self.host_use(&footprint) } else { None };
        self.driver.order.add((at.timeline, &mut at.clock), label, footprint, host_use);
        Ok(())
    }

    fn run_host_function(&mut self, function: u64, arguments: [u64; 3], origin: Origin) {
        self.driver.watch.update(&mut self.driver.order, &mut self.program);
        let Noticed { access, call } = self.program.call(function, arguments);
        if let Some((address, is_write)) = access {
            self.judge_host_access(address, is_write);
        }
        if let Some(name) = call {
            self.report_at(origin, ProblemKind::Misuse, |_, call| {
                let name = public_name(name.trim_start_matches('_'));
                format!("a host function calls {name}, and may not call CUDA\n  queued by {call}")
            });
        }
    }

    /// Runs a sorted graph. A node goes on along the timeline of one that it depends on, or else starts a new one.
    fn run_graph(&mut self, graph: &Graph, at: &mut Position, timelines_used: &mut usize) -> Outcome {
        // By node: the clock after it, its timeline until a later node takes that, and whether a dependent may overlap it.
        let mut ends: HashMap<u64, (Clock, Option<Timeline>, bool)> = HashMap::new();
        let (start, mut first_timeline) = (at.clock.clone(), Some(at.timeline));
        for node in &graph.nodes {
            let (mut clock, mut timeline, mut follows_kernel) = (start.clone(), first_timeline.take(), false);
            for earlier in &node.after {
                let Some((end, free_timeline, is_kernel)) = ends.get_mut(earlier) else { continue };
                clock.join(end);
                timeline = timeline.or_else(|| free_timeline.take());
                follows_kernel |= *is_kernel;
            }
            let timeline = timeline.unwrap_or_else(|| self.spare_timeline(at.stream, timelines_used));
            let mut position =
                Position { stream: at.stream, name: StreamName::Branch, timeline, clock, follows_kernel };
            let work = if node.is_enabled { &node.work } else { &Work::Nothing };
            let outcome = self.run(work, node.origin, &mut position, timelines_used);
            at.clock.join(&position.clock);
            outcome?;
            ends.insert(node.handle, (position.clock, Some(timeline), work.starts_dependents_early()));
        }
        Ok(())
    }

    fn spare_timeline(&mut self, stream: u64, used: &mut usize) -> Timeline {
        let timelines = &mut self.driver.streams.get(stream).timelines;
        if timelines.len() == *used {
            timelines.push(self.driver.order.new_timeline());
        }
        *used += 1;
        timelines[*used - 1]
    }

    /// The host waits for all that comes before `clock`, and learns of a kernel's fault.
    pub(crate) fn wait_for(&mut self, clock: &Clock) -> Outcome {
        self.driver.order.host_waits_for(clock);
        self.program.print(&std::mem::take(&mut self.driver.context.printed));
        self.driver.context.is_failure_known = self.driver.context.failure.is_some();
        self.driver.context.failure.map_or(Ok(()), Err)
    }

    /// The host asks whether all before `clock` has ended. Once it is told so, it knows as much as after a wait.
    pub(crate) fn query(&mut self, clock: &Clock) -> Outcome {
        if self.driver.order.query(clock) { self.wait_for(clock) } else { Err(Status::NotReady) }
    }

    pub(crate) fn wait_for_stream(&mut self, stream: u64) -> Outcome {
        self.require_not_capturing(stream)?;
        self.wait_for(&self.driver.streams.before_next(stream))
    }

    pub(crate) fn wait_for_device(&mut self) -> Outcome {
        self.driver.order.host_waits_for_all();
        self.wait_for(&Clock::default())
    }
}
