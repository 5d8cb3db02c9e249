//! SPIR-V modules, whose symbols are their linkage decorations and entry points.

use super::{Binding, Malformed, Parsed, Symbol, SymbolKind};
use foldhash::{HashMap, HashSet};
use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, LinkageType, MAGIC_NUMBER, Op, StorageClass};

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

fn damaged<T>() -> Parsed<T> {
    super::malformed("truncated or damaged SPIR-V")
}

fn words(bytes: &[u8]) -> Parsed<Vec<u32>> {
    match bytes.as_chunks::<WORD_SIZE>() {
        (words, []) if words.len() >= HEADER_WORDS => {
            Ok(words.iter().map(|word| u32::from_le_bytes(*word)).collect())
        }
        _ => damaged(),
    }
}

/// Each with all its words. rspirv refuses a module with an instruction that it does not know, and
/// panics on one whose length is wrong.
fn instructions(words: &[u32]) -> Parsed<Vec<(Option<Op>, &[u32])>> {
    let (mut rest, mut instructions) = (&words[HEADER_WORDS..], Vec::new());
    while let Some(first) = rest.first() {
        let (length, opcode) = length_and_opcode(*first);
        if !(1..=rest.len()).contains(&length) {
            return damaged();
        }
        instructions.push((Op::from_u32(opcode), &rest[..length]));
        rest = &rest[length..];
    }
    Ok(instructions)
}

/// The instructions that declare symbols, as a module of their own, and the ids of the functions.
fn declarations(bytes: &[u8]) -> Parsed<(Vec<u32>, HashSet<u32>)> {
    const LINKAGE: u32 = Decoration::LinkageAttributes as u32;
    let words = words(bytes)?;
    let (mut kept, mut functions) = (words[..HEADER_WORDS].to_vec(), HashSet::default());
    for (operation, instruction) in instructions(&words)? {
        match (operation, instruction) {
            (Some(Op::EntryPoint), _) | (Some(Op::Decorate), [_, _, LINKAGE, ..]) => {
                kept.extend(instruction);
            }
            (Some(Op::Function), [_, _, id, ..]) => drop(functions.insert(*id)),
            (Some(Op::Decorate | Op::Function), [_] | [_, _]) => return damaged(),
            _ => {}
        }
    }
    Ok((kept, functions))
}

/// Major and minor.
pub fn version(bytes: &[u8]) -> Parsed<(u8, u8)> {
    match bytes.get(WORD_SIZE..2 * WORD_SIZE) {
        Some([_, minor, major, _]) => Ok((*major, *minor)),
        _ => damaged(),
    }
}

pub fn kernels(bytes: &[u8]) -> Parsed<Vec<&[u8]>> {
    let symbols = symbols(bytes)?.into_iter();
    let kernels = symbols.filter(|symbol| symbol.kind == SymbolKind::Kernel);
    Ok(kernels.map(|kernel| kernel.name).collect())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// Of so many bytes.
    Number(usize),
    /// A pointer to global memory.
    Buffer,
    Other,
}

/// Those of a kernel. OpenCL tells them only for a program that it built from source.
pub fn parameters(bytes: &[u8], kernel: &[u8]) -> Parsed<Vec<Parameter>> {
    const GLOBAL: u32 = StorageClass::CrossWorkgroup as u32;
    let is_its_name = |words: &[u32]| {
        let text = words.iter().flat_map(|word| word.to_le_bytes());
        text.take_while(|byte| *byte != 0)
            .eq(kernel.iter().copied())
    };
    let (mut types, mut parameters) = (HashMap::default(), Vec::new());
    let (mut entry, mut is_inside) = (None, false);
    for (operation, instruction) in instructions(&words(bytes)?)? {
        match (operation, &instruction[1..]) {
            (Some(Op::EntryPoint), [_, id, name @ ..]) if is_its_name(name) => entry = Some(*id),
            (Some(Op::TypeInt | Op::TypeFloat), [id, bits, ..]) => {
                types.insert(*id, Parameter::Number(*bits as usize / 8));
            }
            (Some(Op::TypePointer), [id, GLOBAL, ..]) => {
                types.insert(*id, Parameter::Buffer);
            }
            (Some(Op::Function), [_, id, ..]) => is_inside = entry == Some(*id),
            (Some(Op::FunctionParameter), [type_id, ..]) if is_inside => {
                parameters.push(types.get(type_id).copied().unwrap_or(Parameter::Other));
            }
            _ => {}
        }
    }
    Ok(parameters)
}

pub fn symbols(bytes: &[u8]) -> Parsed<Vec<Symbol<'_>>> {
    let (words, functions) = declarations(bytes)?;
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
