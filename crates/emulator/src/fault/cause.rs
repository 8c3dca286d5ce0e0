//! What lies behind a race or a deadlock, where the fault itself would point elsewhere.

use std::fmt::{self, Display, Formatter};

use crate::ptx::Location;

/// The cause of a fault. It is shown in place of the fault's usual hint.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The race is gone if these fences and atomics, or others like them, reach the whole device.
    NarrowScope(Vec<Location>),
    /// The race is gone if one lane's fence or wait counts for the other lanes of its warp.
    OtherLane,
    /// The threads that race on shared memory are in different blocks of a cluster.
    OtherBlock,
    /// The data is that of another thread's `cp.async`, and no barrier follows that thread's wait.
    NoBarrierAfterWait,
    /// Blocks wait while the GPU holds no more than `resident` of the grid's `blocks`.
    NotResident { resident: u64, blocks: u64 },
}

impl Display for Cause {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::NarrowScope(locations) => {
                locations.iter().try_for_each(|at| write!(f, "narrow scope at {at}{}\n  ", at.calls()))?;
                f.write_str(
                    "the threads are in different blocks, and block scope does not reach that far: use __threadfence(), \
                     atomics without _block, or cuda::thread_scope_device",
                )
            }
            Self::OtherLane => f.write_str(
                "a fence or a wait holds only for the lane that makes it: put a __syncwarp() before one lane sets a flag \
                 for the others, or after one lane waits for them",
            ),
            Self::OtherBlock => f.write_str(
                "the threads are in different blocks, which no __syncthreads() orders: put cluster.sync() between the \
                 two, or barrier.cluster.arrive without .relaxed and barrier.cluster.wait",
            ),
            Self::NoBarrierAfterWait => f.write_str(
                "a cp.async wait covers only the thread's own copies: put a __syncthreads() after the wait, since \
                 one before it does not help",
            ),
            Self::NotResident { resident, blocks } => write!(
                f,
                "only {resident} of the {blocks} blocks are resident at once, and no other starts until one of those \
                 exits: a barrier across the grid needs at most {resident} blocks, which a cooperative launch checks"
            ),
        }
    }
}
