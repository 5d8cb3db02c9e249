//! The functions and variables of a cubin: who refers to whom, and what each needs.

use super::{attributes, is_kernel};
use crate::format::elf::Elf;
use crate::format::{Parsed, SymbolKind};
use foldhash::HashMap;
use object::read::elf::{SectionHeader, Sym};
use object::{LittleEndian as Le, elf};

const FRAME_SIZE: u8 = 0x11;
const MIN_STACK_SIZE: u8 = 0x12;
const REGISTER_COUNT: u8 = 0x2f;
const CUDA_VARIABLE: u8 = 13;

// `.nv.callgraph` is a list of pairs, cut into parts by these markers.
const CALLS: i32 = -1;
const ADDRESS_TAKEN: i32 = -2;
const INDIRECT_CALLS: i32 = -3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Space {
    #[default]
    Global,
    Shared,
    Constant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StackSize {
    Bytes(u32),
    /// Recursion or an indirect call hides it, or the cubin is not linked yet.
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default)]
pub struct Node<'a> {
    pub name: &'a [u8],
    /// `None` for sections and other symbols that are neither code nor data.
    pub kind: Option<SymbolKind>,
    pub defined: bool,
    pub local: bool,
    pub size: u64,
    /// Where it starts in its section.
    pub offset: u64,
    pub space: Space,
    /// The nodes that this function calls.
    pub calls: Vec<usize>,
    /// The nodes that this function's code mentions in any way.
    pub mentions: Vec<usize>,
    pub address_taken: bool,
    pub calls_indirectly: bool,
    pub registers: u32,
    pub frame_size: u32,
    pub stack_size: StackSize,
    pub shared_size: u64,
    pub parameter_bank_size: u64,
    /// ptxas's spelling, such as `#ill`: the result, then the parameters.
    pub prototype: Option<&'a [u8]>,
}

/// Nodes are numbered as the symbol table is.
pub struct Graph<'a> {
    pub nodes: Vec<Node<'a>>,
}

fn pairs(bytes: &[u8]) -> impl Iterator<Item = (usize, i32)> {
    bytes
        .as_chunks::<8>()
        .0
        .iter()
        .map(|pair| u64::from_le_bytes(*pair))
        .map(|pair| (pair as u32 as usize, (pair >> 32) as i32))
}

/// Where `.nv.callgraph` says that a symbol's address is taken, and which symbol's.
pub(super) fn address_taken_records(section: &[u8]) -> impl Iterator<Item = (usize, usize)> {
    let mut part = 0;
    let records = pairs(section).enumerate();
    records.filter_map(move |(number, (symbol, value))| {
        if symbol == 0 {
            part = value;
        }
        (symbol != 0 && part == ADDRESS_TAKEN).then_some((8 * number, symbol))
    })
}

impl<'a> Graph<'a> {
    pub(super) fn read(file: &Elf<'a>) -> Parsed<Self> {
        let table = file.symbol_table()?;
        let mut nodes = Vec::with_capacity(table.len());
        // An alias shares its target's section.
        let mut functions_in = vec![Vec::new(); file.table.len()];
        let mut section_symbols = Vec::new();
        for (index, symbol) in table.enumerate() {
            let kind = match symbol.st_type() {
                elf::STT_FUNC if is_kernel(symbol) => Some(SymbolKind::Kernel),
                elf::STT_FUNC => Some(SymbolKind::Function),
                other => (other == elf::STT_OBJECT || other.0 == CUDA_VARIABLE)
                    .then_some(SymbolKind::Variable),
            };
            let section = table
                .symbol_section(Le, symbol, index)?
                .map(|section| section.0);
            match (
                symbol.st_type(),
                section.filter(|section| *section < functions_in.len()),
            ) {
                (elf::STT_FUNC, Some(section)) => functions_in[section].push(index.0),
                (elf::STT_SECTION, Some(section)) => section_symbols.push((index.0, section)),
                _ => {}
            }
            let home = || {
                file.table
                    .section_name(Le, file.table.section(object::SectionIndex(section?)).ok()?)
                    .ok()
            };
            nodes.push(Node {
                name: table.symbol_name(Le, symbol)?,
                kind,
                defined: !symbol.is_undefined(Le),
                local: symbol.st_bind() == elf::STB_LOCAL,
                size: symbol.st_size(Le),
                offset: symbol.st_value(Le),
                space: match symbol.st_other().0 & 0xe0 {
                    0x40 => Space::Shared,
                    0x80 => Space::Constant,
                    // Linking clears those bits.
                    0 if kind == Some(SymbolKind::Variable) => match home().unwrap_or_default() {
                        name if name.starts_with(b".nv.constant") => Space::Constant,
                        name if name.starts_with(b".nv.shared") => Space::Shared,
                        _ => Space::Global,
                    },
                    _ => Space::Global,
                },
                ..Node::default()
            });
        }
        for (symbol, section) in section_symbols {
            nodes[symbol].mentions.clone_from(&functions_in[section]);
        }
        let mut graph = Self { nodes };
        graph.read_sections(file, &functions_in)?;
        graph.read_calls(file.section(".nv.callgraph")?);
        graph.read_resources(file.section(".nv.info")?);
        for (symbol, offset) in pairs(file.section(".nv.prototype")?) {
            if let Some(node) = graph.nodes.get_mut(symbol) {
                node.prototype = table.strings().get(offset as u32).ok();
            }
        }
        Ok(graph)
    }

    fn read_sections(&mut self, file: &Elf<'a>, functions_in: &[Vec<usize>]) -> Parsed<()> {
        for (name, section) in file.sections() {
            let owners = functions_in
                .get(section.sh_info(Le) as usize)
                .map_or(&[][..], Vec::as_slice);
            let mut mentioned = Vec::new();
            if let Some((entries, _)) = section.rel(Le, file.bytes)? {
                mentioned.extend(entries.iter().map(|entry| entry.r_sym(Le) as usize));
            } else if let Some((entries, _)) = section.rela(Le, file.bytes)? {
                mentioned.extend(entries.iter().map(|entry| entry.r_sym(Le, false) as usize));
            }
            mentioned.retain(|symbol| *symbol < self.nodes.len());
            let is_debug = || memchr::memmem::find(name, b"debug_").is_some();
            if owners.is_empty() && !mentioned.is_empty() && !is_debug() {
                mentioned
                    .iter()
                    .for_each(|symbol| self.nodes[*symbol].address_taken = true);
            }
            for owner in owners {
                let node = &mut self.nodes[*owner];
                node.mentions.extend(&mentioned);
                if name.starts_with(b".nv.shared.") {
                    node.shared_size = section.sh_size(Le);
                } else if name.starts_with(b".nv.constant0.") {
                    node.parameter_bank_size = section.sh_size(Le);
                }
            }
        }
        Ok(())
    }

    fn read_calls(&mut self, section: &[u8]) {
        let (mut part, count) = (0, self.nodes.len());
        for (symbol, value) in pairs(section) {
            match self.nodes.get_mut(symbol) {
                _ if symbol == 0 => part = value,
                Some(node) if part == CALLS && (value as usize) < count => {
                    node.calls.push(value as usize);
                    node.mentions.push(value as usize);
                }
                Some(node) if part == ADDRESS_TAKEN => node.address_taken = true,
                Some(node) if part == INDIRECT_CALLS => node.calls_indirectly = true,
                _ => {}
            }
        }
    }

    fn read_resources(&mut self, section: &[u8]) {
        for (attribute, value) in attributes(section) {
            let Some((symbol, amount)) = pairs(value).next() else {
                continue;
            };
            match (self.nodes.get_mut(symbol), attribute) {
                (Some(node), REGISTER_COUNT) => node.registers = amount as u32,
                (Some(node), FRAME_SIZE) => node.frame_size = amount as u32,
                (Some(node), MIN_STACK_SIZE) if amount >= 0 => {
                    node.stack_size = StackSize::Bytes(amount as u32)
                }
                _ => {}
            }
        }
    }

    pub fn find(&self, name: &[u8]) -> Option<usize> {
        self.nodes
            .iter()
            .position(|node| node.kind.is_some() && node.name == name)
    }

    pub fn defined(&self, kind: SymbolKind) -> impl Iterator<Item = &Node<'a>> {
        self.nodes
            .iter()
            .filter(move |node| node.defined && node.kind == Some(kind))
    }

    /// `start` and every function that it calls, however deeply.
    pub fn callees(&self, start: usize) -> impl Iterator<Item = &Node<'a>> {
        crate::base::graph::reachable([start], |node| self.nodes[*node].calls.iter().copied())
            .into_iter()
            .map(|node| &self.nodes[node])
    }
}

/// Far quicker than reading the whole graph.
pub(super) fn register_counts<'a>(file: &Elf<'a>) -> Parsed<HashMap<&'a [u8], u32>> {
    let table = file.symbol_table()?;
    let mut counts = HashMap::default();
    for (attribute, value) in attributes(file.section(".nv.info")?) {
        if attribute == REGISTER_COUNT
            && let Some((index, count)) = pairs(value).next()
        {
            let symbol = table.symbol(object::SymbolIndex(index))?;
            if !symbol.is_local() {
                counts.insert(table.symbol_name(Le, symbol)?, count as u32);
            }
        }
    }
    Ok(counts)
}
