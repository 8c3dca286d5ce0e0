//! Schedules the lanes of a warp, and dispatches their instructions.
//!
//! Lanes at one instruction form a group and run together. The group at the lowest rank goes
//! first, and one that spins makes way for the others, as on every GPU since Volta.

use super::call::Frame;
use super::copy::AsyncCopies;
use super::registers::{Origin, RegisterFile};
use super::{ExecResult, LaunchContext, WarpExecutor};
use crate::fault::{FaultKind, Use};
use crate::lanes::{self, LANES, Mask};
use crate::program::{Action, Guard, Op, Pc, SpecialValue};
use crate::race::order::WarpOrder;
use crate::storage::Stack;

/// The steps after which a warp's turn ends at its next backward branch or call.
const TIME_SLICE: u64 = 1 << 16;

/// The futile polls after which a group makes way.
const FUTILE_POLLS: u32 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GroupState {
    Ready,
    /// Until the warp's next turn.
    Yielded,
    AtBarrier,
    /// At a collective, until the other lanes of this mask come.
    AtCollective(Mask),
}

#[derive(Debug, Clone, Copy)]
pub struct LaneGroup {
    pub pc: Pc,
    pub lanes: Mask,
    pub state: GroupState,
}

impl LaneGroup {
    /// Moves past the instruction at which it waited.
    pub fn resume(&mut self) {
        (self.pc, self.state) = (self.pc + 1, GroupState::Ready);
    }
}

pub struct Warp {
    pub registers: RegisterFile,
    pub alive: Mask,
    pub groups: Vec<LaneGroup>,
    pub order: WarpOrder,
    pub stack: Stack,
    pub frames: [Vec<Frame>; LANES],
    pub copies: AsyncCopies,
    /// For each instruction that has polled, a hash of what it last saw.
    pub last_polls: Vec<(Pc, u64)>,
    pub futile_polls: u32,
    /// In its latest turn.
    pub has_polled: bool,
    slice_end: u64,
}

impl Warp {
    pub fn new(context: &LaunchContext, index: u32) -> Self {
        let mut registers = RegisterFile::new(context.program.register_count);
        for (number, (reg, _)) in context.program.special_values.iter().enumerate() {
            registers.set(*reg, &context.special_value(number, 0, index), lanes::ALL);
        }
        Self {
            registers,
            alive: 0,
            groups: Vec::new(),
            order: WarpOrder::new(index),
            stack: Stack::default(),
            frames: Default::default(),
            copies: AsyncCopies::default(),
            last_polls: Vec::new(),
            futile_polls: 0,
            has_polled: false,
            slice_end: 0,
        }
    }

    pub fn start(&mut self, context: &LaunchContext, block: u32) {
        let (program, index) = (context.program, self.order.index);
        self.registers.restart(program.routines.iter().map(|routine| routine.persistent_registers.clone()));
        for (number, (reg, special_value)) in program.special_values.iter().enumerate() {
            if matches!(special_value, SpecialValue::BlockIndex(_) | SpecialValue::Multiprocessor) {
                self.registers.set(*reg, &context.special_value(number, block, index), lanes::ALL);
            }
        }
        self.alive = lanes::ALL >> ((index + 1) * LANES as u32).saturating_sub(context.threads);
        for &(reg, pc) in &program.unset_registers {
            (0..LANES).for_each(|lane| self.registers.mark(reg, lane, !0, Origin::Register { pc }));
        }
        self.groups.clear();
        self.park(0, self.alive, GroupState::Ready);
        self.order = WarpOrder::new(index);
        self.stack.restart(program.routines[0].frame_bytes);
        if program.routines.len() > 1 {
            self.frames.iter_mut().for_each(Vec::clear);
        }
        self.copies = AsyncCopies::default();
        self.last_polls.clear();
        (self.futile_polls, self.has_polled) = (0, false);
    }

    /// Adds lanes to the group with this place and state, or makes them one.
    pub fn park(&mut self, pc: Pc, lanes: Mask, state: GroupState) {
        match self.groups.iter_mut().find(|group| (group.pc, group.state) == (pc, state)) {
            Some(group) => group.lanes |= lanes,
            None if lanes != 0 => self.groups.push(LaneGroup { pc, lanes, state }),
            None => {}
        }
    }

    /// Takes the ready lanes at the lowest rank. Also returns the rank at which they will meet or
    /// pass other ready lanes.
    fn take_next(&mut self, ops: &[Op]) -> Option<(Pc, Mask, u32)> {
        let ready = self.groups.iter().filter(|group| group.state == GroupState::Ready);
        let pc = ready.map(|group| group.pc).min_by_key(|&pc| ops[pc as usize].rank)?;
        let (mut lanes, mut next_rank) = (0, u32::MAX);
        self.groups.retain(|group| {
            match group.state {
                GroupState::Ready if group.pc == pc => lanes |= group.lanes,
                GroupState::Ready => next_rank = next_rank.min(ops[group.pc as usize].rank),
                _ => {}
            }
            (group.pc, group.state) != (pc, GroupState::Ready)
        });
        Some((pc, lanes, next_rank))
    }
}

impl WarpExecutor<'_, '_> {
    /// Runs the warp until all its lanes wait, or its slice is spent.
    pub fn run(&mut self) -> ExecResult {
        self.warp.slice_end = self.block.steps + TIME_SLICE;
        self.warp.has_polled = false;
        for group in self.warp.groups.iter_mut().filter(|group| group.state == GroupState::Yielded) {
            group.state = GroupState::Ready;
        }
        // Lanes that never poll wait for nobody, so a long loop need not be overtaken.
        while self.block.steps <= self.warp.slice_end || self.warp.has_polled {
            match self.warp.take_next(&self.context.program.ops) {
                Some((pc, lanes, next_rank)) => self.run_group(pc, lanes, next_rank)?,
                None if self.complete_collective() => {}
                None => return Ok(()),
            }
        }
        while self.complete_collective() {}
        Ok(())
    }

    fn run_group(&mut self, pc: Pc, lanes: Mask, next_rank: u32) -> ExecResult {
        lanes::vectorised(
            #[inline(always)]
            || {
                let (ops, width) = (&self.context.program.ops[..], u64::from(lanes.count_ones()));
                let mut next = Some(pc);
                while let Some(pc) = next {
                    let op = &ops[pc as usize];
                    if op.rank >= next_rank {
                        self.warp.park(pc, lanes, GroupState::Ready);
                        break;
                    }
                    self.pc = pc;
                    self.block.steps += 1;
                    self.host.stats.lane_instructions += width * u64::from(op.counts);
                    next = self.step(op, lanes)?;
                }
                Ok(())
            },
        )
    }

    /// Runs one operation. Returns where the group goes on, unless it has split or stopped.
    #[inline(always)]
    fn step(&mut self, op: &Op, lanes: Mask) -> ExecResult<Option<Pc>> {
        let active = match op.guard {
            None => lanes,
            Some(guard) => self.passing(op, guard, lanes)?,
        };
        let next = self.pc + 1;
        match &op.action {
            _ if active == 0 => {}
            Action::Compute(function, operands) => self.warp.registers.compute(function, operands, active),
            Action::Load(load) => self.load(load, active)?,
            Action::Store(store) => self.store(store, active)?,
            Action::Branch(target) => {
                let state = if *target <= self.pc { self.pause_state() } else { None };
                if active == lanes && state.is_none() {
                    return Ok(Some(*target));
                }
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
        match self.warp.registers.undefined_for_control(guard.reg, lanes) {
            0 => Ok(passing),
            undefined_lanes => self.undefined_guard(op, guard, undefined_lanes).map(|()| passing & !undefined_lanes),
        }
    }

    /// A predicated computation is only a selection, so its result becomes undefined in turn.
    #[cold]
    fn undefined_guard(&mut self, op: &Op, guard: Guard, undefined_lanes: Mask) -> ExecResult {
        let Action::Compute(_, operands) = &op.action else {
            return self.require_defined(guard.reg, undefined_lanes, Use::Branch);
        };
        for lane in lanes::each(undefined_lanes) {
            let origin = self.warp.registers.origin(guard.reg, lane);
            self.warp.registers.mark(operands.target.low, lane, !0, origin);
            self.warp.registers.mark(operands.target.high, lane, !0, origin);
        }
        Ok(())
    }

    /// At a point that a loop must pass: the state in which the lanes pause, if it is time to.
    #[inline(always)]
    pub fn pause_state(&mut self) -> Option<GroupState> {
        if self.warp.futile_polls < FUTILE_POLLS && self.block.steps <= self.warp.slice_end {
            return None;
        }
        self.warp.futile_polls = 0;
        Some(if self.warp.has_polled { GroupState::Yielded } else { GroupState::Ready })
    }

    /// Returns the lanes that do not simply go on to the next operation.
    fn step_uncommon(&mut self, action: &Action, lanes: Mask) -> ExecResult<Mask> {
        let warp = &mut *self.warp;
        match action {
            Action::Atomic(atomic) => self.atomic(atomic, lanes)?,
            Action::Fence(scope) => warp.order.fence(&mut self.block.order, *scope, lanes, warp.alive),
            Action::CopyAsync(copy) => self.start_copy(copy, lanes)?,
            Action::CommitCopies => warp.copies.commit(lanes),
            Action::AwaitCopies(pending) => self.await_copies(*pending, lanes)?,
            Action::Collective(collective) => return self.collective(collective, lanes),
            Action::MatrixShuffle(matrix_shuffle) => self.matrix_shuffle(matrix_shuffle, lanes)?,
            Action::Mma(multiply) => self.multiply(multiply, lanes)?,
            Action::ActiveMask(target) => warp.registers.set(*target, &[lanes; LANES], lanes),
            Action::ReadClock(target) => warp.registers.set_wide(*target, &[self.block.steps * 16; LANES], lanes),
            Action::Call(call) => return self.call(call, lanes),
            Action::Return => return self.leave(lanes).map(|()| lanes),
            Action::BranchTable(index, targets) => return self.branch_by_table(*index, targets, lanes).map(|()| lanes),
            Action::Barrier(_) => {
                warp.park(self.pc, lanes, GroupState::AtBarrier);
                return Ok(lanes);
            }
            Action::Exit => {
                warp.alive &= !lanes;
                return Ok(lanes);
            }
            Action::Trap => return Err(self.fault(lanes::first(lanes), self.trap())),
            Action::Nothing | Action::Compute(..) | Action::Load(_) | Action::Store(_) | Action::Branch(_) => {}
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
