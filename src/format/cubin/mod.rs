//! Cubins, in ELF ABI 7 (CUDA 12 below sm_100) and ABI 8.

mod driver_routines;
mod graph;
mod parameters;
mod patch;

pub use driver_routines::{DRIVER_ROUTINES, is_driver_symbol};
pub use graph::{Graph, Node, Space, StackSize};
pub use patch::{cut_names, give_way, rebind};

use super::bytes::Fields;
use super::elf::{Elf, RawSymbol};
use super::{Binding, Parsed, Symbol, malformed};
use crate::base::target::{Sm, SmVariant};
use object::LittleEndian as Le;
use object::read::elf::{FileHeader, SectionHeader, Sym};

pub const MACHINE: u16 = 190;

/// nvlink 13.0 writes padding byte by byte, so a damaged alignment would keep it busy for hours.
const LARGEST_ALIGNMENT: u64 = 16 << 20;

/// References that ptxas adds to every object from sm_90 on, for nvlink and the driver alone.
fn is_placeholder(name: &[u8]) -> bool {
    name.starts_with(b"__UDT") || name.starts_with(b"__UFT") || name.starts_with(b".nv.")
}

fn is_kernel(symbol: &RawSymbol) -> bool {
    symbol.st_other().0 & 0x10 != 0
}

/// The release that a tool names in its description of itself. 130 is CUDA 13.0.
pub fn release_in(description: &str) -> Option<u32> {
    let (_, rest) = description.split_once("release ")?;
    let (major, minor) = rest.split(',').next()?.split_once('.')?;
    let (major, minor): (u8, u8) = (major.parse().ok()?, minor.parse().ok()?);
    Some(u32::from(major) * 10 + u32::from(minor.min(9)))
}

pub struct Cubin<'a> {
    elf: Elf<'a>,
}

/// What the notes, or the header of ABI 7, says of a cubin's making.
#[derive(Clone, Copy, Debug)]
pub struct Provenance {
    pub virtual_sm: u16,
    /// 130 is CUDA 13.0.
    pub toolkit: u32,
}

impl<'a> Cubin<'a> {
    pub fn parse(bytes: &'a [u8]) -> Parsed<Self> {
        let elf = Elf::parse(bytes)?;
        for section in elf.table.iter() {
            let alignment = section.sh_addralign(Le);
            if alignment > LARGEST_ALIGNMENT {
                return malformed(format!("a section asks for an alignment of {alignment}"));
            }
        }
        Ok(Self { elf })
    }

    pub fn sm(&self) -> Sm {
        let flags = self.elf.flags();
        let (number, specific) = if self.elf.abi_version() < 8 {
            (flags & 0xff, flags & 0x800 != 0)
        } else {
            // CUDA 13 moved the `a` suffix from the flags into an attribute.
            let compat = self.elf.section(".nv.compat").unwrap_or_default();
            let marked =
                attributes(compat).any(|(attribute, value)| attribute == 9 && value == [1, 0]);
            (flags >> 8 & 0xff, marked || flags & 0x8 != 0)
        };
        Sm {
            number: number as u16,
            variant: if specific {
                SmVariant::Specific
            } else {
                SmVariant::Plain
            },
        }
    }

    pub fn provenance(&self) -> Option<Provenance> {
        if self.elf.abi_version() < 8 {
            let virtual_sm = (self.elf.flags() >> 16 & 0xff) as u16;
            return Some(Provenance {
                virtual_sm,
                toolkit: self.elf.header.e_version(Le),
            });
        }
        let section = |name| self.elf.section(name).ok().filter(|note| !note.is_empty());
        // CUDA 12 has the second of these notes.
        let note = section(".note.nv.cuinfo").or_else(|| section(".note.nv.cuver"))?;
        Some(Provenance {
            virtual_sm: Fields::new(note, "note").u16(26).ok()? as u16,
            toolkit: release_in(&String::from_utf8_lossy(section(".note.nv.tkinfo")?))?,
        })
    }

    /// The variables in unified memory, which need not fit on the GPU.
    pub fn managed_variables(&self) -> Parsed<Vec<&'a [u8]>> {
        const MANAGED: u8 = 0x04;
        let table = self.elf.symbol_table()?;
        let is_managed = |symbol: &&RawSymbol| symbol.st_other().0 & MANAGED != 0;
        let managed = table.iter().filter(is_managed);
        managed
            .map(|symbol| Ok(table.symbol_name(Le, symbol)?))
            .collect()
    }

    /// The bytes of a variable that has an initial value. Empty if there is none of that name.
    pub fn initial_value(&self, name: &[u8]) -> Parsed<&'a [u8]> {
        let table = self.elf.symbol_table()?;
        let has_name = |symbol: &&RawSymbol| table.symbol_name(Le, symbol) == Ok(name);
        let Some(symbol) = table.iter().find(has_name) else {
            return Ok(&[]);
        };
        let data = self.elf.section(".nv.global.init")?;
        let rest = data.get(symbol.st_value(Le) as usize..).unwrap_or_default();
        Ok(rest.get(..symbol.st_size(Le) as usize).unwrap_or_default())
    }

    pub fn symbols(&self) -> Parsed<Vec<Symbol<'a>>> {
        let mut symbols = self.elf.global_symbols(is_kernel)?;
        symbols.retain(|symbol| symbol.is_defined() || !is_placeholder(symbol.name));
        Ok(symbols)
    }

    /// Whether it was compiled with `-G`.
    pub fn has_debug_information(&self) -> bool {
        self.elf
            .section(".nv_debug_info_reg_sass")
            .is_ok_and(|section| !section.is_empty())
    }

    pub fn graph(&self) -> Parsed<Graph<'a>> {
        Graph::read(&self.elf)
    }

    /// How many registers each function that is not local needs.
    pub fn register_counts(&self) -> Parsed<foldhash::HashMap<&'a [u8], u32>> {
        graph::register_counts(&self.elf)
    }

    /// The functions that a linked image leaves to the driver.
    pub fn open_references(&self) -> Parsed<Vec<&'a [u8]>> {
        let is_open = |symbol: &Symbol| {
            symbol.binding == Binding::Undefined && symbol.kind != super::SymbolKind::Variable
        };
        Ok(self
            .symbols()?
            .into_iter()
            .filter(is_open)
            .map(|symbol| symbol.name)
            .collect())
    }
}

/// The (attribute, value) records of `.nv.info` and `.nv.compat`.
fn attributes(mut bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    const SIZED: u8 = 4;
    std::iter::from_fn(move || {
        let (head, rest) = bytes.split_first_chunk::<4>()?;
        let length = usize::from(u16::from_le_bytes([head[2], head[3]]));
        let (value, rest) = if head[0] == SIZED {
            rest.split_at_checked(length)?
        } else {
            (&head[2..], rest)
        };
        bytes = rest;
        Some((head[1], value))
    })
}
