//! The state that the blocks of a cluster share, and that of their asynchronous work. A launch with neither has none.

use std::collections::{BTreeMap, HashMap};

use super::{BlockState, GridControl, LaunchContext, Mbarrier, Origin, coordinates};
use crate::lanes::{LANES, LaneValues, Mask};
use crate::memory::SharedStorage;
use crate::program::{ClusterRegister, Pc, Proxy};
use crate::race::{AccessRecord, AsyncShadow, Effect, Milestone, Performer, VectorClock};

/// The warps of a warpgroup.
pub(crate) const WARPGROUP_WARPS: usize = 4;

/// The registers of a multiprocessor.
const REGISTERS: u32 = 1 << 16;

/// What a cluster's blocks can reach of one another.
#[derive(Default)]
pub(crate) struct ClusterState {
    /// By rank.
    pub members: Vec<Member>,
    /// What the arrivals at the cluster's barrier have released, and what those of its last completed round had.
    pub arriving: VectorClock,
    pub arrived: VectorClock,
    /// The rank of the block whose shared memory stands in for the running block's own, during an access to it.
    pub visited: Option<usize>,
    /// Set while a copy reaches global memory through ordinary loads and stores.
    pub copying: Option<AccessMode>,
    /// Whether anything that threads wait for has changed in this round.
    pub has_changed: bool,
    /// The rounds since anything did, or since a warp did more than wait.
    pub idle_rounds: u32,
}

/// How the checks of asynchronous work see an access.
#[derive(Debug, Clone, Copy)]
pub(crate) struct AccessMode {
    pub performer: Performer,
    pub effect: Effect,
    /// The proxy that it goes through, if that takes a fence.
    pub proxy: Option<Proxy>,
}

/// One block's part of that state.
pub(crate) struct Member {
    /// Its [`BlockOrder::id`](crate::race::BlockOrder::id).
    pub id: u32,
    /// Its shared memory, while another block of the cluster runs.
    pub lent: LentMemory,
    pub shadow: AsyncShadow,
    /// By offset in shared memory.
    pub mbarriers: BTreeMap<u32, Mbarrier>,
    pub warps: Vec<AsyncWarp>,
    /// For each warpgroup, how far its warps knew counters to have come when they issued their products.
    pub product_progress: Vec<VectorClock>,
    /// For each counter, the last use of its shared memory that it must see finished before it exits.
    pub uses: BTreeMap<u64, PendingUse>,
    /// The registers, for each lane of a warp, that `setmaxnreg` has given back and not taken again.
    pub spare_registers: u32,
    /// By a tensor map's address, the writes that its threads have acquired for that map.
    pub acquired_maps: BTreeMap<u64, VectorClock>,
    pub grid_control: GridControl,
    /// Its last instruction, once it has exited.
    pub exit: Option<AccessRecord>,
    /// The instruction at which its last threads so far have exited.
    pub last_exit: AccessRecord,
}

/// A block's shared memory, apart from the block.
#[derive(Default)]
pub(crate) struct LentMemory {
    pub shared: Vec<SharedStorage>,
    origins: HashMap<(u64, u32), Origin>,
    updates: HashMap<u64, AccessRecord>,
}

impl LentMemory {
    pub(crate) fn swap(&mut self, block: &mut BlockState) {
        std::mem::swap(&mut self.shared, &mut block.shared);
        std::mem::swap(&mut self.origins, &mut block.origins);
        std::mem::swap(&mut self.updates, &mut block.updates);
    }
}

/// A copy, or an access by another block, that uses a block's shared memory until `done`.
#[derive(Clone, Copy)]
pub(crate) struct PendingUse {
    pub done: Milestone,
    pub by: AccessRecord,
    pub address: u64,
}

/// A warp's asynchronous work, and what it waits for.
#[derive(Default)]
pub(crate) struct AsyncWarp {
    /// The bulk groups that each lane has committed, and the lanes that have put a copy in one.
    pub bulk_groups: LaneValues,
    pub has_copied: Mask,
    /// The `wgmma` products that it has issued.
    pub products: u32,
    /// Whether an `mbarrier` tracks any of its `cp.async` copies.
    pub has_tracked_copies: bool,
    /// What its relaxed waits would have acquired, which its next fence does.
    pub unacquired: VectorClock,
    pub failed_waits: Vec<FailedWait>,
    /// Its last relaxed arrival or wait at an `mbarrier`.
    pub last_relaxed: Option<AccessRecord>,
    /// Its lanes that have arrived at the cluster's barrier and not yet waited, and those of them whose round is over.
    pub cluster_arrivals: Mask,
    pub cluster_passes: Mask,
    /// The registers that each of its threads may have, and the last `setmaxnreg` that changed them.
    pub registers: u32,
    pub last_register_change: Option<AccessRecord>,
    /// Set if it found that it must wait in this round.
    pub waiting: Option<Waiting>,
}

/// A wait for an `mbarrier` that was made to return false, as it may on a GPU, though its phase was complete.
pub(crate) struct FailedWait {
    pub pc: Pc,
    pub has_passed_since: bool,
}

/// A thread that cannot go on.
#[derive(Clone, Copy)]
pub(crate) struct Waiting {
    pub pc: Pc,
    pub lane: usize,
    pub subject: WaitSubject,
}

/// What a thread waits for.
#[derive(Clone, Copy)]
pub(crate) enum WaitSubject {
    /// The current phase of the `mbarrier` at this address.
    Mbarrier(u64),
    /// In words that follow "waits for".
    Other(&'static str),
}

impl ClusterState {
    /// Starts a cluster of the blocks with these [ids](Member::id).
    pub(crate) fn restart(&mut self, context: &LaunchContext, ids: impl Iterator<Item = u32>) {
        let mut shadows: Vec<_> = self.members.drain(..).map(|member| member.shadow).collect();
        shadows.iter_mut().for_each(AsyncShadow::clear);
        let member = |id| Member::new(context, id, shadows.pop().unwrap_or_else(AsyncShadow::for_shared));
        *self = Self { members: ids.map(member).collect(), ..Self::default() };
    }
}

impl Member {
    fn new(context: &LaunchContext, id: u32, shadow: AsyncShadow) -> Self {
        let warps = (context.block_threads as usize).div_ceil(LANES);
        // The most that ptxas can give a block of this size, which is what it gives one that uses `setmaxnreg`.
        let registers = (REGISTERS / (warps * LANES) as u32 / 8 * 8).min(256);
        Self {
            id,
            lent: LentMemory::default(),
            shadow,
            mbarriers: BTreeMap::new(),
            warps: (0..warps).map(|_| AsyncWarp { registers, ..AsyncWarp::default() }).collect(),
            product_progress: vec![VectorClock::default(); warps.div_ceil(WARPGROUP_WARPS)],
            uses: BTreeMap::new(),
            spare_registers: 0,
            acquired_maps: BTreeMap::new(),
            grid_control: GridControl::default(),
            exit: None,
            last_exit: AccessRecord::default(),
        }
    }
}

impl LaunchContext<'_> {
    fn cluster_counts(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.launch.grid[axis] / self.cluster_size[axis])
    }

    /// The linear index in the grid of a cluster's block.
    pub(crate) fn block_of(&self, cluster: u32, rank: u32) -> u32 {
        if self.cluster_blocks == 1 {
            return cluster;
        }
        let (cluster, within) = (coordinates(cluster, self.cluster_counts()), coordinates(rank, self.cluster_size));
        linear(std::array::from_fn(|axis| cluster[axis] * self.cluster_size[axis] + within[axis]), self.launch.grid)
    }

    /// A special register's value in the block with this linear index.
    pub(super) fn cluster_register(&self, register: ClusterRegister, block: u32) -> u32 {
        let (block, size) = (coordinates(block, self.launch.grid), self.cluster_size);
        match register {
            ClusterRegister::Index(axis) => block[axis] / size[axis],
            ClusterRegister::Count(axis) => self.cluster_counts()[axis],
            ClusterRegister::BlockIndex(axis) => block[axis] % size[axis],
            ClusterRegister::Size(axis) => size[axis],
            ClusterRegister::Rank => linear(std::array::from_fn(|axis| block[axis] % size[axis]), size),
            ClusterRegister::Blocks => self.cluster_blocks,
            ClusterRegister::IsExplicit => (self.launch.cluster.is_some() || self.cluster_blocks > 1).into(),
        }
    }
}

/// The reverse of [`coordinates`].
pub(crate) fn linear([x, y, z]: [u32; 3], [width, height, _]: [u32; 3]) -> u32 {
    (z * height + y) * width + x
}
