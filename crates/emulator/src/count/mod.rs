//! Counting what a launch does, line by line: its memory traffic, its instructions by pipe, and its waits.
//!
//! Counts come from two sources. Every block that runs adds its instructions and requests to a [`Tally`], which is
//! cheap. Some blocks are also *traced*, through a model of the L1 cache and of each warp's dependencies, and what they
//! show is scaled to the launch. All sums are of integers, so they do not depend on the order in which blocks finish.

mod banks;
mod instruction;
mod metric;
mod request;
mod table;
mod tally;
mod trace;

pub(crate) use instruction::MemorySpace;
pub use metric::{Access, Counts, Latency, LineCounts, Metric, Pipe, Totals};
pub(crate) use request::{Request, RequestCost};
pub(crate) use table::{AccessSite, Direction, OpTable};
pub(crate) use tally::{LastRequest, Scale, Tally};
pub(crate) use trace::{BlockTrace, Traffic};

/// What one run of a launch counts.
pub(crate) struct CountingRun<'t> {
    pub table: &'t OpTable,
    pub clusters: ClusterChoice<'t>,
    /// One block in this many is traced.
    pub trace_period: Option<u32>,
}

/// Which of a launch's clusters run.
#[derive(Clone, Copy)]
pub(crate) enum ClusterChoice<'t> {
    All,
    /// The first and the last, which often do other work than the rest.
    Ends {
        last: u32,
    },
    /// Of the `interior` clusters between those, the ones from place `first` on in an order that steps by `stride`.
    /// Any run of that order is spread evenly over the grid.
    Spread {
        first: u32,
        stride: u32,
        interior: u32,
    },
    /// The interior clusters that a sample left out, in ascending order, in which neighbours share the host's caches.
    Rest {
        /// For each cluster of the sample, in ascending order, how many that were left out come before it.
        before_sampled: &'t [u32],
    },
}

impl ClusterChoice<'_> {
    /// The linear index of the cluster that starts in this position.
    pub(crate) fn cluster_at(self, position: u32) -> u32 {
        match self {
            Self::All => position,
            Self::Ends { last } => position * last,
            Self::Spread { first, stride, interior } => {
                1 + (u64::from(first + position + 1) * u64::from(stride) % u64::from(interior)) as u32
            }
            Self::Rest { before_sampled } => {
                1 + position + before_sampled.partition_point(|before| *before <= position) as u32
            }
        }
    }
}

/// What a block keeps while it is counted.
#[derive(Default)]
pub(crate) struct BlockCounts {
    /// The block's steps that the tally already holds.
    pub tallied_steps: u64,
    pub trace: Option<Box<BlockTrace>>,
}
