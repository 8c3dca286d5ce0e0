//! Waits on an `mbarrier`, and the rules that keep each wait, arrival and copy in the phase that it means.
//!
//! A parity names no phase by itself. A thread means the first phase of that parity which could be the last complete
//! one, given what it knows. If the barrier can get past the phase after that without the thread, the wait is *lapped*:
//! on a GPU it may hang, or return for the wrong data.
//!
//! A wait may return false for as long as its phase may be incomplete. Copies complete at once here, so each
//! instruction does that once in each warp, which finds a wait that is not repeated. Its later runs take the other path.
//! If it has none, the launch calls for a run under [`Schedule::Reversed`], in which no wait is made to fail.

use super::alike;
use super::mbarrier::MbarrierId;
use crate::exec::state::{ExecResult, FailedWait, FaultAt, WaitSubject, WarpExecutor};
use crate::fault::{AsyncFaultKind, Use};
use crate::lanes::{self, LANES, Mask, Register};
use crate::launch::Schedule;
use crate::program::AwaitedPhase;
use crate::race::{AccessRecord, Counter};

const KEEP_IN_STEP: &str = "the parity of mbarrier.try_wait must flip each time this barrier is reused, and no phase may \
                            complete until every waiter of the one before has been waited for in turn";

impl WarpExecutor<'_, '_> {
    /// How many phases the warp knows the barrier to have completed since it was initialised.
    fn known_phases(&self, id: MbarrierId) -> u32 {
        let barrier = self.barrier(id);
        self.warp.order.known_count(&self.block.order, barrier.after(0)).saturating_sub(barrier.first_phase)
    }

    /// `mbarrier.test_wait` and `mbarrier.try_wait`, neither of which ever suspends a thread here.
    pub(super) fn test_phase(
        &mut self,
        id: MbarrierId,
        awaited: AwaitedPhase,
        acquires: bool,
        done: Register,
        lanes: Mask,
    ) -> ExecResult {
        let (AwaitedPhase::Parity(reg) | AwaitedPhase::Token(reg)) = awaited;
        self.require_defined(reg, lanes, Use::Branch)?;
        let (values, known) = (*self.warp.registers.get(reg), self.known_phases(id));
        for lanes in alike(lanes, |lane| values[lane]) {
            let (lane, completed) = (lanes::first(lanes), self.barrier(id).phase());
            let needed = match (awaited, values[lane]) {
                // Triton's warp specialisation passes a true bit sign-extended.
                (AwaitedPhase::Parity(_), parity @ (0 | 1 | u32::MAX)) => known + u32::from(known % 2 == parity % 2),
                (AwaitedPhase::Token(_), token) if token.rotate_left(1) <= completed => token.rotate_left(1) + 1,
                (_, value) => return Err(self.no_such_phase(id, awaited, value, lane)),
            };
            if completed > needed {
                self.raise(self.lapped(id, needed, lane))?;
            }
            // Like a GPU, it compares only parities.
            let is_complete = completed % 2 == needed % 2;
            let is_done = is_complete && (needed == known || !self.fails_first_try(id, lane));
            self.warp.registers.set(done, &[is_done.into(); LANES], lanes);
            if is_done {
                self.pass_wait(id, acquires, lanes);
            } else if !is_complete {
                self.note_waiting(lanes, WaitSubject::Mbarrier(id.address));
                // The lanes make way for the others at the end of their loop.
                (self.warp.has_polled, self.warp.futile_polls) = (true, self.warp.futile_polls + 1);
            }
        }
        Ok(())
    }

    /// Whether a wait for the last phase returns false all the same. In a launch that is counted, none does.
    fn fails_first_try(&mut self, id: MbarrierId, lane: usize) -> bool {
        let is_spared = self.context.counting.is_some() || self.context.options.schedule == Schedule::Reversed;
        if is_spared || self.failed_wait().is_some() {
            return false;
        }
        let (pc, phase) = (self.pc, &self.barrier(id).previous);
        let may_be_pending = phase.last_copy.is_some() || phase.last_arrival.is_some_and(|it| !self.follows(it, lane));
        if may_be_pending {
            self.async_warp().failed_waits.push(FailedWait { pc, has_passed_since: false });
        }
        may_be_pending
    }

    /// That of the current instruction, if it has been made to fail in this warp.
    fn failed_wait(&mut self) -> Option<&mut FailedWait> {
        let pc = self.pc;
        self.async_warp().failed_waits.iter_mut().find(|wait| wait.pc == pc)
    }

    /// Once the block has exited: a wait that only ever failed has a path that another schedule must take.
    pub(super) fn note_untaken_paths(&mut self) {
        let mut waits = self.host.cluster.members[self.block.rank].warps.iter().flat_map(|warp| &warp.failed_waits);
        self.host.stats.depends_on_schedule |= waits.any(|wait| !wait.has_passed_since);
    }

    /// Whether a read, or an operation on an `mbarrier`, happens before a lane's next instruction.
    pub(super) fn follows(&self, operation: AccessRecord, lane: usize) -> bool {
        self.warp.order.unordered(&self.block.order, operation, lane, true) == 0
    }

    fn pass_wait(&mut self, id: MbarrierId, acquires: bool, lanes: Mask) {
        if let Some(wait) = self.failed_wait() {
            wait.has_passed_since = true;
        }
        let released = self.barrier(id).previous.released.clone();
        if acquires {
            self.acquire_past(&released, lanes);
        } else {
            self.acquire_past(&released.progress(), lanes);
            self.async_warp().unacquired.join(&released);
            self.async_warp().last_relaxed = Some(self.record(lanes));
        }
        let reached = self.warp.order.mark(&mut self.block.order, Counter::Reached(self.warp.index));
        let (record, waits) = (self.record(lanes), &mut self.barrier_mut(id).waits);
        waits.retain(|(other, _)| other.key != reached.key);
        waits.push((reached, record));
    }

    #[cold]
    fn no_such_phase(&self, id: MbarrierId, awaited: AwaitedPhase, value: u32, lane: usize) -> Box<FaultAt> {
        let (what, advice) = match awaited {
            AwaitedPhase::Parity(_) => {
                (format!("is waited on with the parity {value}"), "a parity is 0 or 1: pass phase & 1")
            }
            AwaitedPhase::Token(_) => (
                "is waited on with a token that it never gave".into(),
                "pass what mbarrier.arrive returned for this barrier",
            ),
        };
        self.async_fault(lane, self.mbarrier_fault(AsyncFaultKind::WrongPhase, id, "wait", what, advice))
    }

    /// A wait that needs `needed` phases complete finds more.
    #[cold]
    fn lapped(&self, id: MbarrierId, needed: u32, lane: usize) -> Box<FaultAt> {
        let barrier = self.barrier(id);
        let what = format!("is waited on for {}, but phase {needed} is already complete", describe_last(needed));
        let fault = self.mbarrier_fault(AsyncFaultKind::WrongPhase, id, "wait", what, KEEP_IN_STEP);
        self.async_fault(lane, fault.with("arrival", barrier.previous.last_arrival.map(|it| self.site_of(it))))
    }

    /// PTX asks that a wait has seen each phase complete before anything arrives in the next. Of another block that is
    /// asked only by the end of the phase, since pipelines with multicast release all blocks' stages at once.
    pub(super) fn require_current_phase(&mut self, id: MbarrierId, lane: usize) -> ExecResult {
        if id.rank == self.block.rank && self.known_phases(id) < self.barrier(id).phase() {
            self.raise(self.not_awaited(id, lane))?;
        }
        Ok(())
    }

    #[cold]
    fn not_awaited(&self, id: MbarrierId, lane: usize) -> Box<FaultAt> {
        let barrier = self.barrier(id);
        let what = format!(
            "gets an arrival in phase {}, and no wait before it has seen phase {} complete",
            barrier.phase(),
            barrier.phase() - 1
        );
        let advice = format!(
            "an mbarrier.try_wait is missing or has the wrong parity, or more threads arrive than the {} that mbarrier.init expects",
            barrier.expected_arrivals
        );
        let fault = self.mbarrier_fault(AsyncFaultKind::WrongPhase, id, "arrival", what, advice);
        self.async_fault(lane, fault.with("earlier arrival", barrier.previous.last_arrival.map(|it| self.site_of(it))))
    }

    /// Before the phase is told to expect a copy. Unless other bytes hold it open, one of its arrivals must follow this.
    pub(super) fn note_expectation(&mut self, id: MbarrierId, lane: usize) -> ExecResult {
        let (barrier, record) = (self.barrier(id), self.record(1 << lane));
        if id.rank == self.block.rank && self.known_phases(id) < barrier.phase() {
            self.raise(self.late_expectation(id, barrier.phase() - 1, record, barrier.previous.last_arrival))?;
        }
        let phase = &mut self.barrier_mut(id).current;
        if phase.expected_bytes <= phase.copied_bytes {
            phase.loose_expectation.get_or_insert(record);
        }
        Ok(())
    }

    #[cold]
    fn late_expectation(
        &self,
        id: MbarrierId,
        phase: u32,
        expectation: AccessRecord,
        arrival: Option<AccessRecord>,
    ) -> Box<FaultAt> {
        let what = format!("can complete phase {phase} before it is told to expect a copy");
        let advice = "one of the phase's mbarrier.arrive must follow the expect_tx or cp.async.mbarrier.arrive, in the \
                      same thread or after a barrier; or, if the copy belongs to the next phase, an mbarrier.try_wait is \
                      missing before it";
        let fault = self.mbarrier_fault(AsyncFaultKind::WrongPhase, id, "expected", what, advice);
        let mut fault = self.async_fault(0, fault.with("arrival", arrival.map(|it| self.site_of(it))));
        fault.site = self.site_of(expectation);
        fault
    }

    /// A copy that is issued with no knowledge that the last phase is over was meant for that phase.
    pub(super) fn require_phase_for_copy(&self, id: MbarrierId, bytes: u32, lane: usize) -> ExecResult {
        let barrier = self.barrier(id);
        if self.known_phases(id) == barrier.phase() {
            return Ok(());
        }
        let (phase, previous) = (barrier.phase() - 1, &barrier.previous);
        let what = format!(
            "expected {} bytes in phase {phase}, which completed without this copy's {bytes}",
            previous.expected_bytes
        );
        let advice = "give mbarrier.arrive.expect_tx the bytes of all the phase's copies; or, if this copy belongs to the \
                      next phase, an mbarrier.try_wait for the stage to be free is missing before it";
        let fault = self.mbarrier_fault(AsyncFaultKind::WrongByteCount, id, "copy", what, advice);
        let fault = match previous.last_expectation {
            Some(expectation) => fault.with("expected", self.site_of(expectation)),
            None => fault.with("arrival", previous.last_arrival.map(|it| self.site_of(it))),
        };
        Err(self.async_fault(lane, fault))
    }

    pub(super) fn complete_phase_if_due(&mut self, id: MbarrierId, lane: usize) -> ExecResult {
        let barrier = self.barrier(id);
        if !barrier.is_complete() {
            return Ok(());
        } else if barrier.phase() > 0 && barrier.waits.is_empty() {
            self.raise(self.not_awaited(id, lane))?;
        }
        let barrier = self.barrier(id);
        if let Some(expectation) = barrier.current.loose_expectation {
            self.raise(self.late_expectation(id, barrier.phase(), expectation, barrier.current.last_arrival))?;
        }
        if let Some(&(_, wait)) =
            barrier.waits.iter().find(|(reached, _)| !barrier.current.released.has_reached(*reached))
        {
            let phase = barrier.phase();
            let what = format!("can complete phase {phase} before a wait for {} has returned", describe_last(phase));
            let fault = self.mbarrier_fault(AsyncFaultKind::WrongPhase, id, "completed", what, KEEP_IN_STEP);
            self.raise(self.async_fault(lane, fault.with("wait", self.site_of(wait))))?;
        }
        self.barrier_mut(id).start_next_phase();
        self.host.futile_polls = 0;
        Ok(())
    }
}

/// The last of this many complete phases, with its parity.
fn describe_last(phases: u32) -> String {
    match phases.checked_sub(1) {
        Some(phase) => format!("phase {phase} (parity {})", phase % 2),
        None => "its initial state (parity 1)".into(),
    }
}
