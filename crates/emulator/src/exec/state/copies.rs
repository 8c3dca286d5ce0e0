//! Which words of a block's shared memory a `cp.async` has yet to fill, so that a read of one can name the copy and the
//! wait that fell short.

use crate::lanes::{self, LaneAddresses, Mask};
use crate::program::{Pc, SHARED_OFFSET_MASK};

/// The targets of a block's copies in flight.
#[derive(Default)]
pub(crate) struct CopyTargets {
    /// For each word of shared memory, the number of the copy that is to fill it, from 1, or zero.
    words: Vec<u32>,
    /// For each copy, the index of its latest history.
    latest: Vec<u32>,
    /// A wait adds one and changes none, since a value that was read earlier may still point to it.
    histories: Vec<CopyHistory>,
}

/// Where one warp's copy started, and the last wait of that warp that left it in flight.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CopyHistory {
    pub pc: Pc,
    pub warp: u32,
    pub wait: Option<PassedWait>,
}

/// A `cp.async.wait_group` that did not cover a copy.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PassedWait {
    pub pc: Pc,
    pub allowed: u32,
    /// The groups committed since the copy, its own included.
    pub commits: u32,
    /// The time of the block's last barrier before it.
    pub barrier: u32,
}

fn word_of(address: u32) -> usize {
    (address & SHARED_OFFSET_MASK) as usize / 4
}

impl CopyTargets {
    /// Notes a new copy, and returns its number.
    pub(crate) fn start(&mut self, pc: Pc, warp: u32, to: &LaneAddresses, bytes: u32, lanes: Mask) -> u32 {
        self.latest.push(self.histories.len() as u32);
        self.histories.push(CopyHistory { pc, warp, wait: None });
        let number = self.latest.len() as u32;
        let last = lanes::each(lanes).fold(0, |last, lane| last.max(word_of(to.low[lane])));
        self.words.resize(self.words.len().max(last + bytes as usize / 4), 0);
        self.set_words(to, bytes, lanes, number);
        number
    }

    pub(crate) fn finish(&mut self, to: &LaneAddresses, bytes: u32, lanes: Mask) {
        self.set_words(to, bytes, lanes, 0);
    }

    fn set_words(&mut self, to: &LaneAddresses, bytes: u32, lanes: Mask, number: u32) {
        for lane in lanes::each(lanes) {
            match &mut self.words[word_of(to.low[lane])..][..bytes as usize / 4] {
                // Most copies have this length, and knowing it spares a loop.
                words @ [_, _, _, _] => words.copy_from_slice(&[number; 4]),
                words => words.fill(number),
            }
        }
    }

    pub(crate) fn note_wait(&mut self, number: u32, wait: PassedWait) {
        let earlier = std::mem::replace(&mut self.latest[number as usize - 1], self.histories.len() as u32);
        self.histories.push(CopyHistory { wait: Some(wait), ..self.history(earlier) });
    }

    /// The index of the history so far of the copy that is in flight to a shared address.
    pub(crate) fn history_at(&self, address: u32) -> Option<u32> {
        Some(self.latest[self.words.get(word_of(address))?.checked_sub(1)? as usize])
    }

    pub(crate) fn history(&self, index: u32) -> CopyHistory {
        self.histories[index as usize]
    }
}
