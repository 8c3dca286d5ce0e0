//! Runs a program: [`grid`] schedules blocks, [`block`] warps, and [`warp`] lanes. The other files
//! each give a [`WarpExecutor`] one family of instructions.

mod access;
mod atomic;
mod barrier;
mod block;
mod call;
mod collective;
mod copy;
mod grid;
mod matrix;
mod printf;
mod registers;
mod report;
mod setup;
mod transfer;
mod update;
mod warp;

use crate::fault::{Fault, FaultKind, Site};
use crate::launch::{Launch, Options, Stats};
use crate::memory::Memory;
use crate::module::Kernel;
use crate::program::Pc;
use crate::race::order::ReleaseClocks;
use block::BlockState;
use setup::LaunchContext;
use warp::Warp;

/// Runs a kernel to its end, or to its first fault.
pub fn launch(memory: &mut Memory, kernel: &Kernel, launch: &Launch, options: &Options) -> Result<Stats, Box<Fault>> {
    let fault = |kind, site, printed| Box::new(Fault { kind, kernel: kernel.name().into(), site, printed });
    let context = LaunchContext::new(memory, kernel, launch, options);
    let context = context.map_err(|why| fault(FaultKind::InvalidLaunch(why), None, String::new()))?;
    if let Some(stats) = grid::run_in_parallel(&context) {
        return Ok(stats);
    }
    let mut host = HostThreadState::new(options.step_limit, false);
    match grid::run_in_order(&context, &mut host) {
        Ok(None) => Ok(host.stats),
        Ok(Some(too_large)) => Err(fault(too_large, None, host.stats.printed)),
        Err(at) => Err(fault(at.kind, Some(at.site), host.stats.printed)),
    }
}

/// A fault on its way out. In a parallel attempt it only means that the launch must run in order.
#[derive(Debug)]
struct FaultAt {
    kind: FaultKind,
    site: Site,
}

type ExecResult<T = ()> = Result<T, Box<FaultAt>>;

/// What one host thread keeps from block to block.
struct HostThreadState {
    stats: Stats,
    step_limit: u64,
    /// Whether other host threads are running other blocks.
    is_parallel: bool,
    /// Atomics that a parallel attempt has put off, to apply them in the blocks' order.
    deferred: Vec<atomic::DeferredAtomics>,
    released: ReleaseClocks,
    /// Of global memory.
    updates: update::VolatileUpdates,
    /// Since a block last finished.
    steps: u64,
    /// Polls in a register, by any warp, that saw nothing new.
    futile_polls: u64,
}

impl HostThreadState {
    fn new(step_limit: u64, is_parallel: bool) -> Self {
        Self {
            stats: Stats::default(),
            step_limit,
            is_parallel,
            deferred: Vec::new(),
            released: ReleaseClocks::new(),
            updates: update::VolatileUpdates::new(),
            steps: 0,
            futile_polls: 0,
        }
    }
}

/// A warp while it runs, with all that it can reach.
struct WarpExecutor<'t, 'm> {
    context: &'t LaunchContext<'m>,
    host: &'t mut HostThreadState,
    block: &'t mut BlockState,
    warp: &'t mut Warp,
    pc: Pc,
}
