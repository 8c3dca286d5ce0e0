//! The intermediate representation that the interpreter runs: a kernel as a flat list of operations on numbered
//! registers, with every name resolved. It is data only.

pub(crate) mod address;
mod asynchronous;
pub(crate) mod coverage;
mod fragment;
mod matrix;
mod operands;
mod ordering;
pub(crate) mod remote;
mod rule;
mod shared;
mod texture;
mod warpgroup;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::arith::{AtomicUpdate, LaneFunction, Operands};
use crate::lanes::{LaneValues, Register, RegisterPair};
use crate::ptx::{Location, Type};
pub(crate) use address::{Address, Region, Window};
pub(crate) use asynchronous::{
    Arrival, AsyncOp, AwaitedPhase, BulkCopy, BulkReduction, ClusterRegister, CopyRoute, CopySource, GlobalOperand,
    MbarrierOp, Proxy,
};
pub(crate) use fragment::{Element, Fragment, Layout, Matrix};
pub(crate) use matrix::{MatrixShuffle, Mma, Sparsity};
pub(crate) use operands::OperandRole;
pub(crate) use ordering::{BarrierSkip, HandoverRole, TestedWord, VolatileRole};
pub(crate) use rule::Rule;
pub(crate) use shared::{INVALID_SHARED_BIT, SHARED_OFFSET_MASK, SharedLayout, SharedVariable};
pub(crate) use texture::{Boundary, FetchKind, Geometry, ImageAccess, ImageOperation};
pub(crate) use warpgroup::{RegisterAccess, SharedOperand, Tracked, WarpgroupMma, WarpgroupOp};

/// An index into [`Program::ops`].
pub(crate) type Pc = u32;

/// What the names of the tables of CUDA's maths library start with.
pub(crate) const MATHS_TABLE_PREFIX: &str = "__cudart_";

/// The longest program, so that a `Pc` fits beside other fields in a word.
pub(crate) const MAX_OPS: usize = 1 << 24;

/// A lowered kernel, with the functions that it can call.
#[derive(Debug, Default)]
pub(crate) struct Program {
    pub ops: Vec<Op>,
    pub locations: Vec<Location>,
    pub comparisons: coverage::Comparisons,
    /// The operations of each PTX instruction, routine by routine.
    pub instructions: Vec<Range<Pc>>,
    /// The kernel, then every function that it can call.
    pub routines: Vec<Routine>,
    pub register_count: usize,
    /// How many registers are [`Tracked`].
    pub tracked_registers: usize,
    /// Whether it has any [`AsyncOp`] or `mapa`,
    pub has_async_ops: bool,
    /// any instruction that reaches shared memory asynchronously, as bulk copies and `wgmma` do,
    pub is_asynchronous: bool,
    /// any bulk or tensor copy,
    pub has_bulk_copies: bool,
    /// any `griddepcontrol.launch_dependents`,
    pub launches_dependents: bool,
    /// and any `mapa`.
    pub maps_addresses: bool,
    /// The operations of instructions that name `.shared::cluster`.
    pub cluster_accesses: HashSet<Pc>,
    /// Whether it calls `malloc` or `free`.
    pub uses_heap: bool,
    pub special_values: Vec<(Register, SpecialValue)>,
    /// The registers that the kernel may read before it sets them, each with a place where it does.
    pub unset_registers: Vec<(Register, Pc)>,
    /// The loads and stores that make up a `volatile` read, change and write of one address.
    pub updates: HashSet<Pc>,
    pub volatile: HashMap<Pc, VolatileRole>,
    /// Whether any of those [reads data](VolatileRole::reads_data).
    pub reads_volatile_data: bool,
    /// Its strong reads. This is empty unless it has both a signal and data.
    pub handovers: HashMap<Pc, HandoverRole>,
    pub reads_active_mask: bool,
    /// Whether it reads a table of CUDA's maths library, as `sinf` does.
    pub uses_maths_tables: bool,
    /// The barriers, and the calls that may reach one, that each such branch goes round.
    pub barrier_skips: HashMap<BarrierSkip, Vec<Pc>>,
    pub shared: SharedLayout,
    /// Whether it recurses or calls through a pointer, so that ptxas cannot know how much stack it needs.
    pub has_unbounded_stack: bool,
}

/// The lowered form of a kernel's body or of one device function.
#[derive(Debug, Default)]
pub(crate) struct Routine {
    /// Its index among the module's functions, which is what a function pointer holds.
    pub function: usize,
    /// Whether one instruction alone calls it, so that the locations of its operations go on through that call.
    pub has_one_caller: bool,
    /// Whether it is a helper of CUDA's maths library, which only computes.
    pub is_maths_helper: bool,
    pub ops: Range<usize>,
    pub frame_bytes: u32,
    /// Its largest `.local` variable, which the compiler makes of all its arrays. A frame on a GPU is no smaller.
    pub local_bytes: u32,
    /// Its `.local` variables that may be less aligned than a vector, each with its alignment.
    pub unaligned_locals: Vec<(Span, u32)>,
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
pub(crate) struct Span {
    pub offset: u32,
    pub bytes: u32,
}

impl Span {
    pub(crate) fn at(self, base: usize) -> Range<usize> {
        base + self.offset as usize..base + (self.offset + self.bytes) as usize
    }
}

/// The value of a read-only register: a constant, a kernel parameter, or a special register such as `%tid.x`. It is
/// filled in before a warp starts, so reading it costs nothing.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum SpecialValue {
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
    Cluster(ClusterRegister),
    WarpIndex,
    WarpsPerMultiprocessor,
    Multiprocessor,
    MultiprocessorCount,
    DynamicSharedBytes,
    /// The high half of the address of the grid barrier, in a cooperative launch.
    GridWorkspace,
}

/// One operation. A PTX instruction is lowered to one or more.
#[derive(Debug)]
pub(crate) struct Op {
    pub action: Action,
    pub guard: Option<Guard>,
    /// Of lanes that have diverged, those at the lowest rank run first, so that they meet again.
    pub rank: u32,
    /// Whether it is the first operation of its PTX instruction, and so the one that is counted.
    pub counts: bool,
    /// For a branch: whether falling through is a [`BarrierSkip`], and whether taking it is.
    pub skips_barrier: [bool; 2],
    pub watch: coverage::Watch,
}

impl Op {
    /// Whether any lane can go on to the next operation.
    pub(crate) fn falls_through(&self) -> bool {
        use Action::{Branch, BranchTable, Exit, Return, Trap};
        self.guard.is_some() || !matches!(self.action, Branch(_) | BranchTable(..) | Return | Exit | Trap)
    }
}

/// The `@p` or `@!p` that predicates an operation.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Guard {
    pub reg: Register,
    pub negated: bool,
}

/// What an operation does, with its operands. The large ones are boxed, to keep the list dense.
#[derive(Debug)]
pub(crate) enum Action {
    Compute(LaneFunction, Operands),
    Load(Box<LoadStore>),
    Store(Box<LoadStore>),
    Atomic(Box<Atomic>),
    Fence(Scope),
    Check(Box<Rule>),
    CopyAsync(Box<AsyncCopy>),
    CommitCopies,
    /// Waits until at most this many groups are pending; `None` also waits for uncommitted copies.
    AwaitCopies(Option<u32>),
    Async(Box<AsyncOp>),
    Branch(Pc),
    BranchTable(Register, Box<[Pc]>),
    Call(Box<Call>),
    Heap(HeapCall),
    Image(Box<ImageAccess>),
    Return,
    Exit,
    Trap,
    Barrier(Box<Barrier>),
    Collective(Box<Collective>),
    MatrixShuffle(Box<MatrixShuffle>),
    Mma(Box<Mma>),
    Warpgroup(Box<WarpgroupOp>),
    ActiveMask(Register),
    ReadClock(RegisterPair),
    /// `nanosleep`, with its nanoseconds. It changes no result, and only a cost sees it.
    Sleep(Register),
    Nothing,
}

/// A scope of PTX's memory model: the threads that an atomic, a fence or a `volatile` access synchronises with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Block,
    Cluster,
    Device,
}

/// A load or store of `bytes` bytes, a word to a register. Less than a word is zero-extended.
#[derive(Debug)]
pub(crate) struct LoadStore {
    pub address: Address,
    pub bytes: u32,
    pub regs: Vec<Register>,
    /// Set for volatile, relaxed, acquire and release accesses, which may overlap one another.
    pub strong: Option<Scope>,
    /// Set for `ld.global.nc` and `ldu`, which may not see what the launch writes.
    pub is_non_coherent: bool,
}

/// An `atom` or `red` on one element.
#[derive(Debug)]
pub(crate) struct Atomic {
    pub address: Address,
    pub bytes: u32,
    pub update: AtomicUpdate,
    pub operands: [RegisterPair; 2],
    /// Where the old value goes, if anything reads it.
    pub old: Option<RegisterPair>,
    pub kind: AtomicKind,
    pub scope: Scope,
    /// Set for an atomic of 128 bits, of which the other fields then describe the low half.
    pub high: Option<Box<HighHalf>>,
}

/// What an atomic of 128 bits has beyond one of 64.
#[derive(Debug)]
pub(crate) struct HighHalf {
    pub operands: [RegisterPair; 2],
    pub old: RegisterPair,
    /// An update that changes nothing, given zero.
    pub read: AtomicUpdate,
}

/// What the checks need to know of an atomic's operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum AtomicKind {
    /// The old value does not matter.
    Exchange,
    CompareAndSwap,
    /// Doing it again changes nothing, as with `max` and `or`.
    Idempotent,
    Other,
}

/// A `cp.async` from global to shared memory.
#[derive(Debug)]
pub(crate) struct AsyncCopy {
    pub to: Address,
    pub from: Address,
    pub bytes: u32,
    /// How many of the bytes are read; the rest become zero.
    pub source_bytes: Register,
}

/// A `call`. Arguments and results are spans of the caller's frame.
#[derive(Debug)]
pub(crate) struct Call {
    pub callee: Callee,
    pub arguments: Vec<Span>,
    pub results: Vec<Span>,
}

/// What a `call` calls: a device function, directly or through a pointer, or one that the driver provides.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Callee {
    Routine(usize),
    Pointer(RegisterPair),
    Printf,
    AssertFail,
}

/// A call of `malloc` or `free`.
#[derive(Debug, Clone, Copy)]
pub(crate) enum HeapCall {
    Allocate { bytes: RegisterPair, pointer: RegisterPair },
    Free { pointer: RegisterPair },
}

/// A `bar` or `barrier`, such as `__syncthreads()`.
#[derive(Debug)]
pub(crate) struct Barrier {
    pub id: Register,
    /// How many threads take part; `None` means the whole block.
    pub threads: Option<Register>,
    /// Whether all who wait must do so at this same instruction.
    pub aligned: bool,
    /// False for `bar.arrive`.
    pub waits: bool,
    pub reduction: Option<BarrierReduction>,
}

/// The reduction of a predicate in `__syncthreads_count`, `_and` and `_or`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct BarrierReduction {
    pub kind: BarrierReductionKind,
    pub vote: Register,
    pub target: Register,
}

/// The operator of a `bar.red`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum BarrierReductionKind {
    Count,
    All,
    Any,
}

/// A warp-wide instruction at which the lanes of a member mask wait for one another.
#[derive(Debug)]
pub(crate) struct Collective {
    pub kind: CollectiveKind,
    pub members: Register,
    pub sources: [Register; 3],
    pub targets: [Register; 2],
}

/// Which collective: `bar.warp.sync`, `shfl`, `vote`, `match`, `redux` or `elect`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CollectiveKind {
    /// `__syncwarp`, the only one that orders writes.
    Sync,
    /// Only gathers the lanes, before a matrix instruction.
    Converge,
    Shuffle(Shuffle),
    All,
    Any,
    Uniform,
    Ballot,
    /// Matches of different widths do not meet.
    MatchAny(Type),
    MatchAll(Type),
    Reduce(Reduction),
    Elect,
}

/// The mode of a `shfl`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

/// The operator of a `redux`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reduction {
    Add,
    And,
    Or,
    Xor,
    Min { signed: bool },
    Max { signed: bool },
}
