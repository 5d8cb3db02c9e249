//! Cuts large functions out of a group that has few kernels, and much code behind a table.
//!
//! What remains is the trunk, and the functions go into leaves. Each leaf has private copies of
//! what it calls, so calls between the slices of such a family lead only from trunk to leaf.

use super::groups::{self, Group, is_own_function};
use super::{Grain, Part};
use crate::base::graph::{batch, reachable};
use crate::base::ids::NodeId;
use crate::load::summary::Usage;
use crate::resolve::Graph;
use foldhash::{HashMap, HashSet};

/// With its callees, a function of less weight might have been inlined, and stays in the trunk.
const LIGHTEST_CUT: usize = 1_000;
/// A leaf takes two jobs to compile. Lighter functions share one.
const LEAF_WEIGHT: usize = 3_000;

/// Adds the leaves of each group that has some.
pub fn cut(graph: &Graph, groups: &mut Vec<Group>, grain: Grain) {
    let cutter = Cutter::new(graph, groups, grain);
    let mut leaves = Vec::new();
    for trunk in groups.iter_mut() {
        let batches = cutter.leaves(&trunk.roots);
        if !batches.is_empty() {
            trunk.part = Part::Trunk;
        }
        leaves.extend(batches.into_iter().map(|roots| Group {
            part: Part::Leaf {
                trunk: trunk.roots[0],
            },
            ..Group::new(roots)
        }));
    }
    groups.extend(leaves);
}

/// All that some roots reach, short of the functions that have been cut from them.
pub fn reach(graph: &Graph, roots: &[NodeId], is_cut: impl Fn(NodeId) -> bool) -> Vec<NodeId> {
    reachable(roots.iter().copied(), |node| {
        let goes_on = !is_cut(*node);
        graph.successors(*node).take_while(move |_| goes_on)
    })
}

struct Cutter<'a> {
    graph: &'a Graph<'a>,
    is_finest: bool,
    /// The functions that may be the roots of leaves, if what they reach allows.
    candidates: HashSet<NodeId>,
    /// What only a trunk can have.
    pinned: HashSet<NodeId>,
}

impl<'a> Cutter<'a> {
    fn new(graph: &'a Graph, groups: &[Group], grain: Grain) -> Self {
        let mut reachers = vec![0_usize; graph.nodes.len()];
        for group in groups {
            for node in reach(graph, &group.roots, |_| false) {
                reachers[node] += 1;
            }
        }
        let mut pinned = groups::unique_nodes(graph);
        let (mut candidates, mut bound) = (HashSet::default(), HashSet::default());
        for (id, node) in NodeId::each(&graph.nodes).filter(|(_, node)| node.is_live) {
            if node.global.traits.is_entry_of_table {
                candidates.insert(id);
            }
            for (target, usage) in &node.edges {
                if !is_own_function(&graph.nodes[*target]) {
                    continue;
                }
                // An alias needs a definition, and constructors may be run at link time.
                if node.global.traits.is_alias || node.global.name.starts_with(b"llvm.") {
                    bound.insert(*target);
                }
                if *usage != Usage::Call {
                    candidates.insert(*target);
                    // A function has one address, and the trunk knows them all.
                    pinned.insert(id);
                }
            }
        }
        candidates.retain(|id| {
            let node = &graph.nodes[*id];
            let is_free = !node.is_root && !node.global.traits.is_alias && !bound.contains(id);
            is_own_function(node) && is_free && reachers[*id] == 1
        });
        Self {
            graph,
            is_finest: grain.at_least.is_some(),
            candidates,
            pinned,
        }
    }

    /// The roots of each leaf of one trunk.
    fn leaves(&self, trunk: &[NodeId]) -> Vec<Vec<NodeId>> {
        let graph = self.graph;
        let mut closures = self.closures(trunk);
        if !self.is_finest {
            self.drop_costly(trunk, &mut closures);
        }
        let mut roots = reach(graph, trunk, |node| closures.contains_key(&node));
        roots.retain(|node| closures.contains_key(node));
        roots.sort_unstable();
        if self.is_finest {
            return roots.into_iter().map(|root| vec![root]).collect();
        }
        let weight = |at: usize| groups::weight(graph, &closures[&roots[at]]);
        let alone = (0..roots.len()).map(|at| vec![at]).collect();
        let name = |at: usize| graph.nodes[roots[at]].global.name;
        let batches = batch(alone, LEAF_WEIGHT, weight, name);
        if batches.len() < 2 {
            return Vec::new();
        }
        let nodes = |batch: Vec<usize>| batch.into_iter().map(|at| roots[at]).collect();
        batches.into_iter().map(nodes).collect()
    }

    /// The nearest functions that can be cut, each with all that it reaches.
    fn closures(&self, trunk: &[NodeId]) -> HashMap<NodeId, Vec<NodeId>> {
        let mut closures = HashMap::default();
        reachable(trunk.iter().copied(), |node| {
            if let Some(closure) = self.closure(*node) {
                closures.insert(*node, closure);
                return Vec::new();
            }
            self.graph.successors(*node).collect()
        });
        closures
    }

    fn closure(&self, function: NodeId) -> Option<Vec<NodeId>> {
        if !self.candidates.contains(&function) {
            return None;
        }
        let closure = reach(self.graph, &[function], |_| false);
        let is_heavy = self.is_finest || groups::weight(self.graph, &closure) >= LIGHTEST_CUT;
        let is_pinned = closure.iter().any(|node| self.pinned.contains(node));
        (is_heavy && !is_pinned).then_some(closure)
    }

    /// Leaves out the functions that are mostly copies of what others call too.
    fn drop_costly(&self, trunk: &[NodeId], closures: &mut HashMap<NodeId, Vec<NodeId>>) {
        let mut reachers: HashMap<NodeId, usize> = HashMap::default();
        let rest = reach(self.graph, trunk, |node| closures.contains_key(&node));
        let rest = rest.iter().filter(|node| !closures.contains_key(node));
        for node in closures.values().flatten().chain(rest) {
            *reachers.entry(*node).or_default() += 1;
        }
        closures.retain(|_, closure| {
            groups::costly_copies(self.graph, closure, |node| reachers[&node] > 1).is_empty()
        });
    }
}
