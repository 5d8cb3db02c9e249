//! The view of a 64-bit little-endian ELF file that cubins, AMDGPU and host objects share.

use super::bytes::Fields;
use super::{Binding, Parsed, Symbol, SymbolKind, malformed};
use object::LittleEndian as Le;
use object::elf;
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym, SymbolTable};

pub type Header = elf::FileHeader64<Le>;
pub type Section = elf::SectionHeader64<Le>;
pub type RawSymbol = elf::Sym64<Le>;
pub type Symbols<'a> = SymbolTable<'a, Header>;

pub fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(&elf::ELFMAG)
}

pub fn is_64_bit_little_endian(bytes: &[u8]) -> bool {
    bytes.get(4..6) == Some(&[2, 1])
}

pub fn machine(bytes: &[u8]) -> Parsed<u16> {
    Ok(Fields {
        bytes,
        what: "ELF header",
    }
    .u16(18)? as u16)
}

/// Whether these bytes are an executable or a shared library, which no link takes code from.
pub fn is_linked(bytes: &[u8]) -> bool {
    is_elf(bytes)
        && bytes
            .get(16)
            .is_some_and(|file_type| u16::from(*file_type) != elf::ET_REL.0)
}

pub fn is_complete(bytes: &[u8]) -> bool {
    Elf::parse_complete(bytes).is_ok()
}

/// An object with these sections and no symbols. The last section has `more` bytes still to come.
pub fn object_start(machine: u16, sections: &[(&str, &[u8])], more: usize) -> Parsed<Vec<u8>> {
    use object::write::elf as write;
    const NAMES: &str = ".shstrtab";
    const ALIGNMENT: u64 = 8;
    let names: Vec<&str> = ["", NAMES]
        .into_iter()
        .chain(sections.iter().map(|(name, _)| *name))
        .collect();
    let name_table = names.join("\0") + "\0";
    let sections = || {
        [(NAMES, name_table.as_bytes())]
            .into_iter()
            .chain(sections.iter().copied())
    };

    let header = write::FileHeader {
        e_type: elf::ET_REL,
        e_machine: elf::Machine(machine),
        ..Default::default()
    };
    let encoder = write::Encoder::new(Le, true, header.e_machine);
    let (e_shoff, section_num) = (encoder.file_header_size(), names.len() as u32);
    let layout = write::FileHeaderLayout {
        e_shoff,
        section_num,
        shstrtab_index: 1,
        ..Default::default()
    };
    let mut file = Vec::with_capacity(1024);
    encoder
        .file_header(&mut file, &header, &layout)
        .or_else(|error| malformed(error.to_string()))?;
    encoder.null_section_header(&mut file, &layout);
    let (mut sh_name, mut sh_offset) = (
        1,
        e_shoff + u64::from(section_num) * encoder.section_header_size(),
    );
    for (number, (name, data)) in (1..).zip(sections()) {
        let sh_type = if name == NAMES {
            elf::SHT_STRTAB
        } else {
            elf::SHT_PROGBITS
        };
        let sh_size = (data.len() + if number + 1 == section_num { more } else { 0 }) as u64;
        let section = write::SectionHeader {
            sh_name,
            sh_type,
            sh_offset,
            sh_size,
            sh_addralign: ALIGNMENT,
            ..Default::default()
        };
        encoder.section_header(&mut file, &section);
        (sh_name, sh_offset) = (
            sh_name + name.len() as u32 + 1,
            sh_offset + sh_size.next_multiple_of(ALIGNMENT),
        );
    }
    for (_, data) in sections() {
        file.resize(file.len().next_multiple_of(ALIGNMENT as usize), 0);
        file.extend_from_slice(data);
    }
    Ok(file)
}

pub struct Elf<'a> {
    pub bytes: &'a [u8],
    pub header: &'a Header,
    pub table: SectionTable<'a, Header>,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Parsed<Self> {
        let header = Header::parse(bytes)?;
        Ok(Self {
            bytes,
            header,
            table: header.sections(header.endian()?, bytes)?,
        })
    }

    /// Also checks that all the file's parts are there: a tool can exit 0 on a full disk.
    pub fn parse_complete(bytes: &'a [u8]) -> Parsed<Self> {
        let file = Self::parse(bytes)?;
        file.header.program_headers(Le, bytes)?;
        // CUDA's own section types can be empty without being SHT_NOBITS.
        for section in file
            .table
            .iter()
            .filter(|section| section.sh_type(Le) == elf::SHT_PROGBITS)
        {
            file.data(section)?;
        }
        Ok(file)
    }

    pub fn flags(&self) -> u32 {
        self.header.e_flags(Le).0
    }

    pub fn abi_version(&self) -> u8 {
        self.header.e_ident.abi_version
    }

    pub fn sections(&self) -> impl Iterator<Item = (&'a [u8], &'a Section)> {
        self.table.iter().map(|section| {
            (
                self.table.section_name(Le, section).unwrap_or_default(),
                section,
            )
        })
    }

    pub fn data(&self, section: &Section) -> Parsed<&'a [u8]> {
        Ok(section.data(Le, self.bytes)?)
    }

    /// The contents of a section; empty if there is none of that name.
    pub fn section(&self, name: &str) -> Parsed<&'a [u8]> {
        self.table
            .section_by_name(Le, name.as_bytes())
            .map_or(Ok(&[]), |(_, section)| self.data(section))
    }

    /// The static symbols of an object, or the dynamic ones of a shared library.
    pub fn symbol_table(&self) -> Parsed<Symbols<'a>> {
        let kind = if self.header.e_type(Le) == elf::ET_DYN {
            elf::SHT_DYNSYM
        } else {
            elf::SHT_SYMTAB
        };
        Ok(self.table.symbols(Le, self.bytes, kind)?)
    }

    /// The named symbols that are not local. `is_kernel` tells kernels from other functions.
    pub fn global_symbols(
        &self,
        is_kernel: impl Fn(&RawSymbol) -> bool,
    ) -> Parsed<Vec<Symbol<'a>>> {
        let table = self.symbol_table()?;
        let mut symbols = Vec::new();
        for raw in table
            .iter()
            .filter(|raw| raw.st_bind() != elf::STB_LOCAL && raw.st_name(Le) != 0)
        {
            let binding = if raw.is_common(Le) {
                Binding::Common
            } else {
                Binding::new(!raw.is_undefined(Le), raw.st_bind() != elf::STB_GLOBAL)
            };
            let kind = match raw.st_type() {
                elf::STT_FUNC if is_kernel(raw) => SymbolKind::Kernel,
                elf::STT_FUNC => SymbolKind::Function,
                _ => SymbolKind::Variable,
            };
            symbols.push(Symbol {
                size: raw.st_size(Le),
                hidden: raw.st_visibility() == elf::STV_HIDDEN,
                ..Symbol::new(table.symbol_name(Le, raw)?, binding, kind)
            });
        }
        Ok(symbols)
    }

    /// The shared libraries that a program loads.
    pub fn needed_libraries(&self) -> Parsed<Vec<&'a [u8]>> {
        let table = self.table.dynamic_table(Le, self.bytes)?;
        table
            .iter()
            .filter(|entry| entry.tag == elf::DT_NEEDED)
            .map(|entry| Ok(table.string(entry)?))
            .collect()
    }
}
