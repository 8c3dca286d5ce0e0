//! What a launch may still be doing to global memory when a dependent launch starts.
//!
//! The emulator runs launches one after another. With programmatic dependent launch a GPU overlaps them, so the first
//! leaves a record, which the second is held to until it has waited.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use crate::program::{Pc, Program};

/// The bytes that one mask covers. No aligned access straddles two.
const GRANULE_BYTES: u32 = 64;

/// The bytes that a launch wrote, and those that it may read after it has let its dependents start.
#[derive(Debug)]
pub(crate) struct LateAccesses {
    pub program: Arc<Program>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Whether some block waited for the launches before this one, and only then let its dependents start. Those
    /// launches are then over when a dependent starts.
    pub waited_first: AtomicBool,
    /// For each buffer and granule, the reads and then the writes.
    buffers: Vec<OnceLock<Vec<[Granule; 2]>>>,
}

/// The accesses of one kind to [`GRANULE_BYTES`] bytes.
#[derive(Debug, Default)]
struct Granule {
    bytes: AtomicU64,
    /// The least [`Accessor`], packed and inverted, so that it does not depend on the order of host threads.
    accessor: AtomicU64,
}

/// A thread at an instruction, by linear indices.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Accessor {
    pub block: u32,
    pub thread: u32,
    pub pc: Pc,
}

fn byte_mask(offset: u32, bytes: u32) -> u64 {
    u64::MAX >> (GRANULE_BYTES - bytes) << (offset % GRANULE_BYTES)
}

impl LateAccesses {
    pub(crate) fn new(program: Arc<Program>, grid: [u32; 3], block: [u32; 3], buffers: usize) -> Self {
        let buffers = (0..buffers).map(|_| OnceLock::new()).collect();
        Self { program, grid, block, waited_first: AtomicBool::new(false), buffers }
    }

    /// Notes an access of `bytes` at `offset` in a buffer of `size` bytes.
    pub(crate) fn note(&self, buffer: usize, size: u32, offset: u32, bytes: u32, writes: bool, by: Accessor) {
        let Some(granules) = self.buffers.get(buffer) else { return };
        let granules = granules.get_or_init(|| (0..size.div_ceil(GRANULE_BYTES)).map(|_| Default::default()).collect());
        let granule = &granules[(offset / GRANULE_BYTES) as usize][usize::from(writes)];
        granule.bytes.fetch_or(byte_mask(offset, bytes), Relaxed);
        granule
            .accessor
            .fetch_max(!(u64::from(by.block) << 34 | u64::from(by.thread) << 24 | u64::from(by.pc)), Relaxed);
    }

    /// If any of these bytes was written, or with `!writes` read: a thread that did so there or close by.
    pub(crate) fn find(&self, buffer: usize, offset: u32, bytes: u32, writes: bool) -> Option<Accessor> {
        let granule = &self.buffers.get(buffer)?.get()?.get((offset / GRANULE_BYTES) as usize)?[usize::from(writes)];
        let packed = !granule.accessor.load(Relaxed);
        let by = Accessor {
            block: (packed >> 34) as u32,
            thread: (packed >> 24) as u32 & 0x3FF,
            pc: packed as Pc & 0xFF_FFFF,
        };
        (granule.bytes.load(Relaxed) & byte_mask(offset, bytes) != 0).then_some(by)
    }
}

/// A launch's place in a chain of dependent launches.
#[derive(Default)]
pub(crate) struct LaunchChain {
    /// The launches that may still be running when it starts.
    pub earlier: Vec<Arc<LateAccesses>>,
    /// Its own record, if a dependent launch may follow.
    pub own: Option<Arc<LateAccesses>>,
}

impl LaunchChain {
    /// A longer chain in which no launch waits first is checked only this far back.
    const MAX_EARLIER: usize = 8;

    pub(crate) fn is_active(&self) -> bool {
        !self.earlier.is_empty() || self.own.is_some()
    }

    /// The launches that may still be running when a dependent of this one starts.
    pub(crate) fn into_unfinished(self) -> Vec<Arc<LateAccesses>> {
        let Some(own) = self.own else { return Vec::new() };
        let kept = if own.waited_first.load(Relaxed) { 0 } else { Self::MAX_EARLIER };
        std::iter::once(own).chain(self.earlier.into_iter().take(kept)).collect()
    }
}
