//! NumPy's `.npy`: a header in Python's syntax, then the elements.
//!
//! The `npyz` crate would add a parser generator and big integers to every user's first build.

use super::{damaged, literal, normalise_booleans, size_of_array, take, unsupported};
use crate::{
    base::{Error, ErrorKind, Result, units::Bytes},
    plan::{Array, ElementType},
};
use std::{borrow::Cow, io::Read};

pub const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER: Bytes = Bytes(1 << 20);

const TYPES: [(&str, ElementType); 13] = [
    ("f8", ElementType::F64),
    ("f4", ElementType::F32),
    ("f2", ElementType::F16),
    ("i1", ElementType::I8),
    ("i2", ElementType::I16),
    ("i4", ElementType::I32),
    ("i8", ElementType::I64),
    ("u1", ElementType::U8),
    ("u2", ElementType::U16),
    ("u4", ElementType::U32),
    ("u8", ElementType::U64),
    ("c8", ElementType::Cf32),
    ("c16", ElementType::Cf64),
];

/// Reads a file of `size` bytes from its start.
pub fn read(reader: &mut dyn Read, size: u64) -> Result<Array> {
    let mut left = size;
    let mut next = |count: u64| take(reader, count, left).inspect(|_| left -= count);
    let width = match next(8)?.strip_prefix(MAGIC) {
        Some([1, _]) => 2,
        Some([2 | 3, _]) => 4,
        Some([major, minor]) => {
            let cause = format!("it is in version {major}.{minor} of the .npy format, and versions 1 to 3 are known");
            return Err(Error::new(ErrorKind::Stored, cause));
        }
        _ => return Err(damaged("it does not start as a .npy file does")),
    };
    let length = next(width)?.iter().rev().fold(0, |length, &byte| length << 8 | u64::from(byte));
    if length > MAX_HEADER.0 {
        return Err(damaged(format!("it claims a header of {}, and the limit is {MAX_HEADER}", Bytes(length))));
    }
    let header = next(length)?;
    let header = String::from_utf8_lossy(&header);
    let entries = literal::dictionary(&header).ok_or_else(|| damaged("its header is not a Python dictionary"))?;
    let invalid = |key: &str| damaged(format!("its header has no valid `{key}`"));
    let entry = |key| entries.iter().find(|entry| entry.0 == key).map(|entry| entry.1).ok_or_else(|| invalid(key));

    let stored = Stored::parse(entry("descr")?)?;
    let dims = literal::sizes(entry("shape")?).ok_or_else(|| invalid("shape"))?;
    let is_fortran = match entry("fortran_order")? {
        "True" => true,
        "False" => false,
        _ => return Err(invalid("fortran_order")),
    };
    let mut bytes = next(size_of_array(stored.element, &dims)?)?;
    if stored.is_boolean {
        normalise_booleans(&mut bytes);
    }
    if stored.is_big_endian {
        bytes.chunks_exact_mut(stored.element.scalar().size()).for_each(<[u8]>::reverse);
    }
    if is_fortran && dims.len() > 1 {
        bytes = to_row_major(&bytes, &dims, stored.element.size());
    }
    Ok(Array { element: stored.element, dims, bytes })
}

/// How a file's elements are stored.
struct Stored {
    element: ElementType,
    is_big_endian: bool,
    is_boolean: bool,
}

impl Stored {
    fn parse(descr: &str) -> Result<Self> {
        let shown: String = descr.chars().filter(|character| !character.is_control()).take(200).collect();
        let text = literal::string(descr).ok_or_else(|| unsupported(&format!("structured records ({shown})")))?;
        let code = text.strip_prefix(['<', '>', '|', '=']).unwrap_or(text);
        let is_boolean = matches!(code, "b1" | "?");
        let element = match code {
            _ if is_boolean => ElementType::U8,
            // The ml_dtypes package writes this for e5m2, and raw bytes for its other types.
            "f1" => ElementType::F8e5m2,
            "V1" | "V2" => {
                return Err(Error::usage(format!(
                    "it holds raw bytes ({shown}): NumPy saves bf16 and fp8 without their type"
                ))
                .next("save it as .safetensors, or convert it to float32 first"));
            }
            _ => TYPES.iter().find(|known| known.0 == code).map(|known| known.1).ok_or_else(|| {
                let kind = match code.chars().next() {
                    Some('S' | 'a' | 'U' | 'T') => "strings",
                    Some('O') => "pickled Python objects",
                    Some('M' | 'm') => "dates or durations",
                    Some('V') => "raw bytes",
                    Some('f' | 'c') => "extended-precision floats",
                    _ => "an unknown type",
                };
                unsupported(&format!("{kind} ({shown})"))
            })?,
        };
        Ok(Self { element, is_big_endian: text.starts_with('>'), is_boolean })
    }
}

/// Reorders elements of `size` bytes that lie with the first axis running fastest.
fn to_row_major(bytes: &[u8], dims: &[usize], size: usize) -> Vec<u8> {
    let strides: Vec<usize> = (0..dims.len()).map(|axis| size * dims[..axis].iter().product::<usize>()).collect();
    let (mut place, mut offset) = (vec![0; dims.len()], 0);
    let mut ordered = Vec::with_capacity(bytes.len());
    while ordered.len() < bytes.len() {
        ordered.extend_from_slice(&bytes[offset..offset + size]);
        for axis in (0..dims.len()).rev() {
            place[axis] += 1;
            offset += strides[axis];
            if place[axis] < dims[axis] {
                break;
            }
            place[axis] = 0;
            offset -= strides[axis] * dims[axis];
        }
    }
    ordered
}

/// A file in version 1 of the format.
pub fn encode(array: &Array) -> Vec<u8> {
    let (code, array) = match TYPES.iter().find(|known| known.1 == array.element) {
        Some((code, _)) => (*code, Cow::Borrowed(array)),
        None => ("f4", Cow::Owned(array.converted(ElementType::F32))),
    };
    let order = if array.element.size() == 1 { '|' } else { '<' };
    let shape: String = array.dims.iter().map(|dim| format!("{dim}, ")).collect();
    let text = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({shape}), }}");
    // Ten bytes come first, and the elements start at a multiple of 64.
    let length = (10 + text.len() + 1).next_multiple_of(64) - 10;
    let header = format!("{text:0$}\n", length - 1);
    [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), header.as_bytes(), &array.bytes].concat()
}
