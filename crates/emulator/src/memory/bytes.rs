//! Bytes with their undefined bits, and a warp's gathers from and scatters to them.

use crate::lanes::{self, ALL, LANES, LaneOffsets, LaneValues, Mask, ROW_LANES, Rows};

static ZEROS: [u8; 2048] = [0; 2048];

/// Memory to read, with its undefined bits.
#[derive(Clone, Copy)]
pub(crate) struct Bytes<'a> {
    pub data: &'a [u8],
    /// A set bit marks the same bit of `data` as undefined. `None` means that none is.
    pub undefined: Option<&'a [u8]>,
}

/// Memory to write, with its undefined bits.
pub(crate) struct BytesMut<'a> {
    pub data: &'a mut [u8],
    pub undefined: &'a mut [u8],
}

impl LaneOffsets {
    #[inline(always)]
    pub(crate) fn has_dense_rows_of_words(&self) -> bool {
        self.rows == Rows::Dense && self.bytes == 4
    }

    /// Each lane's word number `word`; an access of less than a word is zero-extended.
    #[inline(always)]
    pub(crate) fn gather(&self, from: &[u8], word: usize) -> LaneValues {
        let mut words = [0; LANES];
        self.gather_into(&mut words, from, word);
        words
    }

    #[inline(always)]
    pub(crate) fn gather_into(&self, into: &mut LaneValues, from: &[u8], word: usize) {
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
                let rows = into.as_chunks_mut::<ROW_LANES>().0.iter_mut().zip(self.row_starts());
                if self.has_dense_rows_of_words() {
                    for (into, start) in rows {
                        let row = &words[start as usize / 4..][..ROW_LANES];
                        *into = std::array::from_fn(|lane| u32::from_le_bytes(row[lane]));
                    }
                } else if self.rows == Rows::Uniform {
                    rows.for_each(|(into, start)| *into = [at(start); ROW_LANES]);
                } else if self.low == self.high {
                    *into = [at(self.low); LANES];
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
    pub(crate) fn scatter(&self, into: &mut [u8], word: usize, values: &LaneValues) -> Mask {
        match self.bytes {
            1 => self.scatter_each::<1>(into, values),
            2 => self.scatter_each::<2>(into, values),
            _ => self.scatter_each::<4>(&mut into[4 * word..], values),
        }
    }

    /// The same for [dense rows of words](Self::has_dense_rows_of_words).
    #[inline(always)]
    pub(crate) fn scatter_rows(&self, into: &mut [u8], values: &LaneValues) -> Mask {
        let (words, mut found) = (into.as_chunks_mut::<4>().0, [[0; ROW_LANES]; LANES / ROW_LANES]);
        for (row, start) in self.row_starts().into_iter().enumerate() {
            let words = &mut words[start as usize / 4..][..ROW_LANES];
            found[row] = std::array::from_fn(|lane| u32::from_le_bytes(words[lane]));
            words.copy_from_slice(&std::array::from_fn::<_, ROW_LANES, _>(|lane| {
                values[row * ROW_LANES + lane].to_le_bytes()
            }));
        }
        lanes::those(|lane| found.as_flattened()[lane] == values[lane])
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

    /// A quick test that holds only if every lane's bytes are defined. For irregular offsets it looks at all between.
    #[inline(always)]
    pub(crate) fn is_plainly_defined(&self, undefined: &[u8]) -> bool {
        match self.rows {
            Rows::Dense if self.bytes == 4 => self.are_rows_clear::<{ 4 * ROW_LANES }>(undefined),
            Rows::Uniform if self.bytes == 4 => self.are_rows_clear::<4>(undefined),
            _ => ZEROS.starts_with(&undefined[self.low as usize..(self.high + self.bytes) as usize]),
        }
    }

    /// Whether the first `N` bytes of each row are zero.
    #[inline(always)]
    fn are_rows_clear<const N: usize>(&self, undefined: &[u8]) -> bool {
        let mut bits = [0; N];
        for start in self.row_starts() {
            for (bits, byte) in bits.iter_mut().zip(&undefined[start as usize..][..N]) {
                *bits |= byte;
            }
        }
        bits == [0; N]
    }

    /// Marks every lane's bytes as defined.
    #[inline(always)]
    pub(crate) fn define(&self, undefined: &mut [u8]) {
        if self.is_dense && self.lanes == ALL {
            undefined[self.low as usize..(self.high + self.bytes) as usize].fill(0);
        } else if self.has_dense_rows_of_words() {
            self.row_starts().into_iter().for_each(|start| undefined[start as usize..][..4 * ROW_LANES].fill(0));
        } else if self.bytes == 16 {
            self.fill_each::<16>(undefined, 0);
        } else if self.bytes == 4 {
            self.fill_each::<4>(undefined, 0);
        } else if !self.is_plainly_defined(undefined) {
            for word in 0..self.bytes.div_ceil(4) as usize {
                self.scatter(undefined, word, &[0; LANES]);
            }
        }
    }

    /// Makes every bit undefined, in an access of 4, 8 or 16 bytes.
    #[inline(always)]
    pub(crate) fn undefine_words(&self, undefined: &mut [u8]) {
        match self.bytes {
            16 => self.fill_each::<16>(undefined, !0),
            8 => self.fill_each::<8>(undefined, !0),
            _ => self.fill_each::<4>(undefined, !0),
        }
    }

    #[inline(always)]
    fn fill_each<const N: usize>(&self, undefined: &mut [u8], bits: u8) {
        let (cells, _) = undefined.as_chunks_mut();
        lanes::each(self.lanes).for_each(|lane| cells[self.each[lane] as usize / N] = [bits; N]);
    }
}

impl<'a> BytesMut<'a> {
    pub(crate) fn into_ref(self) -> Bytes<'a> {
        Bytes { data: self.data, undefined: Some(self.undefined) }
    }

    /// Up to eight bytes, and whether any of their bits is undefined.
    #[inline(always)]
    pub(crate) fn scalar(&self, offset: u32, bytes: u32) -> (u64, bool) {
        (scalar(self.data, offset, bytes), scalar(self.undefined, offset, bytes) != 0)
    }

    #[inline(always)]
    pub(crate) fn set_scalar(&mut self, offset: u32, bytes: u32, value: u64, is_undefined: bool) {
        set_scalar(self.data, offset, bytes, value);
        set_scalar(self.undefined, offset, bytes, u64::from(is_undefined).wrapping_neg());
    }
}

impl<'a> Bytes<'a> {
    pub(crate) fn defined(data: &'a [u8]) -> Self {
        Self { data, undefined: None }
    }

    pub(crate) fn scalar(&self, offset: u32, bytes: u32) -> u64 {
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
