//! The bytes that an ELF object or image has for each symbol that it defines.

use super::Parsed;
use super::elf::{Elf, RawSymbol, Section};
use foldhash::HashMap;
use object::read::elf::{SectionHeader, Sym};
use object::{LittleEndian as Le, SectionIndex, elf};

/// A relocation changes no byte further than this from its offset: an instruction of NVIDIA's.
const RELOCATED_CODE: u64 = 16;
const RELOCATED_DATA: u64 = 8;

pub struct Definitions<'a> {
    file: Elf<'a>,
    symbols: HashMap<&'a [u8], (&'a RawSymbol, SectionIndex)>,
}

pub struct Definition<'a> {
    file: &'a Elf<'a>,
    section: SectionIndex,
    offset: u64,
    size: u64,
    is_code: bool,
    /// Empty if it starts as zeros.
    bytes: &'a [u8],
}

impl<'a> Definitions<'a> {
    pub fn read(bytes: &'a [u8]) -> Parsed<Self> {
        let file = Elf::parse(bytes)?;
        let table = file.table.symbols(Le, bytes, elf::SHT_SYMTAB)?;
        let mut symbols = HashMap::default();
        for (index, symbol) in table.enumerate() {
            let Some(section) = table.symbol_section(Le, symbol, index)? else {
                continue;
            };
            let name = table.symbol_name(Le, symbol)?;
            // A linker makes a hidden symbol local, but a global one of its name comes first.
            if !symbol.is_local() {
                symbols.insert(name, (symbol, section));
            } else if symbol.st_visibility() == elf::STV_HIDDEN {
                symbols.entry(name).or_insert((symbol, section));
            }
        }
        Ok(Self { file, symbols })
    }

    pub fn get(&self, name: &[u8]) -> Option<Definition<'_>> {
        let (symbol, index) = *self.symbols.get(name)?;
        let section = self.file.table.section(index).ok()?;
        let offset = symbol.st_value(Le).checked_sub(section.sh_addr(Le))?;
        let size = symbol.st_size(Le);
        let mut bytes: &[u8] = &[];
        if self.has_contents(section) {
            bytes = self
                .file
                .data(section)
                .ok()?
                .get(offset as usize..)?
                .get(..size as usize)?;
        }
        let is_code = symbol.st_type() == elf::STT_FUNC;
        Some(Definition {
            file: &self.file,
            section: index,
            offset,
            size,
            is_code,
            bytes,
        })
    }

    /// CUDA's own section types can be empty without being `SHT_NOBITS`.
    fn has_contents(&self, section: &Section) -> bool {
        let name = self
            .file
            .table
            .section_name(Le, section)
            .unwrap_or_default();
        let is_empty = name == b".nv.global" || name.starts_with(b".nv.shared");
        !is_empty && section.sh_type(Le) != elf::SHT_NOBITS
    }
}

impl Definition<'_> {
    pub fn is_alike(&self, other: &Self) -> bool {
        self.size == other.size && self.bytes == other.bytes
    }

    /// Whether `linked` is this, but for what its relocations change.
    pub fn may_link_to(&self, linked: &Self) -> bool {
        if self.size != linked.size {
            return false;
        }
        let width = if self.is_code {
            RELOCATED_CODE
        } else {
            RELOCATED_DATA
        };
        let mut relocations = self.relocations();
        relocations.sort_unstable();
        let is_relocated = |at: u64| {
            let before = relocations.partition_point(|start| *start <= at);
            before > 0 && at - relocations[before - 1] < width
        };
        let byte = |definition: &Self, at: usize| definition.bytes.get(at).copied().unwrap_or(0);
        let mut positions = 0..self.bytes.len().max(linked.bytes.len());
        positions
            .all(|at| byte(self, at) == byte(linked, at) || is_relocated(self.offset + at as u64))
    }

    /// The offsets of the relocations in its section.
    fn relocations(&self) -> Vec<u64> {
        let mut offsets = Vec::new();
        let tables = self
            .file
            .table
            .iter()
            .filter(|table| table.sh_info(Le) as usize == self.section.0);
        for table in tables {
            if let Ok(Some((entries, _))) = table.rel(Le, self.file.bytes) {
                offsets.extend(entries.iter().map(|entry| entry.r_offset.get(Le)));
            } else if let Ok(Some((entries, _))) = table.rela(Le, self.file.bytes) {
                offsets.extend(entries.iter().map(|entry| entry.r_offset.get(Le)));
            }
        }
        offsets
    }
}
