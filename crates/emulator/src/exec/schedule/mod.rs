//! The scheduler, at three levels: [`grid`] runs clusters, [`cluster`] the warps of their blocks, and [`warp`] groups
//! of lanes. It is deterministic, and at each level whatever spins makes way for the others.

mod cluster;
mod grid;
mod warp;

use cluster::{Cluster, Progress};
pub(crate) use grid::run;
