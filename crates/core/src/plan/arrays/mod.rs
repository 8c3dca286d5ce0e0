//! Arrays in the files of NumPy and PyTorch: `.npy`, `.npz` and `.safetensors`.

mod literal;
mod npy;
mod npz;
mod safetensors;

use super::{Array, ElementType};
use crate::base::{Error, ErrorKind, Result, files, text::list, units::Bytes};
use std::{
    fs::{self, File},
    io::{self, Read, Seek},
    path::Path,
};

/// The largest array that is read.
const MAX_BYTES: Bytes = Bytes(64 << 30);
/// NumPy's own limit.
const MAX_AXES: usize = 64;

/// Reads one array, in row-major order and little-endian whatever the file's. Booleans become `u8`.
///
/// The format is told from the content. `key` may be left out when the file holds one array.
pub fn read(path: &Path, key: Option<&str>) -> Result<Array> {
    read_any(path, key).map_err(|error| error.within(format_args!("cannot read {}", path.display())))
}

fn read_any(path: &Path, key: Option<&str>) -> Result<Array> {
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(Error::usage("it is not a file"));
    }
    let mut file = File::open(path).map_err(unreadable)?;
    let mut start = Vec::new();
    file.by_ref().take(32).read_to_end(&mut start).and_then(|_| file.rewind()).map_err(unreadable)?;
    match start.as_slice() {
        _ if start.starts_with(npy::MAGIC) => match key {
            None => npy::read(&mut file, metadata.len()),
            Some(key) => Err(Error::usage(format!("a .npy file holds one array with no name, so it has no `{key}`"))
                .next("leave the key out")),
        },
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => npz::read(file, metadata.len(), key),
        [_, _, _, _, _, _, _, _, b'{', ..] => safetensors::read(&mut file, metadata.len(), key),
        [] => Err(damaged("it is empty")),
        _ if start.starts_with(b"version https://git-lfs") => {
            Err(Error::usage("it is a Git LFS pointer, not the data").next("run `git lfs pull`"))
        }
        _ => Err(Error::usage("it is not a .npy, .npz or .safetensors file, or is cut short").next(SAVE_AS)),
    }
}

/// Writes arrays in the format that the extension names, replacing the file in one step.
///
/// What a format lacks is stored without loss in a type that it has: `bf16` and the 8-bit floats as `f32` in NumPy's
/// files, and complex `f64` as `f64` with a last axis of 2 in safetensors.
pub fn write(path: &Path, arrays: &[(&str, &Array)]) -> Result<()> {
    let extension = path.extension().map(|extension| extension.to_string_lossy().to_lowercase());
    let repeated = (1..arrays.len()).find(|&at| arrays[..at].iter().any(|(name, _)| *name == arrays[at].0));
    let bytes =
        match (extension.as_deref(), arrays, repeated) {
            (_, _, Some(at)) => Err(Error::usage(format!("two arrays are named `{}`", arrays[at].0))),
            (Some("npy"), [(_, array)], _) => Ok(npy::encode(array)),
            (Some("npy"), ..) => Err(Error::usage(format!("a .npy file holds one array, not {}", arrays.len()))
                .next("use .npz or .safetensors")),
            (Some("npz"), ..) => npz::encode(arrays),
            (Some("safetensors"), ..) => safetensors::encode(arrays),
            _ => Err(Error::usage("its name gives no format").next("end it in .npy, .npz or .safetensors")),
        };
    files::write_atomic(path, &bytes.map_err(|error| error.within(format_args!("cannot write {}", path.display())))?)
}

const SAVE_AS: &str = "save it with numpy.save, numpy.savez or safetensors' save_file";

fn damaged(cause: impl Into<String>) -> Error {
    Error::new(ErrorKind::Stored, cause).next("save or fetch the file again")
}

fn unreadable(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => damaged("it is truncated"),
        io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput => damaged(format!("it is corrupt: {error}")),
        _ => Error::new(ErrorKind::Io, error.to_string()),
    }
}

fn unsupported(what: &str) -> Error {
    Error::usage(format!("it holds {what}, which no buffer can"))
        .next("convert it to floats of at most 64 bits, integers, booleans or complex numbers")
}

/// The position of `key` among `names`, or of the only name.
fn choose(names: &[&str], key: Option<&str>) -> Result<usize> {
    let listed = || list(names.iter().map(|name| format!("`{}`", name.escape_debug())), 40);
    match (key, names) {
        (_, []) => Err(Error::usage("it holds no arrays")),
        (None, [_]) => Ok(0),
        (None, _) => Err(Error::usage(format!("it holds several arrays: {}", listed())).next("name one of them")),
        (Some(key), _) => (names.iter().position(|name| *name == key))
            .ok_or_else(|| Error::usage(format!("it has no array `{key}`; it holds {}", listed()))),
    }
}

/// The bytes that an array of this shape takes, if that is within the limits.
fn size_of_array(element: ElementType, dims: &[usize]) -> Result<u64> {
    if dims.len() > MAX_AXES {
        return Err(damaged(format!("it claims {} axes, and the limit is {MAX_AXES}", dims.len())));
    }
    // An empty axis must not excuse others whose product overflows.
    let size = dims.iter().fold(element.size() as u64, |size, &dim| size.saturating_mul(dim.max(1) as u64));
    if size > MAX_BYTES.0 {
        let size = if size == u64::MAX { "over 16 EiB".to_owned() } else { Bytes(size).to_string() };
        return Err(damaged(format!("it claims a shape of {dims:?}, which takes {size}; the limit is {MAX_BYTES}")));
    }
    Ok(if dims.contains(&0) { 0 } else { size })
}

/// The next `size` bytes, where `available` are known to follow.
fn take(reader: &mut dyn Read, size: u64, available: u64) -> Result<Vec<u8>> {
    let truncated =
        |there| damaged(format!("it is truncated: its header calls for {size} more bytes, and {there} follow"));
    if size > available {
        return Err(truncated(available));
    }
    let mut bytes = Vec::new();
    if bytes.try_reserve_exact(size as usize).is_err() {
        return Err(Error::new(ErrorKind::Io, format!("there is no room in memory for its {}", Bytes(size))));
    }
    let got = reader.take(size).read_to_end(&mut bytes).map_err(unreadable)? as u64;
    if got < size { Err(truncated(got)) } else { Ok(bytes) }
}

/// Any byte but zero is true.
fn normalise_booleans(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
}
