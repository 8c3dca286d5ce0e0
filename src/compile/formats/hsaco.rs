//! An AMD code object. Its kernels are described in a MessagePack note: see "Code Object V3 Metadata" in LLVM's
//! guide to the AMDGPU backend.

use super::elf::{Elf, Piece, Symbol, digest_in_order, number};
use crate::{
    base::{Digest, Result},
    compile::{Parameter, ParameterKind, Resources, compile_error},
};
use object::elf::{STT_FUNC, STT_OBJECT};
use serde_json::Value;
use std::collections::HashMap;

const NT_AMDGPU_METADATA: usize = 32;
/// Where a kernel's descriptor holds the distance to its code, which a neighbour changes.
const ENTRY_OFFSET: std::ops::Range<usize> = 16..24;
const REGISTER_BYTES: usize = 4;
const DEFAULT_MAX_THREADS: usize = 1024;

/// An ELF file of AMD's machine code, with its metadata decoded.
pub(crate) struct CodeObject<'a> {
    elf: Elf<'a>,
    /// By kernel.
    descriptions: HashMap<String, Value>,
}

impl<'a> CodeObject<'a> {
    pub(crate) fn parse(image: &'a [u8]) -> Result<Self> {
        let parse = || {
            let elf = Elf::parse(image).ok()?;
            let mut notes = elf.data(".note");
            while number::<4>(notes, 8)? != NT_AMDGPU_METADATA {
                let lengths = [number::<4>(notes, 0)?, number::<4>(notes, 4)?].map(|length| length.next_multiple_of(4));
                notes = notes.get(12 + lengths[0] + lengths[1]..)?;
            }
            let metadata = message_pack(&mut notes.get(12 + number::<4>(notes, 0)?.next_multiple_of(4)..)?, 0)?;
            let all = metadata["amdhsa.kernels"].as_array().into_iter().flatten();
            let named =
                all.filter_map(|description| Some((description[".name"].as_str()?.into(), description.clone())));
            Some(Self { elf, descriptions: named.collect() })
        };
        parse().ok_or_else(|| compile_error("hipRTC gave a code object whose metadata cannot be read"))
    }

    pub(crate) fn kernels(&self) -> Vec<&'a str> {
        self.elf.symbols.iter().filter_map(|symbol| symbol.name.strip_suffix(".kd")).collect()
    }

    fn description(&self, kernel: &str) -> &Value {
        self.descriptions.get(kernel).unwrap_or(&Value::Null)
    }

    pub(crate) fn parameters(&self, kernel: &str) -> Vec<Parameter> {
        let parameter = |argument: &Value| {
            let kind = match argument[".value_kind"].as_str()? {
                hidden if hidden.starts_with("hidden_") => return None,
                "global_buffer" => ParameterKind::Pointer,
                _ => ParameterKind::Unknown,
            };
            Some(Parameter { size: argument[".size"].as_u64()? as usize, kind, declared: None })
        };
        self.description(kernel)[".args"].as_array().into_iter().flatten().filter_map(parameter).collect()
    }

    /// A spilled scalar register goes to a vector register's lane and not to memory, so only vector spills count.
    pub(crate) fn resources(&self, kernel: &str) -> Resources {
        let figure = |name: &str| self.description(kernel)[name].as_u64().unwrap_or(0) as usize;
        let spilled = figure(".vgpr_spill_count").saturating_mul(REGISTER_BYTES);
        Resources {
            registers: figure(".vgpr_count"),
            spill_store_bytes: spilled,
            spill_load_bytes: spilled,
            stack_bytes: figure(".private_segment_fixed_size"),
            shared_bytes: figure(".group_segment_fixed_size"),
            constant_bytes: 0,
            max_threads: Some(figure(".max_flat_workgroup_size")).filter(|most| *most != DEFAULT_MAX_THREADS),
        }
    }

    /// For each kernel, a digest of its code and descriptor, and of every variable and function that is not a kernel.
    pub(crate) fn digests(&self) -> Vec<(&'a str, Digest)> {
        let kernels = self.kernels();
        let mut own: HashMap<&str, Vec<Piece>> = kernels.iter().map(|name| (*name, Vec::new())).collect();
        let mut shared = Vec::new();
        for (position, symbol) in self.elf.symbols.iter().enumerate() {
            let (described, mut bytes) = (symbol.name.strip_suffix(".kd"), self.bytes(symbol).to_vec());
            if described.is_some() {
                bytes.get_mut(ENTRY_OFFSET).unwrap_or_default().fill(0);
            } else if !matches!(symbol.kind, STT_FUNC | STT_OBJECT) || symbol.name.starts_with("__hip_cuid") {
                continue;
            }
            own.get_mut(described.unwrap_or(symbol.name)).unwrap_or(&mut shared).push((position, bytes));
        }
        // Tables and strings that have no symbol follow the descriptors.
        shared.push((usize::MAX, self.elf.data(".rodata").get(kernels.len() * 64..).unwrap_or_default().to_vec()));
        kernels.into_iter().map(|kernel| (kernel, digest_in_order(&shared, &own[kernel]))).collect()
    }

    fn bytes(&self, symbol: &Symbol) -> &'a [u8] {
        let find = || {
            let section = self.elf.sections.get(symbol.section)?;
            section.data.get(symbol.value.checked_sub(section.address)? as usize..)?.get(..symbol.size)
        };
        find().unwrap_or_default()
    }
}

/// Decodes the kinds of value that the metadata uses.
fn message_pack(bytes: &mut &[u8], depth: usize) -> Option<Value> {
    let mut unsigned =
        |size: usize| Some(bytes.split_off(..size)?.iter().fold(0, |sum, byte| sum << 8 | *byte as usize));
    let tag = unsigned(1).filter(|_| depth < 16)?;
    let length = match tag {
        0x00..=0x7f => return Some(tag.into()),
        0xcc..=0xcf => return Some(unsigned(1 << (tag - 0xcc))?.into()),
        0xc2 | 0xc3 => return Some((tag == 0xc3).into()),
        0x80..=0x9f => tag & 0x0f,
        0xa0..=0xbf => tag & 0x1f,
        0xd9 => unsigned(1)?,
        0xda | 0xdc | 0xde => unsigned(2)?,
        0xdb | 0xdd | 0xdf => unsigned(4)?,
        _ => return None,
    };
    if matches!(tag, 0xa0..=0xbf | 0xd9..=0xdb) {
        return Some(String::from_utf8_lossy(bytes.split_off(..length)?).into());
    }
    let mut next = || message_pack(bytes, depth + 1);
    match tag {
        0x90..=0x9f | 0xdc | 0xdd => (0..length).map(|_| next()).collect(),
        _ => (0..length).map(|_| Some((next()?.as_str()?.to_owned(), next()?))).collect(),
    }
}
