//! Kernels that only metadata marks as such, as LLVM allowed before version 21.

use super::global::Global;
use super::stream::{Block, bytes, damaged};
use crate::format::{Parsed, SymbolKind};
use foldhash::HashMap;

const OLD_STRING: u64 = 1;
const VALUE: u64 = 2;
const NODE: u64 = 3;
const NAME: u64 = 4;
const KIND: u64 = 6;
const NAMED_NODE: u64 = 10;
const STRINGS: u64 = 35;
const GLOBAL_ATTACHMENT: u64 = 36;
const INDEX_OFFSET: u64 = 38;
const INDEX: u64 = 39;

const KERNEL: &[u8] = b"kernel";

/// Finds the nodes `!{ptr @function, !"kernel", i32 1}` that `nvvm.annotations` lists.
pub fn mark_kernels(mut block: Block, globals: &mut [Global]) -> Parsed<()> {
    // Nodes refer to metadata by its number plus one.
    let mut next = 1_u64;
    let (mut kernel_string, mut values) = (None, HashMap::default());
    while let Some(code) = block.next_record()? {
        let mut numbered = 1;
        match (code, &block.operands[..]) {
            (STRINGS, [count, ..]) => {
                let Some(index) = string_index(&block, KERNEL)? else {
                    return Ok(());
                };
                kernel_string = Some(next.saturating_add(index));
                numbered = *count;
            }
            (OLD_STRING, text) if bytes(text) == KERNEL => kernel_string = Some(next),
            (VALUE, [_type, value]) => {
                values.insert(next, *value as usize);
            }
            (NODE, [subject, pairs @ ..]) => {
                let mut keys = pairs.iter().step_by(2);
                if keys.any(|key| Some(*key) == kernel_string)
                    && let Some(value) = values.get(subject)
                    && let Some(global) = globals.get_mut(*value)
                    && global.kind == SymbolKind::Function
                {
                    global.kind = SymbolKind::Kernel;
                }
            }
            (NAME | KIND | NAMED_NODE | GLOBAL_ATTACHMENT | INDEX_OFFSET | INDEX, _) => {
                numbered = 0
            }
            _ => {}
        }
        next = next.saturating_add(numbered);
    }
    Ok(())
}

/// The blob holds a bitstream of lengths, then the characters.
fn string_index(record: &Block, wanted: &[u8]) -> Parsed<Option<u64>> {
    const LENGTH_WIDTH: u32 = 6;
    let (count, characters_offset) = (record.operand(0)?, record.operand(1)?);
    let (lengths, mut characters) = record
        .blob
        .split_at_checked(characters_offset as usize)
        .ok_or_else(damaged)?;
    let mut lengths = Block::new(lengths, 0);
    for index in 0..count {
        let (string, rest) = characters
            .split_at_checked(lengths.variable(LENGTH_WIDTH)? as usize)
            .ok_or_else(damaged)?;
        if string == wanted {
            return Ok(Some(index));
        }
        characters = rest;
    }
    Ok(None)
}
