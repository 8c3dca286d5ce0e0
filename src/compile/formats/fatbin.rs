//! A fatbin: cubins and PTX for several architectures in one file, each perhaps compressed.

use super::elf::number;
use crate::{
    base::{Error, Result, Target},
    compile::compile_error,
};
use std::io::Read;

const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
const KIND_PTX: usize = 1;
const KIND_CUBIN: usize = 2;
const FLAG_LZ4: usize = 0x2000;
const FLAG_ZSTD: usize = 0x8000;
const FLAG_ARCHITECTURE_SPECIFIC: usize = 0x10_0000;
const FLAG_FAMILY_SPECIFIC: usize = 0x20_0000;
const UNPACKED_LIMIT: usize = 1 << 30;

/// One cubin or PTX file in a fatbin, still compressed.
pub(crate) struct Entry<'a> {
    pub is_ptx: bool,
    pub target: Target,
    flags: usize,
    unpacked_size: usize,
    payload: &'a [u8],
}

pub(crate) fn is_fatbin(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC)
}

fn damaged() -> Error {
    compile_error("this fatbin is damaged").next("build it again")
}

pub(crate) fn entries(bytes: &[u8]) -> Result<Vec<Entry<'_>>> {
    let body = || bytes.get(number::<2>(bytes, 6)?..)?.get(..number::<8>(bytes, 8)?);
    let (mut rest, mut entries) = (body().ok_or_else(damaged)?, Vec::new());
    while !rest.is_empty() {
        let (kind, entry) = take_entry(&mut rest).ok_or_else(damaged)?;
        entries.extend([KIND_PTX, KIND_CUBIN].contains(&kind).then_some(entry));
    }
    Ok(entries)
}

fn take_entry<'a>(rest: &mut &'a [u8]) -> Option<(usize, Entry<'a>)> {
    let (header, after) = rest.split_at_checked(number::<4>(rest, 4)?)?;
    let (padded, after) = after.split_at_checked(number::<8>(header, 8)?)?;
    *rest = after;
    let (kind, flags) = (number::<2>(header, 0)?, number::<8>(header, 40)?);
    let suffixes = [(FLAG_ARCHITECTURE_SPECIFIC, 'a'), (FLAG_FAMILY_SPECIFIC, 'f')];
    let suffix = suffixes.into_iter().find(|(flag, _)| flags & flag != 0).map(|(_, suffix)| suffix);
    let entry = Entry {
        is_ptx: kind == KIND_PTX,
        target: Target::Sm { capability: number::<4>(header, 28)? as u32, suffix },
        flags,
        unpacked_size: number::<8>(header, 56).filter(|size| *size <= UNPACKED_LIMIT)?,
        payload: if flags & (FLAG_LZ4 | FLAG_ZSTD) == 0 { padded } else { padded.get(..number::<4>(header, 16)?)? },
    };
    Some((kind, entry))
}

impl Entry<'_> {
    pub(crate) fn bytes(&self) -> Result<Vec<u8>> {
        if self.flags & (FLAG_LZ4 | FLAG_ZSTD) == 0 {
            return Ok(self.payload.to_vec());
        }
        let mut bytes = vec![0; self.unpacked_size];
        let is_whole = if self.flags & FLAG_ZSTD != 0 {
            ruzstd::decoding::StreamingDecoder::new(self.payload)
                .is_ok_and(|mut zstd| zstd.read_exact(&mut bytes).is_ok())
        } else {
            lz4_flex::block::decompress_into(self.payload, &mut bytes).is_ok_and(|size| size == self.unpacked_size)
        };
        if is_whole { Ok(bytes) } else { Err(damaged()) }
    }

    pub(crate) fn text(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end_matches('\0').to_owned())
    }
}
