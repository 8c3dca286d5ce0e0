//! State above the block: what a whole launch shares, and what each host thread keeps.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::atomic::AtomicBool;

use super::{ClusterState, RaceLog, Selection, StrongWrites, Ticket};
use crate::arith::AtomicUpdate;
use crate::lanes::{self, LANES, LaneValues};
use crate::launch::{Launch, Options, Schedule, Stats};
use crate::machine::Machine;
use crate::memory::{GlobalMemory, LaunchChain, Storage};
use crate::program::{Pc, Program, SpecialValue};
use crate::race::{AccessRecord, AsyncShadow, PageShadow, Parallelism, ReleaseClocks};
use crate::texture::ImageObject;

/// The most clusters whose order a reversed schedule turns round at a time.
const MAX_REVERSED_RUN: u32 = 128;

/// What is fixed for a whole launch, and shared by all host threads.
pub(crate) struct LaunchContext<'m> {
    pub machine: Machine,
    pub program: &'m Program,
    /// Set if the launch is counted. Then `clusters` is the number that run.
    pub counting: Option<crate::count::CountingRun<'m>>,
    pub launch: &'m Launch,
    pub options: &'m Options,
    pub global: GlobalMemory<'m>,
    /// The textures and surfaces, by handle, which counts from 1.
    pub image_objects: &'m [ImageObject],
    /// The kernel's parameters, laid out as in the parameter space.
    pub parameters: Vec<u8>,
    /// For each of the program's special values that is an address, the high half.
    pub addresses: Vec<u32>,
    /// The stack frame that each routine has on a GPU, and the stack that a thread has there.
    pub stack_frames: Vec<u32>,
    pub stack_bytes: u32,
    pub clusters: u32,
    pub cluster_size: [u32; 3],
    pub cluster_blocks: u32,
    pub overlap: &'m LaunchChain,
    /// Whether it has asynchronous work, clusters or an overlap. Only then do accesses meet the checks of those.
    pub is_watched: bool,
    pub block_threads: u32,
    /// How many clusters the GPU could hold at once.
    pub resident_clusters: u32,
    /// Set once a run of it has held on several host threads.
    pub ran_in_parallel: AtomicBool,
}

impl LaunchContext<'_> {
    pub(crate) fn is_reversed(&self) -> bool {
        match self.options.schedule {
            Schedule::Forward => false,
            Schedule::Reversed => true,
            Schedule::Seeded(seed) => seed % 2 == 1,
        }
    }

    /// The linear index of the cluster that starts in this position. A reversed schedule turns round only as many as
    /// can be resident together, so a kernel that waits on lower-numbered blocks, as a scan does, still finishes.
    pub(crate) fn cluster_at(&self, position: u32) -> u32 {
        if let Some(counting) = &self.counting {
            return counting.clusters.cluster_at(position);
        }
        if !self.is_reversed() {
            return position;
        }
        let run = self.resident_clusters.min(MAX_REVERSED_RUN);
        let start = position / run * run;
        start + (self.clusters - start).min(run) - 1 - (position - start)
    }

    /// The value of the program's special value number `index`.
    pub(crate) fn special_value(&self, index: usize, block: u32, warp: u32) -> LaneValues {
        let Launch { grid, block: size, dynamic_shared_bytes, .. } = *self.launch;
        let uniform = match self.program.special_values[index].1 {
            SpecialValue::PerLane(ref words) => return **words,
            SpecialValue::ThreadIndex(axis) => {
                return lanes::words(|lane| coordinates(warp * LANES as u32 + lane as u32, size)[axis]);
            }
            SpecialValue::Constant(value) => value,
            SpecialValue::Parameter { offset, bytes } => {
                let bytes = &self.parameters[offset as usize..][..bytes as usize];
                bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))
            }
            SpecialValue::Variable(_) | SpecialValue::GridWorkspace => self.addresses[index],
            SpecialValue::BlockSize(axis) => size[axis],
            SpecialValue::BlockIndex(axis) => coordinates(block, grid)[axis],
            SpecialValue::GridSize(axis) => grid[axis],
            SpecialValue::Cluster(register) => self.cluster_register(register, block),
            SpecialValue::WarpIndex => warp,
            SpecialValue::WarpsPerMultiprocessor => self.machine.warps_per_multiprocessor(),
            SpecialValue::Multiprocessor => block % self.machine.multiprocessors,
            SpecialValue::MultiprocessorCount => self.machine.multiprocessors,
            SpecialValue::DynamicSharedBytes => dynamic_shared_bytes,
        };
        [uniform; LANES]
    }
}

/// The x, y and z of a linear index in a grid or a block.
pub(crate) fn coordinates(linear: u32, [x, y, _]: [u32; 3]) -> [u32; 3] {
    [linear % x, linear / x % y, linear / x / y]
}

/// What one host thread keeps from cluster to cluster. When a launch runs in order, there is one for the whole launch.
pub(crate) struct HostThreadState {
    pub stats: Stats,
    pub step_limit: u64,
    pub parallelism: Parallelism,
    /// The running cluster's place among those that take turns, and whether it has one now.
    pub ticket: Option<Ticket>,
    pub has_turn: bool,
    /// Whether it has come to an access that needs a turn, and had none.
    pub lacked_turn: Cell<bool>,
    /// Atomics that a parallel attempt has put off, to apply them in the clusters' order.
    pub deferred: Vec<DeferredAtomics>,
    /// What has been released at device scope.
    pub released: ReleaseClocks,
    /// The state of the cluster that is running.
    pub cluster: ClusterState,
    /// For each buffer that bulk copies may race on, by its index.
    pub async_shadows: HashMap<usize, AsyncShadow>,
    /// The last `volatile` update of each address of global memory.
    pub updates: HashMap<u64, AccessRecord>,
    /// The `volatile` data of global memory, as if the accesses were plain, by buffer and page.
    pub volatile_pages: HashMap<(usize, usize), PageShadow>,
    /// Those that other blocks can see.
    pub strong_writes: StrongWrites,
    pub races: RaceLog,
    /// For each branch that has had an undefined guard, the selection that it is, if it is one.
    pub selections: HashMap<Pc, Option<Rc<Selection>>>,
    /// The waivers that have covered a fault, which checks that only read their state can add to.
    pub waived: RefCell<BTreeSet<usize>>,
    /// Since a cluster last finished.
    pub steps: u64,
    /// Polls in a register, by any warp, that saw nothing new.
    pub futile_polls: u64,
}

impl HostThreadState {
    pub(crate) fn new(step_limit: u64, parallelism: Parallelism, races: RaceLog) -> Self {
        Self {
            stats: Stats::default(),
            step_limit,
            parallelism,
            ticket: None,
            has_turn: false,
            lacked_turn: Cell::new(false),
            deferred: Vec::new(),
            released: ReleaseClocks::new(),
            cluster: ClusterState::default(),
            async_shadows: HashMap::new(),
            updates: HashMap::new(),
            volatile_pages: HashMap::new(),
            strong_writes: StrongWrites::default(),
            races,
            selections: HashMap::new(),
            waived: RefCell::default(),
            steps: 0,
            futile_polls: 0,
        }
    }

    /// What it has done, once it has run its last cluster.
    pub(crate) fn take_stats(&mut self) -> Stats {
        Stats { waived: self.waived.take(), ..std::mem::take(&mut self.stats) }
    }
}

/// A warp's atomics on one page of global memory whose old values nothing reads, as in a histogram. Put off and applied
/// in the clusters' order, they let such clusters run in parallel.
pub(crate) struct DeferredAtomics {
    /// The operation, on values of `bytes` bytes. That of a tensor copy depends on its map, so the program lacks it.
    pub update: AtomicUpdate,
    pub bytes: u32,
    pub buffer: usize,
    pub page: usize,
    /// Each lane's offset and operands, in the order in which they apply.
    pub updates: Vec<(u32, [u64; 2])>,
}

impl DeferredAtomics {
    pub(crate) fn apply(&self, context: &LaunchContext) {
        if let Storage::Paged(pages) = &context.global.buffers[self.buffer].storage {
            let mut page = pages[self.page].lock();
            let mut bytes = page.bytes_mut();
            for &(offset, [a, b]) in &self.updates {
                let (old, _) = bytes.scalar(offset, self.bytes);
                bytes.set_scalar(offset, self.bytes, self.update.apply(old, a, b, true), false);
            }
        }
    }
}
