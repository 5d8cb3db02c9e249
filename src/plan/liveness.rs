//! Finds the functions that can run, across cubins and PTX, so that no other is compiled.
//!
//! Bitcode is opaque here: all that it refers to counts as reached, and LLVM prunes inside it.

use crate::base::error::{InputContext, Result};
use crate::base::graph::reachable;
use crate::exec::Slots;
use crate::format::cubin::Cubin;
use crate::format::ptx::{Graph, ItemKind};
use crate::format::{Format, Parsed, SymbolKind};
use crate::load::Module;
use crate::resolve::Selection;
use foldhash::{HashMap, HashSet};

#[derive(Default)]
pub struct Liveness {
    pub live: HashSet<&'static [u8]>,
    /// The names that something other than bitcode reaches.
    pub wanted_from_bitcode: HashSet<&'static [u8]>,
    /// Some code cannot be read, and may refer to anything.
    pub is_blind: bool,
}

struct Node {
    /// `None` if it is local.
    name: Option<&'static [u8]>,
    is_root: bool,
    uses: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Name(&'static [u8]),
    Node(usize, usize),
}

fn nodes(object: &Module) -> Parsed<Vec<Node>> {
    Ok(match object.format {
        Format::Cubin => {
            // nvlink keeps a function whose address is taken anywhere, and wants every variable.
            let node = |node: crate::format::cubin::Node<'static>| Node {
                name: (!node.local).then_some(node.name),
                is_root: node.address_taken
                    || matches!(node.kind, Some(SymbolKind::Kernel | SymbolKind::Variable)),
                uses: node.mentions,
            };
            Cubin::parse(object.bytes)?
                .graph()?
                .nodes
                .into_iter()
                .map(node)
                .collect()
        }
        Format::Ptx => {
            let program = Graph::parse(&[object.bytes])?;
            let stays_whole = program.indivisible || object.registration().is_some();
            let node = |entity: crate::format::ptx::Entity<'static>| Node {
                name: (!entity.is_local()).then_some(entity.item.name),
                is_root: !matches!(entity.item.kind, ItemKind::Function | ItemKind::Alias)
                    || (stays_whole && entity.address_taken),
                uses: entity.uses.iter().map(|used| used.index()).collect(),
            };
            program.entities.into_iter().map(node).collect()
        }
        _ => Vec::new(),
    })
}

impl Liveness {
    pub fn new(selection: &Selection, jobs: &Slots) -> Result<Self> {
        let objects: Vec<&Module> = selection.chosen().map(|(_, object)| object).collect();
        let bytes = objects
            .iter()
            .filter(|object| !object.is_bitcode())
            .map(|object| object.bytes.len())
            .sum();
        let graphs = jobs
            .compute(&objects, bytes, |object| {
                nodes(object).in_file(object.name())
            })
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        let all_nodes = || {
            graphs.iter().enumerate().flat_map(|(graph, nodes)| {
                nodes
                    .iter()
                    .enumerate()
                    .map(move |(at, node)| (Place::Node(graph, at), node))
            })
        };
        // A name leads to all its definitions, since nvlink may take any weak one.
        let mut bearers: HashMap<&[u8], Vec<Place>> = HashMap::default();
        for (place, node) in all_nodes().filter(|(_, node)| !node.uses.is_empty()) {
            bearers
                .entry(node.name.unwrap_or_default())
                .or_default()
                .push(place);
        }
        let roots = all_nodes()
            .filter(|(_, node)| node.is_root)
            .map(|(place, _)| place);
        let from_bitcode: Vec<&[u8]> = objects
            .iter()
            .filter(|object| object.is_bitcode())
            .flat_map(|object| &object.symbols)
            .map(|symbol| symbol.name)
            .collect();
        let mut wanted_from_bitcode: HashSet<_> = selection.roots.iter().copied().collect();
        let named = selection
            .roots
            .iter()
            .chain(&from_bitcode)
            .map(|name| Place::Name(name));
        let reached = reachable(roots.chain(named), |place| match *place {
            Place::Name(name) => bearers.get(name).cloned().unwrap_or_default(),
            Place::Node(graph, at) => {
                let (nodes, node) = (&graphs[graph], &graphs[graph][at]);
                wanted_from_bitcode.extend(
                    node.uses
                        .iter()
                        .filter_map(|used| nodes[*used].name)
                        .chain(node.name.filter(|_| node.is_root)),
                );
                let place_of = |used: &usize| {
                    nodes[*used]
                        .name
                        .map_or(Place::Node(graph, *used), Place::Name)
                };
                node.uses
                    .iter()
                    .map(place_of)
                    .chain(node.name.map(Place::Name))
                    .collect()
            }
        });
        let mut live: HashSet<_> = reached
            .into_iter()
            .filter_map(|place| {
                if let Place::Name(name) = place {
                    Some(name)
                } else {
                    None
                }
            })
            .collect();
        let is_blind = selection.options.relocatable
            || objects
                .iter()
                .any(|object| object.format == Format::NvidiaLto);
        if is_blind {
            live.extend(
                objects
                    .iter()
                    .flat_map(|object| &object.symbols)
                    .map(|symbol| symbol.name),
            );
        }
        Ok(Self {
            live,
            wanted_from_bitcode,
            is_blind,
        })
    }
}
