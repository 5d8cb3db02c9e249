//! The data that host bitcode places in named sections, which is how it carries device code.

use super::file::Module;
use super::global::{self, Global};
use super::module::{BLOCK_INFO_BLOCK, Preamble};
use super::stream::{Block, BlockInfo, Entry, bytes};
use crate::format::{Parsed, malformed};
use foldhash::HashMap;

pub const CONSTANTS_BLOCK: u64 = 11;

pub const SET_TYPE: u64 = 1;
const ZEROS: u64 = 2;
const STRING: u64 = 8;
const C_STRING: u64 = 9;

/// One variable's contents.
pub struct SectionData {
    pub section: &'static str,
    pub bytes: Vec<u8>,
}

pub fn read(module: &Module, names: &[&'static str]) -> Parsed<Vec<SectionData>> {
    let preamble = Preamble::read(module)?;
    let wanted_name = |own: &String| names.iter().copied().find(|name| name == own);
    let sections: Vec<_> = preamble.sections.iter().map(wanted_name).collect();
    if sections.iter().all(Option::is_none) {
        return Ok(Vec::new());
    }
    let strings = preamble.strings(module)?;
    let (mut records, mut info) = (module.block.clone(), BlockInfo::default());
    let (mut next_value, mut variables) = (0, Vec::new());
    let mut contents = HashMap::default();
    while let Some(entry) = records.next_entry()? {
        match entry {
            Entry::Record(code) if global::is_declared_by(code, &records.operands) => {
                let global = Global::read(code, &records.operands, strings)?;
                if let Some(Some(section)) = global.section.and_then(|index| sections.get(index))
                    && let Some(value) = global.initialiser
                {
                    variables.push((*section, value));
                    contents.insert(value, None);
                }
                next_value += 1;
            }
            Entry::Block(BLOCK_INFO_BLOCK, block) => info = BlockInfo::read(block)?,
            Entry::Block(CONSTANTS_BLOCK, block) => {
                let block = info.apply(CONSTANTS_BLOCK, block);
                read_constants(block, &mut next_value, &mut contents)?;
            }
            _ => {}
        }
    }
    let mut found = Vec::new();
    for (section, value) in variables {
        let Some(bytes) = contents[&value].clone() else {
            return malformed(format!("cannot read what its section {section} holds"));
        };
        found.push(SectionData { section, bytes });
    }
    Ok(found)
}

/// Fills in `contents`, whose keys are the value numbers wanted.
fn read_constants(
    mut block: Block,
    next_value: &mut u64,
    contents: &mut HashMap<u64, Option<Vec<u8>>>,
) -> Parsed<()> {
    while let Some(code) = block.next_record()? {
        if code == SET_TYPE {
            continue;
        }
        if let Some(slot) = contents.get_mut(next_value) {
            *slot = match code {
                ZEROS => Some(Vec::new()),
                STRING => Some(bytes(&block.operands)),
                C_STRING => {
                    block.operands.push(0);
                    Some(bytes(&block.operands))
                }
                _ => None,
            };
        }
        *next_value += 1;
    }
    Ok(())
}
