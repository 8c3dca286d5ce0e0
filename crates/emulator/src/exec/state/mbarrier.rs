//! The state of an `mbarrier`. PTX keeps it opaque, so it lives here and not in the bytes of shared memory.

use crate::race::{AccessRecord, Counter, Milestone, VectorClock};

/// An `mbarrier` object, with what the checks and their messages need of its history.
#[derive(Default)]
pub(crate) struct Mbarrier {
    /// The [`BlockOrder::id`](crate::race::BlockOrder::id) of its block, and its offset in shared memory.
    pub block: u32,
    pub offset: u32,
    pub initialised: AccessRecord,
    pub invalidated: Option<AccessRecord>,
    /// The phases completed at this place. The count goes on when it is initialised again, so that no clock falls.
    pub completed: u32,
    /// What `completed` was at the last `mbarrier.init`.
    pub first_phase: u32,
    pub expected_arrivals: u32,
    pub pending_arrivals: u32,
    pub current: Phase,
    pub previous: Phase,
    /// The waits that have seen the previous phase complete, each with the point that its warp had then reached.
    pub waits: Vec<(Milestone, AccessRecord)>,
}

/// What one phase of an `mbarrier` has been told.
#[derive(Default)]
pub(crate) struct Phase {
    /// What its arrivals and copies released, and those of all phases before.
    pub released: VectorClock,
    /// PTX's tx-count is the difference of these two.
    pub expected_bytes: u64,
    pub copied_bytes: u64,
    pub last_expectation: Option<AccessRecord>,
    pub last_copy: Option<AccessRecord>,
    pub last_arrival: Option<AccessRecord>,
    /// An `mbarrier.expect_tx`, or a `cp.async.mbarrier.arrive` without `.noinc`, that no arrival is yet known to follow.
    /// The phase could complete without it.
    pub loose_expectation: Option<AccessRecord>,
}

impl Mbarrier {
    /// The greatest count of arrivals or of bytes.
    pub(crate) const MAX_COUNT: u32 = (1 << 20) - 1;

    /// The milestone at which it has completed this many phases.
    pub(crate) fn after(&self, phases: u32) -> Milestone {
        Milestone::new(self.block, Counter::Phases(self.offset), phases)
    }

    /// The number of the current phase, as the kernel counts.
    pub(crate) fn phase(&self) -> u32 {
        self.completed - self.first_phase
    }

    /// Whether nothing has happened to it since it was initialised.
    pub(crate) fn is_unused(&self) -> bool {
        let Phase { last_expectation, last_copy, last_arrival, loose_expectation, .. } = self.current;
        self.phase() == 0 && last_expectation.or(last_copy).or(last_arrival).or(loose_expectation).is_none()
    }

    /// Whether the thread of `init` has already initialised it with this count, to no further effect.
    pub(crate) fn is_as_initialised(&self, count: u32, init: AccessRecord) -> bool {
        let is_same_thread = (self.initialised.agent(), self.initialised.lanes) == (init.agent(), init.lanes);
        is_same_thread && self.expected_arrivals == count && self.is_unused()
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.pending_arrivals == 0 && self.current.expected_bytes == self.current.copied_bytes
    }

    pub(crate) fn start_next_phase(&mut self) {
        self.completed += 1;
        let (mut released, done) = (self.current.released.clone(), self.after(self.completed));
        released.reach(done);
        released.reach(done.visible());
        self.previous = Phase { released: released.clone(), ..std::mem::take(&mut self.current) };
        self.current.released = released;
        self.pending_arrivals = self.expected_arrivals;
        self.waits.clear();
    }
}
