//! What a block has done about the launches before and after its own.

use std::collections::VecDeque;

use crate::lanes::LaneValues;
use crate::race::{AccessRecord, Performer};

/// A block's use of `griddepcontrol`. Its *trigger* is `launch_dependents`, which any one thread gives for the block.
#[derive(Default)]
pub(crate) struct GridControl {
    pub has_waited: bool,
    pub has_triggered: bool,
    /// Whether a thread has triggered with no `griddepcontrol.wait` ordered before that.
    pub has_triggered_early: bool,
    /// Its latest reads before the first trigger, which on a GPU may come after one.
    pub reads: VecDeque<EarlyRead>,
}

/// One instruction's read of a buffer.
pub(crate) struct EarlyRead {
    pub record: AccessRecord,
    pub performer: Performer,
    pub buffer: usize,
    /// Each lane reads `bytes` bytes at its offset.
    pub offsets: LaneValues,
    pub bytes: u32,
}

impl GridControl {
    /// The most reads that are kept, which bounds their memory.
    const MAX_READS: usize = 1 << 10;

    pub(crate) fn keep(&mut self, read: EarlyRead) {
        if self.reads.len() == Self::MAX_READS {
            self.reads.pop_front();
        }
        self.reads.push_back(read);
    }
}
