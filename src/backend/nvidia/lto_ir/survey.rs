//! The graph of a program that has LTO-IR, and whether its other code lets that be divided.

use super::roots::Roots;
use crate::backend::Context;
use crate::base::ids::{ModuleId, NodeId};
use crate::format::cubin::is_driver_symbol;
use crate::format::{Binding, SymbolKind, demangle};
use crate::load::Module;
use crate::load::summary::{Global, Summary, Usage};
use crate::plan::slices::Undivided;
use crate::resolve::{Graph, Node, Program, Retention};
use foldhash::HashMap;

/// The inline functions and variables that both LTO-IR and other code define, each with the first
/// module of LTO-IR that does. libnvvm takes that one's, whichever prevails in the image.
type Contested = HashMap<&'static [u8], ModuleId>;

/// Its nodes of LTO-IR count as bitcode.
pub fn graph(context: Context) -> Result<Graph<'static>, Undivided> {
    let (program, roots) = (context.program, Roots::new(context));
    let contested = contested(program)?;
    let summarise = |(id, module): &(ModuleId, &Module)| {
        let summary = if module.is_opaque() {
            of_lto_ir(module, &roots)?
        } else {
            of_other_code(module, &contested)?
        };
        Ok((*id, module.is_opaque(), summary))
    };
    let modules: Vec<_> = program.chosen().collect();
    let bytes = modules.iter().map(|(_, it)| it.legible_code().len()).sum();
    let slots = &context.executor.session.slots;
    let summaries = slots.compute(&modules, bytes, summarise).into_iter();
    let graph = Graph::new(
        summaries.collect::<Result<_, Undivided>>()?,
        |module, name| match contested.get(name) {
            Some(first) => module == *first,
            None => program.symbols.prevails(module, name),
        },
        Retention {
            roots: &program.roots,
            everything: false,
        },
    );
    check_other_code(program, &graph)?;
    Ok(graph)
}

fn refuse<T>(name: &[u8], fact: &str) -> Result<T, Undivided> {
    Err(format!("{} {fact}", demangle(name)).into())
}

fn contested(program: &Program) -> Result<Contested, Undivided> {
    let (lto_ir, others): (Vec<_>, Vec<_>) = program.chosen().partition(|(_, it)| it.is_opaque());
    let others = others.iter().flat_map(|(_, module)| module.definitions());
    let others: HashMap<&[u8], Binding> = others.map(|it| (it.name, it.binding)).collect();
    let mut contested = Contested::default();
    for (id, module) in lto_ir {
        for symbol in module.definitions() {
            let Some(other) = others.get(symbol.name) else {
                continue;
            };
            let winner = program.symbols.definition(symbol.name);
            let bindings = [
                symbol.binding,
                *other,
                winner.map_or(*other, |it| it.binding),
            ];
            if bindings != [Binding::Weak; 3] {
                return refuse(symbol.name, "is defined both in LTO-IR and in other code");
            }
            // One that loses is simply not compiled.
            if symbol.kind != SymbolKind::Kernel {
                contested.entry(symbol.name).or_insert(id);
            }
        }
    }
    Ok(contested)
}

fn of_lto_ir(module: &Module, roots: &Roots) -> Result<Summary<'static>, Undivided> {
    let Some(mut summary) = Summary::of_lto_ir(module) else {
        let name = module.name();
        return Err(format!("{name} has debug information, textures or unusual assembly").into());
    };
    for global in &mut summary.globals {
        global.is_retained = roots.contains(global);
    }
    Ok(summary)
}

fn of_other_code(module: &Module, contested: &Contested) -> Result<Summary<'static>, Undivided> {
    let mut summary = Summary::read(module, false)?;
    let is_copy = |global: &&mut Global| global.is_defined && contested.contains_key(global.name);
    for global in summary.globals.iter_mut().filter(is_copy) {
        match global.kind {
            // It matters to the slices only if this code uses it.
            SymbolKind::Variable => global.is_retained = false,
            // The slices' copies are private, so this code is left with its own.
            _ => global.is_local = true,
        }
    }
    Ok(summary)
}

fn live_lto_ir<'a>(graph: &'a Graph<'static>) -> impl Iterator<Item = &'a Node<'static>> {
    let nodes = graph.nodes.iter();
    nodes.filter(|node| node.is_live && node.is_bitcode)
}

/// libcudadevrt is not among the modules, so its functions are undefined here.
pub fn is_partial(program: &Program, graph: &Graph<'static>) -> bool {
    let is_outside = |node: &Node| {
        let global = &node.global;
        global.kind == SymbolKind::Function && !global.is_defined && !is_driver_symbol(global.name)
    };
    program.chosen().any(|(_, module)| !module.is_opaque()) || live_lto_ir(graph).any(is_outside)
}

/// A slice's functions and shared memory are private to it, so other code must not need them.
fn check_other_code(program: &Program, graph: &Graph<'static>) -> Result<(), Undivided> {
    let is_partial = is_partial(program, graph);
    let takes_function = |(target, usage): &(NodeId, Usage)| {
        *usage == Usage::Address && graph.nodes[*target].global.kind == SymbolKind::Function
    };
    for node in live_lto_ir(graph) {
        let global = &node.global;
        if node.is_wanted && (global.kind == SymbolKind::Function || global.traits.is_shared_memory)
        {
            return refuse(global.name, "is needed outside the LTO-IR");
        }
        if is_partial && (global.calls_indirectly || node.edges.iter().any(takes_function)) {
            return refuse(
                global.name,
                "uses function pointers, and some code is not LTO-IR",
            );
        }
    }
    Ok(())
}
