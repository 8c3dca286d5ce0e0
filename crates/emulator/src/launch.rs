//! A launch's configuration, the emulator's options for it, and what it reports.

use std::collections::BTreeSet;

use crate::fault::Waiver;
use crate::machine::Machine;
use crate::memory::{BufferId, BufferRole, Footprint};

/// A launch configuration: what `kernel<<<grid, block, shared>>>(parameters)` says, and each buffer's role.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// The bytes of each parameter, in order.
    pub parameters: Vec<Vec<u8>>,
    /// Whether the kernel may synchronise its whole grid.
    pub cooperative: bool,
    /// The blocks of a cluster along each axis, unless the kernel gives them.
    pub cluster: Option<[u32; 3]>,
    /// Whether it is a programmatic dependent of the device's last launch, and so may start before that has finished.
    pub dependent: bool,
    /// Whether the next launch may be its dependent. If that is unknown, it is presumed where the kernel's module has any
    /// `griddepcontrol`.
    pub has_dependent: Option<bool>,
    /// The share of the most shared memory that the kernel prefers, in percent. A small one leaves fewer blocks resident.
    pub carve_out: Option<u32>,
    /// `cudaLimitStackSize`: the stack of each thread, for a kernel that recurses or calls through pointers.
    pub stack_limit: u32,
    /// What this launch may store in each buffer. One that is not listed is [`BufferRole::Scratch`].
    pub roles: Vec<(BufferId, BufferRole)>,
}

impl Launch {
    /// An ordinary launch with no parameters and no dynamic shared memory.
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self {
            grid,
            block,
            dynamic_shared_bytes: 0,
            parameters: Vec::new(),
            cooperative: false,
            cluster: None,
            dependent: false,
            has_dependent: None,
            carve_out: None,
            stack_limit: Machine::DEFAULT_STACK_BYTES,
            roles: Vec::new(),
        }
    }

    /// Appends a parameter.
    #[must_use]
    pub fn parameter(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.parameters.push(bytes.into());
        self
    }

    /// Gives a buffer its role for this launch.
    #[must_use]
    pub fn role(mut self, buffer: BufferId, role: BufferRole) -> Self {
        self.roles.push((buffer, role));
        self
    }
}

/// How to run a launch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Options {
    /// Host threads to spread blocks over; the default is one a core. It changes only the speed.
    pub threads: usize,
    /// The steps that one block may take before it counts as an endless loop. A step is one warp's
    /// arithmetic instruction, and slower instructions count for more, so the default is a few
    /// seconds. A launch that is long because it has many blocks never meets it.
    pub step_limit: u64,
    /// The lane-instructions that a whole launch may run. It is judged by projecting from the
    /// blocks that have finished, so a launch far past it is refused early.
    pub work_limit: u64,
    /// Whether to fill in [`Stats::footprint`].
    pub keeps_footprint: bool,
    pub schedule: Schedule,
    /// The faults that the launch goes on past.
    pub waivers: Vec<Waiver>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            step_limit: 400_000_000,
            work_limit: 20_000_000_000,
            keeps_footprint: false,
            schedule: Schedule::Forward,
            waivers: Vec::new(),
        }
    }
}

/// The order of blocks, of warps in a block, and of lanes at an atomic.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Schedule {
    Forward,
    Reversed,
    /// Several blocks are resident at once, and warps take turns at their atomics and `volatile` accesses. The seed
    /// picks the turns, and with a seed of zero each such access ends one. Lanes that have diverged stay apart at an
    /// `activemask`. It runs on one host thread.
    Seeded(u64),
}

/// What a launch that ended well did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// PTX instructions run, counted once for each thread that reached them.
    pub lane_instructions: u64,
    pub(crate) tally: crate::count::Tally,
    /// The output of `printf`, up to 1 MiB.
    pub printed: String,
    /// The global memory that it touched, if [`Options::keeps_footprint`].
    pub footprint: Footprint,
    /// Whether another [`Schedule`] could end differently. That takes an atomic, a `volatile` or relaxed store, an
    /// `activemask` of lanes that had diverged, two warps that stored one value with nothing to order them, or a wait
    /// for an `mbarrier` that was made to return false and never ran again.
    pub depends_on_schedule: bool,
    /// Whether a thread also used the result of an atomic, made a `volatile` or relaxed load, or read such a mask. Only
    /// then can [`Schedule::Seeded`] show more than [`Schedule::Reversed`] does.
    pub observed_atomics: bool,
    /// The indices of those of [`Options::waivers`] that covered a fault.
    pub waived: BTreeSet<usize>,
}

impl Stats {
    /// Adds to the output of `printf`, up to its limit.
    pub(crate) fn print(&mut self, text: &str) {
        const MAX_OUTPUT_BYTES: usize = 1 << 20;
        let room = MAX_OUTPUT_BYTES.saturating_sub(self.printed.len()).min(text.len());
        let end = (room..=text.len()).find(|&end| text.is_char_boundary(end));
        self.printed.push_str(&text[..end.unwrap_or(0)]);
    }
}
