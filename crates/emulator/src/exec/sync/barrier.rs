//! Barriers. A warp arrives once all its remaining lanes wait at one, and threads that have
//! exited are never waited for.

use crate::exec::state::{
    Block, ExecResult, FaultAt, GroupState, HostThreadState, LaneGroup, LaunchContext, PendingBarrier,
};
use crate::fault::{FaultKind, MaskProblem, Use};
use crate::lanes::{self, LANES, Mask};
use crate::program::{Action, Barrier, BarrierReductionKind, Pc};
use crate::race::VectorClock;

const BARRIERS: u32 = 16;

fn barrier_at<'m>(context: &LaunchContext<'m>, pc: Pc) -> Option<&'m Barrier> {
    match &context.program.ops[pc as usize].action {
        Action::Barrier(barrier) => Some(barrier),
        _ => None,
    }
}

impl Block {
    /// Takes note of where a warp's time slice left it, and opens the barriers that are now complete.
    pub(crate) fn update_barriers(
        &mut self,
        context: &LaunchContext,
        host: &mut HostThreadState,
        warp: usize,
    ) -> ExecResult {
        let groups = &self.warps[warp].groups;
        if groups.iter().any(|group| matches!(group.state, GroupState::Ready | GroupState::Yielded)) {
            return Ok(());
        }
        self.runnable &= !(1 << warp);
        if groups.is_empty() {
            self.alive &= !(1 << warp);
        } else {
            self.arrive(context, host, warp)?;
        }
        let is_complete = |pending: &PendingBarrier, alive: Mask| {
            let arrived = pending.arrived.count_ones() * LANES as u32;
            alive & !pending.arrived == 0 || pending.threads.is_some_and(|threads| arrived >= threads)
        };
        while let Some(index) = self.barriers.iter().position(|pending| is_complete(pending, self.alive)) {
            let pending = self.barriers.remove(index);
            self.open(context, &pending);
        }
        Ok(())
    }

    fn arrive(&mut self, context: &LaunchContext, host: &mut HostThreadState, index: usize) -> ExecResult {
        let (barrier, id, threads) = self.common_barrier(context, host, index)?;
        let group = self.warps[index].groups[0];
        let known = self.barriers.iter().position(|pending| pending.id == id);
        if let Some(known) = known {
            let PendingBarrier { first: (first_warp, first), threads: expected, .. } = self.barriers[known];
            let is_aligned = barrier.aligned && barrier_at(context, first.pc).is_some_and(|other| other.aligned);
            if threads.is_none() && expected.is_none() && is_aligned && first.pc != group.pc {
                return Err(self.divergence(context, host, (first_warp, first), (index, group)));
            }
        } else {
            let past = VectorClock::default();
            self.barriers.push(PendingBarrier {
                id,
                threads,
                first: (index, group),
                arrived: 0,
                waiting: 0,
                past,
                voters: 0,
                true_votes: 0,
            });
        }
        let last = self.barriers.len() - 1;
        let (pending, warp) = (&mut self.barriers[known.unwrap_or(last)], &mut self.warps[index]);
        pending.arrived |= 1 << index;
        if threads.is_some() {
            pending.past.join(&warp.order.past(&mut self.state.order, warp.alive, warp.alive));
        }
        for group in &warp.groups {
            if let Some(reduction) = barrier_at(context, group.pc).and_then(|barrier| barrier.reduction) {
                pending.voters += group.lanes.count_ones();
                pending.true_votes += (warp.registers.truth(reduction.vote) & group.lanes).count_ones();
            }
        }
        if barrier.waits {
            pending.waiting |= 1 << index;
        } else {
            warp.groups.iter_mut().for_each(LaneGroup::resume);
            self.runnable |= 1 << index;
        }
        Ok(())
    }

    /// The one barrier at which all of a warp waits, with its number and its count of threads.
    fn common_barrier<'m>(
        &mut self,
        context: &LaunchContext<'m>,
        host: &mut HostThreadState,
        index: usize,
    ) -> ExecResult<(&'m Barrier, u32, Option<u32>)> {
        let mut executor = self.executor(context, host, index);
        let mut common: Option<(LaneGroup, &Barrier, u32, Option<u32>)> = None;
        for position in 0..executor.warp.groups.len() {
            let group = executor.warp.groups[position];
            executor.pc = group.pc;
            let Some(barrier) = barrier_at(context, group.pc) else {
                let mask = if let GroupState::AtCollective(mask) = group.state { mask } else { 0 };
                let missing = mask & executor.warp.alive & !executor.joined(group);
                // Lanes that are further on have passed a barrier by; otherwise the rest have skipped the collective.
                let rank = |group: &LaneGroup| context.program.ops[group.pc as usize].rank;
                let is_left_behind = |other: &&LaneGroup| {
                    other.state == GroupState::AtBarrier && other.lanes & missing != 0 && rank(other) < rank(&group)
                };
                if let Some(&behind) = executor.warp.groups.iter().find(is_left_behind) {
                    return Err(self.divergence(context, host, (index, behind), (index, group)));
                }
                return Err(
                    executor.fault_at(group, FaultKind::BadShuffleMask(MaskProblem::NeverArrive { mask, missing }))
                );
            };
            for reg in [Some(barrier.id), barrier.threads, barrier.reduction.map(|reduction| reduction.vote)]
                .into_iter()
                .flatten()
            {
                executor.require_defined(reg, group.lanes, Use::Branch)?;
            }
            let value = |reg| executor.warp.registers.get(reg)[lanes::first(group.lanes)];
            let (id, threads) = (value(barrier.id), barrier.threads.map(value));
            if id >= BARRIERS || threads.is_some_and(|threads| threads == 0 || threads % LANES as u32 != 0) {
                let why = "a barrier's number must be below 16, and its count of threads a multiple of 32";
                return Err(executor.fault_at(group, FaultKind::Illegal(why.into())));
            }
            match common {
                Some((first, other, first_id, _))
                    if first_id != id || first.pc != group.pc && barrier.aligned && other.aligned =>
                {
                    return Err(self.divergence(context, host, (index, first), (index, group)));
                }
                Some(_) => {}
                None => common = Some((group, barrier, id, threads)),
            }
        }
        let found = common.map(|(_, barrier, id, threads)| (barrier, id, threads));
        found.ok_or_else(|| executor.fault(0, FaultKind::Deadlock))
    }

    fn open(&mut self, context: &LaunchContext, pending: &PendingBarrier) {
        let is_whole = self.alive & !pending.waiting == 0;
        if is_whole {
            self.state.order.synchronise(self.warps.iter_mut().map(|warp| &mut warp.order));
        }
        for index in lanes::each(pending.waiting) {
            let warp = &mut self.warps[index];
            if !is_whole {
                warp.order.acquire_clock(&pending.past);
            }
            for group in &mut warp.groups {
                if let Some(reduction) = barrier_at(context, group.pc).and_then(|barrier| barrier.reduction) {
                    let result = match reduction.kind {
                        BarrierReductionKind::Count => pending.true_votes,
                        BarrierReductionKind::All => (pending.true_votes == pending.voters).into(),
                        BarrierReductionKind::Any => (pending.true_votes > 0).into(),
                    };
                    warp.registers.set(reduction.target, &[result; LANES], group.lanes);
                }
                group.resume();
            }
        }
        self.runnable |= pending.waiting;
    }

    fn divergence(
        &mut self,
        context: &LaunchContext,
        host: &mut HostThreadState,
        one: (usize, LaneGroup),
        other: (usize, LaneGroup),
    ) -> Box<FaultAt> {
        let other = self.executor(context, host, other.0).fault_at(other.1, FaultKind::Deadlock).site;
        self.executor(context, host, one.0).fault_at(one.1, FaultKind::DivergentBarrier { other })
    }

    /// Says why no warp can run.
    pub(crate) fn diagnose_stall(&mut self, context: &LaunchContext, host: &mut HostThreadState) -> Box<FaultAt> {
        if let [one, other, ..] = &self.barriers[..]
            && (one.threads.is_none() || other.threads.is_none())
        {
            return self.divergence(context, host, one.first, other.first);
        }
        let mut executor = self.executor(context, host, lanes::first(self.alive));
        executor.fault_at(executor.warp.groups[0], FaultKind::Deadlock)
    }
}
