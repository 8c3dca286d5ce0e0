//! Unwritten bytes of host memory that other code may write at any time, and tell nobody.
//!
//! Each such byte has a flag, and holds a poison. A flag counts only while the poison is there.

use std::ops::Range;

/// These two bytes repeat in memory that nothing has written. They are a NaN in every float type of 16 bits or more.
pub const POISON: [u8; 2] = [0xA5, 0xFF];

/// A write is seen by aligned words, since one or two bytes of poison are a plausible value.
const WORD: usize = 4;

/// Clears the flags of each word in which a flagged byte has lost its poison. Returns whether any flag is left.
pub fn clear_overwritten(bytes: &[u8], unwritten: &mut [bool]) -> bool {
    let poison = u32::from_ne_bytes([POISON[0], POISON[1], POISON[0], POISON[1]]);
    let clear = |word: [u8; WORD], flags: &mut [bool; WORD]| {
        let flagged = u32::from_ne_bytes([flags[0].into(), flags[1].into(), flags[2].into(), flags[3].into()]);
        let is_overwritten = (u32::from_ne_bytes(word) ^ poison) & flagged.wrapping_mul(0xFF) != 0;
        if is_overwritten {
            *flags = [false; WORD];
        }
        flagged != 0 && !is_overwritten
    };
    let ((words, rest), (flags, rest_flags)) = (bytes.as_chunks(), unwritten.as_chunks_mut());
    let any = words.iter().zip(flags).fold(false, |any, (word, flags)| any | clear(*word, flags));
    let (mut last, mut last_flags) = ([0; WORD], [false; WORD]);
    last[..rest.len()].copy_from_slice(rest);
    last_flags[..rest.len()].copy_from_slice(rest_flags);
    let any_in_last = clear(last, &mut last_flags);
    rest_flags.copy_from_slice(&last_flags[..rest.len()]);
    any || any_in_last
}

/// The runs of bytes that have no flag.
pub fn written_runs(unwritten: &[bool]) -> Vec<Range<usize>> {
    let (mut runs, mut start) = (Vec::new(), 0);
    for run in unwritten.chunk_by(|one, next| one == next) {
        runs.extend((!run[0]).then_some(start..start + run.len()));
        start += run.len();
    }
    runs
}

/// Copies the bytes of `data` that are `defined`, and poisons the others. Returns the flags of those, as bytes.
pub fn copy_defined(to: &mut [u8], data: &[u8], defined: &[bool]) -> Vec<u8> {
    for (at, ((to, byte), is_defined)) in to.iter_mut().zip(data).zip(defined).enumerate() {
        *to = if *is_defined { *byte } else { POISON[at % POISON.len()] };
    }
    defined.iter().map(|is_defined| u8::from(!is_defined)).collect()
}
