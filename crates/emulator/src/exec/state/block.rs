//! The state of a thread block.

use std::collections::{HashMap, HashSet};

use super::{HostThreadState, LaneGroup, LaunchContext, Origin, Warp, WarpExecutor};
use crate::lanes::{self, LANES, Mask};
use crate::memory::SharedStorage;
use crate::race::{AccessRecord, BlockOrder, VectorClock};

/// A resident thread block. Its storage is reused for one block after another.
pub(crate) struct Block {
    pub state: BlockState,
    pub warps: Vec<Warp>,
    pub barriers: Vec<PendingBarrier>,
    /// The warps that have a lane left, and those of them that are not at a barrier.
    pub alive: Mask,
    pub runnable: Mask,
}

/// What a block's warps share. It is apart from the warps, so that one of them can borrow it.
#[derive(Default)]
pub(crate) struct BlockState {
    pub index: u32,
    pub order: BlockOrder,
    pub shared: Vec<SharedStorage>,
    /// Where undefined values that were stored in shared or local memory first came from, by
    /// word address and, for local memory, thread.
    pub origins: HashMap<(u64, u32), Origin>,
    /// The last `volatile` update of each address of shared memory.
    pub updates: HashMap<u64, AccessRecord>,
    /// The addresses that it has read strongly, other than to update them. Such a word may be a turn that it waited
    /// for, as in a ticket lock, and then the wait orders the update.
    pub polled: HashSet<u64>,
    /// Its work so far, as [`Options::step_limit`](crate::Options::step_limit) counts it.
    pub steps: u64,
    /// Its steps when its cluster was last scheduled. The next two fields count from then.
    pub resumed_at: u64,
    pub has_polled_global: bool,
    pub futile_global_polls: u32,
}

impl Block {
    pub(crate) fn new(context: &LaunchContext) -> Self {
        let sizes =
            context.program.shared.iter().map(|variable| variable.bytes.unwrap_or(context.launch.dynamic_shared_bytes));
        Self {
            state: BlockState { shared: sizes.map(SharedStorage::new).collect(), ..BlockState::default() },
            warps: (0..context.block_threads.div_ceil(LANES as u32)).map(|index| Warp::new(context, index)).collect(),
            barriers: Vec::new(),
            alive: 0,
            runnable: 0,
        }
    }

    /// Becomes the block with this linear index, at its first instruction.
    pub(crate) fn start(&mut self, context: &LaunchContext, index: u32) {
        let mut shared = std::mem::take(&mut self.state.shared);
        for (number, storage) in shared.iter_mut().enumerate() {
            // Cooperative groups set up their scratch a bit at a time, whatever it held.
            storage.restart(if Some(number) == context.program.reserved_shared { 0 } else { 0xFF });
        }
        self.state = BlockState { index, order: BlockOrder::new(index + 1), shared, ..BlockState::default() };
        self.warps.iter_mut().for_each(|warp| warp.start(context, index));
        self.barriers.clear();
        self.alive = lanes::ALL >> (LANES - self.warps.len());
        self.runnable = self.alive;
    }

    pub(crate) fn executor<'t, 'm>(
        &'t mut self,
        context: &'t LaunchContext<'m>,
        host: &'t mut HostThreadState,
        warp: usize,
    ) -> WarpExecutor<'t, 'm> {
        WarpExecutor { context, host, block: &mut self.state, warp: &mut self.warps[warp], pc: 0 }
    }
}

/// A barrier at which some warps have arrived, and others are still expected.
pub(crate) struct PendingBarrier {
    pub id: u32,
    /// `None` for the whole block.
    pub threads: Option<u32>,
    /// The first to come: a warp, and one of its groups.
    pub first: (usize, LaneGroup),
    pub arrived: Mask,
    pub waiting: Mask,
    /// What those who have arrived have done, for a barrier of part of the block.
    pub past: VectorClock,
    pub voters: u32,
    pub true_votes: u32,
}
