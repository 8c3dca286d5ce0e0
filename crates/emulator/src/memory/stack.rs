//! One warp's local memory: a stack of frames for each lane.

use super::BytesMut;
use crate::lanes::{LANES, LaneValues};

/// Frames start on multiples of this.
const FRAME_ALIGNMENT: u32 = 32;

/// The local memory of a warp's 32 threads, in one allocation so that an access is one gather.
#[derive(Debug, Default)]
pub(crate) struct Stack {
    /// Each lane's bytes lie this far after those of the lane before.
    stride: u32,
    data: Vec<u8>,
    undefined: Vec<u8>,
    /// Where each lane's innermost frame ends.
    pub tops: LaneValues,
}

impl Stack {
    /// Gives every lane the kernel's frame, uninitialised.
    pub(crate) fn restart(&mut self, frame_bytes: u32) {
        self.tops = [0; LANES];
        if frame_bytes > 0 {
            (0..LANES).for_each(|lane| _ = self.push(lane, frame_bytes));
        }
    }

    /// Adds an uninitialised frame, and returns where it starts.
    pub(crate) fn push(&mut self, lane: usize, bytes: u32) -> u32 {
        let base = self.tops[lane].next_multiple_of(FRAME_ALIGNMENT);
        self.tops[lane] = base + bytes;
        if base + bytes > self.stride {
            self.widen((base + bytes).next_multiple_of(FRAME_ALIGNMENT).max(2 * self.stride));
        }
        let start = (self.start(lane) + base) as usize;
        self.data[start..][..bytes as usize].fill(0xFF);
        self.undefined[start..][..bytes as usize].fill(0xFF);
        base
    }

    fn widen(&mut self, stride: u32) {
        let (old, new) = (self.stride as usize, stride as usize);
        for bytes in [&mut self.data, &mut self.undefined] {
            bytes.resize(new * LANES, 0xFF);
            for lane in (1..LANES).rev() {
                bytes.copy_within(lane * old..(lane + 1) * old, lane * new);
            }
        }
        self.stride = stride;
    }

    /// Where a lane's stack starts among [`bytes`](Self::bytes).
    #[inline(always)]
    pub(crate) fn start(&self, lane: usize) -> u32 {
        lane as u32 * self.stride
    }

    pub(crate) fn bytes(&mut self) -> BytesMut<'_> {
        BytesMut { data: &mut self.data, undefined: &mut self.undefined }
    }
}
