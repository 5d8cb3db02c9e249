//! Decides what nvlink is told of each slice, so that it assumes nothing false of the others.
//!
//! `--kernels-used` makes it take some kernels for the whole program. It then folds a variable that
//! they only read, and drops their stores to one that they do not read, unless `--variables-used`
//! pins that variable.

use super::names::{is_literal, is_registered, is_vtable};
use super::survey;
use crate::backend::Context;
use crate::base::graph::reachable;
use crate::base::ids::{ModuleId, NodeId};
use crate::format::{SymbolKind, demangle};
use crate::plan::slices::{self, Grain, Slice, Undivided};
use crate::resolve::{Graph, Node, Program};
use foldhash::{HashMap, HashSet};

/// With fewer instructions, starting more tools costs about what dividing gains.
const LEAST_WEIGHT: usize = 8_000;

pub struct Division {
    pub graph: Graph<'static>,
    pub parts: Vec<Part>,
    /// The global and constant variables that the LTO-IR defines, but for literals.
    pub variables: HashMap<&'static [u8], Variable>,
    /// Some code that can run is not LTO-IR, and so nvlink would not compile a whole program.
    pub is_partial: bool,
    /// The user wants this many slices, whatever they cost.
    pub at_least: Option<usize>,
}

pub struct Variable {
    node: NodeId,
    /// The host, or code that is not LTO-IR, may use it.
    is_root: bool,
    is_registered: bool,
    /// The definition that prevails is in code that is not LTO-IR.
    pub is_foreign: bool,
    /// Code that can run does more than load from it.
    is_exposed: bool,
    /// The parts that reach it.
    users: Vec<usize>,
}

impl Variable {
    /// Whether a part may define it out of the others' sight.
    pub fn may_be_private_to(&self, part: usize) -> bool {
        self.users == [part] || !(self.is_root || self.is_exposed)
    }

    /// A part pins even what it does not seem to reach, since the PTX that the graph is made from
    /// may have lost a needless load. Folding one to a null pointer would delete the code around it.
    fn is_pinned_in(&self, part: usize) -> bool {
        self.is_registered && (self.is_root || !self.may_be_private_to(part))
    }
}

/// A slice, as a run of nvlink.
pub struct Part {
    pub slice: Slice,
    /// In command-line order, so that nvlink takes the first of several inline definitions.
    pub modules: Vec<ModuleId>,
    pub kernels: Vec<&'static [u8]>,
    pub pinned: Vec<&'static [u8]>,
    /// The variables that the image gets from it, whether or not its kernels use them.
    pub root_variables: Vec<&'static [u8]>,
}

impl Division {
    pub fn new(context: Context) -> Result<Self, Undivided> {
        let program = context.program;
        let mut graph = survey::graph(context)?;
        let mut variables = variables(program, &graph)?;
        for variable in variables.values() {
            let global = &mut graph.nodes[variable.node].global;
            // Every slice can declare it, and so it need not stay with its users.
            global.is_local = false;
            global.traits.is_handle = variable.is_exposed && !variable.is_registered;
        }
        let slices = divide(context, &graph)?;
        let reached: Vec<Vec<NodeId>> = slices.iter().map(|it| reach(&graph, it)).collect();
        for (number, nodes) in reached.iter().enumerate() {
            for id in nodes {
                let variable = variables.get_mut(graph.nodes[*id].global.name);
                if let Some(variable) = variable.filter(|variable| variable.node == *id) {
                    variable.users.push(number);
                }
            }
        }
        let planner = Planner::new(program, &graph, &variables);
        let parts = slices.into_iter().zip(reached).enumerate();
        let parts = parts.map(|(number, (slice, nodes))| planner.part(number, slice, &nodes));
        Ok(Self {
            parts: parts.collect(),
            is_partial: survey::is_partial(program, &graph),
            at_least: context.settings.lto.partitions,
            variables,
            graph,
        })
    }

    /// Whether the host may look a variable up by this name.
    pub fn is_registered(&self, name: &[u8]) -> bool {
        self.variables.get(name).is_some_and(|it| it.is_registered)
    }
}

fn variables(
    program: &Program,
    graph: &Graph<'static>,
) -> Result<HashMap<&'static [u8], Variable>, Undivided> {
    let exposed = graph.exposed();
    let mut variables = HashMap::default();
    let mut names = HashSet::default();
    for (id, node) in NodeId::each(&graph.nodes) {
        let global = &node.global;
        let is_data = global.kind == SymbolKind::Variable && !global.traits.is_shared_memory;
        let is_named = global.kind == SymbolKind::Kernel || is_data;
        if !is_named || !global.is_defined || node.binding != id {
            continue;
        }
        if global.is_local && (!node.is_bitcode || is_literal(global.name)) {
            continue;
        }
        // nvlink would rename one of them, and not alike in every slice.
        if !names.insert(global.name) {
            return Err(format!("several inputs have a {}", demangle(global.name)).into());
        }
        if is_data && node.is_bitcode {
            let variable = Variable {
                node: id,
                is_root: node.is_root,
                is_registered: is_registered(global.name, global.is_local),
                is_foreign: !global.is_local
                    && program
                        .definer(global.name)
                        .is_some_and(|it| !it.is_opaque()),
                is_exposed: exposed.contains(&id) && !is_vtable(global.name),
                users: Vec::new(),
            };
            if variable.is_root && !variable.is_registered {
                return Err(
                    format!("{} is needed outside the LTO-IR", demangle(global.name)).into(),
                );
            }
            variables.insert(global.name, variable);
        }
    }
    Ok(variables)
}

fn divide(context: Context, graph: &Graph<'static>) -> Result<Vec<Slice>, Undivided> {
    let at_least = context.settings.lto.partitions;
    let grain = Grain {
        at_least,
        ..Grain::default()
    };
    let mut slices = slices::divide(graph, grain, &HashSet::default());
    // A variable that only code needs is taken from the slice of that code.
    slices.retain(|slice| slice.roots.iter().any(|root| graph.nodes[*root].is_root));
    let is_kernel = |root: &&NodeId| graph.nodes[**root].global.kind == SymbolKind::Kernel;
    let roots = slices.iter().flat_map(|slice| &slice.roots);
    let weight: usize = slices.iter().map(|slice| slice.weight).sum();
    // The kernels of one slice can still be assembled apart.
    match roots.filter(is_kernel).count() {
        0 => Err("it has no kernel".into()),
        1.. if at_least.is_some() => Ok(slices),
        1 => Err("it has one kernel".into()),
        _ if weight < LEAST_WEIGHT => Err("it has too little code".into()),
        _ => Ok(slices),
    }
}

/// The definitions in LTO-IR that a slice leads to.
fn reach(graph: &Graph, slice: &Slice) -> Vec<NodeId> {
    let roots = slice.roots.iter().copied();
    let roots = roots.filter(|root| graph.nodes[*root].is_root);
    let mut nodes = reachable(roots, |node| graph.successors(*node));
    nodes.retain(|node| graph.nodes[*node].is_bitcode && graph.nodes[*node].global.is_defined);
    nodes
}

struct Planner<'a> {
    program: &'a Program<'a>,
    graph: &'a Graph<'static>,
    variables: &'a HashMap<&'static [u8], Variable>,
    /// For each module, the variables that it has a definition of, prevailing or not.
    defined: HashMap<ModuleId, Vec<&'static [u8]>>,
    /// The smallest module that has each set of recorded options.
    examples: Vec<ModuleId>,
}

impl<'a> Planner<'a> {
    fn new(
        program: &'a Program,
        graph: &'a Graph<'static>,
        variables: &'a HashMap<&'static [u8], Variable>,
    ) -> Self {
        let mut defined: HashMap<ModuleId, Vec<&[u8]>> = HashMap::default();
        for node in graph.nodes.iter().filter(|node| node.global.is_defined) {
            if variables.contains_key(node.global.name) {
                defined
                    .entry(node.module)
                    .or_default()
                    .push(node.global.name);
            }
        }
        let mut examples: Vec<_> = program.chosen().filter(|(_, it)| it.is_opaque()).collect();
        examples.sort_by_key(|(_, module)| (module.recorded_options(), module.bytes.len()));
        examples.dedup_by_key(|(_, module)| module.recorded_options());
        Self {
            program,
            graph,
            variables,
            defined,
            examples: examples.into_iter().map(|(id, _)| id).collect(),
        }
    }

    fn part(&self, number: usize, slice: Slice, reached: &[NodeId]) -> Part {
        let nodes = || reached.iter().map(|node| &self.graph.nodes[*node]);
        let names = |is_wanted: fn(&Node) -> bool| {
            let wanted = nodes().filter(|node| is_wanted(node));
            sorted(wanted.map(|node| node.global.name).collect())
        };
        let modules = self.with_all_options(sorted(nodes().map(|node| node.module).collect()));
        let defined = modules.iter().filter_map(|module| self.defined.get(module));
        let defined = defined.flatten().copied();
        let pinned = defined.filter(|name| self.variables[name].is_pinned_in(number));
        Part {
            slice,
            kernels: names(|node| node.global.kind == SymbolKind::Kernel),
            root_variables: names(|node| node.global.kind == SymbolKind::Variable && node.is_root),
            pinned: sorted(pinned.collect()),
            modules,
        }
    }

    /// nvlink merges the options of all its inputs, or refuses them. So each run has to see them all.
    fn with_all_options(&self, mut modules: Vec<ModuleId>) -> Vec<ModuleId> {
        let recorded = |id: &ModuleId| self.program.module(*id).recorded_options();
        let present: HashSet<&[u8]> = modules.iter().map(recorded).collect();
        let missing = self.examples.iter();
        modules.extend(missing.filter(|example| !present.contains(recorded(example))));
        sorted(modules)
    }
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items.dedup();
    items
}
