//! The records that declare a module's variables, functions and aliases.

use super::stream::{Block, bytes, damaged};
use crate::format::bytes::Fields;
use crate::format::kept::keep;
use crate::format::{Binding, Parsed, Symbol, SymbolKind};

const VARIABLE: u64 = 7;
const FUNCTION: u64 = 8;
const OLD_ALIAS: u64 = 9;
const ALIAS: u64 = 14;
const IFUNC: u64 = 15;

const PTX_KERNEL: u64 = 71;
const SPIR_KERNEL: u64 = 76;
const AMDGPU_KERNEL: u64 = 91;

const HIDDEN: u64 = 1;

/// In a variable's flags, the address space follows two bits.
const ADDRESS_SPACE_SHIFT: u32 = 2;
const SHARED_SPACE: u64 = 3;

/// Those called old are no longer written.
mod linkage {
    pub const OLD_WEAK_ANY: u64 = 1;
    pub const INTERNAL: u64 = 3;
    pub const OLD_LINK_ONCE_ANY: u64 = 4;
    pub const EXTERNAL_WEAK: u64 = 7;
    pub const COMMON: u64 = 8;
    pub const PRIVATE: u64 = 9;
    pub const OLD_WEAK_ODR: u64 = 10;
    pub const OLD_LINK_ONCE_ODR: u64 = 11;
    pub const AVAILABLE_EXTERNALLY: u64 = 12;
    pub const OLD_LINKER_PRIVATE: u64 = 13;
    pub const OLD_LINKER_PRIVATE_WEAK: u64 = 14;
    pub const WEAK_ANY: u64 = 16;
    pub const WEAK_ODR: u64 = 17;
    pub const LINK_ONCE_ANY: u64 = 18;
    pub const LINK_ONCE_ODR: u64 = 19;
}

/// Whether a module's record of this code declares a global. Each takes the next value number.
pub fn is_declared_by(code: u64, operands: &[u64]) -> bool {
    match code {
        VARIABLE | FUNCTION | OLD_ALIAS | ALIAS => true,
        // LLVM 3.8 used this code for a count of metadata.
        IFUNC => operands.len() > 1,
        _ => false,
    }
}

pub struct Global<'a> {
    pub name: &'a [u8],
    pub kind: SymbolKind,
    pub is_shared_memory: bool,
    pub has_body: bool,
    /// The number of a function's type.
    pub signature: Option<u64>,
    linkage: u64,
    visibility: u64,
    /// A variable's section, as a position among the module's section names.
    pub section: Option<usize>,
    /// The value number of a variable's contents.
    pub initialiser: Option<u64>,
}

impl<'a> Global<'a> {
    /// Without `strings` the record has no name, and [`read_names`] supplies it.
    pub fn read(code: u64, operands: &[u64], strings: Option<Fields<'a>>) -> Parsed<Self> {
        let (name, operands) = match (strings, operands) {
            (Some(strings), [offset, size, rest @ ..]) => (strings.slice(*offset, *size)?, rest),
            (Some(_), _) => return Err(damaged()),
            (None, _) => (&b""[..], operands),
        };
        let mut global = Self {
            name,
            kind: SymbolKind::Function,
            is_shared_memory: false,
            has_body: true,
            signature: None,
            linkage: 0,
            visibility: 0,
            section: None,
            initialiser: None,
        };
        // Visibility comes after these, and may be left out.
        let rest;
        match (code, operands) {
            (
                VARIABLE,
                [
                    _type,
                    flags,
                    initialiser,
                    linkage,
                    _align,
                    section,
                    more @ ..,
                ],
            ) => {
                global.kind = SymbolKind::Variable;
                global.is_shared_memory = flags >> ADDRESS_SPACE_SHIFT == SHARED_SPACE;
                // Both count from one, and are zero for none.
                global.initialiser = initialiser.checked_sub(1);
                global.section = (*section as usize).checked_sub(1);
                global.has_body = global.initialiser.is_some();
                (global.linkage, rest) = (*linkage, more);
            }
            (
                FUNCTION,
                [
                    signature,
                    convention,
                    is_prototype,
                    linkage,
                    _,
                    _,
                    _section,
                    more @ ..,
                ],
            ) => {
                if matches!(*convention, PTX_KERNEL | SPIR_KERNEL | AMDGPU_KERNEL) {
                    global.kind = SymbolKind::Kernel;
                }
                global.has_body = *is_prototype == 0;
                global.signature = Some(*signature);
                (global.linkage, rest) = (*linkage, more);
            }
            (ALIAS | IFUNC, [_type, _, _target, linkage, more @ ..])
            | (OLD_ALIAS, [_type, _target, linkage, more @ ..]) => {
                (global.linkage, rest) = (*linkage, more);
            }
            _ => return Err(damaged()),
        }
        global.visibility = rest.first().copied().unwrap_or(0);
        Ok(global)
    }

    /// `None` if other modules cannot see it, or it is LLVM's own.
    pub fn symbol(&self, sections: &[String]) -> Option<Symbol<'a>> {
        use linkage::*;
        let section = self.section.and_then(|section| sections.get(section));
        if self.name.is_empty()
            || self.name.starts_with(b"llvm.")
            || section.is_some_and(|name| name == "llvm.metadata")
        {
            return None;
        }
        let binding = match self.linkage {
            INTERNAL | PRIVATE | OLD_LINKER_PRIVATE | OLD_LINKER_PRIVATE_WEAK => return None,
            COMMON => Binding::Common,
            AVAILABLE_EXTERNALLY => Binding::Undefined,
            EXTERNAL_WEAK | WEAK_ANY | WEAK_ODR | LINK_ONCE_ANY | LINK_ONCE_ODR | OLD_WEAK_ANY
            | OLD_WEAK_ODR | OLD_LINK_ONCE_ANY | OLD_LINK_ONCE_ODR => {
                Binding::new(self.has_body, true)
            }
            _ => Binding::new(self.has_body, false),
        };
        // This byte tells LLVM not to mangle the name.
        let name = self.name.strip_prefix(b"\x01").unwrap_or(self.name);
        Some(Symbol {
            hidden: self.visibility == HIDDEN,
            ..Symbol::new(name, binding, self.kind)
        })
    }
}

/// Before LLVM 5, a block at the module's end names the globals, in fewer than 8 bits a character.
pub fn read_names(mut block: Block, globals: &mut [Global]) -> Parsed<()> {
    const ENTRY: u64 = 1;
    const FUNCTION_ENTRY: u64 = 3;
    while let Some(code) = block.next_record()? {
        let (value, name) = match (code, &block.operands[..]) {
            (ENTRY, [value, name @ ..]) | (FUNCTION_ENTRY, [value, _, name @ ..]) => (value, name),
            _ => return Err(damaged()),
        };
        globals.get_mut(*value as usize).ok_or_else(damaged)?.name = keep(bytes(name));
    }
    Ok(())
}
