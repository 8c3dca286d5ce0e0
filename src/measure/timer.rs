//! The timers, and which of them suits a case.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A way to time one sample. Times from different timers are not comparable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Timer {
    /// The GPU's own timestamps: the tighter clock, but tracing costs each block about 50 ps.
    Cupti,
    /// CUDA events: they cost a few microseconds a sample, whatever the grid.
    Events,
    /// For a long kernel on a shared GPU: a clock on the GPU that stops during other processes' turns.
    Own,
    /// For host code: how long the GPU was busy on any stream, by CUPTI. The gaps that the host leaves do not count.
    Busy,
    /// For host code: the host's clock, from the first step until the GPU is idle.
    Wall,
}

impl Timer {
    /// Whether it sees every stream, and lets the steps wait for the GPU.
    pub fn suits_host_code(self) -> bool {
        matches!(self, Self::Busy | Self::Wall)
    }

    /// For arms that launch these numbers of blocks. What tracing costs cancels only when they are alike.
    pub fn for_pair(old_blocks: usize, new_blocks: usize) -> Self {
        // Tracing this many blocks costs 0.1 µs, the least difference that counts.
        if old_blocks.abs_diff(new_blocks) <= 2_000 { Self::Cupti } else { Self::Events }
    }

    /// For a time that is compared with a fixed figure.
    pub fn for_absolute(blocks: usize) -> Self {
        // Past this many blocks, tracing costs more than a pair of events.
        if blocks <= 50_000 { Self::Cupti } else { Self::Events }
    }
}

impl fmt::Display for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cupti => "CUPTI",
            Self::Events => "events",
            Self::Own => "own time on a shared GPU",
            Self::Busy => "GPU time",
            Self::Wall => "wall time",
        })
    }
}
