//! The sections and symbols of a 64-bit ELF file, which NVIDIA's and AMD's machine code both come in.

use crate::base::Digest;
use object::{
    LittleEndian as LE, elf,
    read::elf::{FileHeader, SectionHeader, Sym},
};
use std::{cell::OnceCell, collections::HashMap};

/// The header fields, sections and symbols of an ELF file.
pub(crate) struct Elf<'a> {
    pub machine: u16,
    pub abi_version: u8,
    pub flags: u32,
    pub sections: Vec<Section<'a>>,
    pub symbols: Vec<Symbol<'a>>,
    /// The position of the first section of each name. A cubin has several sections for each kernel.
    positions: OnceCell<HashMap<&'a str, usize>>,
}

/// One section, with its name and bytes looked up.
pub(crate) struct Section<'a> {
    pub name: &'a str,
    pub kind: u32,
    pub address: u64,
    /// Also for a section that the file does not store.
    pub size: usize,
    pub data: &'a [u8],
}

/// One entry of the symbol table, with its name looked up.
pub(crate) struct Symbol<'a> {
    pub name: &'a str,
    pub kind: u8,
    pub other: u8,
    pub section: usize,
    pub value: u64,
    pub size: usize,
}

impl<'a> Elf<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> object::Result<Self> {
        Self::parse_with(bytes, elf::SHT_SYMTAB)
    }

    /// With the symbols of the table whose section has this type.
    pub(crate) fn parse_with(bytes: &'a [u8], symbol_table: u32) -> object::Result<Self> {
        let header = elf::FileHeader64::<LE>::parse(bytes)?;
        let table = header.sections(LE, bytes)?;
        let text = |name| std::str::from_utf8(name).unwrap_or_default();
        let section = |section: &'a elf::SectionHeader64<LE>| {
            Ok(Section {
                name: text(table.section_name(LE, section)?),
                kind: section.sh_type(LE),
                address: section.sh_addr(LE),
                size: section.sh_size(LE) as usize,
                // NVIDIA's own section types include some that have a size and no bytes.
                data: section.data(LE, bytes).unwrap_or_default(),
            })
        };
        let symbols = table.symbols(LE, bytes, symbol_table)?;
        let symbol = |symbol: &'a elf::Sym64<LE>| {
            Ok(Symbol {
                name: text(symbols.symbol_name(LE, symbol)?),
                kind: symbol.st_type(),
                other: symbol.st_other(),
                section: symbol.st_shndx(LE).into(),
                value: symbol.st_value(LE),
                size: symbol.st_size(LE) as usize,
            })
        };
        Ok(Self {
            machine: header.e_machine(LE),
            abi_version: header.e_ident().abi_version,
            flags: header.e_flags(LE),
            sections: table.iter().map(section).collect::<object::Result<_>>()?,
            symbols: symbols.iter().map(symbol).collect::<object::Result<_>>()?,
            positions: OnceCell::new(),
        })
    }

    pub(crate) fn section(&self, name: &str) -> Option<&Section<'a>> {
        let index = || self.sections.iter().enumerate().rev().map(|(at, section)| (section.name, at)).collect();
        self.positions.get_or_init(index).get(name).map(|at| &self.sections[*at])
    }

    /// A section's bytes, or none.
    pub(crate) fn data(&self, name: &str) -> &'a [u8] {
        self.section(name).map_or(&[], |section| section.data)
    }
}

/// Bytes that a digest covers, after the position of the section or symbol that they come from.
pub(crate) type Piece = (usize, Vec<u8>);

/// The digest of the pieces that all kernels share and those of one, in the file's order.
pub(crate) fn digest_in_order(shared: &[Piece], own: &[Piece]) -> Digest {
    let mut pieces = Vec::from_iter(shared.iter().chain(own));
    pieces.sort_by_key(|(position, _)| *position);
    Digest::of_parts(pieces.into_iter().map(|(_, bytes)| bytes))
}

/// The little-endian number of `N` bytes at an offset.
pub(crate) fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<usize> {
    Some(bytes.get(at..)?.first_chunk::<N>()?.iter().rev().fold(0, |sum, byte| sum << 8 | usize::from(*byte)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn section_headers_need_not_be_aligned() {
        // The file's header, four bytes of names, and the headers of the null section and of the names.
        let mut file = vec![0; 64 + 4 + 2 * 64];
        file[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
        let (e_shoff, e_shentsize, e_shnum, e_shstrndx, names) = (40, 58, 60, 62, 68 + 64);
        let (sh_type, sh_offset, sh_size) = (names + 4, names + 24, names + 32);
        let header = [(e_shoff, 68), (e_shentsize, 64), (e_shnum, 2), (e_shstrndx, 1)];
        for (at, value) in header.into_iter().chain([(sh_type, elf::SHT_STRTAB as u8), (sh_offset, 64), (sh_size, 4)]) {
            file[at] = value;
        }
        assert_eq!(Elf::parse(&file).unwrap().sections.len(), 2);
    }
}
