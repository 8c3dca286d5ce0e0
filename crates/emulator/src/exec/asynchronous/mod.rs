//! Asynchronous work: `mbarrier`s, bulk and tensor copies, the reads of `wgmma`, clusters and dependent launches.
//!
//! A copy moves its data and signals its `mbarrier` as soon as it is issued. That is one legal order, and the kindest,
//! so nothing here relies on it: every check asks what a thread *knows* to be complete, through the waits that happen
//! before it. A fault is therefore found whether or not this order of warps would show it.

mod bulk;
mod cluster;
mod dependent;
mod hazards;
mod mbarrier;
mod phases;
mod product;
mod register_pool;
mod stall;
mod tensor_map;
mod tile;
mod transfer;

pub(crate) use stall::diagnose_stall;

use crate::exec::state::{AsyncWarp, ExecResult, FaultAt, GroupState, Member, WaitSubject, Waiting, WarpExecutor};
use crate::fault::{AsyncFault, FaultKind, Use};
use crate::lanes::{self, Mask, Register};
use crate::program::AsyncOp;
use crate::race::{AccessRecord, Counter, CurrentAccess, Milestone, VectorClock};

/// The steps that work on vector clocks counts for, so that the step limit tracks time.
const CLOCK_STEPS: u64 = 128;

impl WarpExecutor<'_, '_> {
    /// Returns the lanes that must wait, and run the operation again.
    pub(crate) fn step_async(&mut self, operation: &AsyncOp, lanes: Mask) -> ExecResult<Mask> {
        match *operation {
            AsyncOp::Mbarrier(ref address, operation) => self.mbarrier(address, operation, lanes)?,
            AsyncOp::Copy(ref copy) => self.bulk_copies(copy, lanes)?,
            AsyncOp::CommitBulkGroup => self.commit_bulk_group(lanes),
            AsyncOp::AwaitBulkGroups { pending, only_reads } => self.await_bulk_groups(pending, only_reads, lanes),
            AsyncOp::ProxyFence(proxy) => {
                self.block.steps += CLOCK_STEPS;
                self.warp.order.fence_proxy(&mut self.block.order, proxy, lanes, self.warp.alive)
            }
            AsyncOp::ReleaseMaps => self.warp.order.release_maps(&mut self.block.order, lanes, self.warp.alive),
            AsyncOp::AcquireMap(ref address) => self.acquire_map(address, lanes)?,
            AsyncOp::InitFence => _ = self.warp.order.mark(&mut self.block.order, Counter::InitFence(self.warp.index)),
            AsyncOp::AcquireFence => {
                let unacquired = self.async_warp().unacquired.clone();
                self.acquire_past(&unacquired, lanes);
            }
            AsyncOp::ClusterArrive { releases } => self.arrive_in_cluster(releases, lanes)?,
            AsyncOp::ClusterWait => return Ok(self.await_cluster(lanes)),
            AsyncOp::AwaitGrid => self.await_earlier_grid(lanes),
            AsyncOp::LaunchDependents => self.launch_dependents(lanes),
            AsyncOp::SetRegisters { count, increases } => return self.set_registers(count, increases, lanes),
        }
        Ok(0)
    }

    /// Makes `lanes` run the current operation again in the next round, and returns them. If nothing else can run
    /// either, that is a deadlock in which they wait for `subject`.
    pub(crate) fn retry_later(&mut self, lanes: Mask, subject: &'static str) -> Mask {
        self.note_waiting(lanes, WaitSubject::Other(subject));
        self.warp.park(self.pc, lanes, GroupState::Yielded);
        lanes
    }

    /// A lane at an `mbarrier` stands for its warp, since the other lanes mostly wait for that one.
    fn note_waiting(&mut self, lanes: Mask, subject: WaitSubject) {
        let (pc, waiting) = (self.pc, &mut self.async_warp().waiting);
        if matches!(subject, WaitSubject::Mbarrier(_)) || waiting.is_none() {
            *waiting = Some(Waiting { pc, lane: lanes::first(lanes), subject });
        }
    }

    /// Orders `lanes` after all that `past` covers.
    fn acquire_past(&mut self, past: &VectorClock, lanes: Mask) {
        self.block.steps += CLOCK_STEPS;
        self.warp.order.acquire_clock(&self.block.order, past, lanes, self.warp.alive);
    }

    /// After `lanes` have waited for a milestone.
    fn learn(&mut self, milestone: Milestone, lanes: Mask) {
        let mut past = VectorClock::default();
        past.reach(milestone);
        self.acquire_past(&past, lanes);
    }

    fn member(&mut self) -> &mut Member {
        &mut self.host.cluster.members[self.block.rank]
    }

    fn async_warp(&mut self) -> &mut AsyncWarp {
        &mut self.host.cluster.members[self.block.rank].warps[self.warp.index as usize]
    }

    /// The current instruction, as run by `lanes`.
    fn record(&self, lanes: Mask) -> AccessRecord {
        CurrentAccess::new(&self.block.order, &self.warp.order, self.pc, false, None, false).record.of(lanes)
    }

    fn knows(&self, milestone: Milestone) -> bool {
        self.warp.order.knows(&self.block.order, milestone)
    }

    /// One lane's value of an operand that must be defined.
    fn operand(&self, reg: Register, lane: usize) -> ExecResult<u32> {
        self.require_defined(reg, 1 << lane, Use::Address)?;
        Ok(self.warp.registers.get(reg)[lane])
    }

    #[cold]
    fn async_fault(&self, lane: usize, fault: AsyncFault) -> Box<FaultAt> {
        self.fault(lane, FaultKind::Asynchronous(Box::new(fault)))
    }
}

/// Splits lanes into those that have the same key, lowest first.
fn alike<K: PartialEq>(mut lanes: Mask, key: impl Fn(usize) -> K) -> impl Iterator<Item = Mask> {
    std::iter::from_fn(move || {
        let first = key(lanes::each(lanes).next()?);
        let group = lanes::each(lanes).filter(|&lane| key(lane) == first).fold(0, |group, lane| group | 1 << lane);
        lanes &= !group;
        Some(group)
    })
}
