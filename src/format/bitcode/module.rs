//! What a module's own records say: its target, its kernels and its global values.

use super::stream::{Block, Entry, damaged, text};
use crate::base::target::Target;
use crate::format::bytes::Fields;
use crate::format::{Binding, Parsed, Symbol, SymbolKind};
use foldhash::{HashMap, HashMapExt};

const ATTRIBUTE_GROUP_BLOCK: u64 = 10;
const METADATA_BLOCK: u64 = 15;
const THIN_SUMMARY_BLOCK: u64 = 20;

const TRIPLE: u64 = 2;
const SECTION_NAME: u64 = 5;
const VARIABLE: u64 = 7;
const FUNCTION: u64 = 8;
const ALIAS: u64 = 14;

const KERNEL_CONVENTIONS: [u64; 3] = [71, 76, 91];

#[derive(Clone, Debug, Default)]
pub struct Description<'a> {
    pub triple: String,
    /// The newest processor that a function was compiled for.
    pub target: Option<Target>,
    /// The newest PTX version that a function was compiled for; 88 is 8.8.
    pub ptx_version: Option<u32>,
    pub kernels: Vec<&'a [u8]>,
    /// It was compiled for ThinLTO.
    pub thin: bool,
    pub(super) symbols: Vec<Symbol<'a>>,
}

struct Global<'a> {
    symbol: Symbol<'a>,
    /// Other modules cannot see it, or it is LLVM's own.
    private: bool,
}

pub fn describe<'a>(
    mut module: Block<'a>,
    strings: Fields<'a>,
    annotated: bool,
) -> Parsed<Description<'a>> {
    let mut description = Description::default();
    let (mut globals, mut sections) = (Vec::new(), vec![String::new()]);
    while let Some(entry) = module.next_entry()? {
        match entry {
            Entry::Block(ATTRIBUTE_GROUP_BLOCK, block) => read_attributes(block, &mut description)?,
            Entry::Block(METADATA_BLOCK, block) if annotated => {
                mark_annotated_kernels(block, &mut globals)?
            }
            Entry::Block(THIN_SUMMARY_BLOCK, _) => description.thin = true,
            Entry::Record(TRIPLE) => description.triple = text(&module.operands),
            Entry::Record(SECTION_NAME) => sections.push(text(&module.operands)),
            Entry::Record(code @ (VARIABLE | FUNCTION | ALIAS)) => {
                globals.push(read_global(code, &module, strings, &sections)?)
            }
            _ => {}
        }
    }
    description.symbols = globals
        .iter()
        .filter(|global| !global.private)
        .map(|global| global.symbol)
        .collect();
    let kernels = description
        .symbols
        .iter()
        .filter(|symbol| symbol.kind == SymbolKind::Kernel && symbol.is_defined());
    description.kernels = kernels.map(|symbol| symbol.name).collect();
    Ok(description)
}

fn read_global<'a>(
    code: u64,
    record: &Block,
    strings: Fields<'a>,
    sections: &[String],
) -> Parsed<Global<'a>> {
    const AVAILABLE_EXTERNALLY: u64 = 12;
    let name = strings.slice(record.operand(0)?, record.operand(1)?)?;
    let optional = |index| record.operand(index).unwrap_or(0);
    let (kind, has_body, visibility) = match code {
        VARIABLE => (SymbolKind::Variable, record.operand(4)? != 0, optional(8)),
        FUNCTION if KERNEL_CONVENTIONS.contains(&record.operand(3)?) => {
            (SymbolKind::Kernel, record.operand(4)? == 0, optional(9))
        }
        FUNCTION => (SymbolKind::Function, record.operand(4)? == 0, optional(9)),
        _ => (SymbolKind::Function, true, optional(6)),
    };
    let linkage = record.operand(5)?;
    let binding = match linkage {
        8 => Binding::Common,
        1 | 4 | 7 | 10 | 11 | 16..=19 => Binding::new(has_body, true),
        _ => Binding::new(has_body && linkage != AVAILABLE_EXTERNALLY, false),
    };
    let is_metadata = code == VARIABLE
        && sections
            .get(optional(7) as usize)
            .is_some_and(|name| name == "llvm.metadata");
    let private = matches!(linkage, 3 | 9 | 13 | 14) || name.starts_with(b"llvm.") || is_metadata;
    let name = name.strip_prefix(b"\x01").unwrap_or(name);
    Ok(Global {
        symbol: Symbol {
            hidden: visibility == 1,
            ..Symbol::new(name, binding, kind)
        },
        private,
    })
}

/// A string attribute is its kind, then key and value, each ended by zero.
fn string_attribute(operands: &[u64], key: &str) -> Option<String> {
    const KEY_AND_VALUE: u64 = 4;
    let pattern: Vec<u64> = [KEY_AND_VALUE]
        .into_iter()
        .chain(key.bytes().map(u64::from))
        .chain([0])
        .collect();
    let start = operands
        .windows(pattern.len())
        .position(|window| window[0] == KEY_AND_VALUE && window == pattern)?;
    operands[start + pattern.len()..]
        .split(|operand| *operand == 0)
        .next()
        .map(text)
}

fn read_attributes(mut block: Block, description: &mut Description) -> Parsed<()> {
    while block.next_record()?.is_some() {
        let features = string_attribute(&block.operands, "target-features").unwrap_or_default();
        let versions = features
            .split(',')
            .filter_map(|feature| feature.strip_prefix("+ptx")?.parse().ok());
        description.ptx_version = description.ptx_version.max(versions.max());
        let target = match string_attribute(&block.operands, "target-cpu")
            .and_then(|cpu| Target::parse(&cpu))
        {
            Some(Target::Amdgpu(id)) => Some(Target::Amdgpu(id.with_features(&features))),
            other => other,
        };
        description.target = description.target.take().max(target);
    }
    Ok(())
}

/// Finds the nodes `!{ptr @function, !"kernel", i32 1}` that `nvvm.annotations` lists.
fn mark_annotated_kernels(mut block: Block, globals: &mut [Global]) -> Parsed<()> {
    const VALUE: u64 = 2;
    const NODE: u64 = 3;
    const STRINGS: u64 = 35;
    const UNNUMBERED: [u64; 6] = [4, 6, 10, 36, 38, 39];
    // Nodes refer to metadata by its number plus one.
    let (mut next, mut kernel_string, mut values) = (1_u64, None, HashMap::new());
    while let Some(code) = block.next_record()? {
        match code {
            STRINGS => {
                let found = string_index(&block, b"kernel")?;
                let Some(index) = found else { return Ok(()) };
                kernel_string = Some(next.saturating_add(index));
                next = next.saturating_add(block.operand(0)?);
                continue;
            }
            VALUE => drop(values.insert(next, block.operand(1)? as usize)),
            NODE if block
                .operands
                .iter()
                .skip(1)
                .step_by(2)
                .any(|key| Some(*key) == kernel_string) =>
            {
                let global = values
                    .get(&block.operands[0])
                    .and_then(|value| globals.get_mut(*value));
                if let Some(function) =
                    global.filter(|global| global.symbol.kind == SymbolKind::Function)
                {
                    function.symbol.kind = SymbolKind::Kernel;
                }
            }
            _ if UNNUMBERED.contains(&code) => continue,
            _ => {}
        }
        next = next.saturating_add(1);
    }
    Ok(())
}

/// The blob holds a bitstream of lengths, then the characters.
fn string_index(record: &Block, wanted: &[u8]) -> Parsed<Option<u64>> {
    let (lengths, mut characters) = record
        .blob
        .split_at_checked(record.operand(1)? as usize)
        .ok_or_else(damaged)?;
    let mut lengths = Block::new(lengths, 0);
    for index in 0..record.operand(0)? {
        let (string, rest) = characters
            .split_at_checked(lengths.variable(6)? as usize)
            .ok_or_else(damaged)?;
        if string == wanted {
            return Ok(Some(index));
        }
        characters = rest;
    }
    Ok(None)
}
