//! From counts to a cost.
//!
//! Each [`Bound`] of a launch gives a number of cycles that the launch cannot beat: its traffic over a unit's rate, as
//! in the roofline model, or its blocks' latency over the blocks that are resident, by Little's law. The cost is a
//! smooth maximum of those. So a count that is far from bounding the kernel weighs next to nothing, and a trade of one
//! count for another is judged by the sum of its effects.

use super::{
    counted::{CountedLaunch, CountedPlan, SECTOR_BYTES},
    rates::Rates,
};
use kernelgate_emulator::{Access, Latency, Machine, Metric, Pipe, Totals};
use serde::{Deserialize, Serialize};
use std::fmt;

// These constants were fitted to the tuning half of the study under `tests/cost_study`, and then frozen.
// `FULL_WAVES` came later, from kernels outside it.

/// The cycles of a multiprocessor that a sector takes from L2 and to it, and that each line of a store or atomic adds.
const L2_READ_SECTOR: f64 = 0.75;
const L2_WRITTEN_SECTOR: f64 = 1.0;
const L2_WRITTEN_LINE: f64 = 2.0;
/// The cycles between two updates of one line in L2.
const CONTENDED_UPDATE: f64 = 3.0;
/// The cycles of the constant cache for each address of a request.
const CONSTANT_ADDRESS: f64 = 2.0;
/// The cycles of a round trip to L2 and to DRAM.
const L2_TRIP: f64 = 400.0;
const DRAM_TRIP: f64 = 950.0;
/// A warp shares its scheduler, so its chain of instructions takes this many times as long as it would alone.
const CHAIN_STRETCH: f64 = 1.5;
/// The cycles for which a block holds its place besides its own work, and what each of its warps adds.
const BLOCK_START: f64 = 500.0;
const WARP_START: f64 = 15.0;
/// The instructions that ptxas adds to each warp, to read its parameters and its indices.
const PROLOGUE: f64 = 7.0;
/// The cycles of a multiprocessor between the starts of two blocks.
const BLOCK_INTERVAL: f64 = 160.0;
/// The cycles that each launch, copy or memset adds.
const STEP: f64 = 4000.0;
/// A case that costs less is weighed as if enough copies of it ran side by side to cost this.
const FULL_SIZE: f64 = 60_000.0;
/// Its copies also make this many waves of blocks, so that new code with fewer and longer blocks fills the GPU too.
const FULL_WAVES: f64 = 4.0;
/// The L1 cache that a multiprocessor has besides the most shared memory.
const LEAST_L1_BYTES: f64 = 28.0 * 1024.0;

/// What may limit the speed of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bound {
    Dram,
    L2,
    /// The L1 cache, which is also shared memory and moves the values of shuffles.
    L1,
    ConstantCache,
    /// Atomics that wait for one another at one address, those inside `printf` and `malloc` among them.
    Contention,
    /// The instructions that a multiprocessor can start.
    Issue,
    Float,
    Double,
    Integer,
    Special,
    Tensor,
    /// Too few warps are resident to hide their waits.
    Latency,
    /// The rate at which blocks can be started.
    Blocks,
}

impl Bound {
    pub const ALL: [Self; 13] = [
        Self::Dram,
        Self::L2,
        Self::L1,
        Self::ConstantCache,
        Self::Contention,
        Self::Issue,
        Self::Float,
        Self::Double,
        Self::Integer,
        Self::Special,
        Self::Tensor,
        Self::Latency,
        Self::Blocks,
    ];
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Dram => "DRAM traffic",
            Self::L2 => "L2 traffic",
            Self::L1 => "L1 and shared memory",
            Self::ConstantCache => "the constant cache",
            Self::Contention => "contended atomics",
            Self::Issue => "instruction issue",
            Self::Float => "f32 arithmetic",
            Self::Double => "f64 arithmetic",
            Self::Integer => "integer arithmetic",
            Self::Special => "special functions",
            Self::Tensor => "tensor cores",
            Self::Latency => "latency",
            Self::Blocks => "starting blocks",
        })
    }
}

/// The cycles that each bound gives, in the order of [`Bound::ALL`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Loads(pub [f64; Bound::ALL.len()]);

impl Loads {
    pub(super) fn of(cycles: impl Fn(Bound) -> f64) -> Self {
        Self(Bound::ALL.map(cycles))
    }

    pub(super) fn get(&self, bound: Bound) -> f64 {
        self.0[bound as usize]
    }

    /// The smooth maximum. It uses only operations that IEEE 754 defines to the bit.
    pub(super) fn joined(&self) -> f64 {
        self.0.iter().map(|load| load * load * load * load).sum::<f64>().sqrt().sqrt()
    }

    pub(super) fn highest(&self) -> Bound {
        Bound::ALL.into_iter().rev().max_by(|a, b| self.get(*a).total_cmp(&self.get(*b))).unwrap_or(Bound::Dram)
    }
}

/// A model of GPU, and how many copies of a case run on it.
///
/// A small shape leaves most of a GPU idle, where nothing but latency would count. It stands for the large shapes that
/// users run, so it is weighed as if it filled the GPU.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scales {
    pub(super) machine: Machine,
    rates: Rates,
    pub(super) copies: f64,
}

impl Scales {
    /// The scales for this case and any that is compared with it.
    pub(crate) fn for_case(case: &CountedPlan, machine: &Machine) -> Self {
        let mut scales = Self::for_one_copy(machine);
        let fixed = STEP * case.plan.steps.len() as f64;
        while scales.cost(case) - fixed < FULL_SIZE && scales.copies < 1e9 {
            scales.copies *= 2.0;
        }
        // A few long blocks reach that cost and still leave the GPU idle.
        let heaviest =
            case.launches.iter().max_by(|a, b| scales.loads(a).joined().total_cmp(&scales.loads(b).joined()));
        if let Some(launch) = heaviest
            && (scales.copies > 1.0 || launch.counts.blocks < machine.multiprocessors.into())
        {
            while scales.waves(launch) < FULL_WAVES && scales.copies < 1e9 {
                scales.copies *= 2.0;
            }
        }
        scales
    }

    pub(super) fn for_one_copy(machine: &Machine) -> Self {
        Self { machine: *machine, rates: Rates::of(machine), copies: 1.0 }
    }

    pub(super) fn cost(&self, case: &CountedPlan) -> f64 {
        self.cost_of_loads(case, &self.loads_of_launches(case))
    }

    pub(super) fn loads_of_launches(&self, case: &CountedPlan) -> Vec<Loads> {
        case.launches.iter().map(|launch| self.loads(launch)).collect()
    }

    /// The cost of a case whose launches have these loads.
    pub(super) fn cost_of_loads(&self, case: &CountedPlan, launches: &[Loads]) -> f64 {
        launches.iter().map(|loads| self.cost_of_step(loads)).sum::<f64>() + self.cost_of_transfers(case)
    }

    pub(super) fn cost_of_transfers(&self, case: &CountedPlan) -> f64 {
        case.transfers().map(|bytes| self.copies * bytes / self.rates.dram_bytes + STEP).sum()
    }

    pub(super) fn cost_of_step(&self, loads: &Loads) -> f64 {
        loads.joined() + STEP
    }

    /// How often the resident blocks are replaced.
    pub(super) fn waves(&self, launch: &CountedLaunch) -> f64 {
        (self.blocks_on_busiest(launch) / f64::from(launch.resident_blocks)).max(1.0)
    }

    /// The warps that a multiprocessor runs side by side.
    pub(super) fn warps_in_flight(&self, launch: &CountedLaunch) -> f64 {
        (self.blocks_on_busiest(launch) * f64::from(launch.warps_per_block)).min(launch.resident_warps().into())
    }

    pub(super) fn loads(&self, launch: &CountedLaunch) -> Loads {
        let mut loads = self.traffic_loads(launch, &launch.totals);
        let blocks_each = self.blocks_on_busiest(launch);
        let start = BLOCK_START + WARP_START * f64::from(launch.warps_per_block);
        let cycles =
            |chain: Latency| start + CHAIN_STRETCH * chain.cycles + chain.round_trips * self.trip_cycles(launch);
        loads.0[Bound::Issue as usize] += blocks_each * f64::from(launch.warps_per_block) * PROLOGUE / 4.0;
        loads.0[Bound::Latency as usize] =
            (self.waves(launch) * cycles(launch.counts.mean_latency)).max(cycles(launch.counts.longest_latency));
        loads.0[Bound::Blocks as usize] = blocks_each * BLOCK_INTERVAL;
        loads
    }

    /// The share of a launch's loads that these counts make. Latency and blocks belong to the launch as a whole.
    pub(super) fn traffic_loads(&self, launch: &CountedLaunch, totals: &Totals) -> Loads {
        use Access::*;
        let get = |metric| totals[metric] as f64;
        let sum = |metric: fn(Access) -> Metric, all: &[Access]| all.iter().map(|it| get(metric(*it))).sum::<f64>();
        let pipe = |pipe| get(Metric::Operations(pipe)) * self.rates.cycles(pipe);
        let each = self.blocks_on_busiest(launch) / launch.counts.blocks as f64;
        let [past_l1, past_l2] = self.shares_past_caches(launch).map(|share| share * get(Metric::LateRereads));
        Loads::of(|bound| match bound {
            Bound::Dram => self.copies * (get(Metric::DramSectors) + past_l2) * SECTOR_BYTES / self.rates.dram_bytes,
            Bound::L2 => {
                let read = get(Metric::L1Misses) + past_l1 + get(Metric::Sectors(BulkLoad));
                let written = sum(Metric::Sectors, &[GlobalStore, GlobalAtomic, LocalStore, BulkStore]);
                let lines = sum(Metric::Wavefronts, &[GlobalStore, GlobalAtomic]);
                each * (L2_READ_SECTOR * read + L2_WRITTEN_SECTOR * written + L2_WRITTEN_LINE * lines)
            }
            Bound::L1 => {
                let through_l1 = Access::ALL.into_iter().filter(|access| *access != ConstantLoad);
                each * (through_l1.map(|access| get(Metric::Wavefronts(access))).sum::<f64>() + pipe(Pipe::Shuffle))
            }
            Bound::ConstantCache => each * CONSTANT_ADDRESS * get(Metric::Wavefronts(ConstantLoad)),
            // Each of the runtime's calls takes its turn at one buffer or heap, for a round trip at the least.
            Bound::Contention => {
                self.copies * (CONTENDED_UPDATE * get(Metric::ContendedUpdates) + L2_TRIP * get(Metric::RuntimeCalls))
            }
            Bound::Issue => each * get(Metric::Instructions) / 4.0,
            Bound::Float => each * pipe(Pipe::Float),
            Bound::Double => each * pipe(Pipe::Double),
            Bound::Integer => each * pipe(Pipe::Integer),
            Bound::Special => each * pipe(Pipe::Special),
            Bound::Tensor => each * pipe(Pipe::Tensor),
            Bound::Latency | Bound::Blocks => 0.0,
        })
    }

    /// The most of a launch's latency that the fences and sleeps among these counts can make.
    pub(super) fn paused_cycles(&self, launch: &CountedLaunch, totals: &Totals) -> f64 {
        let paused: f64 = totals.iter().map(|(metric, amount)| metric.paused_cycles() as f64 * amount as f64).sum();
        let in_the_mean = (paused / launch.counts.blocks as f64).min(launch.counts.mean_latency.cycles);
        CHAIN_STRETCH * (self.waves(launch) * in_the_mean).max(paused.min(launch.counts.longest_latency.cycles))
    }

    /// The blocks that the multiprocessor with the most of them runs.
    fn blocks_on_busiest(&self, launch: &CountedLaunch) -> f64 {
        let mean = self.copies * launch.counts.blocks as f64 / f64::from(self.machine.multiprocessors);
        if self.copies > 1.0 { mean } else { mean.ceil() }
    }

    /// The shares of what is read again after a long while that L1, and then L2, no longer hold.
    fn shares_past_caches(&self, launch: &CountedLaunch) -> [f64; 2] {
        let resident = self.blocks_on_busiest(launch).min(launch.resident_blocks.into());
        let held = resident * launch.totals[Metric::L1Misses] as f64 * SECTOR_BYTES / launch.counts.blocks as f64;
        let shared =
            f64::from(self.machine.shared_bytes_per_multiprocessor()) - resident * f64::from(launch.shared_bytes);
        // Data may lie in both halves of L2.
        let l2 = f64::from(self.machine.l2_bytes / 2 / self.machine.multiprocessors);
        let l1 = LEAST_L1_BYTES + shared.max(0.0);
        [l1, l1.max(l2)].map(|capacity| (1.0 - capacity / held.max(1.0)).max(0.0))
    }

    /// The mean cycles of a round trip: what blocks do not share comes from DRAM.
    fn trip_cycles(&self, launch: &CountedLaunch) -> f64 {
        let get = |metric| launch.totals[metric] as f64;
        let moved = get(Metric::L1Misses) + get(Metric::LeastSectors(Access::GlobalStore));
        L2_TRIP + (DRAM_TRIP - L2_TRIP) * (get(Metric::DramSectors) / moved.max(1.0)).min(1.0)
    }
}
