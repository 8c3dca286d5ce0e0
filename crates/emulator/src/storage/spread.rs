//! A warp's access to one stretch of bytes: gathers and scatters.

use crate::lanes::{self, ALL, LANES, LaneValues, Mask};

static ZEROS: [u8; 2048] = [0; 2048];

/// Where each lane's `bytes` bytes lie. They are aligned and in bounds. Lanes that take no part
/// repeat the first one's offset, so loops need no mask.
#[derive(Debug, Clone, Copy, Default)]
#[repr(C, align(32))]
pub struct LaneOffsets {
    pub each: LaneValues,
    pub lanes: Mask,
    pub bytes: u32,
    /// The lowest offset, and the highest.
    pub low: u32,
    pub high: u32,
    /// Whether neighbouring lanes touch neighbouring bytes.
    pub is_dense: bool,
}

#[derive(Clone, Copy)]
pub struct Bytes<'a> {
    pub data: &'a [u8],
    /// A set bit marks the same bit of `data` as undefined. `None` means that none is.
    pub undefined: Option<&'a [u8]>,
}

pub struct BytesMut<'a> {
    pub data: &'a mut [u8],
    pub undefined: &'a mut [u8],
}

impl LaneOffsets {
    #[inline(always)]
    pub fn new(each: LaneValues, lanes: Mask, bytes: u32) -> Self {
        let mut offsets = Self { each, ..Self::default() };
        offsets.complete(lanes, bytes);
        offsets
    }

    /// Works out the rest from the offsets of `lanes`.
    #[inline(always)]
    pub fn complete(&mut self, lanes: Mask, bytes: u32) {
        let lead = lanes::first(lanes);
        let (first, shift) = (self.each[lead], bytes.trailing_zeros());
        let base = first.wrapping_sub(lead as u32 * bytes);
        let (mut low, mut high, mut gaps) = (first, first, 0);
        for lane in lanes::indices() {
            let active = u32::from(lanes::has(lanes, lane)).wrapping_neg();
            let offset = self.each[lane] & active | first & !active;
            self.each[lane] = offset;
            (low, high) = (low.min(offset), high.max(offset));
            gaps |= (offset ^ base.wrapping_add((lane as u32) << shift)) & active;
        }
        (self.lanes, self.bytes, self.low, self.high, self.is_dense) = (lanes, bytes, low, high, gaps == 0);
    }

    #[inline(always)]
    fn is_dense_words(&self) -> bool {
        self.is_dense && self.bytes == 4 && self.lanes == ALL
    }

    /// Each lane's word number `word`; an access of less than a word is zero-extended.
    #[inline(always)]
    pub fn gather(&self, from: &[u8], word: usize) -> LaneValues {
        let mut words = [0; LANES];
        self.gather_into(&mut words, from, word);
        words
    }

    #[inline(always)]
    pub fn gather_into(&self, into: &mut LaneValues, from: &[u8], word: usize) {
        let offsets = &self.each;
        match self.bytes {
            1 => lanes::fill(into, |lane| from[offsets[lane] as usize].into()),
            2 => {
                let (halves, _) = from.as_chunks();
                lanes::fill(into, |lane| u16::from_le_bytes(halves[offsets[lane] as usize / 2]).into());
            }
            _ => {
                let (words, _) = from[4 * word..].as_chunks();
                let at = |offset: u32| u32::from_le_bytes(words[offset as usize / 4]);
                if self.low == self.high {
                    *into = [at(self.low); LANES];
                } else if self.is_dense_words() {
                    let run = &words[self.low as usize / 4..][..LANES];
                    lanes::fill(into, |lane| u32::from_le_bytes(run[lane]));
                } else {
                    for lane in 0..LANES {
                        into[lane] = at(offsets[lane]);
                    }
                }
            }
        }
    }

    /// Writes lane by lane, lowest first. Returns the lanes that found their value already there.
    #[inline(always)]
    pub fn scatter(&self, into: &mut [u8], word: usize, values: &LaneValues) -> Mask {
        match self.bytes {
            1 => self.scatter_each::<1>(into, values),
            2 => self.scatter_each::<2>(into, values),
            _ if self.is_dense_words() => {
                let run = &mut into.as_chunks_mut().0[self.low as usize / 4..][..LANES];
                let unchanged = lanes::those(|lane| u32::from_le_bytes(run[lane]) == values[lane]);
                for lane in lanes::indices() {
                    run[lane] = values[lane].to_le_bytes();
                }
                unchanged
            }
            _ => self.scatter_each::<4>(&mut into[4 * word..], values),
        }
    }

    #[inline(always)]
    fn scatter_each<const N: usize>(&self, into: &mut [u8], values: &LaneValues) -> Mask {
        let (cells, _) = into.as_chunks_mut::<N>();
        let mut unchanged = 0;
        for lane in lanes::each(self.lanes) {
            let value = std::array::from_fn(|byte| (values[lane] >> (8 * byte)) as u8);
            let old = std::mem::replace(&mut cells[self.each[lane] as usize / N], value);
            unchanged |= u32::from(old == value) << lane;
        }
        unchanged
    }

    /// A quick test that holds when all the bytes from the lowest lane's to the highest's are
    /// few and defined.
    #[inline(always)]
    pub fn is_span_defined(&self, undefined: &[u8]) -> bool {
        let span = &undefined[self.low as usize..(self.high + self.bytes) as usize];
        span.len() <= ZEROS.len() && *span == ZEROS[..span.len()]
    }

    /// Marks every lane's bytes as defined.
    #[inline(always)]
    pub fn define(&self, undefined: &mut [u8]) {
        if self.is_dense && self.lanes == ALL {
            undefined[self.low as usize..(self.high + self.bytes) as usize].fill(0);
        } else if !self.is_span_defined(undefined) {
            for word in 0..self.bytes.div_ceil(4) as usize {
                self.scatter(undefined, word, &[0; LANES]);
            }
        }
    }
}

impl<'a> BytesMut<'a> {
    pub fn into_ref(self) -> Bytes<'a> {
        Bytes { data: self.data, undefined: Some(self.undefined) }
    }

    pub fn as_ref(&self) -> Bytes<'_> {
        Bytes { data: self.data, undefined: Some(self.undefined) }
    }

    /// Up to eight bytes, and whether any of their bits is undefined.
    #[inline(always)]
    pub fn scalar(&self, offset: u32, bytes: u32) -> (u64, bool) {
        (scalar(self.data, offset, bytes), scalar(self.undefined, offset, bytes) != 0)
    }

    #[inline(always)]
    pub fn set_scalar(&mut self, offset: u32, bytes: u32, value: u64, is_undefined: bool) {
        set_scalar(self.data, offset, bytes, value);
        set_scalar(self.undefined, offset, bytes, u64::from(is_undefined).wrapping_neg());
    }
}

impl Bytes<'_> {
    pub fn scalar(&self, offset: u32, bytes: u32) -> u64 {
        scalar(self.data, offset, bytes)
    }
}

#[inline(always)]
fn scalar(from: &[u8], offset: u32, bytes: u32) -> u64 {
    match from[offset as usize..][..bytes as usize] {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        ref other => other.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

#[inline(always)]
fn set_scalar(into: &mut [u8], offset: u32, bytes: u32, value: u64) {
    match &mut into[offset as usize..][..bytes as usize] {
        word @ [_, _, _, _] => word.copy_from_slice(&(value as u32).to_le_bytes()),
        other => other.copy_from_slice(&value.to_le_bytes()[..bytes as usize]),
    }
}
