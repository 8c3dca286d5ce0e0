//! NumPy's `.npz`: a zip archive of `.npy` files.

use super::{SAVE_AS, choose, damaged, npy, unreadable};
use crate::{
    base::{Error, ErrorKind, Result, units::Bytes},
    plan::Array,
};
use std::{
    fs::File,
    io::{BufReader, Cursor, Read, Write},
};
use zip::{CompressionMethod, ZipArchive, ZipWriter, result::ZipError, write::SimpleFileOptions};

/// What one compressed array may grow to. A few megabytes of archive can claim this much.
const MAX_INFLATED: Bytes = Bytes(4 << 30);
/// Deflate shrinks nothing by more than this.
const BEST_RATIO: u64 = 1032;

pub fn read(file: File, size: u64, key: Option<&str>) -> Result<Array> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(refused)?;
    if archive.file_names().any(|name| name.ends_with("data.pkl")) {
        return Err(Error::usage("it is a pickle from torch.save, which only Python can open").next(SAVE_AS));
    }
    let names: Vec<&str> = archive.file_names().filter_map(|name| name.strip_suffix(".npy")).collect();
    // NumPy takes a key with or without the extension.
    let key = key.map(|key| key.strip_suffix(".npy").filter(|_| !names.contains(&key)).unwrap_or(key));
    let name = names[choose(&names, key)?].to_owned();
    read_member(&mut archive, size, &name)
        .map_err(|error| error.within(format_args!("array `{}`", name.escape_debug())))
}

fn read_member(archive: &mut ZipArchive<BufReader<File>>, archive_size: u64, name: &str) -> Result<Array> {
    let mut member = archive.by_name(&format!("{name}.npy")).map_err(refused)?;
    let (size, packed) = (member.size(), member.compressed_size().min(archive_size));
    let is_stored = member.compression() == CompressionMethod::Stored;
    if size > packed.saturating_mul(if is_stored { 1 } else { BEST_RATIO }) {
        return Err(damaged(format!("it claims {}, which its {} cannot hold", Bytes(size), Bytes(packed))));
    }
    if !is_stored && size > MAX_INFLATED.0 {
        return Err(Error::usage(format!("it inflates to {}, and the limit is {MAX_INFLATED}", Bytes(size)))
            .next("save it without compression"));
    }
    let array = npy::read(&mut member, size)?;
    // Only reading to the end checks the checksum.
    match member.read(&mut [0]).map_err(unreadable)? {
        0 => Ok(array),
        _ => Err(damaged("it holds more bytes than its shape calls for")),
    }
}

fn refused(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => unreadable(error),
        ZipError::InvalidArchive(cause) => damaged(format!("its zip archive is truncated or corrupt ({cause})")),
        other => Error::usage(format!("its zip archive is not as NumPy writes them ({other})")).next(SAVE_AS),
    }
}

/// Uncompressed, as `numpy.savez` writes it.
pub fn encode(arrays: &[(&str, &Array)]) -> Result<Vec<u8>> {
    let pack = || {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        for (name, array) in arrays {
            archive.start_file(format!("{name}.npy"), options)?;
            archive.write_all(&npy::encode(array))?;
        }
        archive.finish()
    };
    pack().map(Cursor::into_inner).map_err(|error| Error::new(ErrorKind::Io, error.to_string()))
}
