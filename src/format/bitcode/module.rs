//! What a module's own records say: its target, its kernels and its global values.

use super::file::Module;
use super::global::{self, Global};
use super::stream::{BlockInfo, Entry, damaged, text};
use super::{annotations, attributes};
use crate::base::target::{Target, TargetId};
use crate::format::bytes::Fields;
use crate::format::{Parsed, Symbol, SymbolKind};

pub const BLOCK_INFO_BLOCK: u64 = 0;
const ATTRIBUTE_GROUP_BLOCK: u64 = 10;
const VALUE_NAMES_BLOCK: u64 = 14;
const METADATA_BLOCK: u64 = 15;
const THIN_SUMMARY_BLOCK: u64 = 20;

const VERSION: u64 = 1;
const TRIPLE: u64 = 2;
const ASSEMBLY: u64 = 4;
const SECTION_NAME: u64 = 5;
const SOURCE_NAME: u64 = 16;

/// The version of the module block that LLVM 5 introduced.
const FIRST_WITH_STRING_TABLE: u64 = 2;

#[derive(Clone, Debug, Default)]
pub struct Description<'a> {
    pub triple: String,
    /// The newest processor that a function was compiled for.
    pub target: Option<Target>,
    /// The newest PTX version that a function was compiled for; 88 is 8.8.
    pub ptx_version: Option<u32>,
    pub kernels: Vec<&'a [u8]>,
    /// The variables in shared memory.
    pub shared: Vec<&'a [u8]>,
    /// It was compiled for ThinLTO.
    pub thin: bool,
    /// It has module-level assembly, which may define or name symbols that are not listed.
    pub has_assembly: bool,
    pub(super) symbols: Vec<Symbol<'a>>,
}

/// The records before the first global.
#[derive(Default)]
pub struct Preamble {
    version: u64,
    pub triple: String,
    pub has_assembly: bool,
    pub sections: Vec<String>,
    pub source_name: String,
}

impl Preamble {
    pub fn read(module: &Module) -> Parsed<Self> {
        let (mut block, mut preamble) = (module.block.clone(), Self::default());
        while let Some(code) = block.next_record()? {
            match code {
                VERSION => preamble.version = block.operand(0)?,
                TRIPLE => preamble.triple = text(&block.operands),
                ASSEMBLY => preamble.has_assembly = !block.operands.is_empty(),
                SECTION_NAME => preamble.sections.push(text(&block.operands)),
                SOURCE_NAME => preamble.source_name = text(&block.operands),
                _ if global::is_declared_by(code, &block.operands) => break,
                _ => {}
            }
        }
        Ok(preamble)
    }

    /// The string table, if the module's records refer to one.
    pub fn strings<'a>(&self, module: &Module<'a>) -> Parsed<Option<Fields<'a>>> {
        if self.version < FIRST_WITH_STRING_TABLE {
            return Ok(None);
        }
        module.strings.map(Some).ok_or_else(damaged)
    }
}

pub fn describe<'a>(module: &Module<'a>, may_annotate_kernels: bool) -> Parsed<Description<'a>> {
    let preamble = Preamble::read(module)?;
    let strings = preamble.strings(module)?;
    let mut description = Description {
        target: TargetId::from_triple(&preamble.triple).map(Target::Amdgpu),
        triple: preamble.triple,
        has_assembly: preamble.has_assembly,
        ..Description::default()
    };
    let (mut records, mut info) = (module.block.clone(), BlockInfo::default());
    let mut globals = Vec::new();
    while let Some(entry) = records.next_entry()? {
        match entry {
            Entry::Record(code) if global::is_declared_by(code, &records.operands) => {
                globals.push(Global::read(code, &records.operands, strings)?);
            }
            Entry::Block(ATTRIBUTE_GROUP_BLOCK, block) => {
                attributes::read(block, &mut description)?
            }
            Entry::Block(METADATA_BLOCK, block) if may_annotate_kernels => {
                annotations::mark_kernels(block, &mut globals)?;
            }
            Entry::Block(THIN_SUMMARY_BLOCK, _) => description.thin = true,
            Entry::Block(BLOCK_INFO_BLOCK, block) if strings.is_none() => {
                info = BlockInfo::read(block)?;
            }
            Entry::Block(VALUE_NAMES_BLOCK, block) if strings.is_none() => {
                global::read_names(info.apply(VALUE_NAMES_BLOCK, block), &mut globals)?;
            }
            _ => {}
        }
    }
    for global in &globals {
        let Some(symbol) = global.symbol(&preamble.sections) else {
            continue;
        };
        if symbol.kind == SymbolKind::Kernel && symbol.is_defined() {
            description.kernels.push(symbol.name);
        }
        if global.is_shared_memory {
            description.shared.push(symbol.name);
        }
        description.symbols.push(symbol);
    }
    Ok(description)
}
