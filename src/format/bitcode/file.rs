//! The top level of a bitcode file: its modules and their tables.

use super::stream::{Block, Entry, damaged};
use crate::format::Parsed;
use crate::format::bytes::Fields;

const MAGIC: &[u8] = b"BC\xC0\xDE";
/// Starts an optional header that says where the bitcode lies.
const WRAPPER_MAGIC: &[u8] = b"\xDE\xC0\x17\x0B";
const WRAPPED_OFFSET: u64 = 8;
const WRAPPED_SIZE: u64 = 12;

const TOP_LEVEL_ID_WIDTH: u32 = 2;
const BLOCK_HEADER_SIZE: usize = 8;

const MODULE_BLOCK: u64 = 8;
const IDENTIFICATION_BLOCK: u64 = 13;
const STRING_TABLE_BLOCK: u64 = 23;
const SYMBOL_TABLE_BLOCK: u64 = 25;

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

#[derive(Clone)]
pub struct Module<'a> {
    pub block: Block<'a>,
    /// Missing before LLVM 5.
    pub strings: Option<Fields<'a>>,
}

#[derive(Default)]
pub struct File<'a> {
    pub identification: Option<Block<'a>>,
    pub modules: Vec<Module<'a>>,
    pub symbol_table: Option<Fields<'a>>,
    /// Where it ends. Padding or another file may follow.
    pub size: usize,
}

impl<'a> File<'a> {
    /// Reads the file that `bytes` start with.
    pub fn first(bytes: &'a [u8]) -> Parsed<Self> {
        if !bytes.starts_with(WRAPPER_MAGIC) {
            return Self::unwrapped(bytes);
        }
        let wrapper = Fields::new(bytes, "bitcode wrapper");
        let (offset, size) = (wrapper.u32(WRAPPED_OFFSET)?, wrapper.u32(WRAPPED_SIZE)?);
        let mut file = Self::unwrapped(wrapper.slice(offset, size)?)?;
        file.size += offset as usize;
        Ok(file)
    }

    fn unwrapped(bytes: &'a [u8]) -> Parsed<Self> {
        let stream = bytes.strip_prefix(MAGIC).ok_or_else(damaged)?;
        let mut top = Block::new(stream, TOP_LEVEL_ID_WIDTH);
        let mut file = Self::default();
        while !is_end(top.rest()) {
            let Some(Entry::Block(id, block)) = top.next_entry()? else {
                return Err(damaged());
            };
            file.add(id, block)?;
        }
        file.size = bytes.len() - top.rest().len();
        Ok(file)
    }

    fn add(&mut self, id: u64, block: Block<'a>) -> Parsed<()> {
        match id {
            IDENTIFICATION_BLOCK => self.identification = Some(block),
            MODULE_BLOCK => self.modules.push(Module {
                block,
                strings: None,
            }),
            SYMBOL_TABLE_BLOCK => self.symbol_table = Some(blob(block)?),
            STRING_TABLE_BLOCK => {
                // It serves the modules since the last one.
                let strings = blob(block)?;
                let waiting = self.modules.iter_mut().rev();
                for module in waiting.take_while(|module| module.strings.is_none()) {
                    module.strings = Some(strings);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn is_end(rest: &[u8]) -> bool {
    rest.len() <= BLOCK_HEADER_SIZE || rest[0] == 0 || is_bitcode(rest)
}

/// Archives and sections pad with zeros, or with less than a block of anything.
pub fn is_padding(rest: &[u8]) -> bool {
    rest.len() <= BLOCK_HEADER_SIZE || rest.iter().all(|byte| *byte == 0)
}

fn blob(mut block: Block<'_>) -> Parsed<Fields<'_>> {
    block.next_record()?;
    Ok(Fields::new(block.blob, "bitcode symbol table"))
}
