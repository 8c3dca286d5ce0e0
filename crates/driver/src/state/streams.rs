//! Streams and events, with CUDA's rules for the default stream.
//!
//! Work on the legacy default stream waits for all earlier work on *blocking* streams, and their later work waits for
//! it. Streams are blocking unless created with `cudaStreamNonBlocking`, and so is each thread's own default stream.

use std::collections::HashMap;
use std::time::Instant;

use super::Origin;
use super::order::{Clock, Order, Timeline};

/// The handle of the legacy default stream, `cudaStreamLegacy`.
pub(crate) const LEGACY_STREAM: u64 = 1;
/// `cudaStreamNonBlocking`.
pub(crate) const NON_BLOCKING: u32 = 1;

/// How a message names a stream.
#[derive(Debug, Clone, Copy)]
pub(crate) enum StreamName {
    Legacy,
    PerThread,
    /// The one that the harness hands to host code.
    Callers,
    /// Not a stream, but some branch of a graph that was launched on one.
    Branch,
    Created {
        origin: Origin,
        is_blocking: bool,
    },
}

pub(crate) struct Stream {
    pub name: StreamName,
    pub flags: u32,
    pub priority: i32,
    /// Its own timeline, and then those that branches of its graphs have needed.
    pub timelines: Vec<Timeline>,
    clock: Clock,
    pub capture: Option<CapturePoint>,
    /// Whether its last work was a kernel that a dependent launch may overlap.
    pub ends_with_kernel: bool,
}

/// A place in a graph that is being captured: the nodes that the next one will depend on.
#[derive(Debug, Clone)]
pub(crate) struct CapturePoint {
    pub graph: u64,
    pub after: Vec<u64>,
}

/// A capture that has begun and not ended.
pub(crate) struct Capture {
    pub stream: u64,
    pub thread: u64,
    pub mode: CaptureMode,
    pub begun_by: Origin,
    /// The first call that was not allowed during it.
    pub invalidated_by: Option<Origin>,
}

/// `cudaStreamCaptureMode`: which threads may not allocate or wait for the device during a capture.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum CaptureMode {
    #[default]
    Global,
    ThreadLocal,
    Relaxed,
}

#[derive(Default)]
pub(crate) struct CudaEvent {
    pub flags: u32,
    pub clock: Clock,
    pub recorded_at: Option<Instant>,
    /// Set if it was last recorded during a capture.
    pub capture: Option<CapturePoint>,
}

/// The live streams of a process.
pub(crate) struct Streams {
    pub by_handle: HashMap<u64, Stream>,
    /// All work so far on blocking streams.
    blocking: Clock,
}

impl Streams {
    pub(crate) fn new(order: &mut Order) -> Self {
        let mut streams = Self { by_handle: HashMap::new(), blocking: Clock::default() };
        streams.add(LEGACY_STREAM, StreamName::Legacy, 0, order);
        streams
    }

    pub(crate) fn add(&mut self, handle: u64, name: StreamName, flags: u32, order: &mut Order) -> &mut Stream {
        let (timelines, clock) = (vec![order.new_timeline()], Clock::default());
        let stream = Stream { name, flags, priority: 0, timelines, clock, capture: None, ends_with_kernel: false };
        self.by_handle.entry(handle).or_insert(stream)
    }

    /// For a handle that has been checked.
    pub(crate) fn get(&mut self, handle: u64) -> &mut Stream {
        self.by_handle.get_mut(&handle).expect("a call checks its stream first")
    }

    /// What the next work on a stream waits for.
    pub(crate) fn before_next(&self, handle: u64) -> Clock {
        let stream = &self.by_handle[&handle];
        let mut clock = stream.clock.clone();
        if handle == LEGACY_STREAM {
            clock.join(&self.blocking);
        } else if stream.is_blocking() {
            clock.join(&self.by_handle[&LEGACY_STREAM].clock);
        }
        clock
    }

    /// Makes a stream's later work wait for `clock`.
    pub(crate) fn hold_until(&mut self, handle: u64, clock: &Clock) {
        self.get(handle).clock.join(clock);
    }

    /// Moves a stream past work that began at [`before_next`](Self::before_next).
    pub(crate) fn advance(&mut self, handle: u64, mut clock: Clock, order: &Order) {
        order.shorten(&mut clock);
        if self.by_handle[&handle].is_blocking() {
            self.blocking.join(&clock);
            order.shorten(&mut self.blocking);
        }
        self.get(handle).clock = clock;
    }
}

impl Stream {
    pub(crate) fn is_blocking(&self) -> bool {
        self.flags & NON_BLOCKING == 0
    }
}
