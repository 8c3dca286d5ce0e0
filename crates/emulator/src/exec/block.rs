//! Schedules the warps of a block.

use std::collections::HashMap;

use super::barrier::Barriers;
use super::registers::Origin;
use super::update::{PolledAddresses, VolatileUpdates};
use super::warp::Warp;
use super::{ExecResult, HostThreadState, LaunchContext, WarpExecutor};
use crate::fault::FaultKind;
use crate::lanes::{self, LANES, Mask};
use crate::race::order::BlockOrder;
use crate::storage::SharedStorage;

/// A block makes way for others after this many futile polls of global memory,
const FUTILE_POLLS: u32 = 4;
/// or after this many steps with any poll, since not every wait repeats itself exactly.
const POLLING_STEPS: u64 = 1 << 17;

/// Blocks that wait on one another may together run this many times the step limit.
const RESIDENT_STEP_FACTOR: u64 = 4;
/// Polls are slow, so this many times fewer than the step limit, all futile, are a deadlock.
const POLL_COST: u64 = 128;

pub enum Progress {
    Finished,
    Waiting,
}

/// What a block's warps share.
#[derive(Default)]
pub struct BlockState {
    pub index: u32,
    pub order: BlockOrder,
    pub shared: Vec<SharedStorage>,
    /// Where undefined values that were stored in shared or local memory first came from, by
    /// word address and, for local memory, thread.
    pub origins: HashMap<(u64, u32), Origin>,
    /// Of shared memory.
    pub updates: VolatileUpdates,
    pub polled: PolledAddresses,
    pub steps: u64,
    /// Since the block last got its turn.
    pub has_polled_global: bool,
    pub futile_global_polls: u32,
}

/// The storage of a block, which is reused for one after another.
pub struct Block {
    pub state: BlockState,
    pub warps: Vec<Warp>,
    pub barriers: Barriers,
    /// The warps that have a lane left, and those of them that are not at a barrier.
    pub alive: Mask,
    pub runnable: Mask,
}

impl Block {
    pub fn new(context: &LaunchContext) -> Self {
        let sizes =
            context.program.shared.iter().map(|variable| variable.bytes.unwrap_or(context.launch.dynamic_shared_bytes));
        Self {
            state: BlockState { shared: sizes.map(SharedStorage::new).collect(), ..BlockState::default() },
            warps: (0..context.threads.div_ceil(LANES as u32)).map(|index| Warp::new(context, index)).collect(),
            barriers: Barriers::default(),
            alive: 0,
            runnable: 0,
        }
    }

    pub fn start(&mut self, context: &LaunchContext, index: u32) {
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

    pub fn run(&mut self, context: &LaunchContext, host: &mut HostThreadState) -> ExecResult<Progress> {
        (self.state.has_polled_global, self.state.futile_global_polls) = (false, 0);
        let start = self.state.steps;
        while self.alive != 0 {
            if self.runnable == 0 {
                return Err(self.diagnose_stall(context, host));
            }
            // Warps that a barrier frees wait for the next round, so each phase starts at the first.
            let round = self.runnable;
            for position in 0..self.warps.len() {
                let index = if context.is_reversed() { self.warps.len() - 1 - position } else { position };
                if lanes::has(round, index) {
                    self.run_warp(context, host, index)?;
                }
            }
            let is_long = self.state.has_polled_global && self.state.steps - start > POLLING_STEPS;
            if self.alive != 0 && (is_long || self.state.futile_global_polls >= FUTILE_POLLS) {
                return Ok(Progress::Waiting);
            }
        }
        (host.steps, host.futile_polls) = (0, 0);
        Ok(Progress::Finished)
    }

    pub fn executor<'t, 'm>(
        &'t mut self,
        context: &'t LaunchContext<'m>,
        host: &'t mut HostThreadState,
        warp: usize,
    ) -> WarpExecutor<'t, 'm> {
        WarpExecutor { context, host, block: &mut self.state, warp: &mut self.warps[warp], pc: 0 }
    }

    fn run_warp(&mut self, context: &LaunchContext, host: &mut HostThreadState, warp: usize) -> ExecResult {
        let (limit, before) = (host.step_limit, self.state.steps);
        let overdue = if host.futile_polls > limit / POLL_COST && self.warps[warp].has_polled {
            Some(FaultKind::Deadlock)
        } else if before > limit || host.steps > limit.saturating_mul(RESIDENT_STEP_FACTOR) {
            Some(FaultKind::EndlessLoop { steps: limit })
        } else {
            None
        };
        let mut executor = self.executor(context, host, warp);
        if let Some(kind) = overdue {
            let group = executor.warp.groups[0];
            return Err(executor.fault_at(group, kind));
        }
        executor.run()?;
        host.steps += self.state.steps - before;
        self.update_barriers(context, host, warp)
    }
}
