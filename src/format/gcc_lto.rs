//! Objects that hold GCC's IR: alone (slim), or beside machine code (fat).

use super::bytes::Fields;
use super::elf::{self, Elf};
use super::{Binding, Parsed, Symbol, SymbolKind, malformed};

const PREFIX: &[u8] = b".gnu.lto_";
const SYMBOL_TABLE: &[u8] = b".gnu.lto_.symtab";
/// The only symbol that a slim object has in ELF's own table.
pub(super) const SLIM_MARKER: &[u8] = b"__gnu_lto_slim";

pub fn has_ir(bytes: &[u8]) -> bool {
    !elf::is_linked(bytes)
        && Elf::parse(bytes)
            .is_ok_and(|file| file.sections().any(|(name, _)| name.starts_with(PREFIX)))
}

/// Renames the IR's sections, so that a linker takes a fat object's machine code. They are marked
/// for exclusion from any output.
pub fn hide_ir(object: &mut [u8]) {
    let Ok(file) = Elf::parse(object) else {
        return;
    };
    let names = file
        .sections()
        .map(|(name, _)| name)
        .filter(|name| name.starts_with(PREFIX));
    let starts: Vec<usize> = names
        .filter_map(|name| object.element_offset(&name[0]))
        .collect();
    for start in starts {
        object[start..start + PREFIX.len()].copy_from_slice(b".gnu.off_");
    }
}

/// The symbols that GCC's plugin shows the linker.
pub(super) fn symbols<'a>(file: &Elf<'a>) -> Parsed<Vec<Symbol<'a>>> {
    /// Kind, visibility, size and slot.
    const NUMBERS: u64 = 14;
    let mut symbols = Vec::new();
    for (_, section) in file
        .sections()
        .filter(|(name, _)| name.starts_with(SYMBOL_TABLE))
    {
        let mut rest = file.data(section)?;
        while !rest.is_empty() {
            let mut parts = rest.splitn(3, |byte| *byte == 0);
            let (Some(name), Some(_comdat), Some(numbers)) =
                (parts.next(), parts.next(), parts.next())
            else {
                return malformed("GCC's table of LTO symbols is cut short");
            };
            let numbers = Fields {
                bytes: numbers,
                what: "GCC's table of LTO symbols",
            };
            // In the order of the plugin API's `ld_plugin_symbol_kind`.
            let kinds = [
                Binding::Strong,
                Binding::Weak,
                Binding::Undefined,
                Binding::WeakUndefined,
                Binding::Common,
            ];
            let Some(binding) = kinds.get(usize::from(numbers.slice(0, 1)?[0])) else {
                return malformed("GCC's table of LTO symbols has an unknown kind");
            };
            symbols.push(Symbol::new(name, *binding, SymbolKind::Function));
            rest = numbers.from(NUMBERS)?.bytes;
        }
    }
    Ok(symbols)
}
