//! A kernel after lowering: a flat list of operations on registers, with every name resolved.

pub mod address;
mod rows;

use std::collections::HashSet;
use std::ops::Range;

use crate::arith::soft::Format;
use crate::arith::{AtomicUpdate, LaneFunction, Operands};
use crate::fault::Location;
use crate::lanes::{LaneValues, Register, RegisterPair};
pub use address::{Address, Window};
pub use rows::OperandRole;

/// An index into [`Program::ops`].
pub type Pc = u32;

/// The longest program, so that a `Pc` fits beside other fields in a word.
pub const MAX_OPS: usize = 1 << 24;

/// The multiprocessors of the device that the emulator stands for, an H100.
pub const MULTIPROCESSORS: u32 = 132;

/// A thread's local memory, as on a GPU.
pub const MAX_STACK_BYTES: u32 = 512 << 10;

#[derive(Debug, Default)]
pub struct Program {
    pub ops: Vec<Op>,
    pub locations: Vec<Location>,
    /// The kernel, then every function that it can call.
    pub routines: Vec<Routine>,
    pub register_count: usize,
    pub special_values: Vec<(Register, SpecialValue)>,
    /// The registers that the kernel may read before it sets them, each with a place where it does.
    pub unset_registers: Vec<(Register, Pc)>,
    /// The loads and stores that make up a `volatile` read, change and write of one address.
    pub updates: HashSet<Pc>,
    pub shared: Vec<SharedVariable>,
    /// Which of `shared` is the driver's own, if the kernel uses that.
    pub reserved_shared: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Routine {
    /// Its index among the module's functions, which is what a function pointer holds.
    pub function: usize,
    pub ops: Range<usize>,
    pub frame_bytes: u32,
    /// Holds the address of the current frame in local memory.
    pub frame_register: Option<Register>,
    pub parameters: Vec<Span>,
    pub results: Vec<Span>,
    pub regs: Range<usize>,
    /// The registers that might be read before they are written, which start at zero.
    pub persistent_registers: Range<usize>,
}

/// Bytes of a frame, or of the kernel's parameters.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub offset: u32,
    pub bytes: u32,
}

impl Span {
    pub fn at(self, base: usize) -> Range<usize> {
        base + self.offset as usize..base + (self.offset + self.bytes) as usize
    }
}

#[derive(Debug)]
pub struct SharedVariable {
    pub name: String,
    /// `None` for dynamic shared memory, which the launch sizes.
    pub bytes: Option<u32>,
}

/// A register that is filled before a warp starts and never written.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum SpecialValue {
    Constant(u32),
    PerLane(Box<LaneValues>),
    /// Up to four bytes of the kernel's parameters.
    Parameter {
        offset: u32,
        bytes: u32,
    },
    /// The high half of the address of the module variable with this index.
    Variable(usize),
    ThreadIndex(usize),
    BlockSize(usize),
    BlockIndex(usize),
    GridSize(usize),
    WarpIndex,
    Multiprocessor,
    DynamicSharedBytes,
    /// The high half of the address of the grid barrier, in a cooperative launch.
    GridWorkspace,
}

#[derive(Debug)]
pub struct Op {
    pub action: Action,
    pub guard: Option<Guard>,
    /// Of lanes that have diverged, those at the lowest rank run first, so that they meet again.
    pub rank: u32,
    /// Whether it is the first operation of its PTX instruction, and so the one that is counted.
    pub counts: bool,
}

impl Op {
    /// Whether any lane can go on to the next operation.
    pub fn falls_through(&self) -> bool {
        use Action::{Branch, BranchTable, Exit, Return, Trap};
        self.guard.is_some() || !matches!(self.action, Branch(_) | BranchTable(..) | Return | Exit | Trap)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Guard {
    pub reg: Register,
    pub negated: bool,
}

#[derive(Debug)]
pub enum Action {
    Compute(LaneFunction, Operands),
    Load(Box<LoadStore>),
    Store(Box<LoadStore>),
    Atomic(Box<Atomic>),
    Fence(Scope),
    CopyAsync(Box<AsyncCopy>),
    CommitCopies,
    /// Waits until at most this many groups are pending; `None` also waits for uncommitted copies.
    AwaitCopies(Option<u32>),
    Branch(Pc),
    BranchTable(Register, Box<[Pc]>),
    Call(Box<Call>),
    Return,
    Exit,
    Trap,
    Barrier(Box<Barrier>),
    Collective(Box<Collective>),
    MatrixShuffle(Box<MatrixShuffle>),
    Mma(Box<Mma>),
    ActiveMask(Register),
    ReadClock(RegisterPair),
    Nothing,
}

/// Which threads an atomic, a fence or a volatile access synchronises with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Block,
    Device,
}

/// A load or store of `bytes` bytes, a word to a register. Less than a word is zero-extended.
#[derive(Debug)]
pub struct LoadStore {
    pub address: Address,
    pub bytes: u32,
    pub regs: Vec<Register>,
    /// Set for volatile, relaxed, acquire and release accesses, which may overlap one another.
    pub strong: Option<Scope>,
}

#[derive(Debug)]
pub struct Atomic {
    pub address: Address,
    pub bytes: u32,
    pub update: AtomicUpdate,
    pub operands: [RegisterPair; 2],
    /// Where the old value goes, if anything reads it.
    pub old: Option<RegisterPair>,
    pub kind: AtomicKind,
    pub scope: Scope,
}

/// What the checks need to know of an atomic's operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AtomicKind {
    /// The old value does not matter.
    Exchange,
    CompareAndSwap,
    /// Doing it again changes nothing, as with `max` and `or`.
    Idempotent,
    Other,
}

#[derive(Debug)]
pub struct AsyncCopy {
    pub to: Address,
    pub from: Address,
    pub bytes: u32,
    /// How many of the bytes are read; the rest become zero.
    pub source_bytes: Register,
}

/// Arguments and results are spans of the caller's frame.
#[derive(Debug)]
pub struct Call {
    pub callee: Callee,
    pub arguments: Vec<Span>,
    pub results: Vec<Span>,
}

#[derive(Debug, Clone, Copy)]
pub enum Callee {
    Routine(usize),
    Pointer(RegisterPair),
    Printf,
    AssertFail,
}

#[derive(Debug)]
pub struct Barrier {
    pub id: Register,
    /// How many threads take part; `None` means the whole block.
    pub threads: Option<Register>,
    /// Whether all who wait must do so at this same instruction.
    pub aligned: bool,
    /// False for `bar.arrive`.
    pub waits: bool,
    pub reduction: Option<BarrierReduction>,
}

/// `__syncthreads_count`, `_and` and `_or`.
#[derive(Debug, Clone, Copy)]
pub struct BarrierReduction {
    pub kind: BarrierReductionKind,
    pub vote: Register,
    pub target: Register,
}

#[derive(Debug, Clone, Copy)]
pub enum BarrierReductionKind {
    Count,
    All,
    Any,
}

/// An instruction at which the lanes of a mask meet.
#[derive(Debug)]
pub struct Collective {
    pub kind: CollectiveKind,
    pub members: Register,
    pub sources: [Register; 3],
    pub targets: [Register; 2],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CollectiveKind {
    /// `__syncwarp`, the only one that orders writes.
    Sync,
    /// Only gathers the lanes, before a matrix instruction.
    Converge,
    Shuffle(Shuffle),
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny,
    MatchAll,
    Reduce(Reduction),
    Elect,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    Add,
    And,
    Or,
    Xor,
    Min { signed: bool },
    Max { signed: bool },
}

/// A fixed shuffle of 16-bit halves among a whole warp's registers.
#[derive(Debug)]
pub struct MatrixShuffle {
    pub sources: Vec<Register>,
    pub targets: Vec<Register>,
    /// For each half of the targets, the half of the sources that it takes. Both are numbered
    /// `(reg × 32 + lane) × 2 + half`.
    pub picks: Vec<u16>,
}

/// `D = A × B + C`, with A of `m × k` and B of `k × n`.
#[derive(Debug)]
pub struct Mma {
    pub shape: [usize; 3],
    pub a: Fragment,
    pub b: Fragment,
    pub c: Fragment,
    pub d: Fragment,
    pub saturates: bool,
}

/// A matrix spread over a warp.
#[derive(Debug)]
pub struct Fragment {
    pub regs: Vec<Register>,
    pub element: Element,
    /// For each element that a lane holds, lowest bits first: its row-major index in the matrix.
    pub indices: Vec<LaneValues>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Float(Format),
    Integer { bits: u32, signed: bool },
}

impl Element {
    /// The bits that it takes in a register.
    pub fn bits(self) -> u32 {
        match self {
            Self::Float(format) => format.bits().next_power_of_two(),
            Self::Integer { bits, .. } => bits,
        }
    }
}
