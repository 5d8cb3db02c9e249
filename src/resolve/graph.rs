//! The functions and variables of all modules, joined by the symbol table.

use crate::base::graph::reachable;
use crate::base::ids::{GlobalId, ModuleId, NodeId};
use crate::load::summary::{Global, Summary, Usage};
use foldhash::{HashMap, HashSet};

/// What stays in the image beyond what each module retains.
#[derive(Clone, Copy)]
pub struct Retention<'a> {
    pub roots: &'a [&'a [u8]],
    /// Code that we cannot see may refer to anything.
    pub everything: bool,
}

pub struct Node<'a> {
    pub module: ModuleId,
    pub id: GlobalId,
    pub global: Global<'a>,
    /// It is bitcode, and so can still be inlined, copied or dropped.
    pub is_bitcode: bool,
    /// What it refers to, as the symbol table binds the names.
    pub edges: Vec<(NodeId, Usage)>,
    /// The node that its name stands for: itself, unless another module's definition prevails.
    pub binding: NodeId,
    pub is_live: bool,
    /// Something other than bitcode needs it by its name.
    pub is_wanted: bool,
    /// It is wanted, or a module retains it.
    pub is_root: bool,
}

#[derive(Default)]
pub struct Graph<'a> {
    pub nodes: Vec<Node<'a>>,
    definitions: HashMap<&'a [u8], NodeId>,
    firsts: HashMap<ModuleId, usize>,
}

impl<'a> Graph<'a> {
    /// `modules` are those of the link, each with whether it is bitcode.
    pub fn new(
        modules: Vec<(ModuleId, bool, Summary<'a>)>,
        prevails: impl Fn(ModuleId, &[u8]) -> bool,
        retention: Retention,
    ) -> Self {
        let mut graph = Self {
            nodes: Vec::new(),
            definitions: HashMap::default(),
            firsts: HashMap::default(),
        };
        for (module, is_bitcode, summary) in modules {
            graph.firsts.insert(module, graph.nodes.len());
            for (index, global) in summary.globals.into_iter().enumerate() {
                let binding = NodeId::new(graph.nodes.len());
                if global.is_defined && !global.is_local && prevails(module, global.name) {
                    graph.definitions.insert(global.name, binding);
                }
                graph.nodes.push(Node {
                    module,
                    id: GlobalId::new(index),
                    global,
                    is_bitcode,
                    edges: Vec::new(),
                    binding,
                    is_live: false,
                    is_wanted: false,
                    is_root: false,
                });
            }
        }
        graph.bind();
        graph.mark_live(retention);
        graph
    }

    /// The definition of a global name that prevails.
    pub fn definition(&self, name: &[u8]) -> Option<NodeId> {
        self.definitions.get(name).copied()
    }

    pub fn node_of(&self, module: ModuleId, global: GlobalId) -> NodeId {
        NodeId::new(self.firsts[&module] + global.index())
    }

    pub fn successors(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.nodes[node].edges.iter().map(|(target, _)| *target)
    }

    /// Whether `module`'s definition of `name` prevails, and can be reached.
    pub fn is_live(&self, module: ModuleId, name: &[u8]) -> bool {
        let node = self.definition(name).map(|node| &self.nodes[node]);
        node.is_some_and(|node| node.module == module && node.is_live)
    }

    /// What live code does more to than load from: its address goes somewhere, or it may be written.
    pub fn exposed(&self) -> HashSet<NodeId> {
        let live = self.nodes.iter().filter(|node| node.is_live);
        let edges = live.flat_map(|node| &node.edges);
        let exposing = edges.filter(|(_, usage)| *usage != Usage::Load);
        exposing.map(|(target, _)| *target).collect()
    }

    pub fn is_wanted(&self, name: &[u8]) -> bool {
        self.definition(name)
            .is_some_and(|node| self.nodes[node].is_wanted)
    }

    fn bind(&mut self) {
        for node in self.nodes.iter_mut().filter(|node| !node.global.is_local) {
            if let Some(winner) = self.definitions.get(node.global.name) {
                node.binding = *winner;
            }
        }
        for index in 0..self.nodes.len() {
            let node = &self.nodes[index];
            let mut edges = Vec::with_capacity(node.global.references.len());
            for reference in &node.global.references {
                let own = self.node_of(node.module, reference.global);
                let named = &self.nodes[own];
                edges.push((named.binding, reference.usage));
                // Compiled code may stay bound to a definition in its own file that has lost.
                if !node.is_bitcode && named.global.is_defined && named.binding != own {
                    edges.push((own, reference.usage));
                }
            }
            self.nodes[index].edges = edges;
        }
    }

    fn mark_live(&mut self, retention: Retention) {
        let mut wanted: Vec<NodeId> = retention
            .roots
            .iter()
            .filter_map(|root| self.definition(root))
            .collect();
        if retention.everything {
            wanted.extend(self.definitions.values());
        }
        let mut roots = wanted.clone();
        for (id, node) in NodeId::each(&self.nodes).filter(|(_, node)| node.global.is_retained) {
            roots.push(node.binding);
            if !node.is_bitcode {
                roots.push(id);
                wanted.push(node.binding);
            }
        }
        for id in &roots {
            self.nodes[*id].is_root = true;
        }
        for id in reachable(roots, |node| self.successors(*node)) {
            self.nodes[id].is_live = true;
            if !self.nodes[id].is_bitcode {
                wanted.extend(self.successors(id));
            }
        }
        for id in wanted {
            self.nodes[id].is_wanted = true;
            self.nodes[id].is_root = true;
        }
    }
}
