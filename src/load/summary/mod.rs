//! A module's functions and variables, with what each refers to.

mod bitcode;
mod lto_ir;

use super::Module;
use crate::base::error::{InputContext, Result};
use crate::base::ids::GlobalId;
use crate::format::cubin::Cubin;
use crate::format::ptx::{self, ItemKind};
use crate::format::{Format, Parsed, SymbolKind};

#[derive(Debug, Default)]
pub struct Summary<'a> {
    pub globals: Vec<Global<'a>>,
}

#[derive(Clone, Debug)]
pub struct Global<'a> {
    pub name: &'a [u8],
    pub kind: SymbolKind,
    pub is_local: bool,
    pub is_defined: bool,
    /// The image needs it even if nothing refers to it.
    pub is_retained: bool,
    pub calls_indirectly: bool,
    pub references: Vec<Reference>,
    pub traits: Traits,
}

/// What decides whether bitcode can be copied or moved. Nothing is known of other code.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    /// About how many instructions it has, or would cost as much to compile.
    pub weight: usize,
    /// A function that is unlikely to be inlined.
    pub is_out_of_line: bool,
    /// A function that is never inlined, and neither takes nor returns anything, as those that a
    /// kernel chooses among. Its callers have nothing to tell the optimiser.
    pub is_entry_of_table: bool,
    pub is_alias: bool,
    pub is_shared_memory: bool,
    pub is_constant: bool,
    pub is_externally_initialised: bool,
    /// No program may depend on its address.
    pub has_unnamed_address: bool,
    /// Another definition may take its place.
    pub is_interposable: bool,
    /// A texture, surface or managed variable, which a declaration cannot stand for.
    pub is_handle: bool,
    /// It is defined elsewhere, and has a body all the same.
    pub has_borrowed_body: bool,
    /// The module does not declare it. Assembly may name it, or LLVM may add calls of it.
    pub is_implied: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub global: GlobalId,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    /// A function is called, and its address goes nowhere that outlasts the kernel.
    Call,
    /// A variable is read, and its address goes nowhere.
    Load,
    /// Inline assembly has its name.
    Named,
    /// Anything else.
    Address,
}

impl Summary<'static> {
    /// What can be told without running a tool. With `keeps_dead_code`, as in a debug link, the
    /// final linker drops no function.
    pub fn read(module: &Module, keeps_dead_code: bool) -> Result<Self> {
        let globals = match module.format {
            Format::Cubin => of_cubin(module.bytes, keeps_dead_code),
            Format::Ptx => of_ptx(module, keeps_dead_code),
            _ => Ok(of_symbols(module)),
        };
        Ok(Self {
            globals: globals.in_file(module.name())?,
        })
    }
}

/// `mentioned` includes `called`.
fn references<T: Copy + PartialEq>(
    mentioned: &[T],
    called: &[T],
    index: fn(T) -> usize,
) -> Vec<Reference> {
    let reference = |target: &T| Reference {
        global: GlobalId::new(index(*target)),
        usage: if called.contains(target) {
            Usage::Call
        } else {
            Usage::Address
        },
    };
    mentioned.iter().map(reference).collect()
}

/// nvlink keeps a function whose address is taken anywhere, and wants every variable.
fn of_cubin(bytes: &'static [u8], keeps_dead_code: bool) -> Parsed<Vec<Global<'static>>> {
    let mut globals = Vec::new();
    for node in Cubin::parse(bytes)?.graph()?.nodes {
        let kind = node.kind.unwrap_or(SymbolKind::Function);
        globals.push(Global {
            name: node.name,
            kind,
            is_local: node.local,
            is_defined: node.defined,
            is_retained: kind != SymbolKind::Function || node.address_taken || keeps_dead_code,
            calls_indirectly: node.calls_indirectly,
            references: references(&node.mentions, &node.calls, |index| index),
            traits: Traits::default(),
        });
    }
    Ok(globals)
}

fn of_ptx(module: &Module, keeps_dead_code: bool) -> Parsed<Vec<Global<'static>>> {
    let graph = ptx::Graph::parse(&[module.bytes])?;
    // Otherwise dead functions never get as far as the final linker.
    let stays_whole = graph.indivisible || module.registration().is_some();
    let mut globals = Vec::new();
    for entity in &graph.entities {
        let is_function = matches!(entity.item.kind, ItemKind::Function | ItemKind::Alias);
        let is_kept_whole = stays_whole && (entity.address_taken || keeps_dead_code);
        globals.push(Global {
            name: entity.item.name,
            kind: entity.item.symbol_kind().unwrap_or(SymbolKind::Variable),
            is_local: entity.is_local(),
            is_defined: entity.item.defined,
            is_retained: !is_function || is_kept_whole,
            calls_indirectly: entity.calls_indirectly,
            references: references(&entity.uses, &entity.calls, ptx::EntityId::index),
            traits: Traits::default(),
        });
    }
    Ok(globals)
}

/// Of code that we cannot see into, every symbol counts as reached.
fn of_symbols(module: &Module) -> Vec<Global<'static>> {
    let global = |symbol: &crate::format::Symbol<'static>| Global {
        name: symbol.name,
        kind: symbol.kind,
        is_local: false,
        is_defined: symbol.is_defined(),
        is_retained: true,
        calls_indirectly: true,
        references: Vec::new(),
        traits: Traits::default(),
    };
    module.symbols.iter().map(global).collect()
}
