//! The happens-before relation: which earlier accesses are ordered before a thread's next one.
//!
//! Each block counts its synchronising events, and an access is stamped with the count. Barriers and `__syncwarp` then
//! need one number each: the time before which everything is ordered. Only fences with flags, and barriers of part of a
//! block, need vector clocks.

use std::collections::HashMap;
use std::rc::Rc;

use super::lane_clocks::LaneClocks;
use super::{AccessRecord, Agent, SyncClocks, VectorClock};
use crate::lanes::{self, LANES, LaneValues, Mask};
use crate::program::Scope;

/// A vector clock has a component for each block, for each agent in it and for each lane of those. This one stands for
/// all of a block's threads, so what a barrier orders takes one entry.
pub(super) fn block_key(block: u32) -> u64 {
    u64::from(block) << (Agent::BITS + 6)
}

pub(super) fn agent_key(block: u32, agent: Agent) -> u64 {
    block_key(block) | 1 << Agent::BITS | u64::from(agent.number())
}

fn lane_key(block: u32, agent: Agent, lane: usize) -> u64 {
    block_key(block) | 1 << (Agent::BITS + 5) | u64::from(agent.number()) << 5 | lane as u64
}

/// The lanes of an access that a clock does not cover. `time_of` gives the clock's component for a key.
pub(super) fn uncovered(record: AccessRecord, time_of: impl Fn(u64) -> u32) -> Mask {
    let covers = |key| record.time < time_of(key);
    if covers(block_key(record.block)) || covers(agent_key(record.block, record.agent())) {
        return 0;
    }
    let missed = lanes::each(record.lanes).filter(|&lane| !covers(lane_key(record.block, record.agent(), lane)));
    missed.fold(0, |mask, lane| mask | 1 << lane)
}

/// The vector clock that has been released through each flag, by the flag's address.
pub(crate) type ReleaseClocks = HashMap<u64, VectorClock>;

/// What a run takes for granted that CUDA does not promise. If a fault is gone under one of these, that was its cause.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Assumption {
    #[default]
    Nothing,
    /// Every fence and strong access has the device's scope.
    DeviceScope,
    /// What one lane fences or acquires holds for its whole warp.
    LanesInStep,
    /// `activemask` gives all the lanes that the scheduler has brought together again.
    Reconvergence,
}

/// The latest fence of some lanes. It covers each one's own accesses, and not those of the lanes beside it.
#[derive(Debug, Clone, Copy)]
struct OwnFence {
    lanes: Mask,
    time: u32,
    reaches_device: bool,
}

/// A block's share of the happens-before state: its logical time, and the clocks that its barriers have made common to
/// all its warps.
#[derive(Debug, Default)]
pub(crate) struct BlockOrder {
    /// The block's place in the launch, counted from 1.
    pub id: u32,
    /// Its logical time, which counts its synchronising events.
    pub now: u32,
    /// The time of the last barrier of the whole block.
    pub barrier: u32,
    /// Whether its cluster has other blocks.
    pub has_peers: bool,
    pub assumption: Assumption,
    /// Its warps, or any greater number.
    pub warps: u8,
    clocks: SyncClocks,
    released: ReleaseClocks,
}

/// When the lanes of a warp last synchronised with one another.
#[derive(Debug, Clone, Default)]
struct WarpSyncTimes {
    /// The last time that all live lanes did.
    all: u32,
    /// For a mask of only some lanes: for each lane, the time up to which it follows each other.
    some: Option<Rc<[LaneValues; LANES]>>,
}

/// A warp's share of the happens-before state: what it is ordered after, beyond its block's last barrier.
#[derive(Debug, Clone)]
pub(crate) struct WarpOrder {
    pub agent: Agent,
    /// At `__syncwarp`.
    synced: WarpSyncTimes,
    /// At any collective. A shuffle is no fence, but what a lane read before it has been read.
    converged: WarpSyncTimes,
    clocks: LaneClocks,
    /// The fences that are not in `clocks` yet, since their lanes have not met others.
    own_fences: Vec<OwnFence>,
}

impl WarpSyncTimes {
    fn sync(&mut self, lanes: Mask, alive: Mask, now: u32) {
        if alive & !lanes == 0 {
            self.all = now;
            return;
        }
        let some = Rc::make_mut(self.some.get_or_insert_with(|| Rc::new([[0; LANES]; LANES])));
        let mut times = lanes::words(|lane| if lanes::has(lanes, lane) { now } else { 0 });
        for member in lanes::each(lanes) {
            times = lanes::words(|lane| times[lane].max(some[member][lane]));
        }
        lanes::each(lanes).for_each(|member| some[member] = times);
    }

    /// Those of a record's lanes that have not synchronised with `lane` since.
    #[inline(always)]
    fn unsynced_lanes(&self, record: AccessRecord, lane: usize) -> Mask {
        let others = record.lanes & !(1 << lane);
        match &self.some {
            _ if record.time < self.all => 0,
            Some(some) if others != 0 => others & lanes::those(|other| record.time >= some[lane][other]),
            _ => others,
        }
    }
}

impl BlockOrder {
    pub(crate) fn new(id: u32) -> Self {
        Self { id, warps: 1 << Agent::BITS, ..Self::default() }
    }

    /// As much of it as [`WarpOrder::unordered`] reads, to be asked later.
    pub(super) fn snapshot(&self) -> Self {
        Self { id: self.id, barrier: self.barrier, clocks: self.clocks.clone(), ..Self::default() }
    }

    /// Where a cluster has several blocks, its scope is taken for the device's.
    #[inline(always)]
    pub(crate) fn reaches_other_blocks(&self, scope: Scope) -> bool {
        scope == Scope::Device
            || scope == Scope::Cluster && self.has_peers
            || self.assumption == Assumption::DeviceScope
    }

    pub(crate) fn has_released(&self) -> bool {
        !self.released.is_empty()
    }

    pub(crate) fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(1);
        self.now
    }

    /// A barrier of the whole block.
    pub(crate) fn synchronise<'a>(&mut self, warps: impl Iterator<Item = &'a mut WarpOrder>) {
        self.barrier = self.tick();
        for warp in warps {
            warp.pool_clocks(self, lanes::ALL, lanes::ALL);
            self.clocks.join(&std::mem::take(&mut warp.clocks.common));
        }
    }
}

impl WarpOrder {
    pub(crate) fn new(index: u32) -> Self {
        let (synced, converged, clocks, own_fences) = Default::default();
        Self { agent: Agent::Warp(index), synced, converged, clocks, own_fences }
    }

    /// A collective of `lanes`. Only `__syncwarp` `orders_writes`.
    pub(crate) fn sync(&mut self, block: &mut BlockOrder, lanes: Mask, alive: Mask, orders_writes: bool) {
        let now = block.tick();
        self.converged.sync(lanes, alive, now);
        self.pool_clocks(block, lanes, alive);
        if orders_writes {
            self.synced.sync(lanes, alive, now);
        }
    }

    /// Lanes that meet pass on what they have acquired and fenced. A shuffle is enough, as it is when one lane reads a
    /// flag for its warp: no fence is asked for after a flag.
    #[inline(always)]
    pub(crate) fn pool_clocks(&mut self, block: &BlockOrder, lanes: Mask, alive: Mask) {
        if !self.clocks.are_alike() || !self.own_fences.is_empty() {
            self.pool_unlike_clocks(block, lanes, alive);
        }
    }

    #[inline(never)]
    fn pool_unlike_clocks(&mut self, block: &BlockOrder, lanes: Mask, alive: Mask) {
        self.clocks.pool(lanes, alive, self.own_fenced(block, lanes, alive));
        self.own_fences.iter_mut().for_each(|fence| fence.lanes &= !lanes);
        self.own_fences.retain(|fence| fence.lanes != 0);
    }

    /// Whether no lane has acquired more than another.
    pub(super) fn are_lanes_alike(&self) -> bool {
        self.clocks.are_alike()
    }

    /// What the whole warp has acquired, and what `lanes` have synchronised with in their block.
    fn common_past(&self, block: &BlockOrder, lanes: Mask) -> VectorClock {
        let mut past = self.clocks.common.acquired.clone();
        past.join(&block.clocks.acquired);
        past.raise(block_key(block.id), block.barrier);
        past.raise(agent_key(block.id, self.agent), self.converged.all);
        let Some(some) = &self.converged.some else { return past };
        for other in 0..LANES {
            let met = lanes::each(lanes).map(|lane| some[lane][other]).max().filter(|&time| time > self.converged.all);
            past.raise(lane_key(block.id, self.agent, other), met.unwrap_or(0));
        }
        past
    }

    /// Adds to a clock what `lanes` themselves did before `time`.
    fn cover(&self, clock: &mut VectorClock, block: &BlockOrder, lanes: Mask, alive: Mask, time: u32) {
        if alive & !lanes == 0 {
            return clock.raise(agent_key(block.id, self.agent), time);
        }
        lanes::each(lanes).for_each(|lane| clock.raise(lane_key(block.id, self.agent, lane), time));
    }

    /// Everything that is ordered before this point of any of `lanes`.
    pub(crate) fn past(&self, block: &mut BlockOrder, lanes: Mask, alive: Mask) -> VectorClock {
        let (now, mut past) = (block.tick(), self.common_past(block, lanes));
        self.clocks.of(lanes).skip(1).for_each(|clocks| past.join(&clocks.acquired));
        self.cover(&mut past, block, lanes, alive, now);
        past
    }

    /// Adds what the warp has done, and what it has fenced, to a barrier of part of the block. Its clocks are pooled.
    pub(crate) fn arrive(&self, block: &mut BlockOrder, alive: Mask, barrier: &mut SyncClocks) {
        barrier.join(&self.clocks.common);
        barrier.acquired.join(&self.past(block, alive, alive));
    }

    /// Orders the warp after all who arrived at a barrier of part of the block.
    pub(crate) fn depart(&mut self, block: &mut BlockOrder, alive: Mask, barrier: &SyncClocks) {
        self.sync(block, alive, alive, true);
        self.clocks.common.join(barrier);
    }

    /// A record of something other than an access that the whole warp did at `time`, to ask what follows it.
    pub(crate) fn event(&self, block: &BlockOrder, time: u32) -> AccessRecord {
        AccessRecord { block: block.id, time, lanes: 1, tag: self.agent.number() }
    }

    /// Whether two lanes have met at a collective or a barrier since `time`.
    pub(crate) fn have_met(&self, block: &BlockOrder, [one, other]: [usize; 2], time: u32) -> bool {
        time < block.barrier || self.converged.unsynced_lanes(self.event(block, time).of(1 << other), one) == 0
    }

    /// Orders the whole warp after all that `past` covers.
    pub(crate) fn acquire_as_one(&mut self, past: &VectorClock) {
        self.clocks.common.acquired.join(past);
    }

    /// Orders `lanes` after all that `past` covers.
    pub(crate) fn acquire_clock(&mut self, block: &BlockOrder, past: &VectorClock, lanes: Mask, alive: Mask) {
        if alive & !lanes == 0 || block.assumption == Assumption::LanesInStep {
            return self.acquire_as_one(past);
        }
        self.clocks.only(lanes).for_each(|clocks| clocks.acquired.join(past));
    }

    /// `__threadfence()` or `__threadfence_block()`: each lane's next flag will release what is ordered before this
    /// point.
    pub(crate) fn fence(&mut self, block: &mut BlockOrder, scope: Scope, lanes: Mask, alive: Mask) {
        let reaches_device = block.reaches_other_blocks(scope);
        if block.assumption == Assumption::LanesInStep {
            let past = self.past(block, alive, alive);
            return self.clocks.common.fence(&past, reaches_device);
        }
        let (time, common_past) = (block.tick(), self.common_past(block, lanes));
        if alive & !lanes == 0 && self.clocks.are_alike() {
            self.clocks.common.fence(&common_past, reaches_device);
        } else {
            for clocks in self.clocks.only(lanes) {
                clocks.fence(&common_past, reaches_device);
                clocks.fence(&clocks.acquired.clone(), reaches_device);
            }
        }
        for earlier in self.own_fences.iter_mut().filter(|earlier| reaches_device || !earlier.reaches_device) {
            earlier.lanes &= !lanes;
        }
        self.own_fences.retain(|fence| fence.lanes != 0);
        self.own_fences.push(OwnFence { lanes, time, reaches_device });
    }

    /// What the fences of `lanes` cover of their own accesses.
    fn own_fenced(&self, block: &BlockOrder, lanes: Mask, alive: Mask) -> SyncClocks {
        let mut fenced = SyncClocks::default();
        for fence in self.own_fences.iter().filter(|fence| fence.lanes & lanes != 0) {
            let mut own = VectorClock::default();
            self.cover(&mut own, block, fence.lanes & lanes, alive, fence.time);
            fenced.fence(&own, fence.reaches_device);
        }
        fenced
    }

    /// The clocks of `lanes` together, whose fenced parts are what a flag of theirs releases.
    fn releasable(&self, block: &BlockOrder, lanes: Mask, alive: Mask) -> SyncClocks {
        let mut all = self.own_fenced(block, lanes, alive);
        for clocks in self.clocks.of(lanes).chain([&block.clocks]) {
            all.fenced_for_block.join(&clocks.fenced_for_block);
            all.fenced_for_device.join(&clocks.fenced_for_device);
        }
        all
    }

    /// What the fences of `lanes` so far will release to their own block, or to the others of its cluster.
    pub(crate) fn fenced(&self, block: &BlockOrder, lanes: Mask, alive: Mask, leaves_block: bool) -> VectorClock {
        let clocks = self.releasable(block, lanes, alive);
        if leaves_block { clocks.fenced_for_device } else { clocks.fenced_for_block }
    }

    /// One component of all that any of `lanes` has acquired.
    pub(super) fn acquired_time(&self, block: &BlockOrder, key: u64, lanes: Mask) -> u32 {
        self.clocks.of(lanes).fold(block.clocks.acquired.get(key), |time, clocks| time.max(clocks.acquired.get(key)))
    }

    /// What the whole warp has learnt of counters since its block's last barrier.
    pub(crate) fn progress(&self) -> VectorClock {
        self.clocks.common.acquired.progress()
    }

    pub(crate) fn has_fenced(&self, block: &BlockOrder) -> bool {
        let mut all = self.clocks.of(lanes::ALL).chain([&block.clocks]);
        !self.own_fences.is_empty() || all.any(|clocks| !clocks.fenced_for_block.is_empty())
    }

    /// Passes on what earlier fences covered, through a flag that `lanes` just wrote. `device` is
    /// given if other blocks can see the flag.
    pub(crate) fn release(
        &self,
        block: &mut BlockOrder,
        device: Option<&mut ReleaseClocks>,
        flag: u64,
        lanes: Mask,
        alive: Mask,
    ) {
        let clocks = self.releasable(block, lanes, alive);
        block.released.entry(flag).or_default().join(&clocks.fenced_for_block);
        if let Some(device) = device {
            device.entry(flag).or_default().join(&clocks.fenced_for_device);
        }
    }

    /// Any atomic or volatile read acquires. The memory model also asks for a fence after it, but
    /// NVIDIA's own samples leave that out.
    pub(crate) fn acquire(&mut self, block: &BlockOrder, device: &ReleaseClocks, flag: u64, lanes: Mask, alive: Mask) {
        for clock in [&block.released, device].into_iter().filter_map(|released| released.get(&flag)) {
            self.acquire_clock(block, clock, lanes, alive);
        }
    }

    /// The lanes of an earlier access that are not ordered before `lane`'s next one.
    #[inline(always)]
    pub(crate) fn unordered(&self, block: &BlockOrder, record: AccessRecord, lane: usize, was_read: bool) -> Mask {
        let mut lanes = record.lanes;
        if record.block == block.id {
            if record.time < block.barrier {
                return 0;
            } else if record.agent() == self.agent {
                lanes = if was_read { &self.converged } else { &self.synced }.unsynced_lanes(record, lane);
            }
        }
        if lanes == 0 { 0 } else { self.not_acquired(block, record.of(lanes), lane) }
    }

    #[inline(never)]
    fn not_acquired(&self, block: &BlockOrder, record: AccessRecord, lane: usize) -> Mask {
        uncovered(record, |key| self.acquired_time(block, key, 1 << lane))
    }
}
