//! LLVM bitcode, read without LLVM.

mod module;
mod stream;

pub use module::Description;

use super::bytes::Fields;
use super::{Binding, Parsed, Symbol, SymbolKind, malformed};
use stream::{Block, Entry, damaged};

const MAGIC: &[u8] = b"BC\xC0\xDE";
const MODULE_BLOCK: u64 = 8;
const IDENTIFICATION_BLOCK: u64 = 13;
const STRING_TABLE_BLOCK: u64 = 23;
const SYMBOL_TABLE_BLOCK: u64 = 25;

// The layout of version 3 of the symbol table, in bytes.
const SYMBOL_TABLE_VERSION: u64 = 3;
const SYMBOLS_RANGE: u64 = 28;
const TRIPLE_STRING: u64 = 44;
const SYMBOL_SIZE: u64 = 24;

const VISIBILITY: u64 = 3;
const HIDDEN: u64 = 1;
const UNDEFINED: u64 = 1 << 3;
const WEAK: u64 = 1 << 4;
const COMMON: u64 = 1 << 5;
const MAY_OMIT: u64 = 1 << 9;
const GLOBAL: u64 = 1 << 10;
const FORMAT_SPECIFIC: u64 = 1 << 11;
const EXECUTABLE: u64 = 1 << 13;

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

pub struct Bitcode<'a> {
    identification: Option<Block<'a>>,
    module: Block<'a>,
    strings: Fields<'a>,
    /// Missing from modules without a data layout, and from those with module-level assembly.
    symbol_table: Option<Fields<'a>>,
}

impl<'a> Bitcode<'a> {
    pub fn parse(bytes: &'a [u8]) -> Parsed<Self> {
        let mut top = Block::new(bytes.strip_prefix(MAGIC).ok_or_else(damaged)?, 2);
        let (mut identification, mut module, mut strings, mut symbol_table) =
            (None, None, None, None);
        // Archives and sections pad the end with less than a block.
        while top.bits_left() > 64 {
            let Some(Entry::Block(id, mut block)) = top.next_entry()? else {
                break;
            };
            let mut blob = || {
                block.next_record().map(|_| {
                    Some(Fields {
                        bytes: block.blob,
                        what: "bitcode symbol table",
                    })
                })
            };
            match id {
                STRING_TABLE_BLOCK => strings = blob()?,
                SYMBOL_TABLE_BLOCK => symbol_table = blob()?,
                IDENTIFICATION_BLOCK => identification = Some(block),
                MODULE_BLOCK if module.is_some() => {
                    return malformed(
                        "bitcode with several modules; compile it without -fsplit-lto-unit",
                    );
                }
                MODULE_BLOCK => module = Some(block),
                _ => {}
            }
        }
        Ok(Self {
            identification,
            module: module.ok_or_else(damaged)?,
            strings: strings.ok_or_else(damaged)?,
            symbol_table: symbol_table.filter(|table| table.u32(0) == Ok(SYMBOL_TABLE_VERSION)),
        })
    }

    fn string(&self, table: Fields, offset: u64) -> Parsed<&'a [u8]> {
        self.strings
            .slice(table.u32(offset)?, table.u32(offset + 4)?)
    }

    pub fn triple(&self) -> Parsed<String> {
        match self.symbol_table {
            Some(table) => {
                Ok(String::from_utf8_lossy(self.string(table, TRIPLE_STRING)?).into_owned())
            }
            None => Ok(self.describe()?.triple),
        }
    }

    /// The major version of the LLVM that wrote this, if it says.
    pub fn llvm_version(&self) -> Option<u32> {
        let mut block = self.identification.clone()?;
        block.next_record().ok()??;
        stream::text(&block.operands)
            .strip_prefix("LLVM")?
            .split('.')
            .next()?
            .parse()
            .ok()
    }

    /// Kernels show as functions here; [`Self::describe`] tells them apart.
    pub fn symbols(&self) -> Parsed<Vec<Symbol<'a>>> {
        let Some(table) = self.symbol_table else {
            return Ok(self.describe()?.symbols);
        };
        let entries = table.from(table.u32(SYMBOLS_RANGE)?)?;
        let mut symbols = Vec::new();
        for at in (0..table.u32(SYMBOLS_RANGE + 4)?).map(|index| index * SYMBOL_SIZE) {
            let flags = entries.u32(at + 20)?;
            if flags & (GLOBAL | FORMAT_SPECIFIC) != GLOBAL {
                continue;
            }
            let binding = if flags & COMMON != 0 {
                Binding::Common
            } else {
                Binding::new(flags & UNDEFINED == 0, flags & WEAK != 0)
            };
            let kind = if flags & EXECUTABLE != 0 {
                SymbolKind::Function
            } else {
                SymbolKind::Variable
            };
            symbols.push(Symbol {
                hidden: flags & VISIBILITY == HIDDEN,
                copyable: flags & MAY_OMIT != 0,
                ..Symbol::new(self.string(entries, at)?, binding, kind)
            });
        }
        Ok(symbols)
    }

    /// Reads the module's own records, which is slower than reading its symbol table.
    pub fn describe(&self) -> Parsed<Description<'a>> {
        // Before LLVM 21 a kernel could be marked by metadata alone.
        let annotated = self.llvm_version().is_none_or(|version| version < 21);
        module::describe(self.module.clone(), self.strings, annotated)
    }
}
