//! Asynchronous work in the happens-before relation.
//!
//! A copy or a product is not in its thread's program order. It is ordered before an access only through a wait that
//! saw it complete. So each thing that can be waited for is a [`Counter`] with a component of its own in the vector
//! clocks. A wait raises it, and barriers and flags pass that on as they pass on everything else.
//!
//! The top bits of a key say what its component holds:
//!
//! | Bits | The component holds |
//! |---|---|
//! | none | the time up to which a thread's accesses are ordered |
//! | [`PROGRESS`] | how far a counter is known to have come. A relaxed arrival passes only these on |
//! | [`VISIBLE`] | how far a counter's writes have been acquired |
//! | [`SIGNALLED`] | the time up to which a thread's accesses came before a flag that has been seen, fenced or not |
//! | a proxy's | the time up to which a thread's accesses are ordered through a fence of that proxy |
//! | [`MAPS_RELEASED`] | the same for the releasing half of a tensor map's fence |

use super::order::{agent_key, block_key, uncovered};
use super::{AccessRecord, BlockOrder, VectorClock, WarpOrder};
use crate::lanes::{self, Mask};
use crate::program::Proxy;

const PROGRESS: u64 = 1 << 63;
const VISIBLE: u64 = 4 << 60;
/// The time up to which a warp's reads have returned their values, because it has since come to a barrier.
const READS_DONE: u64 = 5 << 60;
const SIGNALLED: u64 = 6 << 60;
const MAPS_RELEASED: u64 = 7 << 60;
const TOP_BITS: u64 = 0xF << 60;

fn proxy_bits(proxy: Proxy) -> u64 {
    (proxy as u64 + 1) << 60
}

/// Something of a block's that counts upwards, and that threads learn of by synchronising.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Counter {
    /// The phases that the `mbarrier` at this offset has completed.
    Phases(u32),
    /// This thread's bulk groups that have read their sources.
    BulkReads(u32),
    /// This thread's bulk groups that are complete.
    BulkWrites(u32),
    /// This warpgroup's products that are complete.
    Products(u32),
    /// The time up to which this warp's `cp.async` copies are complete.
    Copies(u32),
    /// The time that this warp has reached, as of its last wait or access to another block.
    Reached(u32),
    /// The time of this warp's last `fence.mbarrier_init`.
    InitFence(u32),
    /// One, once the block is running.
    Started,
    /// One, once the launch before this one is complete. It is no one block's.
    EarlierGrid,
}

/// A [`Counter`] having reached a count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Milestone {
    pub key: u64,
    count: u32,
}

impl Milestone {
    /// `block` is the [`BlockOrder::id`] of the counter's block.
    pub(crate) fn new(block: u32, counter: Counter, count: u32) -> Self {
        let (kind, index) = match counter {
            Counter::Phases(offset) => (0, offset),
            Counter::BulkReads(thread) => (1, thread),
            Counter::BulkWrites(thread) => (2, thread),
            Counter::Products(warpgroup) => (3, warpgroup),
            Counter::Copies(warp) => (4, warp),
            Counter::Reached(warp) => (5, warp),
            Counter::InitFence(warp) => (6, warp),
            Counter::Started => (7, 0),
            Counter::EarlierGrid => (8, 0),
        };
        Self { key: PROGRESS | u64::from(block) << 24 | kind << 20 | u64::from(index), count }
    }

    /// The same, with what was written up to it acquired as well.
    pub(crate) fn visible(self) -> Self {
        Self { key: self.key & !PROGRESS | VISIBLE, ..self }
    }
}

impl VectorClock {
    pub(crate) fn reach(&mut self, milestone: Milestone) {
        self.raise(milestone.key, milestone.count);
    }

    /// Adds what came before the write of a flag: its warp's accesses, and its block's up to the barrier at `barrier`.
    pub(crate) fn add_signal(&mut self, write: AccessRecord, barrier: u32) {
        self.raise(SIGNALLED | agent_key(write.block, write.agent()), write.time);
        self.raise(SIGNALLED | block_key(write.block), barrier);
    }

    pub(crate) fn has_reached(&self, milestone: Milestone) -> bool {
        self.get(milestone.key) >= milestone.count
    }

    /// Whether a clock from [`WarpOrder::acquire_maps`] covers a write.
    pub(crate) fn has_acquired_for_maps(&self, write: AccessRecord) -> bool {
        uncovered(write, |key| self.get(proxy_bits(Proxy::TensorMap) | key)) == 0
    }

    /// What it says of counters, without what it says of memory.
    pub(crate) fn progress(&self) -> Self {
        self.starting_with(PROGRESS, PROGRESS)
    }
}

impl BlockOrder {
    /// A counter at a new time of the block's, which nobody knows of yet.
    pub(crate) fn mark(&mut self, counter: Counter) -> Milestone {
        Milestone::new(self.id, counter, self.tick())
    }
}

impl WarpOrder {
    /// How far any of its lanes knows a counter to have come. The milestone's own count is ignored.
    pub(crate) fn known_count(&self, block: &BlockOrder, counter: Milestone) -> u32 {
        self.acquired_time(block, counter.key, lanes::ALL)
    }

    pub(crate) fn knows(&self, block: &BlockOrder, milestone: Milestone) -> bool {
        self.known_count(block, milestone) >= milestone.count
    }

    /// Whether any of `lanes` knows. The lane that touches the data must, whereas a warp keeps count of phases as one.
    pub(crate) fn lanes_know(&self, block: &BlockOrder, milestone: Milestone, lanes: Mask) -> bool {
        self.acquired_time(block, milestone.key, lanes) >= milestone.count
    }

    /// Whether `lane` has seen a flag that was written after this access.
    pub(crate) fn was_signalled(&self, block: &BlockOrder, access: AccessRecord, lane: usize) -> bool {
        let keys = [agent_key(access.block, access.agent()), block_key(access.block)];
        keys.into_iter().any(|key| access.time < self.acquired_time(block, SIGNALLED | key, 1 << lane))
    }

    pub(crate) fn learn(&mut self, milestone: Milestone) {
        self.raise_acquired(milestone.key, milestone.count);
    }

    /// Advances one of the warp's own counters to its present time, so that others can tell when they are past this point.
    pub(crate) fn mark(&mut self, block: &mut BlockOrder, counter: Counter) -> Milestone {
        let milestone = block.mark(counter);
        self.learn(milestone);
        milestone
    }

    fn raise_acquired(&mut self, key: u64, time: u32) {
        let mut clock = VectorClock::default();
        clock.raise(key, time);
        self.acquire_as_one(&clock);
    }

    /// `fence.proxy`: whatever is ordered before `lanes` is now also ordered before their accesses through `proxy`.
    pub(crate) fn fence_proxy(&mut self, block: &mut BlockOrder, proxy: Proxy, lanes: Mask, alive: Mask) {
        self.carry_over(block, [0, proxy_bits(proxy)], lanes, alive);
    }

    /// `fence.proxy.tensormap::generic.release`.
    pub(crate) fn release_maps(&mut self, block: &mut BlockOrder, lanes: Mask, alive: Mask) {
        self.carry_over(block, [0, MAPS_RELEASED], lanes, alive);
    }

    /// `fence.proxy.tensormap::generic.acquire`, which orders only what has been released. Returns that.
    pub(crate) fn acquire_maps(&mut self, block: &mut BlockOrder, lanes: Mask, alive: Mask) -> VectorClock {
        self.carry_over(block, [MAPS_RELEASED, proxy_bits(Proxy::TensorMap)], lanes, alive)
    }

    /// Gives `lanes` their components with the top bits `from` under the top bits `to` as well, and returns those.
    fn carry_over(&mut self, block: &mut BlockOrder, [from, to]: [u64; 2], lanes: Mask, alive: Mask) -> VectorClock {
        let carried = self.past(block, lanes, alive).starting_with(from, TOP_BITS).with_flipped_keys(from ^ to);
        self.acquire_clock(block, &carried, lanes, alive);
        carried
    }

    /// At a `bar` or `barrier`, which PTX says completes the reads before it. No copy can change their values then.
    pub(crate) fn finish_reads(&mut self, block: &mut BlockOrder) {
        let now = block.tick();
        self.raise_acquired(READS_DONE | agent_key(block.id, self.agent), now);
    }

    pub(super) fn knows_read_done(&self, block: &BlockOrder, read: AccessRecord, lanes: Mask) -> bool {
        read.time < self.acquired_time(block, READS_DONE | agent_key(read.block, read.agent()), lanes)
    }

    /// The lanes of an access that no fence of `proxy` orders before any of `lanes`.
    pub(super) fn unfenced(&self, block: &BlockOrder, proxy: Proxy, record: AccessRecord, lanes: Mask) -> Mask {
        uncovered(record, |key| self.acquired_time(block, proxy_bits(proxy) | key, lanes))
    }
}
