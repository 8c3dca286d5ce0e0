//! Programmatic dependent launch: a launch that may start while the one before it still runs.

use std::sync::atomic::Ordering::Relaxed;

use crate::exec::memory::AccessPart;
use crate::exec::state::{EarlyRead, ExecResult, GridControl, WarpExecutor, coordinates};
use crate::fault::{AsyncFault, AsyncFaultKind, Place, Site};
use crate::lanes::{self, LANES, LaneAddresses, LaneValues, Mask, Register};
use crate::memory::{Accessor, LateAccesses};
use crate::race::{AccessRecord, Agent, Counter, Effect, Milestone, Performer};

fn earlier_grid_complete() -> Milestone {
    Milestone::new(0, Counter::EarlierGrid, 1)
}

impl WarpExecutor<'_, '_> {
    /// `griddepcontrol.wait`. It counts for whatever is ordered after it, as when only a pipeline's producer waits.
    pub(super) fn await_earlier_grid(&mut self, lanes: Mask) {
        self.learn(earlier_grid_complete(), lanes);
        self.member().grid_control.has_waited = true;
    }

    /// `griddepcontrol.launch_dependents`. The next launch may overlap each read that is not ordered before it.
    pub(super) fn launch_dependents(&mut self, lanes: Mask) {
        let mut control = std::mem::take(&mut self.member().grid_control);
        control.has_triggered = true;
        control.has_triggered_early |= !self.knows(earlier_grid_complete());
        control.reads.retain(|read| {
            let is_over = self.is_over(read, lanes::first(lanes));
            if !is_over {
                self.note_for_dependents(read.record, read.buffer, &read.offsets, read.bytes, false);
            }
            is_over
        });
        self.member().grid_control = control;
    }

    /// A warp's own reads count as over, as they do at a shuffle.
    fn is_over(&self, read: &EarlyRead, lane: usize) -> bool {
        match read.performer {
            Performer::Async(done) => self.knows(done),
            _ => read.record.agent() == self.warp.order.agent || self.follows(read.record, lane),
        }
    }

    /// Once the block has exited.
    pub(super) fn note_order_of_wait_and_trigger(&mut self) {
        let GridControl { has_waited, has_triggered_early, .. } = self.member().grid_control;
        if let Some(own) = self.context.overlap.own.as_ref().filter(|_| has_waited && !has_triggered_early) {
            own.waited_first.store(true, Relaxed);
        }
    }

    fn note_for_dependents(&self, access: AccessRecord, buffer: usize, offsets: &LaneValues, bytes: u32, writes: bool) {
        let (Some(own), Agent::Warp(warp)) = (&self.context.overlap.own, access.agent()) else { return };
        for lane in lanes::each(access.lanes) {
            let by = Accessor { block: self.block.index, thread: warp * LANES as u32 + lane as u32, pc: access.pc() };
            own.note(buffer, self.context.global.buffers[buffer].size, offsets[lane], bytes, writes, by);
        }
    }

    /// Holds an access of a buffer against the launches before this one, and notes it for those after.
    pub(super) fn check_overlap(
        &mut self,
        buffer: usize,
        part: &AccessPart,
        addresses: &LaneAddresses,
        effect: Effect,
        regs: &[Register],
    ) -> ExecResult {
        let (overlap, bytes, writes) = (&self.context.overlap, part.offsets.bytes, effect != Effect::Read);
        let has_waited =
            |lane: &usize| self.warp.order.lanes_know(&self.block.order, earlier_grid_complete(), 1 << lane);
        let accessing = if overlap.earlier.is_empty() { 0 } else { part.offsets.lanes };
        let early = lanes::each(accessing).filter(|lane| !has_waited(lane)).fold(0, |mask, lane| mask | 1 << lane);
        for lane in lanes::each(early) {
            for (launch, wrote) in overlap.earlier.iter().flat_map(|launch| [(launch, true), (launch, false)]) {
                if let Some(by) = launch.find(buffer, addresses.low[lane], bytes, wrote).filter(|_| wrote || writes) {
                    let fault = too_early(launch, by, wrote, writes, self.place_of(part, addresses, lane));
                    self.raise_if_it_matters(self.async_fault(lane, fault), self.pc, part.region, regs, lane)?;
                }
            }
        }
        if overlap.own.is_none() {
            return Ok(());
        }
        let record = self.record(part.offsets.lanes);
        if writes || self.member().grid_control.has_triggered {
            self.note_for_dependents(record, buffer, &addresses.low, bytes, writes);
        } else if self.context.program.launches_dependents {
            let performer = self.host.cluster.copying.map_or(Performer::Thread, |mode| mode.performer);
            self.member().grid_control.keep(EarlyRead { record, performer, buffer, offsets: addresses.low, bytes });
        }
        Ok(())
    }
}

#[cold]
fn too_early(launch: &LateAccesses, by: Accessor, wrote: bool, writes: bool, place: Place) -> AsyncFault {
    let site = Site {
        location: launch.program.locations[by.pc as usize].clone(),
        block: coordinates(by.block, launch.grid),
        thread: coordinates(by.thread, launch.block),
    };
    let [before, now] = [wrote, writes].map(|writes| if writes { "write" } else { "read" });
    let headline = format!("a dependent launch {now}s {place}, which an earlier launch may still {before}");
    let advice = format!("put cudaGridDependencySynchronize() or griddepcontrol.wait before the {now}");
    AsyncFault::new(AsyncFaultKind::MissingGridWait, now, headline, advice)
        .with(&format!("earlier {before}"), site)
        .on(place)
}
