//! The operations of asynchronous work: `mbarrier`s, bulk and tensor copies, proxy fences, the cluster's barrier and
//! dependent launches.

use super::Address;
use crate::lanes::{Register, RegisterPair};
use crate::ptx::Type;

/// One such operation, with its operands.
#[derive(Debug)]
pub(crate) enum AsyncOp {
    Mbarrier(Address, MbarrierOp),
    Copy(BulkCopy),
    /// `cp.async.bulk.commit_group`.
    CommitBulkGroup,
    /// `cp.async.bulk.wait_group`: all but the latest `pending` groups are complete, or have only been read.
    AwaitBulkGroups {
        pending: u32,
        only_reads: bool,
    },
    /// `fence.proxy.async`.
    ProxyFence(Proxy),
    /// `fence.proxy.tensormap::generic.release`.
    ReleaseMaps,
    /// `fence.proxy.tensormap::generic.acquire`, of the map at this address.
    AcquireMap(Address),
    /// `fence.mbarrier_init`.
    InitFence,
    /// The part of a `fence` that turns the relaxed waits before it into acquiring ones.
    AcquireFence,
    /// `barrier.cluster.arrive`.
    ClusterArrive {
        releases: bool,
    },
    /// `barrier.cluster.wait`.
    ClusterWait,
    /// `griddepcontrol.wait`.
    AwaitGrid,
    /// `griddepcontrol.launch_dependents`.
    LaunchDependents,
    /// `setmaxnreg`, to this many registers for each thread.
    SetRegisters {
        count: u32,
        increases: bool,
    },
}

/// A way to memory other than that of ordinary loads and stores, which PTX calls the generic proxy. An access through
/// one is ordered after an ordinary access only by a proxy fence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Proxy {
    /// That of bulk copies and `wgmma`, to shared memory.
    AsyncShared,
    /// That of bulk copies, to global memory.
    AsyncGlobal,
    /// That through which a tensor copy reads its map.
    TensorMap,
}

/// What is done to an `mbarrier`.
#[derive(Debug, Clone, Copy)]
pub(crate) enum MbarrierOp {
    Init {
        count: Register,
    },
    Invalidate,
    ExpectBytes(Register),
    CompleteBytes(Register),
    Arrive(Arrival),
    /// `cp.async.mbarrier.arrive`. With `.noinc` it `counts` as one of the expected arrivals.
    ArriveAfterCopies {
        counts: bool,
    },
    /// `test_wait` or `try_wait`.
    Wait {
        phase: AwaitedPhase,
        acquires: bool,
        done: Register,
    },
}

/// An `mbarrier.arrive` or `mbarrier.arrive_drop`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Arrival {
    pub count: Register,
    /// The operand of `.expect_tx`.
    pub bytes: Option<Register>,
    /// Whether later phases expect `count` fewer arrivals.
    pub drops: bool,
    pub releases: bool,
    /// False with `.noComplete`.
    pub may_complete: bool,
    /// Takes the token that names the phase.
    pub token: RegisterPair,
}

/// How a wait names its phase.
#[derive(Debug, Clone, Copy)]
pub(crate) enum AwaitedPhase {
    Parity(Register),
    /// The high half of a token.
    Token(Register),
}

/// A `cp.async.bulk`, `cp.reduce.async.bulk`, `st.async` or `red.async`.
#[derive(Debug)]
pub(crate) struct BulkCopy {
    pub route: CopyRoute,
    pub reduction: Option<BulkReduction>,
    /// Whether it lies in `cuda::memcpy_async`, whose documented contract asks for no proxy fence.
    pub is_memcpy_async: bool,
}

/// Where a copy goes, and how it signals that it is complete.
#[derive(Debug)]
pub(crate) enum CopyRoute {
    /// To shared memory, signalling an `mbarrier` there. `multicast` is a mask of the blocks that get the data.
    ToShared { from: CopySource, to: Address, mbarrier: Address, multicast: Option<Register> },
    /// From shared memory, as part of the thread's next bulk group.
    ToGlobal { from: Address, to: GlobalOperand },
}

/// What a copy to shared memory reads.
#[derive(Debug)]
pub(crate) enum CopySource {
    Global(GlobalOperand),
    Shared { start: Address, bytes: Register },
    Registers(Vec<Register>),
}

/// The global memory of a copy: a run of bytes, or a tile of a tensor.
#[derive(Debug)]
pub(crate) enum GlobalOperand {
    Run { start: Address, bytes: Register },
    Tile { map: Address, coordinates: Vec<Register> },
}

/// How a copy combines its data with what is there.
#[derive(Debug, Clone, Copy)]
pub(crate) struct BulkReduction {
    /// As `atom` spells it.
    pub operation: &'static str,
    /// A tensor copy has none, and takes its map's.
    pub ty: Option<Type>,
}

/// A special register that describes the cluster. The numbers are axes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum ClusterRegister {
    Index(usize),
    Count(usize),
    BlockIndex(usize),
    Size(usize),
    Rank,
    Blocks,
    IsExplicit,
}

impl AsyncOp {
    /// Adds the registers that it reads, and those that it writes.
    pub(super) fn list_registers<'a>(
        &'a mut self,
        read: &mut Vec<&'a mut Register>,
        written: &mut Vec<&'a mut Register>,
    ) {
        match self {
            Self::Mbarrier(address, operation) => {
                read.extend(base(address));
                operation.list_registers(read, written);
            }
            Self::Copy(BulkCopy { route: CopyRoute::ToShared { from, to, mbarrier, multicast }, .. }) => {
                read.extend(base(to).into_iter().chain(base(mbarrier)).chain(multicast));
                match from {
                    CopySource::Global(operand) => operand.list_registers(read),
                    CopySource::Shared { start, bytes } => read.extend(base(start).into_iter().chain([bytes])),
                    CopySource::Registers(regs) => read.extend(regs),
                }
            }
            Self::Copy(BulkCopy { route: CopyRoute::ToGlobal { from, to }, .. }) => {
                read.extend(base(from));
                to.list_registers(read);
            }
            Self::AcquireMap(address) => read.extend(base(address)),
            _ => {}
        }
    }
}

impl MbarrierOp {
    fn list_registers<'a>(&'a mut self, read: &mut Vec<&'a mut Register>, written: &mut Vec<&'a mut Register>) {
        match self {
            Self::Init { count: reg } | Self::ExpectBytes(reg) | Self::CompleteBytes(reg) => read.push(reg),
            Self::Arrive(Arrival { count, bytes, token, .. }) => {
                read.extend([count].into_iter().chain(bytes));
                written.extend([&mut token.low, &mut token.high]);
            }
            Self::Wait { phase: AwaitedPhase::Parity(reg) | AwaitedPhase::Token(reg), done, .. } => {
                read.push(reg);
                written.push(done);
            }
            Self::Invalidate | Self::ArriveAfterCopies { .. } => {}
        }
    }
}

impl GlobalOperand {
    fn list_registers<'a>(&'a mut self, read: &mut Vec<&'a mut Register>) {
        match self {
            Self::Run { start, bytes } => read.extend(base(start).into_iter().chain([bytes])),
            Self::Tile { map, coordinates } => read.extend(base(map).into_iter().chain(coordinates)),
        }
    }
}

fn base(address: &mut Address) -> [&mut Register; 2] {
    [&mut address.base.low, &mut address.base.high]
}

impl BulkReduction {
    /// Whether PTX has this operation for elements of this type.
    pub(crate) fn accepts(self, ty: Type) -> bool {
        use Type::*;
        match self.operation {
            "add" => matches!(ty, U32 | S32 | U64 | F16 | Bf16 | F32 | F64),
            "min" | "max" => matches!(ty, U32 | S32 | U64 | S64 | F16 | Bf16),
            "inc" | "dec" => ty == U32,
            _ => matches!(ty, B32 | U32 | S32 | B64 | U64),
        }
    }
}
