//! One block's copy of one shared variable.
//!
//! Between two barriers, most parts of shared memory are only read, or only updated atomically.
//! Such an access cannot race with anything before it, so it is only noted, and the note is dropped
//! at the next barrier. It reaches the shadow only if another kind of access to that part comes first.

use super::{BytesMut, LaneOffsets};
use crate::lanes::Mask;
use crate::race::{AccessClass, AccessRecord, Conflict, CurrentAccess, Shadow};

/// The most notes kept, which bounds their memory.
const MAX_POSTPONED: usize = 8192;

#[derive(Debug)]
pub struct SharedStorage {
    data: Vec<u8>,
    undefined: Vec<u8>,
    shadow: Shadow,
    /// The variable has 64 parts of `1 << part_bits` bytes.
    part_bits: u32,
    /// The barrier since which the next three fields count.
    since: u32,
    /// For each kind of access.
    touched_parts: [u64; 4],
    postponed_parts: u64,
    postponed: Vec<(AccessClass, AccessRecord)>,
    postponed_offsets: Vec<LaneOffsets>,
}

impl SharedStorage {
    pub fn new(bytes: u32) -> Self {
        Self {
            data: vec![0xFF; bytes as usize],
            undefined: vec![0xFF; bytes as usize],
            shadow: Shadow::new(bytes as usize, true),
            part_bits: bytes.div_ceil(64).next_power_of_two().trailing_zeros(),
            since: 0,
            touched_parts: [0; 4],
            postponed_parts: 0,
            postponed: Vec::new(),
            postponed_offsets: Vec::new(),
        }
    }

    /// Starts a block, with the data and the undefined bits both set to `fill`.
    pub fn restart(&mut self, fill: u8) {
        self.data.fill(fill);
        self.undefined.fill(fill);
        self.start_interval(0);
    }

    pub fn size(&self) -> u32 {
        self.data.len() as u32
    }

    pub fn bytes(&mut self) -> BytesMut<'_> {
        BytesMut { data: &mut self.data, undefined: &mut self.undefined }
    }

    #[inline(always)]
    pub fn access(&mut self, current: &CurrentAccess, offsets: &LaneOffsets, unchanged: Mask) -> Result<(), Conflict> {
        if self.since != current.block.barrier {
            self.start_interval(current.block.barrier);
        }
        let (first, last) = (offsets.low >> self.part_bits, (offsets.high + offsets.bytes - 1) >> self.part_bits);
        let parts = u64::MAX << first & u64::MAX >> (63 - last);
        self.touched_parts[current.class as usize] |= parts;
        let mut clashing = 0;
        for other in AccessClass::ALL {
            clashing |= if current.class.clashes_with(other) { self.touched_parts[other as usize] } else { 0 };
        }
        if clashing & parts == 0 {
            if self.postponed.len() == MAX_POSTPONED {
                self.record_postponed();
            }
            self.postponed_parts |= parts;
            self.postponed.push((current.class, current.record));
            self.postponed_offsets.extend_from_slice(std::slice::from_ref(offsets));
            return Ok(());
        }
        if self.postponed_parts & parts != 0 {
            self.record_postponed();
        }
        self.shadow.access(current, offsets, unchanged)
    }

    fn start_interval(&mut self, barrier: u32) {
        (self.since, self.touched_parts, self.postponed_parts) = (barrier, [0; 4], 0);
        self.postponed.clear();
        self.postponed_offsets.clear();
    }

    fn record_postponed(&mut self) {
        self.postponed_parts = 0;
        for ((class, record), offsets) in self.postponed.drain(..).zip(self.postponed_offsets.drain(..)) {
            self.shadow.record(class, record, self.since, &offsets);
        }
    }
}
