//! SPIR-V modules, whose symbols are their linkage decorations and entry points.

use super::{Binding, Malformed, Parsed, Symbol, SymbolKind};
use foldhash::HashSet;
use rspirv::dr::Operand;
use rspirv::spirv::{LinkageType, MAGIC_NUMBER};

pub fn is_spirv(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC_NUMBER.to_le_bytes())
}

pub fn symbols(bytes: &[u8]) -> Parsed<Vec<Symbol<'_>>> {
    let module = rspirv::dr::load_bytes(bytes).map_err(|error| Malformed(format!("damaged SPIR-V: {error}")))?;
    // The parser copies strings, and symbols borrow theirs.
    let borrow = |name: &str| memchr::memmem::find(bytes, name.as_bytes()).map(|at| &bytes[at..at + name.len()]);
    let functions: HashSet<u32> = module.functions.iter().filter_map(|function| function.def_id()).collect();
    let mut symbols = Vec::new();
    for entry in &module.entry_points {
        if let [_, _, Operand::LiteralString(name), ..] = &entry.operands[..] {
            symbols.extend(borrow(name).map(|name| Symbol::new(name, Binding::Strong, SymbolKind::Kernel)));
        }
    }
    let kernels: HashSet<&[u8]> = symbols.iter().map(|kernel| kernel.name).collect();
    for decoration in &module.annotations {
        let [Operand::IdRef(id), _, Operand::LiteralString(name), Operand::LinkageType(linkage)] =
            &decoration.operands[..]
        else {
            continue;
        };
        let binding = match linkage {
            // Built-in variables are imported from the driver.
            LinkageType::Import if name.starts_with("__spirv_BuiltIn") => continue,
            LinkageType::Import => Binding::Undefined,
            LinkageType::Export => Binding::Strong,
            _ => Binding::Weak,
        };
        let kind = if functions.contains(id) { SymbolKind::Function } else { SymbolKind::Variable };
        symbols
            .extend(borrow(name).filter(|name| !kernels.contains(name)).map(|name| Symbol::new(name, binding, kind)));
    }
    Ok(symbols)
}
