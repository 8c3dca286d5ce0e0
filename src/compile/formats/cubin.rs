//! NVIDIA's machine code. The attributes' names are those that `cuobjdump -elf` prints.

use super::elf::{Elf, Piece, Section, digest_in_order, number};
use crate::{
    base::{Digest, Result, Target},
    code::ptx::is_invented,
    compile::{Resources, Variable, compile_error},
};
use object::elf::{EM_CUDA, SHT_REL, SHT_RELA, STT_FUNC, STT_OBJECT};
use std::collections::{HashMap, HashSet};

const STO_CUDA_ENTRY: u8 = 0x10;
const EIATTR_MAX_THREADS: u8 = 0x05;
const EIATTR_PARAM_CBANK: u8 = 0x0a;
const EIATTR_EXTERNS: u8 = 0x0f;
const EIATTR_REQNTID: u8 = 0x10;
const EIATTR_FRAME_SIZE: u8 = 0x11;
const EIATTR_MIN_STACK_SIZE: u8 = 0x12;
const EIATTR_KPARAM_INFO: u8 = 0x17;
const EIATTR_REGCOUNT: u8 = 0x2f;
const EIATTR_CUDA_API_VERSION: u8 = 0x37;
const EIATTR_KPARAM_INFO_V2: u8 = 0x45;
const EICOMPAT_ATTR_CUDA_ACCELERATOR_TARGET: u8 = 0x09;
/// From sm_90 on, a kernel's shared section starts with this much that is the driver's.
const RESERVED_SHARED_BYTES: usize = 1024;

/// The attributes in the section that all functions share, by function and attribute.
type Figures<'a> = HashMap<(&'a str, u8), Option<usize>>;

/// A cubin: an ELF file of NVIDIA's machine code.
pub(crate) struct Cubin<'a>(Elf<'a>);

/// All that a cubin's kernels can share: variables, the table of their addresses, and functions that stand alone.
pub(crate) struct SharedCode {
    pieces: Vec<Piece>,
    digest: Digest,
    /// Those of each kernel's instructions, if it has any. They say what it reaches.
    relocations: HashMap<String, Vec<Piece>>,
}

impl SharedCode {
    pub(crate) fn digest(&self, kernel: &str) -> Digest {
        self.relocations.get(kernel).map_or(self.digest, |own| digest_in_order(&self.pieces, own))
    }
}

impl<'a> Cubin<'a> {
    pub(crate) fn parse(image: &'a [u8]) -> Result<Self> {
        match Elf::parse(image) {
            Ok(elf) if elf.machine == EM_CUDA => Ok(Self(elf)),
            Ok(_) => Err(compile_error("this is not a cubin: it is an ELF file for another processor")),
            Err(error) => Err(compile_error(format!("this is not a cubin, or it is damaged: {error}"))),
        }
    }

    pub(crate) fn target(&self) -> Target {
        let Elf { flags, abi_version, .. } = self.0;
        let (capability, flagged) =
            if abi_version < 8 { (flags & 0xff, flags & 0x800 != 0) } else { (flags >> 8 & 0xff, flags & 0x8 != 0) };
        let noted = attributes(self.0.data(".nv.compat"))
            .any(|(name, value)| name == EICOMPAT_ATTR_CUDA_ACCELERATOR_TARGET && value.first() == Some(&1));
        Target::Sm { capability, suffix: (flagged || noted).then_some('a') }
    }

    pub(crate) fn kernels(&self) -> Vec<&'a str> {
        let is_kernel = |kind, other| kind == STT_FUNC && other & STO_CUDA_ENTRY != 0;
        self.0.symbols.iter().filter(|symbol| is_kernel(symbol.kind, symbol.other)).map(|symbol| symbol.name).collect()
    }

    pub(crate) fn variables(&self) -> Vec<Variable> {
        let in_data = |index: usize| self.0.sections.get(index).is_some_and(is_shared_data);
        let variables = self.0.symbols.iter().filter(|symbol| symbol.kind == STT_OBJECT && in_data(symbol.section));
        let written = variables.filter(|symbol| !is_invented(symbol.name));
        written
            .map(|symbol| Variable {
                symbol: symbol.name.to_owned(),
                size: symbol.size,
                is_writable: self.0.sections[symbol.section].name.starts_with(".nv.global"),
            })
            .collect()
    }

    pub(crate) fn parameter_sizes(&self, kernel: &str) -> Vec<usize> {
        let parameter = |(name, value): (u8, &[u8])| match name {
            EIATTR_KPARAM_INFO => Some((number::<2>(value, 4)?, number::<4>(value, 8)? >> 18)),
            EIATTR_KPARAM_INFO_V2 => Some((number::<2>(value, 4)?, number::<2>(value, 8)?)),
            _ => None,
        };
        let mut parameters: Vec<_> = self.attributes_of(kernel).filter_map(parameter).collect();
        parameters.sort();
        parameters.into_iter().map(|(_, size)| size).collect()
    }

    /// All that the file itself records. Spills and constants are upper bounds.
    pub(crate) fn resources(&self, kernel: &str) -> Resources {
        self.resources_among(kernel, &self.figures())
    }

    /// Each kernel, with its [`resources`](Self::resources).
    pub(crate) fn all_resources(&self) -> impl Iterator<Item = (&'a str, Resources)> {
        let figures = self.figures();
        self.kernels().into_iter().map(move |kernel| (kernel, self.resources_among(kernel, &figures)))
    }

    fn figures(&self) -> Figures<'a> {
        let mut figures = HashMap::new();
        for (name, value) in attributes(self.0.data(".nv.info")) {
            if let Some(function) = number::<4>(value, 0).and_then(|index| self.0.symbols.get(index)) {
                // Recursion makes the stack's size unknown, which is written as -1.
                let figure = number::<4>(value, 4).filter(|figure| *figure != u32::MAX as usize);
                figures.entry((function.name, name)).or_insert(figure);
            }
        }
        figures
    }

    fn resources_among(&self, kernel: &str, figures: &Figures) -> Resources {
        let figure = |name: u8| *figures.get(&(kernel, name))?;
        let size = |name: &str| self.0.section(name).map_or(0, |section| section.size);
        let frame = figure(EIATTR_FRAME_SIZE).unwrap_or(0);
        let reserved = if self.target().capability() >= Some(90) { RESERVED_SHARED_BYTES } else { 0 };
        let shared = size(&format!(".nv.shared.{kernel}"));
        let bound = self.attributes_of(kernel).find(|(name, _)| matches!(*name, EIATTR_MAX_THREADS | EIATTR_REQNTID));
        let volume =
            |sizes| [0, 4, 8].into_iter().filter_map(|at| number::<4>(sizes, at)).fold(1, usize::saturating_mul);
        Resources {
            registers: figure(EIATTR_REGCOUNT).unwrap_or(0),
            spill_store_bytes: frame,
            spill_load_bytes: frame,
            stack_bytes: figure(EIATTR_MIN_STACK_SIZE).unwrap_or(frame),
            shared_bytes: shared.checked_sub(reserved).unwrap_or(shared),
            constant_bytes: size(".nv.constant3"),
            max_threads: bound.map(|(_, sizes)| volume(sizes)),
        }
    }

    pub(crate) fn code_bytes(&self, kernel: &str) -> usize {
        self.0.data(&format!(".text.{kernel}")).len()
    }

    /// Covers the kernel's instructions, with the functions that it calls, its literals and its attributes.
    pub(crate) fn own_digest(&self, kernel: &str) -> Digest {
        let sections =
            [".text.", ".nv.constant0.", ".nv.constant2."].map(|kind| self.0.data(&format!("{kind}{kernel}")));
        // These hold positions in the symbol table, which a neighbour moves, or the compiler's version.
        let incidental = [EIATTR_PARAM_CBANK, EIATTR_EXTERNS, EIATTR_CUDA_API_VERSION];
        let attributes = self.attributes_of(kernel).filter(|(name, _)| !incidental.contains(name));
        let attributes = Digest::of_parts(attributes.map(|(name, value)| [&[name], value].concat()));
        Digest::of_parts(sections.into_iter().chain([attributes.as_ref()]))
    }

    pub(crate) fn shared_code(&self) -> SharedCode {
        let kernels = HashSet::<&str>::from_iter(self.kernels());
        let is_function = |name: &str| name.strip_prefix(".text.").is_some_and(|owner| !kernels.contains(owner));
        let (mut pieces, mut relocations) = (Vec::new(), HashMap::<String, Vec<Piece>>::new());
        for (position, section) in self.0.sections.iter().enumerate() {
            if is_shared_data(section) || section.name == ".nv.constant4" || is_function(section.name) {
                pieces.push((position, [&section.size.to_le_bytes(), section.data].concat()));
            }
            let (patched, stride) = match section.kind {
                SHT_RELA => (section.name.strip_prefix(".rela").unwrap_or_default(), 24),
                SHT_REL => (section.name.strip_prefix(".rel").unwrap_or_default(), 16),
                _ => continue,
            };
            let resolved = section.data.chunks_exact(stride).map(|relocation| (position, self.resolve(relocation)));
            if patched.starts_with(".nv.") || is_function(patched) {
                pieces.extend(resolved);
            } else if let Some(kernel) = patched.strip_prefix(".text.").filter(|_| !section.data.is_empty()) {
                relocations.entry(kernel.to_owned()).or_default().extend(resolved);
            }
        }
        SharedCode { digest: digest_in_order(&pieces, &[]), pieces, relocations }
    }

    /// A relocation, with its symbol's name and place for the symbol's index.
    fn resolve(&self, relocation: &[u8]) -> Vec<u8> {
        let symbol = number::<4>(relocation, 12).and_then(|index| self.0.symbols.get(index));
        let (name, value) = symbol.map_or(("", 0), |symbol| (symbol.name, symbol.value));
        [&relocation[..12], &relocation[16..], &value.to_le_bytes(), name.as_bytes()].concat()
    }

    fn attributes_of(&self, kernel: &str) -> impl Iterator<Item = (u8, &'a [u8])> + use<'a> {
        attributes(self.0.data(&format!(".nv.info.{kernel}")))
    }
}

fn is_shared_data(section: &Section) -> bool {
    matches!(section.name, ".nv.constant3" | ".nv.global" | ".nv.global.init")
}

/// Each record is a format, a name, and two bytes that are the value or, in format 4, its length.
fn attributes(mut bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (head, rest) = bytes.split_first_chunk::<4>()?;
        let (value, rest) =
            if head[0] == 4 { rest.split_at_checked(number::<2>(head, 2)?)? } else { (&head[2..], rest) };
        bytes = rest;
        Some((head[1], value))
    })
}
