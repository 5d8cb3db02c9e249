//! LLVM bitcode, read without LLVM.

mod annotations;
mod attributes;
mod calls;
mod file;
mod global;
mod module;
mod sections;
mod stream;
mod symbol_table;

pub use calls::Calls;
pub use file::is_bitcode;
pub use module::Description;
pub use sections::SectionData;

use super::{Parsed, Symbol, malformed};
use file::File;
use module::Preamble;
use stream::damaged;
use symbol_table::SymbolTable;

/// From this version of LLVM on, only a calling convention makes a kernel.
const FIRST_WITHOUT_KERNEL_METADATA: u32 = 21;

/// The size of the bitcode file that `bytes` start with.
pub(super) fn size_of_first(bytes: &[u8]) -> Parsed<usize> {
    Ok(File::first(bytes)?.size)
}

pub struct Bitcode<'a> {
    /// It has at least one module. `-fsplit-lto-unit` makes two.
    file: File<'a>,
    /// Missing before LLVM 5, without a data layout, and with module-level assembly for a GPU.
    symbol_table: Option<SymbolTable<'a>>,
}

impl<'a> Bitcode<'a> {
    pub fn parse(bytes: &'a [u8]) -> Parsed<Self> {
        let file = File::first(bytes)?;
        let strings = file.modules.first().ok_or_else(damaged)?.strings;
        if !file::is_padding(&bytes[file.size..]) {
            return malformed("damaged bitcode: other data follows its end");
        }
        let symbol_table = match (file.symbol_table, strings) {
            (Some(table), Some(strings)) => SymbolTable::new(table, strings, file.modules.len()),
            _ => None,
        };
        Ok(Self { file, symbol_table })
    }

    pub(super) fn has_several_modules(&self) -> bool {
        self.file.modules.len() > 1
    }

    fn preamble(&self) -> Parsed<Preamble> {
        Preamble::read(&self.file.modules[0])
    }

    pub fn triple(&self) -> Parsed<String> {
        match self.symbol_table {
            Some(table) => Ok(String::from_utf8_lossy(table.triple()?).into_owned()),
            None => Ok(self.preamble()?.triple),
        }
    }

    /// Whether it has module-level assembly. This reads only a few records.
    pub fn has_assembly(&self) -> Parsed<bool> {
        Ok(self.preamble()?.has_assembly)
    }

    /// The file that it was compiled from; empty if it does not say.
    pub(super) fn source_name(&self) -> Parsed<String> {
        Ok(self.preamble()?.source_name)
    }

    /// The major version of the LLVM that wrote this, if it says.
    pub fn llvm_version(&self) -> Option<u32> {
        let mut block = self.file.identification.clone()?;
        block.next_record().ok()??;
        stream::text(&block.operands)
            .strip_prefix("LLVM")?
            .split('.')
            .next()?
            .parse()
            .ok()
    }

    /// Kernels may show as functions here; [`Self::describe`] tells them apart.
    pub fn symbols(&self) -> Parsed<Vec<Symbol<'a>>> {
        if let Some(table) = self.symbol_table {
            return table.symbols();
        }
        let mut symbols = Vec::new();
        for module in &self.file.modules {
            symbols.extend(module::describe(module, self.may_annotate_kernels())?.symbols);
        }
        Ok(symbols)
    }

    /// Reads the first module's own records, which is slower than reading the symbol table.
    pub fn describe(&self) -> Parsed<Description<'a>> {
        module::describe(&self.file.modules[0], self.may_annotate_kernels())
    }

    /// What each function calls. This reads every instruction, and fails on one that is not known.
    pub fn calls(&self) -> Parsed<Vec<Calls<'a>>> {
        let mut all = Vec::new();
        for module in &self.file.modules {
            all.extend(calls::read(module)?);
        }
        Ok(all)
    }

    fn may_annotate_kernels(&self) -> bool {
        self.llvm_version()
            .is_none_or(|version| version < FIRST_WITHOUT_KERNEL_METADATA)
    }

    /// Whether a global lies in this section. This reads only a few records.
    pub(super) fn has_section(&self, name: &str) -> Parsed<bool> {
        for module in &self.file.modules {
            if Preamble::read(module)?
                .sections
                .iter()
                .any(|own| own == name)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The contents of each variable in one of these sections. They must be arrays of bytes.
    pub(super) fn section_data(&self, names: &[&'static str]) -> Parsed<Vec<SectionData>> {
        let mut found = Vec::new();
        for module in &self.file.modules {
            found.extend(sections::read(module, names)?);
        }
        Ok(found)
    }
}
