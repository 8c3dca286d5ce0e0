//! The life of an `mbarrier` and its counts. [`phases`](super::phases) has its waits, and the rules of its phases.

use super::{CLOCK_STEPS, alike};
use crate::exec::memory::Payload;
use crate::exec::state::{ACCESS_STEPS, AccessMode, ExecResult, FaultAt, Mbarrier, Origin, WarpExecutor};
use crate::fault::{AccessKind, AsyncFault, AsyncFaultKind, Place, Space};
use crate::lanes::{self, LANES, LaneAddresses, Mask};
use crate::program::{Address, Arrival, MbarrierOp, SHARED_OFFSET_MASK, remote};
use crate::race::{Agent, Counter, Effect, Milestone, Performer, VectorClock};

const BYTES: u32 = 8;

/// Where an `mbarrier` is: the rank of its block, and its address as that block would give it.
#[derive(Debug, Clone, Copy)]
pub(super) struct MbarrierId {
    pub rank: usize,
    pub address: u64,
}

impl MbarrierId {
    fn offset(self) -> u32 {
        self.address as u32 & SHARED_OFFSET_MASK
    }
}

impl WarpExecutor<'_, '_> {
    pub(super) fn mbarrier(&mut self, address: &Address, operation: MbarrierOp, lanes: Mask) -> ExecResult {
        let addresses = self.addresses(address, lanes)?;
        self.block.steps += ACCESS_STEPS;
        alike(lanes, |lane| addresses.of(lane)).try_for_each(|lanes| {
            let lead = lanes::first(lanes);
            let id = self.locate_mbarrier(addresses.of(lead), lead)?;
            self.require_reachable(id, operation, lead)?;
            if !matches!(operation, MbarrierOp::Init { .. }) {
                self.require_initialised(id, lanes)?;
            }
            self.apply_to_mbarrier(id, operation, lanes)
        })
    }

    fn apply_to_mbarrier(&mut self, id: MbarrierId, operation: MbarrierOp, lanes: Mask) -> ExecResult {
        let mut each = lanes::each(lanes);
        match operation {
            MbarrierOp::Init { count } => self.initialise(id, self.operand(count, lanes::first(lanes))?, lanes),
            MbarrierOp::Invalidate => self.invalidate(id, lanes),
            MbarrierOp::ExpectBytes(bytes) | MbarrierOp::CompleteBytes(bytes) => {
                self.release_through(id, lanes, false);
                each.try_for_each(|lane| {
                    match operation {
                        MbarrierOp::ExpectBytes(_) => {
                            self.expect_without_arriving(id, self.operand(bytes, lane)?, lane)
                        }
                        _ => self.deliver_bytes(id, self.operand(bytes, lane)?, lane),
                    }?;
                    self.complete_phase_if_due(id, lane)
                })
            }
            MbarrierOp::Arrive(arrival) => {
                self.release_through(id, lanes, arrival.releases);
                if !arrival.releases {
                    self.async_warp().last_relaxed = Some(self.record(lanes));
                }
                let mut tokens = [0; LANES];
                each.try_for_each(|lane| self.arrive_at(id, arrival, lane).map(|token| tokens[lane] = token))?;
                self.warp.registers.set_wide(arrival.token, &tokens, lanes);
                Ok(())
            }
            MbarrierOp::ArriveAfterCopies { counts } => {
                self.track_copies(id, lanes)?;
                each.try_for_each(|lane| {
                    if !counts {
                        return self.note_expectation(id, lane);
                    }
                    self.count_arrivals(id, 1, lane)?;
                    self.complete_phase_if_due(id, lane)
                })
            }
            MbarrierOp::Wait { phase, acquires, done } => self.test_phase(id, phase, acquires, done, lanes),
        }
    }

    pub(super) fn locate_mbarrier(&mut self, address: u64, lane: usize) -> ExecResult<MbarrierId> {
        let (rank, address) = self.resolve_block(address, lane)?;
        if self.place_at(address, BYTES, lane).space != Space::Shared {
            let (headline, advice) = ("it is not in shared memory".into(), "declare it __shared__");
            return Err(
                self.async_fault(lane, AsyncFault::new(AsyncFaultKind::InvalidMbarrier, "used", headline, advice))
            );
        }
        self.find_one(address, BYTES, lane, AccessKind::Atomic)?;
        Ok(MbarrierId { rank, address })
    }

    /// Only arrivals that return nothing, and counts of bytes, may go to another block.
    fn require_reachable(&mut self, id: MbarrierId, operation: MbarrierOp, lane: usize) -> ExecResult {
        match operation {
            _ if id.rank == self.block.rank => Ok(()),
            MbarrierOp::Arrive(_) | MbarrierOp::ExpectBytes(_) | MbarrierOp::CompleteBytes(_) => {
                self.note_remote_access(id.rank, id.address, lane)
            }
            _ => {
                let why = "is in another block, where a thread may only arrive or count bytes";
                Err(self.invalid_mbarrier(id, lane, why, "give this instruction the block's own address, with no mapa"))
            }
        }
    }

    /// The barrier, which [`require_initialised`](Self::require_initialised) has found.
    pub(super) fn barrier(&self, id: MbarrierId) -> &Mbarrier {
        &self.host.cluster.members[id.rank].mbarriers[&id.offset()]
    }

    pub(super) fn barrier_mut(&mut self, id: MbarrierId) -> &mut Mbarrier {
        self.host.cluster.members[id.rank].mbarriers.entry(id.offset()).or_default()
    }

    /// A fault whose headline is the barrier's name and then `what`.
    pub(super) fn mbarrier_fault(
        &self,
        kind: AsyncFaultKind,
        id: MbarrierId,
        action: &str,
        what: impl AsRef<str>,
        advice: impl Into<String>,
    ) -> AsyncFault {
        let place: Place = self.place_at(id.address, BYTES, 0);
        let block =
            if id.rank == self.block.rank { String::new() } else { format!(" of the block of rank {}", id.rank) };
        AsyncFault::new(kind, action, format!("{place}{block} {}", what.as_ref()), advice).on(place)
    }

    fn invalid_mbarrier(&self, id: MbarrierId, lane: usize, what: impl AsRef<str>, advice: &str) -> Box<FaultAt> {
        let known = self.host.cluster.members[id.rank].mbarriers.get(&id.offset());
        let fault = self
            .mbarrier_fault(AsyncFaultKind::InvalidMbarrier, id, "used", what, advice)
            .with("initialised", known.map(|barrier| self.site_of(barrier.initialised)))
            .with("invalidated", known.and_then(|barrier| Some(self.site_of(barrier.invalidated?))));
        self.async_fault(lane, fault)
    }

    pub(super) fn require_initialised(&self, id: MbarrierId, lanes: Mask) -> ExecResult {
        let advice = match id.rank == self.block.rank {
            true => "run mbarrier.init first, and then a __syncthreads()",
            false => "run mbarrier.init first, and then fence.mbarrier_init and barrier.cluster, or cluster.sync()",
        };
        let lead = lanes::first(lanes);
        let init = match self.host.cluster.members[id.rank].mbarriers.get(&id.offset()) {
            None => return Err(self.invalid_mbarrier(id, lead, "is used before any mbarrier.init", advice)),
            Some(Mbarrier { invalidated: Some(_), .. }) => {
                let advice = "invalidate it, or copy over it, only after its last use, or run mbarrier.init again";
                return Err(self.invalid_mbarrier(id, lead, "is used after mbarrier.inval, or a copy over it", advice));
            }
            Some(barrier) => barrier.initialised,
        };
        let Agent::Warp(warp) = init.agent();
        let is_unordered =
            |&lane: &usize| self.warp.order.unordered(&self.block.order, init, lane, false) == init.lanes;
        let is_fenced = || {
            let is_own = (init.block, warp) == (self.block.order.id, self.warp.index);
            let fence = Milestone::new(init.block, Counter::InitFence(warp), init.time + 1);
            // A warp knows of its own fence at once, but only a barrier takes that to its other lanes.
            if is_own { self.host.cluster.arrived.has_reached(fence) } else { self.knows(fence) }
        };
        match lanes::each(lanes).find(is_unordered) {
            Some(lane) if !is_fenced() => {
                Err(self.invalid_mbarrier(id, lane, "is used, and nothing orders that after its mbarrier.init", advice))
            }
            _ => Ok(()),
        }
    }

    fn initialise(&mut self, id: MbarrierId, count: u32, lanes: Mask) -> ExecResult {
        let lane = lanes::first(lanes);
        let now = self.record(lanes);
        let valid = self.member().mbarriers.get(&id.offset()).filter(|barrier| barrier.invalidated.is_none());
        if valid.is_some_and(|barrier| barrier.is_as_initialised(count, now)) {
            // Triton's warp specialisation repeats an init, which changes nothing.
            return Ok(());
        } else if valid.is_some() {
            let advice = "let one thread initialise it once, or run mbarrier.inval before the second mbarrier.init";
            return Err(self.invalid_mbarrier(id, lane, "is initialised again while it is valid", advice));
        } else if !(1..=Mbarrier::MAX_COUNT).contains(&count) {
            let what = format!("is given a count of {count}, which must be from 1 to {}", Mbarrier::MAX_COUNT);
            return Err(self.invalid_mbarrier(id, lane, what, "give mbarrier.init the number of arrivals in a phase"));
        }
        // Its bytes are opaque, so they are undefined once it has been invalidated.
        let regs = self.warp.registers.spare();
        regs[..2].iter().for_each(|&reg| self.warp.registers.mark(reg, lane, !0, Origin::UNKNOWN));
        self.store_to(&LaneAddresses::uniform(id.address), Payload::plain(&regs, BYTES), 1 << lane)?;
        let mode = AccessMode { performer: Performer::Mbarrier, effect: Effect::Write, proxy: None };
        self.access_shared(id.rank, mode, 1 << lane, &mut std::iter::once((id.address, BYTES)))?;
        let (block, initialised) = (self.block.order.id, self.record(lanes));
        let barrier = self.barrier_mut(id);
        *barrier = Mbarrier {
            block,
            offset: id.offset(),
            initialised,
            completed: barrier.completed,
            first_phase: barrier.completed,
            expected_arrivals: count,
            pending_arrivals: count,
            ..Mbarrier::default()
        };
        Ok(())
    }

    fn invalidate(&mut self, id: MbarrierId, lanes: Mask) -> ExecResult {
        if let Some(&(_, wait)) = self.barrier(id).waits.iter().find(|(reached, _)| !self.knows(*reached)) {
            let (what, advice) =
                ("is invalidated while a thread may still wait on it", "put a __syncthreads() before mbarrier.inval");
            let fault = self.mbarrier_fault(AsyncFaultKind::InvalidMbarrier, id, "invalidated", what, advice);
            return Err(self.async_fault(lanes::first(lanes), fault.with("wait", self.site_of(wait))));
        }
        self.barrier_mut(id).invalidated = Some(self.record(lanes));
        self.member().shadow.forget(id.offset(), BYTES);
        Ok(())
    }

    /// What `lanes` pass on. A relaxed operation orders no memory, beyond what an earlier fence covered.
    pub(super) fn released_clock(&mut self, lanes: Mask, releases: bool, leaves_block: bool) -> VectorClock {
        self.block.steps += CLOCK_STEPS;
        let past = self.warp.order.past(&mut self.block.order, lanes, self.warp.alive);
        if releases {
            return past;
        }
        let mut clock = self.warp.order.fenced(&self.block.order, lanes, self.warp.alive, leaves_block);
        clock.join(&past.progress());
        clock
    }

    pub(super) fn release_through(&mut self, id: MbarrierId, lanes: Mask, releases: bool) {
        let clock = self.released_clock(lanes, releases, id.rank != self.block.rank);
        self.barrier_mut(id).current.released.join(&clock);
        self.host.cluster.has_changed = true;
    }

    /// Returns the token: the parity and the number of the phase, and the arrivals that were pending.
    fn arrive_at(&mut self, id: MbarrierId, arrival: Arrival, lane: usize) -> ExecResult<u64> {
        let count = self.operand(arrival.count, lane)?;
        if count == 0 {
            return Err(self.invalid_mbarrier(
                id,
                lane,
                "gets an arrival with a count of 0",
                "skip the arrival instead",
            ));
        }
        if let Some(bytes) = arrival.bytes {
            self.expect_bytes(id, self.operand(bytes, lane)?, lane)?;
        }
        let (phase, pending) = (self.barrier(id).phase(), self.barrier(id).pending_arrivals);
        self.count_arrivals(id, count, lane)?;
        let barrier = self.barrier_mut(id);
        barrier.expected_arrivals -= if arrival.drops { count.min(barrier.expected_arrivals) } else { 0 };
        if barrier.is_complete() && !arrival.may_complete {
            let what = "completes its phase at an arrival marked .noComplete";
            return Err(self.invalid_mbarrier(id, lane, what, "make the last arrival an ordinary one"));
        }
        self.complete_phase_if_due(id, lane)?;
        Ok(lanes::join(pending, phase.rotate_right(1)))
    }

    fn count_arrivals(&mut self, id: MbarrierId, count: u32, lane: usize) -> ExecResult {
        self.require_current_phase(id, lane)?;
        let pending = self.barrier(id).pending_arrivals;
        if count > pending {
            return Err(self.too_many_arrivals(id, count, lane));
        }
        let record = self.record(1 << lane);
        let loose = self.barrier(id).current.loose_expectation.filter(|&it| !self.follows(it, lane));
        let barrier = self.barrier_mut(id);
        barrier.pending_arrivals = pending - count;
        (barrier.current.last_arrival, barrier.current.loose_expectation) = (Some(record), loose);
        Ok(())
    }

    #[cold]
    fn too_many_arrivals(&self, id: MbarrierId, count: u32, lane: usize) -> Box<FaultAt> {
        let barrier = self.barrier(id);
        let pending = barrier.pending_arrivals;
        let what = format!("gets more arrivals than its phase expects: {count} came, and {pending} were left");
        // With no arrivals left, the phase lacks only its bytes.
        let advice = match pending {
            0 => {
                "if this arrival belongs to the next phase, an mbarrier.try_wait for the stage to be free is missing \
                 before it, or has the wrong parity; otherwise give mbarrier.init the number of arrivals in a phase"
            }
            _ => "give mbarrier.init the number of arrivals in a phase",
        };
        let fault = self
            .mbarrier_fault(AsyncFaultKind::InvalidMbarrier, id, "arrival", what, advice)
            .with("initialised", self.site_of(barrier.initialised))
            .with("earlier arrival", barrier.current.last_arrival.map(|it| self.site_of(it)));
        self.async_fault(lane, fault)
    }

    fn expect_without_arriving(&mut self, id: MbarrierId, bytes: u32, lane: usize) -> ExecResult {
        if bytes > 0 {
            self.note_expectation(id, lane)?;
        }
        self.expect_bytes(id, bytes, lane)
    }

    fn expect_bytes(&mut self, id: MbarrierId, bytes: u32, lane: usize) -> ExecResult {
        self.require_current_phase(id, lane)?;
        let record = self.record(1 << lane);
        let phase = &mut self.barrier_mut(id).current;
        (phase.expected_bytes, phase.last_expectation) = (phase.expected_bytes + u64::from(bytes), Some(record));
        self.require_byte_count_in_range(id, lane)
    }

    /// PTX's complete-tx operation. The caller then completes the phase, if that is due.
    pub(super) fn deliver_bytes(&mut self, id: MbarrierId, bytes: u32, lane: usize) -> ExecResult {
        self.require_phase_for_copy(id, bytes, lane)?;
        let record = self.record(1 << lane);
        let phase = &mut self.barrier_mut(id).current;
        (phase.copied_bytes, phase.last_copy) = (phase.copied_bytes + u64::from(bytes), Some(record));
        self.require_byte_count_in_range(id, lane)
    }

    fn require_byte_count_in_range(&self, id: MbarrierId, lane: usize) -> ExecResult {
        let phase = &self.barrier(id).current;
        match phase.expected_bytes.abs_diff(phase.copied_bytes) {
            bytes if bytes <= Mbarrier::MAX_COUNT.into() => Ok(()),
            bytes => {
                let what = format!("would count {bytes} bytes, and can count only {}", Mbarrier::MAX_COUNT);
                let advice = "give expect_tx the bytes that this phase's copies bring";
                Err(self.async_fault(
                    lane,
                    self.mbarrier_fault(AsyncFaultKind::WrongByteCount, id, "counted", what, advice),
                ))
            }
        }
    }

    /// Finishes the lanes' `cp.async` copies, so that only whoever waits on the barrier, or for the copies, knows it.
    fn track_copies(&mut self, id: MbarrierId, lanes: Mask) -> ExecResult {
        let pending = self.warp.copies.pending.iter();
        let copies: Vec<_> = pending.map(|copy| (copy.pc, copy.lanes & lanes, copy.to.clone(), copy.bytes)).collect();
        self.await_copies(None, lanes)?;
        let done = self.block.order.mark(Counter::Copies(self.warp.index));
        let tracking_at = self.pc;
        for (pc, lanes, to, bytes) in copies {
            self.pc = pc;
            for lane in lanes::each(lanes) {
                let (record, offset) = (self.record(1 << lane), remote::own(to.of(lane)) as u32 & SHARED_OFFSET_MASK);
                self.member().shadow.postpone(record, done, offset, bytes);
            }
        }
        self.pc = tracking_at;
        self.async_warp().has_tracked_copies = true;
        self.release_through(id, lanes, true);
        let released = &mut self.barrier_mut(id).current.released;
        [done, done.visible()].into_iter().for_each(|milestone| released.reach(milestone));
        Ok(())
    }

    /// After a `cp.async.wait_group` or `wait_all`, which also covers the copies that an `mbarrier` tracks.
    pub(crate) fn note_copies_awaited(&mut self) {
        if self.context.is_watched && self.async_warp().has_tracked_copies {
            let done = self.warp.order.mark(&mut self.block.order, Counter::Copies(self.warp.index));
            self.warp.order.learn(done.visible());
        }
    }
}
