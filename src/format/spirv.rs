//! SPIR-V modules, whose symbols are their linkage decorations and entry points.

use super::{Binding, Malformed, Parsed, Symbol, SymbolKind};
use foldhash::HashSet;
use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, LinkageType, MAGIC_NUMBER, Op};

const WORD_SIZE: usize = 4;
const HEADER_WORDS: usize = 5;

/// An instruction's first word has its length in words, and its opcode.
fn length_and_opcode(first: u32) -> (usize, u32) {
    ((first >> u16::BITS) as usize, first & u32::from(u16::MAX))
}

pub fn is_spirv(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC_NUMBER.to_le_bytes())
}

/// The size of the module that `bytes` start with. It ends at padding, or at the next one's header.
pub(super) fn size_of_first(bytes: &[u8]) -> usize {
    let mut size = HEADER_WORDS * WORD_SIZE;
    while let Some(word) = bytes.get(size..).and_then(<[u8]>::first_chunk) {
        let (length, _) = length_and_opcode(u32::from_le_bytes(*word));
        if length == 0 || is_spirv(word) {
            break;
        }
        size += length * WORD_SIZE;
    }
    size
}

/// The instructions that declare symbols, as a module of their own, and the ids of the functions.
///
/// rspirv refuses a module with an instruction that it does not know, and panics on one whose length is wrong.
fn declarations(bytes: &[u8]) -> Option<(Vec<u32>, HashSet<u32>)> {
    let (words, []) = bytes.as_chunks::<WORD_SIZE>() else {
        return None;
    };
    let words: Vec<u32> = words.iter().map(|word| u32::from_le_bytes(*word)).collect();
    let (header, mut rest) = words.split_at_checked(HEADER_WORDS)?;
    let (mut kept, mut functions) = (header.to_vec(), HashSet::default());
    while let Some(first) = rest.first() {
        let (length, opcode) = length_and_opcode(*first);
        if length == 0 {
            return None;
        }
        let (instruction, after) = rest.split_at_checked(length)?;
        match Op::from_u32(opcode) {
            Some(Op::EntryPoint) => kept.extend(instruction),
            Some(Op::Decorate) if *instruction.get(2)? == Decoration::LinkageAttributes as u32 => {
                kept.extend(instruction)
            }
            Some(Op::Function) => drop(functions.insert(*instruction.get(2)?)),
            _ => {}
        }
        rest = after;
    }
    Some((kept, functions))
}

pub fn symbols(bytes: &[u8]) -> Parsed<Vec<Symbol<'_>>> {
    let Some((words, functions)) = declarations(bytes) else {
        return super::malformed("truncated or damaged SPIR-V");
    };
    let module = rspirv::dr::load_words(words)
        .map_err(|error| Malformed(format!("damaged SPIR-V: {error}")))?;
    // The parser copies strings, and symbols borrow theirs.
    let borrow = |name: &str| {
        memchr::memmem::find(bytes, name.as_bytes()).map(|at| &bytes[at..at + name.len()])
    };
    let mut symbols = Vec::new();
    for entry in &module.entry_points {
        if let [_, _, Operand::LiteralString(name), ..] = &entry.operands[..] {
            symbols.extend(
                borrow(name).map(|name| Symbol::new(name, Binding::Strong, SymbolKind::Kernel)),
            );
        }
    }
    let kernels: HashSet<&[u8]> = symbols.iter().map(|kernel| kernel.name).collect();
    for decoration in &module.annotations {
        let [
            Operand::IdRef(id),
            _,
            Operand::LiteralString(name),
            Operand::LinkageType(linkage),
        ] = &decoration.operands[..]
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
        let kind = if functions.contains(id) {
            SymbolKind::Function
        } else {
            SymbolKind::Variable
        };
        symbols.extend(
            borrow(name)
                .filter(|name| !kernels.contains(name))
                .map(|name| Symbol::new(name, binding, kind)),
        );
    }
    Ok(symbols)
}
