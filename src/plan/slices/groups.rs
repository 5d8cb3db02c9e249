//! Decides which roots share a slice.

use super::batches::{Kernel, batches};
use super::{Grain, Part};
use crate::base::graph::{DisjointSets, reachable};
use crate::base::ids::NodeId;
use crate::format::SymbolKind;
use crate::load::summary::Usage;
use crate::resolve::{Graph, Node};
use foldhash::{HashMap, HashSet};
use std::collections::VecDeque;

/// Each slice may compile this many instructions again that others have too, and never inline.
const AFFORDABLE_COPIES: usize = 2_000;

/// What forces roots into one slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Merge {
    pub node: NodeId,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    // All the roots for which one of these four holds are one slice: the open one. No function of
    // any other slice can then run, unless one of that slice's own kernels calls it by name.
    CallsIndirectly,
    AddressTaken,
    /// Code that is not bitcode, or the user, needs this function.
    Exported,
    /// It is not bitcode, and calls bitcode.
    CallsBack,
    /// It has to keep its name, so it can be neither copied nor shared under another.
    Unique,
    /// Copies of this function and its callees would cost more than dividing gains.
    Costly,
}

/// The roots of a slice.
pub struct Group {
    pub roots: Vec<NodeId>,
    pub merges: Vec<Merge>,
    pub is_open: bool,
    pub part: Part,
}

impl Group {
    pub fn new(roots: Vec<NodeId>) -> Self {
        Self {
            roots,
            merges: Vec::new(),
            is_open: false,
            part: Part::Whole,
        }
    }
}

/// A prevailing definition in bitcode that the image has for its own sake.
fn is_root(id: NodeId, node: &Node) -> bool {
    node.is_bitcode && node.global.is_defined && node.binding == id && node.is_root
}

pub fn weight(graph: &Graph, nodes: &[NodeId]) -> usize {
    nodes
        .iter()
        .map(|node| graph.nodes[*node].global.traits.weight)
        .sum()
}

/// Roots that reach the same thing, with all that they reach.
struct Cluster {
    roots: Vec<NodeId>,
    reached: Vec<NodeId>,
}

/// A variable that nothing ties to code is in no group.
pub fn form(graph: &Graph, grain: Grain) -> Vec<Group> {
    let (clusters, open_merges) = clusters(graph);
    let mut merger = Merger {
        sets: DisjointSets::new(clusters.len()),
        owners: HashMap::default(),
        merges: Vec::new(),
    };
    merger
        .merges
        .extend(open_merges.into_iter().map(|merge| (OPEN, merge)));
    let unique = unique_nodes(graph);
    for (number, cluster) in clusters.iter().enumerate() {
        for node in cluster.reached.iter().filter(|node| unique.contains(node)) {
            merger.claim(
                number,
                Merge {
                    node: *node,
                    cause: Cause::Unique,
                },
            );
        }
    }
    if grain.at_least.is_none() {
        merge_costly_copies(graph, &clusters, &mut merger);
    }
    let mut merges: HashMap<usize, Vec<Merge>> = HashMap::default();
    for (number, merge) in merger.merges {
        merges
            .entry(merger.sets.leader(number))
            .or_default()
            .push(merge);
    }
    let (mut groups, mut free) = (Vec::new(), Vec::new());
    for set in merger.sets.sets(0..clusters.len()) {
        let mut roots: Vec<NodeId> = set
            .iter()
            .flat_map(|number| clusters[*number].roots.clone())
            .collect();
        roots.sort_by_key(|root| (graph.nodes[*root].global.kind != SymbolKind::Kernel, *root));
        let Some(first) = roots.first().map(|root| &graph.nodes[*root].global) else {
            continue;
        };
        if let Some(merges) = merges.remove(&set[0]) {
            groups.push(Group {
                merges,
                is_open: set[0] == OPEN,
                ..Group::new(roots)
            });
        } else if first.kind == SymbolKind::Kernel {
            free.push(Kernel::new(graph, roots[0], &clusters[set[0]].reached));
        }
    }
    let wanted = grain.at_least.unwrap_or(0).saturating_sub(groups.len());
    let batches = batches(graph, &free, grain, wanted);
    groups.extend(batches.into_iter().map(Group::new));
    groups
}

/// The number of the open cluster, which may have no roots.
const OPEN: usize = 0;

/// The open cluster and one for each other root, and why the open one has its roots.
fn clusters(graph: &Graph) -> (Vec<Cluster>, Vec<Merge>) {
    let openings = openings(graph);
    let cluster = |roots: Vec<NodeId>| {
        let reached = reachable(roots.iter().copied(), |node| graph.successors(*node));
        Cluster { roots, reached }
    };
    let (mut open, mut merges, mut clusters) = (Vec::new(), Vec::new(), Vec::new());
    for (id, node) in NodeId::each(&graph.nodes).filter(|(id, node)| is_root(*id, node)) {
        let exported = Merge {
            node: id,
            cause: Cause::Exported,
        };
        let merge = if node.global.kind == SymbolKind::Function {
            Some(&exported)
        } else {
            openings.get(&id)
        };
        match merge {
            Some(merge) => {
                open.push(id);
                merges.push(*merge);
            }
            None => clusters.push(cluster(vec![id])),
        }
    }
    let mut seen = HashSet::default();
    merges.retain(|merge| seen.insert(*merge));
    clusters.insert(OPEN, cluster(open));
    (clusters, merges)
}

/// Whether code that reaches this node may run functions that it does not name, or let others.
fn opening(graph: &Graph, id: NodeId) -> Option<Merge> {
    let node = &graph.nodes[id];
    if node.global.calls_indirectly {
        return Some(Merge {
            node: id,
            cause: Cause::CallsIndirectly,
        });
    }
    let mut functions = node
        .edges
        .iter()
        .filter(|(target, _)| is_own_function(&graph.nodes[*target]));
    if !node.is_bitcode {
        return functions.next().map(|_| Merge {
            node: id,
            cause: Cause::CallsBack,
        });
    }
    let (taken, _) = functions.find(|(_, usage)| matches!(usage, Usage::Address | Usage::Named))?;
    Some(Merge {
        node: *taken,
        cause: Cause::AddressTaken,
    })
}

/// For each node that reaches an opening, the nearest.
fn openings(graph: &Graph) -> HashMap<NodeId, Merge> {
    let mut users = vec![Vec::new(); graph.nodes.len()];
    let (mut found, mut pending) = (HashMap::default(), VecDeque::new());
    for (id, _) in NodeId::each(&graph.nodes).filter(|(_, node)| node.is_live) {
        for target in graph.successors(id) {
            users[target].push(id);
        }
        if let Some(merge) = opening(graph, id) {
            found.insert(id, merge);
            pending.push_back((id, merge));
        }
    }
    while let Some((node, merge)) = pending.pop_front() {
        for user in &users[node] {
            if !found.contains_key(user) {
                found.insert(*user, merge);
                pending.push_back((*user, merge));
            }
        }
    }
    found
}

/// Whether the bitcode defines this function.
pub fn is_own_function(node: &Node) -> bool {
    node.is_bitcode && node.global.is_defined && node.global.kind == SymbolKind::Function
}

/// The definitions that only one slice may mention.
pub fn unique_nodes(graph: &Graph) -> HashSet<NodeId> {
    let mut unique = HashSet::default();
    for (id, node) in NodeId::each(&graph.nodes).filter(|(_, node)| node.is_live && node.is_bitcode)
    {
        let (global, traits) = (&node.global, &node.global.traits);
        let is_variable = global.kind == SymbolKind::Variable;
        // A slice that only declared one of these would have none of its own to use.
        let must_be_own =
            is_variable && node.is_root && (global.is_local || traits.is_shared_memory);
        if global.kind == SymbolKind::Kernel || traits.is_handle || must_be_own {
            unique.insert(id);
        }
        let named = node
            .edges
            .iter()
            .filter(|(_, usage)| *usage == Usage::Named);
        unique.extend(named.map(|(target, _)| *target));
    }
    unique.retain(|id| graph.nodes[*id].is_bitcode && graph.nodes[*id].global.is_defined);
    unique
}

struct Merger {
    sets: DisjointSets,
    /// The first cluster to claim each node.
    owners: HashMap<NodeId, usize>,
    /// Each with one of the clusters that it joined.
    merges: Vec<(usize, Merge)>,
}

impl Merger {
    /// Joins all the clusters that claim one node.
    fn claim(&mut self, cluster: usize, merge: Merge) {
        let owner = *self.owners.entry(merge.node).or_insert(cluster);
        if self.sets.leader(owner) != self.sets.leader(cluster) {
            self.sets.join(owner, cluster);
            self.merges.push((cluster, merge));
        }
    }
}

/// The one rule that is for speed alone.
fn merge_costly_copies(graph: &Graph, clusters: &[Cluster], merger: &mut Merger) {
    let mut reachers = vec![0_usize; graph.nodes.len()];
    for node in clusters.iter().flat_map(|cluster| &cluster.reached) {
        reachers[*node] += 1;
    }
    for (number, cluster) in clusters.iter().enumerate() {
        for node in costly_copies(graph, &cluster.reached, |node| reachers[node] > 1) {
            let cause = Cause::Costly;
            merger.claim(number, Merge { node, cause });
        }
    }
}

/// The functions among `reached` that others need too and never inline, if they are most of its code.
pub fn costly_copies(
    graph: &Graph,
    reached: &[NodeId],
    is_shared: impl Fn(NodeId) -> bool,
) -> Vec<NodeId> {
    let mut shared = reached.to_vec();
    shared.retain(|node| is_shared(*node) && graph.nodes[*node].global.traits.is_out_of_line);
    let callees = |node: &NodeId| {
        let edges = graph.nodes[*node].edges.iter();
        let calls = edges.filter(|(_, usage)| *usage == Usage::Call);
        calls.map(|(callee, _)| *callee)
    };
    let copied = weight(graph, &reachable(shared.iter().copied(), callees));
    let own = weight(graph, reached) - copied;
    if copied <= own.max(AFFORDABLE_COPIES) {
        shared.clear();
    }
    shared
}
