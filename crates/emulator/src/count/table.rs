//! What counting needs to know of each operation of a kernel. It is worked out only for a launch that is counted.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::instruction::{Expansion, wmma_lane_groups};
use crate::lanes::{Mask, Register};
use crate::lower::lower;
use crate::module::Kernel;
use crate::program::{Action, Address, Op, OperandRole, Program, Window};
use crate::ptx::body::{self, Instruction, Statement};
use crate::ptx::{LoadError, Operand};

/// ptxas predicates the code that a branch skips if it has no more operations than this.
const MAX_PREDICATED: usize = 12;

/// The operations of one kernel, as counting sees them.
pub(crate) struct OpTable {
    pub ops: Vec<OpFacts>,
    pub sites: Vec<AccessSite>,
    /// The registers that operations read and write.
    registers: Vec<u32>,
    pub register_count: usize,
    /// Whether a block may learn anything from another, so that none can be left out.
    pub blocks_communicate: bool,
    /// Whether a warp may wait in a loop. Its sleeps then only fill time that the emulator's order of warps decides.
    pub may_poll: bool,
}

/// One operation.
#[derive(Clone, Default)]
pub(crate) struct OpFacts {
    /// Nothing, unless it is the last of its PTX instruction.
    pub expansion: Expansion,
    /// The first operation of its straight run. All of a run are run equally often, by the same lanes.
    pub leader: u32,
    /// Its places in [`OpTable::sites`].
    pub sites: Range<u32>,
    /// Its places in [`OpTable::registers`].
    reads: Range<u32>,
    writes: Range<u32>,
    /// Whether no later instruction can be moved ahead of it.
    pub ends_window: bool,
    /// Whether it can be moved ahead of a barrier: arithmetic, or a load of what the kernel never writes.
    pub passes_barriers: bool,
}

/// What an access does to memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Load,
    Store,
    Atomic,
}

/// One address operand of one operation.
#[derive(Debug, Clone)]
pub(crate) struct AccessSite {
    pub address: Address,
    pub bytes: u32,
    pub direction: Direction,
    pub is_constant: bool,
    /// A load of data that the kernel never writes, which may be moved ahead of stores.
    pub is_read_only: bool,
    pub bypasses_l1: bool,
    /// `ldmatrix` and its like, whose rows never share a wavefront.
    pub is_matrix: bool,
    /// For `wmma`, the lanes whose pieces a GPU moves together, where those are not neighbours.
    pub lane_groups: Option<[Mask; 4]>,
    /// The target of a `cp.async`, which is no instruction of its own.
    pub is_copy_target: bool,
    /// An atomic on integers. ptxas combines a warp's updates of one address.
    pub is_integer: bool,
    /// An atomic that adds 1. Shared memory counts the lanes at each address in one pass.
    pub is_increment: bool,
    /// An atomic for which shared memory has no instruction, so that it becomes a loop of compare-and-swap.
    pub is_emulated: bool,
    /// Bit `i` is set if the word `i - 3` words on is accessed too, so near in the code that ptxas may merge the two.
    pub neighbours: u8,
}

impl OpTable {
    pub(crate) fn new(kernel: &Kernel) -> Result<Self, LoadError> {
        let outline = kernel.module.outline();
        // An operation lends its registers only for writing, so this is a copy of the program.
        let mut program = lower(outline, kernel.index)?;
        let bodies = program.routines.iter().map(|routine| body::parse(outline, &outline.functions[routine.function]));
        let statements: Vec<Statement> = bodies.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
        let instructions = statements.iter().filter_map(|statement| match statement {
            Statement::Instruction(instruction) => Some(instruction),
            _ => None,
        });
        let instructions: Vec<_> = instructions.collect();
        let mut table = Self {
            ops: vec![OpFacts::default(); program.ops.len()],
            sites: Vec::new(),
            registers: Vec::new(),
            register_count: program.register_count,
            blocks_communicate: false,
            may_poll: program.ops.iter().any(|op| may_be_poll(&op.action)),
        };
        table.find_runs(&program.ops);
        let mut mergeable = MergeableAccesses::default();
        let lowered = instructions.iter().zip(Expansion::of_all(&instructions)).zip(&program.instructions);
        for ((instruction, expansion), ops) in lowered.filter(|(_, ops)| !ops.is_empty()) {
            let first = ops.start as usize;
            table.ops[ops.end as usize - 1].expansion = expansion;
            for pc in ops.clone().map(|pc| pc as usize) {
                table.add_sites(pc, &program.ops[pc].action, instruction);
            }
            mergeable.note(&mut table, first..ops.end as usize, instruction);
        }
        mergeable.flush(&mut table.sites);
        table.add_registers(&mut program);
        Ok(table)
    }

    /// The registers that an operation reads.
    #[inline(always)]
    pub(crate) fn reads(&self, op: &OpFacts) -> impl Iterator<Item = usize> {
        self.registers[op.reads.start as usize..op.reads.end as usize].iter().map(|reg| *reg as usize)
    }

    #[inline(always)]
    pub(crate) fn writes(&self, op: &OpFacts) -> impl Iterator<Item = usize> {
        self.registers[op.writes.start as usize..op.writes.end as usize].iter().map(|reg| *reg as usize)
    }

    fn find_runs(&mut self, ops: &[Op]) {
        let is_straight = |op: &Op| matches!(op.action, Action::Compute(..) | Action::Load(_) | Action::Store(_));
        let targets: HashSet<u32> = ops.iter().flat_map(crate::lower::targets).copied().collect();
        let mut leader = 0;
        for (pc, op) in ops.iter().enumerate() {
            if pc == 0 || !is_straight(op) || !is_straight(&ops[pc - 1]) || targets.contains(&(pc as u32)) {
                leader = pc as u32;
            }
            self.ops[pc].leader = leader;
            self.ops[pc].passes_barriers = matches!(op.action, Action::Compute(..) | Action::Load(_));
            self.ops[pc].ends_window = match op.action {
                Action::Branch(target) => !(pc..=pc + MAX_PREDICATED).contains(&(target as usize)),
                Action::BranchTable(..) | Action::Call(_) | Action::Return | Action::Exit => true,
                Action::Barrier(_) | Action::Fence(_) | Action::Sleep(_) | Action::AwaitCopies(_) => true,
                _ => false,
            };
        }
    }

    fn add_sites(&mut self, pc: usize, action: &Action, instruction: &Instruction) {
        let has = |words: &[&str]| instruction.modifiers.iter().any(|word| words.contains(word));
        // Parameters are in registers or the constant bank, and a constant at a fixed place is an operand.
        let is_fixed = |operand: &Operand| matches!(operand, Operand::Address(Some(name), _) if !name.starts_with('%'));
        let is_parameter = instruction.modifiers.iter().any(|word| word.starts_with("param"));
        if is_parameter
            || matches!(instruction.opcode, "call" | "ret" | "mbarrier")
            || has(&["const"]) && instruction.operands.iter().any(is_fixed)
        {
            return;
        }
        let is_integer = has(&["u32", "s32", "b32", "u64", "s64", "b64"]);
        let site = |address: Address, bytes, direction| AccessSite {
            address,
            bytes,
            direction,
            is_constant: has(&["const"]),
            is_read_only: has(&["nc", "const"]),
            bypasses_l1: has(&["cg", "cv", "volatile", "relaxed", "acquire"]),
            is_matrix: matches!(instruction.opcode, "ldmatrix" | "stmatrix" | "wmma"),
            lane_groups: wmma_lane_groups(instruction, address.window).filter(|_| bytes == 16),
            is_copy_target: false,
            is_integer,
            is_increment: has(&["add"]) && instruction.operands.last().and_then(Operand::integer) == Some(1),
            is_emulated: !has(&["u32", "s32", "b32", "cas", "exch"]),
            neighbours: 0,
        };
        let start = self.sites.len() as u32;
        match action {
            Action::Load(load) => {
                self.blocks_communicate |= load.strong.is_some() && load.address.window == Window::Generic;
                self.sites.push(site(load.address, load.bytes, Direction::Load));
            }
            Action::Store(store) => self.sites.push(site(store.address, store.bytes, Direction::Store)),
            Action::Atomic(atomic) => {
                self.blocks_communicate |= atomic.old.is_some() && atomic.address.window == Window::Generic;
                self.sites.push(site(atomic.address, atomic.bytes, Direction::Atomic));
            }
            Action::CopyAsync(copy) => {
                self.sites.push(AccessSite { is_read_only: true, ..site(copy.from, copy.bytes, Direction::Load) });
                self.sites.push(AccessSite { is_copy_target: true, ..site(copy.to, copy.bytes, Direction::Store) });
            }
            _ => {}
        }
        self.ops[pc].sites = start..self.sites.len() as u32;
        self.ops[pc].passes_barriers &= self.sites[start as usize..].iter().all(|site| site.is_read_only);
    }

    fn add_registers(&mut self, program: &mut Program) {
        for (facts, op) in self.ops.iter_mut().zip(&mut program.ops) {
            let named: Vec<_> = op.registers_mut().map(|(reg, role)| (*reg, role)).collect();
            [facts.reads, facts.writes] = [OperandRole::Read, OperandRole::Written].map(|wanted| {
                let start = self.registers.len() as u32;
                let own = named
                    .iter()
                    .filter(|(reg, role)| *role == wanted && ![Register::ZERO, Register::SINK].contains(reg));
                self.registers.extend(own.map(|(reg, _)| reg.0));
                start..self.registers.len() as u32
            });
        }
    }
}

fn may_be_poll(action: &Action) -> bool {
    match action {
        Action::Load(load) => load.strong.is_some(),
        Action::Atomic(atomic) => atomic.old.is_some(),
        Action::Async(_) | Action::ReadClock(_) => true,
        _ => false,
    }
}

/// The names of an access's base register and of its guard, as the PTX has them.
type BaseAndGuard<'a> = (Option<&'a str>, Option<(&'a str, bool)>);

/// Finds the accesses to shared memory that ptxas merges into vectors where they turn out to be aligned: loads, or
/// stores, at constant offsets from one register, in one straight run with no access of the other kind between them.
#[derive(Default)]
struct MergeableAccesses<'a> {
    /// Each access's offset and site.
    groups: HashMap<BaseAndGuard<'a>, Vec<(i64, usize)>>,
    /// The run that they lie in, and their direction.
    kind: Option<(u32, Direction)>,
}

impl<'a> MergeableAccesses<'a> {
    fn note(&mut self, table: &mut OpTable, ops: Range<usize>, instruction: &Instruction<'a>) {
        let Some(op) = table.ops[ops].iter().find(|op| !op.sites.is_empty()) else { return };
        let index = op.sites.start as usize;
        let site = &table.sites[index];
        if site.address.window != Window::Shared {
            return;
        }
        let is_plain = matches!(instruction.opcode, "ld" | "st") && !site.bypasses_l1 && matches!(site.bytes, 4 | 8);
        if self.kind.replace((op.leader, site.direction)) != self.kind {
            self.flush(&mut table.sites);
        }
        for operand in instruction.operands.iter().filter(|_| is_plain) {
            if let Operand::Address(base, offset) = *operand {
                self.groups.entry((base, instruction.guard)).or_default().push((offset, index));
            }
        }
    }

    fn flush(&mut self, sites: &mut [AccessSite]) {
        for (_, group) in self.groups.drain() {
            let words = |&(offset, site): &(i64, usize)| {
                (0..sites[site].bytes / 4).map(move |word| offset.wrapping_add(4 * i64::from(word)))
            };
            let accessed: HashSet<i64> = group.iter().flat_map(words).collect();
            for (offset, site) in group {
                let near = (0..7).filter(|bit| accessed.contains(&offset.wrapping_add(4 * (bit - 3))));
                sites[site].neighbours = near.fold(0, |bits, bit| bits | 1 << bit);
            }
        }
    }
}

/// The bits of [`AccessSite::neighbours`] for the words before the access's own.
const EARLIER_WORDS: u8 = 0b111;

impl AccessSite {
    /// Whether ptxas could merge it with another, if it is aligned.
    pub(crate) fn has_neighbours(&self) -> bool {
        self.neighbours.count_ones() > self.bytes / 4
    }

    /// The width of the request that this access becomes, if all its lanes' addresses are `phase` bytes past a
    /// multiple of `period`, which is 8 or 16. `None` if it is merged into an earlier one.
    pub(crate) fn merged_bytes(&self, phase: u32, period: u32) -> Option<u32> {
        for bytes in [16, 8].into_iter().filter(|bytes| *bytes <= period && *bytes > self.bytes) {
            let (before, words) = (phase % bytes / 4, bytes / 4);
            let accessed = self.neighbours & (((1u32 << words) - 1) << (3 - before)) as u8;
            // ptxas loads a whole vector for three of its four words.
            let needed = if self.direction == Direction::Load { words.min(3) } else { words };
            if accessed.count_ones() >= needed {
                return (accessed & EARLIER_WORDS == 0).then_some(bytes);
            }
        }
        Some(self.bytes)
    }
}
