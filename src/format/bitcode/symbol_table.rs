//! The symbol table that LLVM writes after a module, for linkers.

use crate::format::bytes::Fields;
use crate::format::{Binding, Parsed, Symbol, SymbolKind};

/// LLVM 23 writes version 4, which is the same in all that is read here.
const VERSIONS: [u64; 2] = [3, 4];

// The layout, in bytes. A string or a range is an offset, then a length.
const MODULES_RANGE: u64 = 12;
const SYMBOLS_RANGE: u64 = 28;
const TRIPLE_STRING: u64 = 44;
const LENGTH: u64 = 4;
const SYMBOL_SIZE: u64 = 24;
const SYMBOL_FLAGS: u64 = 20;

const VISIBILITY: u64 = 3;
const HIDDEN: u64 = 1;
const UNDEFINED: u64 = 1 << 3;
const WEAK: u64 = 1 << 4;
const COMMON: u64 = 1 << 5;
const MAY_OMIT: u64 = 1 << 9;
const GLOBAL: u64 = 1 << 10;
const FORMAT_SPECIFIC: u64 = 1 << 11;
const EXECUTABLE: u64 = 1 << 13;

#[derive(Clone, Copy)]
pub struct SymbolTable<'a> {
    table: Fields<'a>,
    strings: Fields<'a>,
}

impl<'a> SymbolTable<'a> {
    /// `None` unless it is of a known version and covers all `modules` of its file.
    pub fn new(table: Fields<'a>, strings: Fields<'a>, modules: usize) -> Option<Self> {
        let is_usable = VERSIONS.contains(&table.u32(0).ok()?)
            && table.u32(MODULES_RANGE + LENGTH) == Ok(modules as u64);
        is_usable.then_some(Self { table, strings })
    }

    fn string(&self, record: Fields, offset: u64) -> Parsed<&'a [u8]> {
        self.strings
            .slice(record.u32(offset)?, record.u32(offset + LENGTH)?)
    }

    pub fn triple(&self) -> Parsed<&'a [u8]> {
        self.string(self.table, TRIPLE_STRING)
    }

    pub fn symbols(&self) -> Parsed<Vec<Symbol<'a>>> {
        let entries = self.table.from(self.table.u32(SYMBOLS_RANGE)?)?;
        let mut symbols = Vec::new();
        for index in 0..self.table.u32(SYMBOLS_RANGE + LENGTH)? {
            let entry = entries.from(index * SYMBOL_SIZE)?;
            let flags = entry.u32(SYMBOL_FLAGS)?;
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
                ..Symbol::new(self.string(entry, 0)?, binding, kind)
            });
        }
        Ok(symbols)
    }
}
