//! Schedules the lanes of a warp, and dispatches their instructions.
//!
//! Lanes at one instruction form a group and run together. The group at the lowest rank goes
//! first, and one that spins makes way for the others, as on every GPU since Volta.

use crate::exec::state::{ExecResult, GroupState, Rounding, WarpExecutor};
use crate::fault::{FaultKind, Use};
use crate::lanes::{self, LANES, Mask};
use crate::program::{Action, Guard, Op, Pc, SpecialValue};

/// The steps after which a warp's time slice ends at its next backward branch or call.
const TIME_SLICE: u64 = 1 << 16;

impl WarpExecutor<'_, '_> {
    /// Runs the warp until all its lanes wait, or its slice is spent.
    pub(crate) fn run(&mut self) -> ExecResult {
        self.start_slice();
        // Lanes that never poll wait for nobody, so a long loop need not be overtaken.
        while self.block.steps <= self.warp.slice_end || self.warp.has_polled {
            match self.warp.take_next(&self.context.program.ops) {
                Some((pc, lanes, next_rank)) if self.context.counting.is_some() => {
                    self.run_group::<true>(pc, lanes, next_rank)?;
                }
                Some((pc, lanes, next_rank)) => self.run_group::<false>(pc, lanes, next_rank)?,
                None if self.complete_collective() => {}
                None => return Ok(()),
            }
            if self.warp.preempted.is_some() {
                return Ok(());
            }
        }
        while self.complete_collective() {}
        Ok(())
    }

    /// Starts a time slice, or goes on with one that was interrupted.
    fn start_slice(&mut self) {
        self.block.order.assumption = self.host.races.assumption;
        if self.host.races.rounding == Rounding::Removed {
            self.warp.registers.start_rounding_trial();
        }
        if let Some(left) = self.warp.preempted.take() {
            self.warp.slice_end = self.block.steps + left;
            return;
        }
        self.warp.slice_end = self.block.steps + TIME_SLICE;
        self.warp.has_polled = false;
        for group in self.warp.groups.iter_mut().filter(|group| group.state == GroupState::Yielded) {
            group.state = GroupState::Ready;
        }
    }

    /// It is compiled twice, so that a launch that is not counted pays nothing for counting.
    fn run_group<const COUNTS: bool>(&mut self, pc: Pc, lanes: Mask, next_rank: u32) -> ExecResult {
        let table = if COUNTS { self.start_counting() } else { None };
        lanes::vectorised(
            #[inline(always)]
            || {
                let (ops, width) = (&self.context.program.ops[..], u64::from(lanes.count_ones()));
                let (mut next, mut entry) = (Some(pc), pc);
                self.warp.stop_at(next_rank);
                while let Some(start) = next {
                    let pc = self.run_arithmetic(ops, start, lanes);
                    if COUNTS && let Some(table) = table {
                        self.trace_arithmetic(table, start..pc);
                    }
                    let op = &ops[pc as usize];
                    if op.rank >= self.warp.stop_rank {
                        if !self.warp.selections.is_empty() {
                            self.close_selections(pc, lanes);
                        }
                        if op.rank >= next_rank {
                            self.warp.park(pc, lanes, GroupState::Ready);
                            if COUNTS {
                                self.host.stats.tally.note_path(entry..pc, width);
                            }
                            break;
                        }
                        self.warp.stop_at(next_rank);
                    }
                    self.pc = pc;
                    self.block.steps += 1;
                    self.host.stats.lane_instructions += width * u64::from(op.counts);
                    if COUNTS && let Some(table) = table {
                        self.count(table, op, lanes);
                    }
                    next = self.step(op, lanes)?;
                    if COUNTS && next != Some(pc + 1) {
                        self.host.stats.tally.note_path(entry..pc + 1, width);
                        match next {
                            Some(target) => entry = target,
                            None => self.count_stop(op, pc, lanes),
                        }
                    }
                }
                Ok(())
            },
        )
    }

    /// Runs the operations from `start` on that only compute and need nothing else done, which most are. Returns the
    /// first that does.
    #[inline(always)]
    fn run_arithmetic(&mut self, ops: &[Op], start: Pc, lanes: Mask) -> Pc {
        let (stop_rank, Some(registers)) = (self.warp.stop_rank, self.warp.registers.all_defined()) else {
            return start;
        };
        let (mut pc, mut instructions) = (start as usize, 0);
        while let op @ Op { action: Action::Compute(function, operands), guard: None, .. } = &ops[pc]
            && op.rank < stop_rank
            && !op.watch.is_on()
        {
            function.apply(registers, operands, lanes);
            (pc, instructions) = (pc + 1, instructions + u64::from(op.counts));
        }
        self.block.steps += pc as u64 - u64::from(start);
        self.host.stats.lane_instructions += instructions * u64::from(lanes.count_ones());
        pc as Pc
    }

    /// Runs one operation. Returns where the group goes on, unless it has split or stopped.
    #[inline(always)]
    fn step(&mut self, op: &Op, lanes: Mask) -> ExecResult<Option<Pc>> {
        let active = match op.guard {
            None => lanes,
            Some(guard) => self.passing(op, guard, lanes)?,
        };
        if op.watch.is_on() {
            self.note_coverage(op, active);
        }
        let next = self.pc + 1;
        match &op.action {
            _ if active == 0 => {}
            Action::Compute(function, operands) => self.warp.registers.compute(function, operands, active),
            Action::Load(load) if load.strong.is_none() => self.plain_load(load, active)?,
            Action::Store(store) if store.strong.is_none() => self.plain_store(store, active)?,
            action @ (Action::Load(_) | Action::Store(_) | Action::Atomic(_)) => {
                self.strong_access(action, active)?;
                return Ok(self.after_strong_access(lanes));
            }
            Action::Collective(collective) if self.shuffle_if_whole(collective, active) => {}
            Action::Collective(collective) if self.sync_if_whole(collective, active) => {}
            Action::Check(rule) if self.is_plainly_kept(rule) => {}
            Action::Branch(target) => {
                let state = if *target <= self.pc { self.pause_state() } else { None };
                if active == lanes && state.is_none() {
                    return Ok(Some(*target));
                }
                self.note_parting(active, lanes & !active);
                self.warp.park(*target, active, state.unwrap_or(GroupState::Ready));
                self.warp.park(next, lanes & !active, GroupState::Ready);
                return Ok(None);
            }
            action => {
                let gone = self.step_uncommon(action, active)?;
                if gone != 0 {
                    self.warp.park(next, lanes & !gone, GroupState::Ready);
                    return Ok(None);
                }
            }
        }
        Ok(Some(next))
    }

    /// The lanes whose guard holds.
    #[inline(always)]
    fn passing(&mut self, op: &Op, guard: Guard, lanes: Mask) -> ExecResult<Mask> {
        let truth = self.warp.registers.truth(guard.reg);
        let passing = if guard.negated { !truth } else { truth } & lanes;
        if op.skips_barrier != [false; 2] {
            self.count_skips(op.skips_barrier, [lanes & !passing, passing]);
        }
        match self.warp.registers.undefined_for_control(guard.reg, lanes, &Use::Branch) {
            0 => Ok(passing),
            undefined_lanes => self.undefined_guard(op, guard, passing, undefined_lanes),
        }
    }

    /// Returns the lanes that do not simply go on to the next operation.
    fn step_uncommon(&mut self, action: &Action, lanes: Mask) -> ExecResult<Mask> {
        let warp = &mut *self.warp;
        match action {
            Action::Fence(scope) => warp.order.fence(&mut self.block.order, *scope, lanes, warp.alive),
            Action::Check(rule) => self.check_rule(rule, lanes)?,
            Action::CopyAsync(copy) => self.start_copy(copy, lanes)?,
            Action::CommitCopies => warp.copies.commit(lanes),
            Action::AwaitCopies(pending) => self.await_copies(*pending, lanes).map(|()| self.note_copies_awaited())?,
            Action::Async(operation) => return self.step_async(operation, lanes),
            Action::Collective(collective) => return self.collective(collective, lanes),
            Action::MatrixShuffle(matrix_shuffle) => self.matrix_shuffle(matrix_shuffle, lanes)?,
            Action::Mma(multiply) => self.multiply(multiply, lanes)?,
            Action::Warpgroup(operation) => return self.step_warpgroup(operation, lanes),
            Action::ActiveMask(target) => self.read_active_mask(*target, lanes),
            Action::ReadClock(target) => warp.registers.set_wide(*target, &[self.block.steps * 16; LANES], lanes),
            Action::Image(access) => self.access_image(access, lanes)?,
            Action::Heap(call) => self.call_heap(*call, lanes)?,
            Action::Call(call) => return self.call(call, lanes),
            Action::Return => return self.leave(lanes).map(|()| lanes),
            Action::BranchTable(index, targets) => return self.branch_by_table(*index, targets, lanes).map(|()| lanes),
            Action::Barrier(_) => {
                warp.park(self.pc, lanes, GroupState::AtBarrier);
                self.note_barrier();
                return Ok(lanes);
            }
            Action::Exit => {
                warp.alive &= !lanes;
                self.note_exit(lanes);
                self.abandon_copies(lanes)?;
                return Ok(lanes);
            }
            Action::Trap => return Err(self.fault(lanes::first(lanes), self.trap())),
            Action::Nothing | Action::Sleep(_) | Action::Compute(..) | Action::Branch(_) => {}
            Action::Load(_) | Action::Store(_) | Action::Atomic(_) => {}
        }
        Ok(0)
    }

    fn trap(&self) -> FaultKind {
        let syncs_grid = self
            .context
            .program
            .special_values
            .iter()
            .any(|(_, special_value)| *special_value == SpecialValue::GridWorkspace);
        match syncs_grid && !self.context.launch.cooperative {
            true => {
                FaultKind::Illegal("the kernel trapped; it uses grid.sync(), which needs a cooperative launch".into())
            }
            false => FaultKind::Trap,
        }
    }
}
