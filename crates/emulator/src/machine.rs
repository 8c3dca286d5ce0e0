//! The limits of each model of GPU. The emulator and the harness's checks of a launch read them here, so they agree.

use crate::lanes::LANES;

/// A model of GPU, by the limits that CUDA's programming guide gives for it.
///
/// The associated constants are the limits that every model shares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Machine {
    /// Its name as a profile, such as `h100`.
    pub name: &'static str,
    /// The compute capability: ten times the major version plus the minor.
    pub capability: u32,
    pub multiprocessors: u32,
    /// The most threads that are resident on a multiprocessor.
    pub threads_per_multiprocessor: u32,
    /// The most blocks that are resident on a multiprocessor.
    pub blocks_per_multiprocessor: u32,
    /// The most shared memory that a block can opt in to, static and dynamic together.
    pub shared_bytes_per_block: u32,
    pub l2_bytes: u32,
}

impl Machine {
    /// The largest `gridDim`.
    pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
    /// The largest `blockDim`.
    pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
    /// The most threads in a block.
    pub const MAX_BLOCK_THREADS: u32 = 1024;
    /// The most blocks in a cluster, on a model that has clusters.
    pub const MAX_CLUSTER_BLOCKS: u32 = 16;
    /// The most local memory of a thread.
    pub(crate) const MAX_STACK_BYTES: u32 = 512 << 10;

    /// The SXM model.
    pub const H100: Self = Self {
        name: "h100",
        capability: 90,
        multiprocessors: 132,
        threads_per_multiprocessor: 2048,
        blocks_per_multiprocessor: 32,
        shared_bytes_per_block: 227 << 10,
        l2_bytes: 50 << 20,
    };

    /// Every model, oldest first. The A100 is the SXM model.
    pub const ALL: &[Self] = &[
        Self {
            name: "t4",
            capability: 75,
            multiprocessors: 40,
            threads_per_multiprocessor: 1024,
            blocks_per_multiprocessor: 16,
            shared_bytes_per_block: 64 << 10,
            l2_bytes: 4 << 20,
        },
        Self {
            name: "a100",
            capability: 80,
            multiprocessors: 108,
            threads_per_multiprocessor: 2048,
            blocks_per_multiprocessor: 32,
            shared_bytes_per_block: 163 << 10,
            l2_bytes: 40 << 20,
        },
        Self {
            name: "l4",
            capability: 89,
            multiprocessors: 58,
            threads_per_multiprocessor: 1536,
            blocks_per_multiprocessor: 24,
            shared_bytes_per_block: 99 << 10,
            l2_bytes: 48 << 20,
        },
        Self::H100,
        Self { name: "h200", l2_bytes: 60 << 20, ..Self::H100 },
    ];

    /// The model with this name, in either case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|machine| machine.name.eq_ignore_ascii_case(name)).copied()
    }

    pub(crate) fn warps_per_multiprocessor(&self) -> u32 {
        self.threads_per_multiprocessor / LANES as u32
    }

    /// How many blocks of a size that fits are resident at once on the whole GPU. Registers are not counted.
    pub(crate) fn resident_blocks(&self, threads: u32, shared_bytes: u32) -> u32 {
        let by_warps = self.warps_per_multiprocessor() / threads.div_ceil(LANES as u32);
        let by_shared = self.shared_bytes_per_block / shared_bytes.max(1);
        self.multiprocessors * self.blocks_per_multiprocessor.min(by_warps).min(by_shared)
    }
}
