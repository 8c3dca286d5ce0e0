//! The cluster's barrier, accesses to the shared memory of its other blocks, and a block's exit.
//!
//! A block's shared memory exists only while it runs. So whoever uses it from outside must know that the block has
//! started, and the block must know that each such use, and each copy, is over before it exits.

use super::alike;
use crate::exec::state::{Block, ClusterState, ExecResult, HostThreadState, LaunchContext, PendingUse, WarpExecutor};
use crate::fault::{AsyncFault, AsyncFaultKind, FaultKind};
use crate::lanes::{self, LaneAddresses, Mask};
use crate::memory::SharedStorage;
use crate::program::{Action, AsyncOp, BulkCopy, CopyRoute, Window, remote};
use crate::race::{Counter, Milestone};

const SYNC_BEFORE_EXIT: &str =
    "put cluster.sync(), or barrier.cluster.arrive and barrier.cluster.wait, before the exit";

/// A load, a store or an atomic, for some lanes' addresses in one block.
type BlockAccess<'a, 't, 'm> = dyn FnMut(&mut WarpExecutor<'t, 'm>, &LaneAddresses, Mask) -> ExecResult + 'a;

impl<'t, 'm> WarpExecutor<'t, 'm> {
    pub(super) fn arrive_in_cluster(&mut self, releases: bool, lanes: Mask) -> ExecResult {
        if let Some(lane) = lanes::each(self.async_warp().cluster_arrivals & lanes).next() {
            let why = "a thread runs barrier.cluster.arrive twice, with no barrier.cluster.wait between";
            return Err(self.fault(lane, FaultKind::Illegal(why.into())));
        }
        self.async_warp().cluster_arrivals |= lanes;
        let clock = self.released_clock(lanes, releases, self.context.cluster_blocks > 1);
        self.host.cluster.arriving.join(&clock);
        self.host.cluster.has_changed = true;
        Ok(())
    }

    /// Returns `lanes` if they must wait.
    pub(super) fn await_cluster(&mut self, lanes: Mask) -> Mask {
        let warp = self.async_warp();
        if lanes & !warp.cluster_passes != 0 {
            return self.retry_later(lanes, "every thread of the cluster to run barrier.cluster.arrive");
        }
        warp.cluster_passes &= !lanes;
        warp.cluster_arrivals &= !lanes;
        self.acquire_past(&self.host.cluster.arrived.clone(), lanes);
        0
    }

    /// Whether any lane's address came from `mapa`.
    #[inline(always)]
    pub(crate) fn has_mapped(&self, addresses: &LaneAddresses, lanes: Mask) -> bool {
        self.context.program.maps_addresses
            && lanes::each(lanes).any(|lane| remote::rank_of(addresses.of(lane)).is_some())
    }

    /// Makes an access once for each block that its lanes reach, with that block's shared memory in place of its own.
    #[inline(never)]
    pub(crate) fn in_each_block(
        &mut self,
        addresses: &LaneAddresses,
        lanes: Mask,
        access: &mut BlockAccess<'_, 't, 'm>,
    ) -> ExecResult {
        for lanes in alike(lanes, |lane| remote::rank_of(addresses.of(lane))) {
            let (lead, mut own) = (lanes::first(lanes), addresses.clone());
            let (rank, address) = self.resolve_block(addresses.of(lead), lead)?;
            if address != addresses.of(lead) {
                own.low = addresses.low.map(|low| remote::own(low.into()) as u32);
            }
            if rank != self.block.rank {
                self.note_remote_access(rank, address, lead)?;
            }
            self.visit(rank, &mut |executor| access(executor, &own, lanes))?;
        }
        Ok(())
    }

    /// Runs `work` with the shared memory of the block of this rank in place of the running block's.
    pub(super) fn visit(&mut self, rank: usize, work: &mut dyn FnMut(&mut Self) -> ExecResult) -> ExecResult {
        if rank == self.block.rank {
            return work(self);
        }
        self.host.cluster.members[rank].lent.swap(self.block);
        self.host.cluster.visited = Some(rank);
        let result = work(self);
        self.host.cluster.visited = None;
        self.host.cluster.members[rank].lent.swap(self.block);
        result
    }

    /// The rank of the block that an address is in, and the address as that block would give it.
    pub(super) fn resolve_block(&self, address: u64, lane: usize) -> ExecResult<(usize, u64)> {
        match remote::rank_of(address).filter(|_| self.context.program.maps_addresses) {
            Some(rank) => self.require_rank(rank, lane).map(|rank| (rank, remote::own(address))),
            None => Ok((self.block.rank, address)),
        }
    }

    pub(super) fn require_rank(&self, rank: u32, lane: usize) -> ExecResult<usize> {
        let blocks = self.context.cluster_blocks;
        if rank < blocks {
            return Ok(rank as usize);
        }
        let headline = format!("there is no block of rank {rank} in a cluster of {blocks}");
        let advice =
            "check the rank or the multicast mask, and that the launch or __cluster_dims__ gives the cluster's size";
        Err(self.async_fault(lane, AsyncFault::new(AsyncFaultKind::AbsentBlock, "used", headline, advice)))
    }

    /// Whether the current instruction names the state space `.shared` or `.shared::cta`.
    fn is_for_own_block(&self) -> bool {
        let program = self.context.program;
        let address = match &program.ops[self.pc as usize].action {
            Action::Load(access) | Action::Store(access) => &access.address,
            Action::Atomic(atomic) => &atomic.address,
            Action::Async(operation) => match &**operation {
                AsyncOp::Mbarrier(address, _) => address,
                _ => return false,
            },
            _ => return false,
        };
        address.window == Window::Shared && !program.cluster_accesses.contains(&self.pc)
    }

    /// An access to another block, which is over once the instruction is.
    pub(super) fn note_remote_access(&mut self, rank: usize, address: u64, lane: usize) -> ExecResult {
        if self.is_for_own_block() {
            let what = format!("a shared::cta instruction is given an address in the block of rank {rank}");
            return Err(self.fault(lane, FaultKind::Illegal(what + ": an address from mapa needs .shared::cluster")));
        }
        let done = self.warp.order.mark(&mut self.block.order, Counter::Reached(self.warp.index));
        self.note_use(rank, address, done, lane)
    }

    /// The shared memory of the block of this rank is in use until `done`.
    pub(super) fn note_use(&mut self, rank: usize, address: u64, done: Milestone, lane: usize) -> ExecResult {
        let member = &self.host.cluster.members[rank];
        let has_started = rank == self.block.rank || self.knows(Milestone::new(member.id, Counter::Started, 1));
        if has_started && member.exit.is_none() {
            let by = self.record(1 << lane);
            self.host.cluster.members[rank].uses.insert(done.key, PendingUse { done, by, address });
            return Ok(());
        }
        let (when, advice) = match has_started {
            true => ("has exited", SYNC_BEFORE_EXIT),
            false => (
                "may not have started",
                "put cluster.sync(), or barrier.cluster.arrive and barrier.cluster.wait, before the first use",
            ),
        };
        let place = self.place_at(address, 1, lane);
        let headline = format!("{place} is used in the block of rank {rank}, which {when}");
        let fault = AsyncFault::new(AsyncFaultKind::AbsentBlock, "used", headline, advice).on(place);
        Err(self
            .async_fault(lane, fault.with("exit", member.exit.filter(|_| has_started).map(|exit| self.site_of(exit)))))
    }

    /// At an `exit`, or the kernel's `ret`.
    pub(crate) fn note_exit(&mut self, lanes: Mask) {
        if self.context.is_watched {
            self.member().last_exit = self.record(lanes);
        }
    }

    fn exit_too_early(&self, PendingUse { by, address, .. }: PendingUse) -> AsyncFault {
        let route = match &self.context.program.ops[by.pc() as usize].action {
            Action::Async(operation) => match &**operation {
                AsyncOp::Copy(BulkCopy { route, .. }) => Some(route),
                _ => None,
            },
            _ => None,
        };
        let place = self.place_at(address, 1, 0);
        let (kind, role, user, advice) = match route {
            Some(CopyRoute::ToGlobal { .. }) => {
                let advice = "put cp.async.bulk.commit_group and cp.async.bulk.wait_group.read 0 before the exit";
                (AsyncFaultKind::MissingWait, "copy", "a copy", advice)
            }
            Some(_) => {
                let advice = "wait for the copy with mbarrier.try_wait before the exit; if its mbarrier is another block's, follow that block's wait with cluster.sync()";
                (AsyncFaultKind::MissingWait, "copy", "a copy", advice)
            }
            None => (AsyncFaultKind::AbsentBlock, "used", "another block", SYNC_BEFORE_EXIT),
        };
        let headline = format!("a block exits while {user} may still use {place} in its shared memory");
        AsyncFault::new(kind, "exit", headline, advice).with(role, self.site_of(by)).on(place)
    }
}

impl Block {
    /// Starts as one of several blocks of a cluster. Each warp knows that its own block is running, and passes that on
    /// with all else that it knows.
    pub(crate) fn join_cluster(&mut self, context: &LaunchContext) {
        self.state.order.has_peers = true;
        if context.program.maps_addresses {
            self.state.shared.iter_mut().for_each(SharedStorage::distribute);
        }
        let started = Milestone::new(self.state.order.id, Counter::Started, 1);
        self.warps.iter_mut().for_each(|warp| warp.order.learn(started));
    }

    /// Once its last thread has exited.
    pub(crate) fn check_exit(&mut self, context: &LaunchContext, host: &mut HostThreadState) -> ExecResult {
        let mut executor = self.executor(context, host, 0);
        executor.require_registers_alike()?;
        executor.note_order_of_wait_and_trigger();
        executor.note_untaken_paths();
        let member = &mut host.cluster.members[self.state.rank];
        let exit = *member.exit.insert(member.last_exit);
        let is_over =
            |pending: &&PendingUse| self.warps.iter().any(|warp| warp.order.knows(&self.state.order, pending.done));
        let Some(&pending) = member.uses.values().find(|pending| !is_over(pending)) else { return Ok(()) };
        let executor = self.executor(context, host, 0);
        let mut fault = executor.async_fault(0, executor.exit_too_early(pending));
        fault.site = executor.site_of(exit);
        executor.raise(fault)
    }
}

impl ClusterState {
    /// Completes the cluster's barrier if every thread that has not exited has arrived.
    pub(crate) fn update_barrier(&mut self, blocks: &[Block]) {
        let warps =
            || self.members.iter().zip(blocks).flat_map(|(member, block)| member.warps.iter().zip(&block.warps));
        let is_complete =
            warps().all(|(state, warp)| warp.alive & !(state.cluster_arrivals & !state.cluster_passes) == 0);
        if is_complete && warps().any(|(_, warp)| warp.alive != 0) {
            self.arrived = self.arriving.clone();
            self.members
                .iter_mut()
                .flat_map(|member| &mut member.warps)
                .for_each(|warp| warp.cluster_passes = warp.cluster_arrivals);
            self.has_changed = true;
        }
    }
}
