//! A round of a cluster whose kernel has asynchronous work or uses other blocks. Beyond giving each warp its turn, it
//! lends the running block the others' shared memory, opens the cluster's barrier, and notices a pipeline that has stopped.

use super::Cluster;
use crate::exec::asynchronous::diagnose_stall;
use crate::exec::state::{Block, ExecResult, FaultAt, HostThreadState, LaunchContext, Member, linear};
use crate::fault::{AsyncFaultKind, FaultKind, Space};
use crate::lanes::{self, LANES};

/// This many rounds in which every warp only waits, and nothing changes, are a deadlock. It is more than one because a
/// thread may give up waiting after some tries.
const MAX_IDLE_ROUNDS: u32 = 4096;
/// A warp that takes more steps in a round does more than wait.
const IDLE_STEPS: u64 = 256;
/// The rounds that the other warps get to make the write for which a read came too early.
const ROUNDS_TO_FIND_A_WRITE: u32 = 16;

impl Cluster {
    pub(super) fn run_watched_round(&mut self, context: &LaunchContext, host: &mut HostThreadState) -> ExecResult {
        std::mem::swap(&mut host.cluster, &mut self.state);
        let steps = self.steps();
        let result = match self.run_members(context, host) {
            Ok(()) => self.check_progress(context, host, self.steps() - steps),
            Err(mut fault) => {
                if let Some(kind) = self.blocks[0].executor(context, host, 0).blame_relaxed(&fault.kind, &fault.site) {
                    fault.kind = kind;
                }
                Err(self.find_late_write(context, host, &fault).unwrap_or(fault))
            }
        };
        std::mem::swap(&mut host.cluster, &mut self.state);
        result
    }

    fn steps(&self) -> u64 {
        self.blocks.iter().map(|block| block.state.steps).sum()
    }

    fn run_members(&mut self, context: &LaunchContext, host: &mut HostThreadState) -> ExecResult {
        for position in 0..self.blocks.len() {
            let rank = if context.is_reversed() { self.blocks.len() - 1 - position } else { position };
            if self.blocks[rank].alive == 0 {
                continue;
            }
            host.cluster.members[rank].warps.iter_mut().for_each(|warp| warp.waiting = None);
            self.swap_others(rank, host);
            let result = self.blocks[rank].run_round(context, host);
            self.swap_others(rank, host);
            result?;
            if self.blocks[rank].alive == 0 {
                self.blocks[rank].check_exit(context, host)?;
            }
        }
        host.cluster.update_barrier(&self.blocks);
        Ok(())
    }

    /// Lends the shared memory of all blocks but one to the cluster's state, or takes it back.
    fn swap_others(&mut self, rank: usize, host: &mut HostThreadState) {
        for (block, member) in self.blocks.iter_mut().zip(&mut host.cluster.members) {
            if block.state.rank != rank {
                member.lent.swap(&mut block.state);
            }
        }
    }

    fn check_progress(&mut self, context: &LaunchContext, host: &mut HostThreadState, steps: u64) -> ExecResult {
        let only_waits = |(block, member): (&Block, &Member)| {
            !block.state.has_polled_global
                && lanes::each(block.runnable).all(|warp| member.warps[warp].waiting.is_some())
        };
        let warps: u32 = self.blocks.iter().map(|block| block.runnable.count_ones()).sum();
        let is_idle = !std::mem::take(&mut host.cluster.has_changed)
            && steps <= IDLE_STEPS * u64::from(warps)
            && self.blocks.iter().zip(&host.cluster.members).all(only_waits);
        host.cluster.idle_rounds = if is_idle { host.cluster.idle_rounds + 1 } else { 0 };
        if host.cluster.idle_rounds < MAX_IDLE_ROUNDS {
            return Ok(());
        }
        diagnose_stall(&mut self.blocks, context, host).map_or(Ok(()), Err)
    }

    /// A warp that does not wait may read shared memory before the copy or the store to it has even been issued.
    /// That shows as uninitialised memory, but once the others have run, it shows as the race that it is: at once, or in
    /// the replay that a thread's late write calls for.
    #[cold]
    fn find_late_write(
        &mut self,
        context: &LaunchContext,
        host: &mut HostThreadState,
        fault: &FaultAt,
    ) -> Option<Box<FaultAt>> {
        let FaultKind::Uninitialised { place, .. } = &fault.kind else { return None };
        if place.space != Space::Shared {
            return None;
        }
        let (mut stopped, name) = (fault.site.clone(), &place.name);
        for _ in 0..ROUNDS_TO_FIND_A_WRITE {
            let (block, thread) =
                (linear(stopped.block, context.launch.grid), linear(stopped.thread, context.launch.block));
            self.blocks.iter_mut().find(|other| other.state.index == block)?.runnable &=
                !(1 << (thread / LANES as u32));
            let Err(next) = self.run_members(context, host) else { continue };
            match &next.kind {
                FaultKind::Race { place, .. } if place.name == *name => return Some(next),
                FaultKind::Asynchronous(count) if count.kind == AsyncFaultKind::WrongByteCount => return Some(next),
                FaultKind::Asynchronous(race) => {
                    let is_race = matches!(race.kind, AsyncFaultKind::Race | AsyncFaultKind::OverwrittenInFlight);
                    return (is_race && race.place.as_ref().is_some_and(|place| place.name == *name)).then_some(next);
                }
                _ => stopped = next.site,
            }
        }
        None
    }
}
