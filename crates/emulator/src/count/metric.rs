//! What is counted, and the counts of a launch.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Index;

use crate::ptx::Location;

/// A kind of memory access.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    GlobalLoad,
    GlobalStore,
    GlobalAtomic,
    SharedLoad,
    SharedStore,
    SharedAtomic,
    LocalLoad,
    LocalStore,
    ConstantLoad,
    /// A bulk or tensor copy from global memory.
    BulkLoad,
    BulkStore,
    /// One texel for each lane. A filtered fetch makes two, four or eight of these.
    TextureLoad,
}

impl Access {
    pub const ALL: [Self; 12] = [
        Self::GlobalLoad,
        Self::GlobalStore,
        Self::GlobalAtomic,
        Self::SharedLoad,
        Self::SharedStore,
        Self::SharedAtomic,
        Self::LocalLoad,
        Self::LocalStore,
        Self::ConstantLoad,
        Self::BulkLoad,
        Self::BulkStore,
        Self::TextureLoad,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::GlobalLoad => "global load",
            Self::GlobalStore => "global store",
            Self::GlobalAtomic => "global atomic",
            Self::SharedLoad => "shared load",
            Self::SharedStore => "shared store",
            Self::SharedAtomic => "shared atomic",
            Self::LocalLoad => "local load",
            Self::LocalStore => "local store",
            Self::ConstantLoad => "constant load",
            Self::BulkLoad => "bulk load",
            Self::BulkStore => "bulk store",
            Self::TextureLoad => "texture load",
        }
    }
}

/// A kind of execution unit in a multiprocessor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pipe {
    /// Arithmetic on `f32`, `f16` and `bf16`.
    Float,
    /// Arithmetic on `f64`.
    Double,
    /// Integer arithmetic, logic, comparisons and selections.
    Integer,
    /// Special functions such as `rsqrt`, and conversions between types.
    Special,
    Shuffle,
    /// Counted in multiply-adds of `f16`, or what takes as long in another type.
    Tensor,
}

impl Pipe {
    pub const ALL: [Self; 6] = [Self::Float, Self::Double, Self::Integer, Self::Special, Self::Shuffle, Self::Tensor];

    pub fn name(self) -> &'static str {
        match self {
            Self::Float => "f32",
            Self::Double => "f64",
            Self::Integer => "integer",
            Self::Special => "special",
            Self::Shuffle => "shuffle",
            Self::Tensor => "tensor",
        }
    }
}

/// One thing that is counted. Instructions and requests are counted once for each warp that runs them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Metric {
    /// The machine instructions that the PTX is expected to become.
    Instructions,
    /// The lanes that were active in those.
    ActiveLanes,
    Operations(Pipe),
    Branches,
    /// The branches at which the lanes of a warp went different ways.
    DivergentBranches,
    Barriers,
    /// Fences for the whole GPU or system, such as `__threadfence()`.
    Fences,
    /// What warps ask to sleep for, unless the kernel may be waiting for something.
    SleptNanoseconds,
    /// The calls of `printf`, `malloc` and `free`, by each thread.
    RuntimeCalls,
    Requests(Access),
    /// What the lanes asked for.
    Bytes(Access),
    /// The aligned pieces of 32 bytes that the requests touched.
    Sectors(Access),
    /// The sectors that would hold the same data if it lay together.
    LeastSectors(Access),
    /// The passes through the L1 cache or shared memory that the requests took.
    Wavefronts(Access),
    /// The wavefronts that they would take with no bank conflict.
    LeastWavefronts(Access),
    /// For each atomic request, the most lanes that named one address.
    Collisions(Access),
    /// The updates that each line of global memory takes one after another.
    ContendedUpdates,
    /// The sectors that loads fetched from L2, because their block had not touched them before.
    L1Misses,
    /// The sectors that loads read again after a long while, which only a cache with room still holds.
    LateRereads,
    /// The sectors that had to come from DRAM or go to it, if L2 serves whatever two blocks share.
    DramSectors,
    /// The round trips to L2 or DRAM that a warp could start only when an earlier one had ended, and its first.
    MemoryWaits,
}

impl Metric {
    /// The cycles that each of it holds up a warp for. A fence waits for an answer from L2.
    pub const fn paused_cycles(self) -> u64 {
        match self {
            Self::Fences => 300,
            Self::SleptNanoseconds => 1,
            _ => 0,
        }
    }

    /// The kind of access that it counts, if it counts one kind.
    pub fn access(self) -> Option<Access> {
        match self {
            Self::Requests(access)
            | Self::Bytes(access)
            | Self::Sectors(access)
            | Self::LeastSectors(access)
            | Self::Wavefronts(access)
            | Self::LeastWavefronts(access)
            | Self::Collisions(access) => Some(access),
            _ => None,
        }
    }
}

/// Its name in JSON, such as `shared_load_wavefronts`.
impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = match *self {
            Self::Instructions => ("", "instructions"),
            Self::ActiveLanes => ("", "active_lanes"),
            Self::Operations(pipe) => (pipe.name(), "_operations"),
            Self::Branches => ("", "branches"),
            Self::DivergentBranches => ("", "divergent_branches"),
            Self::Barriers => ("", "barriers"),
            Self::Fences => ("", "fences"),
            Self::SleptNanoseconds => ("", "slept_nanoseconds"),
            Self::RuntimeCalls => ("", "runtime_calls"),
            Self::Requests(access) => (access.name(), "_requests"),
            Self::Bytes(access) => (access.name(), "_bytes"),
            Self::Sectors(access) => (access.name(), "_sectors"),
            Self::LeastSectors(access) => (access.name(), "_least_sectors"),
            Self::Wavefronts(access) => (access.name(), "_wavefronts"),
            Self::LeastWavefronts(access) => (access.name(), "_least_wavefronts"),
            Self::Collisions(access) => (access.name(), "_collisions"),
            Self::ContendedUpdates => ("", "contended_updates"),
            Self::L1Misses => ("", "l1_missed_sectors"),
            Self::LateRereads => ("", "late_reread_sectors"),
            Self::DramSectors => ("", "dram_sectors"),
            Self::MemoryWaits => ("", "memory_waits"),
        };
        write!(f, "{}{name}", kind.replace(' ', "_"))
    }
}

/// An amount of each metric. One that is not listed is zero.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Totals(BTreeMap<Metric, u64>);

impl Totals {
    pub fn add(&mut self, metric: Metric, amount: u64) {
        if amount > 0 {
            let total = self.0.entry(metric).or_default();
            *total = total.saturating_add(amount);
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        other.iter().for_each(|(metric, amount)| self.add(metric, amount));
    }

    /// Those that are not zero.
    pub fn iter(&self) -> impl Iterator<Item = (Metric, u64)> {
        self.0.iter().map(|(metric, amount)| (*metric, *amount))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Amounts of one metric add up.
impl FromIterator<(Metric, u64)> for Totals {
    fn from_iter<I: IntoIterator<Item = (Metric, u64)>>(amounts: I) -> Self {
        let mut totals = Self::default();
        amounts.into_iter().for_each(|(metric, amount)| totals.add(metric, amount));
        totals
    }
}

impl Index<Metric> for Totals {
    type Output = u64;

    fn index(&self, metric: Metric) -> &u64 {
        self.0.get(&metric).unwrap_or(&0)
    }
}

/// The counts of one source line, or of one line of PTX that has no line information.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LineCounts {
    /// That of the line's first instruction.
    pub location: Location,
    pub totals: Totals,
}

/// The longest chain of dependent instructions in a block.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Latency {
    /// The cycles that it takes apart from its round trips.
    pub cycles: f64,
    /// Its round trips to L2 or DRAM.
    pub round_trips: f64,
}

/// What one launch did.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Counts {
    /// By file and line.
    pub lines: Vec<LineCounts>,
    pub blocks: u64,
    /// The blocks that ran. If they are fewer, the counts are scaled from them.
    pub counted_blocks: u64,
    /// The standard error of that scaling, as a fraction.
    pub sampling_error: f64,
    pub mean_latency: Latency,
    pub longest_latency: Latency,
    /// How often a warp of the launch runs each instruction that is run at all, summed over the warps.
    pub mean_executions: f64,
}

impl Counts {
    /// The sum of all lines.
    pub fn totals(&self) -> Totals {
        self.lines.iter().flat_map(|line| line.totals.iter()).collect()
    }

    pub fn is_sampled(&self) -> bool {
        self.counted_blocks < self.blocks
    }
}
