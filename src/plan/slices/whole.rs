//! When bitcode is better, or has to be, optimised as one module.

use crate::base::error::Result;
use crate::base::graph::reachable;
use crate::base::ids::{ModuleId, NodeId};
use crate::format::llvm_ir::Listing;
use crate::format::{Binding, SymbolKind, demangle};
use crate::resolve::{Graph, Program};

/// The reason why a program is not divided.
#[derive(Clone, Debug)]
pub struct Undivided(pub String);

impl<T: std::fmt::Display> From<T> for Undivided {
    fn from(reason: T) -> Self {
        Self(reason.to_string())
    }
}

impl Undivided {
    /// Fails with the reason of the first rule that applies.
    pub fn if_any<'a>(rules: impl IntoIterator<Item = (bool, &'a str)>) -> Result<(), Self> {
        match rules.into_iter().find(|(applies, _)| *applies) {
            Some((_, reason)) => Err(reason.into()),
            None => Ok(()),
        }
    }
}

/// Summarising pays from this many kernels, in modules of this many bytes in all.
const ENOUGH: [(usize, usize); 2] = [(4, 12 << 10), (2, 48 << 10)];
/// A summary reads all of a library, where one module's optimisation reads only what is called.
const SMALL_LIBRARIES: usize = 2 << 20;
const LIBRARY_BYTES_PER_KERNEL_BYTE: usize = 16;
const KERNELS_WORTH_ANY_LIBRARY: usize = 32;
/// Objects of this many bytes have functions that are worth dividing, behind however few kernels.
const ENOUGH_FOR_FUNCTIONS: usize = 256 << 10;
/// In one module, LLVM copies a table for each of its weak references that becomes null.
const MANY_WEAK_REFERENCES: usize = 2_000;

/// Judges by sizes, before any module is summarised.
pub fn check_worth(program: &Program, divides_functions: bool) -> Result<Result<(), Undivided>> {
    let modules = program.bitcode().map(|(_, module)| module);
    let objects = modules.filter(|module| !module.entry.is_optional());
    let object_bytes: usize = objects.map(|module| module.bytes.len()).sum();
    if divides_functions && object_bytes >= ENOUGH_FOR_FUNCTIONS {
        return Ok(Ok(()));
    }
    let symbols = program.bitcode().flat_map(|(_, module)| &module.symbols);
    let mut weak = symbols.filter(|symbol| symbol.binding == Binding::WeakUndefined);
    if weak.nth(MANY_WEAK_REFERENCES).is_some() {
        return Ok(Ok(()));
    }
    let (mut kernels, mut kernel_bytes, mut library_bytes) = (0, 0, 0);
    for (_, module) in program.bitcode() {
        let count = module.kernels()?.len();
        kernels += count;
        if count > 0 {
            kernel_bytes += module.bytes.len();
        } else {
            library_bytes += module.bytes.len();
        }
    }
    if !ENOUGH
        .iter()
        .any(|(count, bytes)| kernels >= *count && kernel_bytes >= *bytes)
    {
        return Ok(Err("it has too few kernels, or too little code".into()));
    }
    let affordable = SMALL_LIBRARIES + LIBRARY_BYTES_PER_KERNEL_BYTE * kernel_bytes;
    if library_bytes > affordable && kernels < KERNELS_WORTH_ANY_LIBRARY {
        return Ok(Err("its few kernels are small beside its libraries".into()));
    }
    Ok(Ok(()))
}

/// Whole-program devirtualisation and virtual function elimination follow these.
const TYPE_TESTS: [&[u8]; 3] = [
    b"llvm.type.test",
    b"llvm.public.type.test",
    b"llvm.type.checked.load",
];

pub fn check_listings(
    program: &Program,
    listings: &[(ModuleId, Listing)],
) -> Result<(), Undivided> {
    let name = |id: &ModuleId| program.module(*id).name();
    for (id, listing) in listings {
        let mut names = listing.globals.iter().map(|global| global.name);
        if names.any(|name| TYPE_TESTS.iter().any(|test| name.starts_with(test))) {
            return Err(format!(
                "{} was compiled for whole-program devirtualisation",
                name(id)
            )
            .into());
        }
    }
    let mut stated = listings
        .iter()
        .filter(|(_, listing)| !listing.data_layout.is_empty());
    if let Some((_, first)) = stated.next()
        && let Some((id, _)) =
            stated.find(|(_, other)| other.has_short_pointers() != first.has_short_pointers())
    {
        return Err(format!("{} has pointers of another size", name(id)).into());
    }
    // Bitcode does not state a common's size, so the symbol table cannot choose the largest.
    match program
        .overridden()
        .find(|(_, symbol)| symbol.binding == Binding::Common)
    {
        Some((_, symbol)) => {
            Err(format!("several inputs have common {}", demangle(symbol.name)).into())
        }
        None => Ok(()),
    }
}

pub fn check_graph(graph: &Graph, late_roots: &[&[u8]]) -> Result<(), Undivided> {
    for (id, node) in NodeId::each(&graph.nodes).filter(|(_, node)| node.is_live) {
        let (traits, name) = (&node.global.traits, || demangle(node.global.name));
        if traits.has_borrowed_body {
            return Err(format!("{} exists only to be inlined", name()).into());
        }
        let is_own_function = |target: NodeId| {
            let target = &graph.nodes[target];
            target.module == node.module && target.global.kind == SymbolKind::Function
        };
        if traits.is_alias && !graph.successors(id).all(is_own_function) {
            return Err(format!("alias {} is not of a function that prevails", name()).into());
        }
    }
    // Any slice may come to call these, and would not share its own shared memory with them.
    let late = late_roots.iter().filter_map(|name| graph.definition(name));
    let reached = reachable(late, |node| graph.successors(*node)).into_iter();
    match reached
        .map(|node| &graph.nodes[node].global)
        .find(|global| global.traits.is_shared_memory)
    {
        Some(variable) => {
            Err(format!("generated calls reach shared {}", demangle(variable.name)).into())
        }
        None => Ok(()),
    }
}
