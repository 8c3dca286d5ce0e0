//! The state of a running launch, from the launch down to a register, and the [`WarpExecutor`] through which an
//! instruction reaches it.

mod block;
mod cluster;
mod context;
mod copies;
mod executor;
mod grid_control;
mod mbarrier;
mod races;
mod registers;
mod strong_writes;
mod turns;
mod waivers;
mod warp;
mod warpgroup;

pub(crate) use block::{Arrival, Block, BlockState, PendingBarrier};
pub(crate) use cluster::{
    AccessMode, AsyncWarp, ClusterState, FailedWait, Member, PendingUse, WARPGROUP_WARPS, WaitSubject, Waiting, linear,
};
pub(crate) use context::{DeferredAtomics, HostThreadState, LaunchContext, coordinates};
pub(crate) use copies::{CopyTargets, PassedWait};
pub(crate) use executor::{ACCESS_STEPS, ExecResult, FaultAt, WarpExecutor};
pub(crate) use grid_control::{EarlyRead, GridControl};
pub(crate) use mbarrier::Mbarrier;
pub(crate) use races::{RaceKey, RaceLog, Rounding};
pub(crate) use registers::{Origin, RegisterFile, RegisterValue, Undefined};
pub(crate) use strong_writes::{StrongWrite, StrongWrites};
pub(crate) use turns::{BufferSet, Ticket, Turns, buffer_set};
pub(crate) use warp::{CopySource, Frame, GroupState, LaneGroup, OpenSelection, PendingCopy, Selection, Warp};
pub(crate) use warpgroup::{IssuedProduct, OpenProduct, RegisterUse, TrackedRegister, WarpProducts, WarpgroupProducts};
