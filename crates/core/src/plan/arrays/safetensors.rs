//! Safetensors: the length of a JSON header, the header, then every tensor's bytes.
//!
//! The `safetensors` crate wants the whole file in memory. This reads one tensor of a checkpoint of any size.

use super::{choose, damaged, normalise_booleans, size_of_array, take, unreadable, unsupported};
use crate::{
    base::{Error, Result, units::Bytes},
    plan::{Array, ElementType, element::word},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    collections::BTreeMap,
    fs::File,
    io::{Seek, SeekFrom},
};

/// The format's own limit.
const MAX_HEADER: Bytes = Bytes(100_000_000);
const METADATA: &str = "__metadata__";

/// `BOOL` comes after `U8`, so that it is read and never written.
const TYPES: [(&str, ElementType); 16] = [
    ("F64", ElementType::F64),
    ("F32", ElementType::F32),
    ("F16", ElementType::F16),
    ("BF16", ElementType::Bf16),
    ("F8_E4M3", ElementType::F8e4m3),
    ("F8_E5M2", ElementType::F8e5m2),
    ("I8", ElementType::I8),
    ("I16", ElementType::I16),
    ("I32", ElementType::I32),
    ("I64", ElementType::I64),
    ("U8", ElementType::U8),
    ("U16", ElementType::U16),
    ("U32", ElementType::U32),
    ("U64", ElementType::U64),
    ("C64", ElementType::Cf32),
    ("BOOL", ElementType::U8),
];

/// One tensor's entry in the header.
#[derive(Serialize, Deserialize)]
struct Tensor {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: [u64; 2],
}

/// Reads the header and one tensor of a file of `size` bytes.
pub fn read(file: &mut File, size: u64, key: Option<&str>) -> Result<Array> {
    let length = word(&take(file, 8, size)?);
    if length > MAX_HEADER.0 {
        return Err(damaged(format!("it claims a header of {}, and the limit is {MAX_HEADER}", Bytes(length))));
    }
    let invalid = |error| damaged(format!("its safetensors header is not valid: {error}"));
    let mut header: BTreeMap<String, Value> =
        serde_json::from_slice(&take(file, length, size - 8)?).map_err(invalid)?;
    header.remove(METADATA);
    let tensors: Vec<Tensor> = header.values().map(Tensor::deserialize).collect::<Result<_, _>>().map_err(invalid)?;
    let (needed, there) = (tensors.iter().flat_map(|tensor| tensor.data_offsets).max().unwrap_or(0), size - 8 - length);
    if needed > there {
        return Err(damaged(format!(
            "it is truncated: its header calls for {needed} bytes of data, and {there} follow"
        )));
    }
    let names: Vec<&str> = header.keys().map(String::as_str).collect();
    let chosen = choose(&names, key)?;
    read_tensor(file, 8 + length, &tensors[chosen])
        .map_err(|error| error.within(format_args!("array `{}`", names[chosen].escape_debug())))
}

fn read_tensor(file: &mut File, data_start: u64, tensor: &Tensor) -> Result<Array> {
    let Tensor { dtype, shape, data_offsets: [start, end] } = tensor;
    let known = TYPES.iter().find(|known| known.0 == dtype);
    let element = known.ok_or_else(|| unsupported(&format!("the type {}", dtype.escape_debug())))?.1;
    let size = size_of_array(element, shape)?;
    if end.checked_sub(*start) != Some(size) {
        return Err(damaged(format!("its shape {shape:?} takes {size} bytes, but it is given bytes {start} to {end}")));
    }
    file.seek(SeekFrom::Start(data_start + start)).map_err(unreadable)?;
    let mut bytes = take(file, size, size)?;
    if dtype == "BOOL" {
        normalise_booleans(&mut bytes);
    }
    Ok(Array { element, dims: shape.clone(), bytes })
}

pub fn encode(arrays: &[(&str, &Array)]) -> Result<Vec<u8>> {
    // Widest first, so that every tensor is aligned for a reader that maps the file.
    let mut arrays = arrays.to_vec();
    arrays.sort_by_key(|(_, array)| std::cmp::Reverse(array.element.size()));
    let (mut header, mut end) = (serde_json::Map::new(), 0);
    for (name, array) in &arrays {
        if *name == METADATA {
            return Err(Error::usage(format!("safetensors reserves the name `{METADATA}`")));
        }
        let (dtype, shape) = match TYPES.iter().find(|known| known.1 == array.element) {
            Some((dtype, _)) => (*dtype, array.dims.clone()),
            None => ("F64", [&array.dims[..], &[2]].concat()),
        };
        let data_offsets = [end, end + array.bytes.len() as u64];
        end = data_offsets[1];
        header.insert((*name).to_owned(), serde_json::json!(Tensor { dtype: dtype.to_owned(), shape, data_offsets }));
    }
    let mut header = Value::Object(header).to_string().into_bytes();
    header.resize(header.len().next_multiple_of(8), b' ');
    let mut bytes = [&(header.len() as u64).to_le_bytes(), &header[..]].concat();
    bytes.reserve_exact(end as usize);
    arrays.iter().for_each(|(_, array)| bytes.extend_from_slice(&array.bytes));
    Ok(bytes)
}
