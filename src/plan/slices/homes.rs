//! Decides where each definition lives, and how every other slice sees it.

use super::groups::{self, Group};
use super::{Member, Part, Slice, cuts};
use crate::base::graph::batch;
use crate::base::ids::NodeId;
use crate::format::llvm_ir::Form;
use crate::format::{SymbolKind, openmp};
use crate::resolve::Graph;
use foldhash::{HashMap, HashSet};

/// A constant of more weight is compiled once, however many slices use it.
const LARGEST_COPY: usize = 16;
/// The value of a constant of more weight is known only to its own slice.
const LARGEST_VALUE: usize = 4_000;
/// Variables that several slices use live in slices of their own, of about this weight.
const DATA_WEIGHT: usize = 4_000;

/// For each definition that there is only one of, the number of its slice.
type Homes = HashMap<NodeId, usize>;

pub fn fill(graph: &Graph, mut groups: Vec<Group>, null: &HashSet<&[u8]>) -> Vec<Slice> {
    let leaves = groups.iter().filter(|group| is_leaf(group));
    let cut: HashSet<NodeId> = leaves.flat_map(|leaf| leaf.roots.clone()).collect();
    let homes = place(graph, &mut groups, &cut);
    let mut residents: Vec<Vec<NodeId>> = groups.iter().map(|group| group.roots.clone()).collect();
    for (id, node) in NodeId::each(&graph.nodes) {
        if let Some(home) = homes.get(&id)
            && node.is_root
        {
            residents[*home].push(id);
        }
    }
    let mut slices = Vec::new();
    for (number, (group, residents)) in groups.into_iter().zip(residents).enumerate() {
        let mut filler = Filler::new(graph, &homes, null, number);
        if group.part == Part::Trunk {
            filler.cut = Some(&cut);
        }
        filler.add_with_references(&residents);
        slices.push(filler.into_slice(group));
    }
    share_imported(&homes, &mut slices);
    share_memory_in_families(graph, &mut slices);
    slices
}

fn is_leaf(group: &Group) -> bool {
    matches!(group.part, Part::Leaf { .. })
}

/// A variable that the image should have only if optimised code uses it. It has a slice to itself.
pub fn dispensable_variable(graph: &Graph) -> Option<NodeId> {
    let live_bitcode = |name| {
        let definition = graph.definition(name);
        definition.filter(|id| graph.nodes[*id].is_live && graph.nodes[*id].is_bitcode)
    };
    live_bitcode(openmp::KERNEL_START).and(live_bitcode(openmp::RPC_CLIENT))
}

/// The roots, and what any variable's initialiser names.
fn needed_by_data(graph: &Graph) -> HashSet<NodeId> {
    let mut needed = HashSet::default();
    for (id, node) in NodeId::each(&graph.nodes).filter(|(_, node)| node.is_live) {
        if node.is_root {
            needed.insert(id);
        }
        if node.global.kind == SymbolKind::Variable {
            needed.extend(graph.successors(id));
        }
    }
    needed
}

/// Gives every root and every variable that cannot be copied a home, in a new group if need be.
fn place(graph: &Graph, groups: &mut Vec<Group>, cut: &HashSet<NodeId>) -> Homes {
    let exposed = graph.exposed();
    let needs_home = |id: &NodeId| {
        let (node, traits) = (&graph.nodes[*id], &graph.nodes[*id].global.traits);
        if !node.is_bitcode || !node.global.is_defined || node.global.kind != SymbolKind::Variable {
            return false;
        }
        let is_only_read = !exposed.contains(id) && !traits.is_externally_initialised;
        let is_pure_value = is_only_read || (traits.is_constant && traits.has_unnamed_address);
        // Each launch has shared memory of its own, and only one family's code runs in it.
        let is_copyable =
            traits.is_shared_memory || (is_pure_value && traits.weight <= LARGEST_COPY);
        node.is_root || !is_copyable
    };
    let mut users: HashMap<NodeId, Vec<usize>> = HashMap::default();
    let mut homes = Homes::default();
    if let Some(variable) = dispensable_variable(graph) {
        groups.retain_mut(|group| {
            group.roots.retain(|root| *root != variable);
            !group.roots.is_empty()
        });
        groups.push(Group::new(vec![variable]));
    }
    for (number, group) in groups.iter().enumerate() {
        homes.extend(group.roots.iter().map(|root| (*root, number)));
        let is_cut = |node| group.part == Part::Trunk && cut.contains(&node);
        let reached = cuts::reach(graph, &group.roots, is_cut);
        for variable in reached.into_iter().filter(needs_home) {
            users.entry(variable).or_default().push(number);
        }
    }
    // The open slice has all the constructors. It can run them at link time only with what they touch.
    let open = groups.iter().position(|group| group.is_open);
    // Optimisation may find that nothing calls a leaf, so nothing else may need its variables.
    let needed = needed_by_data(graph);
    let may_host = |group: usize, id| !is_leaf(&groups[group]) || !needed.contains(&id);
    let mut homeless = Vec::new();
    for (id, _) in
        NodeId::each(&graph.nodes).filter(|(id, node)| node.is_live && node.binding == *id)
    {
        if homes.contains_key(&id) || !needs_home(&id) {
            continue;
        }
        match (users.get(&id).map_or(&[][..], Vec::as_slice), open) {
            ([only], _) if may_host(*only, id) => homes.insert(id, *only),
            (several, Some(open)) if several.contains(&open) => homes.insert(id, open),
            _ => {
                homeless.push(id);
                continue;
            }
        };
    }
    let sets = (0..homeless.len()).map(|variable| vec![variable]).collect();
    let global = |variable: usize| &graph.nodes[homeless[variable]].global;
    for set in batch(
        sets,
        DATA_WEIGHT,
        |variable| 1 + global(variable).traits.weight,
        |variable| global(variable).name,
    ) {
        let roots: Vec<NodeId> = set.into_iter().map(|variable| homeless[variable]).collect();
        homes.extend(roots.iter().map(|root| (*root, groups.len())));
        groups.push(Group::new(roots));
    }
    homes
}

/// Gathers the members of one slice.
struct Filler<'a> {
    graph: &'a Graph<'a>,
    homes: &'a Homes,
    null: &'a HashSet<&'a [u8]>,
    number: usize,
    /// For a trunk, the roots of all leaves.
    cut: Option<&'a HashSet<NodeId>>,
    members: Vec<Member>,
    positions: HashMap<NodeId, usize>,
    /// The names that no bitcode defines, each of which is declared once.
    foreign: HashMap<&'a [u8], usize>,
    bindings: HashMap<NodeId, usize>,
}

impl<'a> Filler<'a> {
    fn new(graph: &'a Graph, homes: &'a Homes, null: &'a HashSet<&[u8]>, number: usize) -> Self {
        Self {
            graph,
            homes,
            null,
            number,
            cut: None,
            members: Vec::new(),
            positions: HashMap::default(),
            foreign: HashMap::default(),
            bindings: HashMap::default(),
        }
    }

    fn add_with_references(&mut self, residents: &[NodeId]) {
        for resident in residents {
            self.add(*resident);
        }
        let mut next = 0;
        while let Some(member) = self.members.get(next).copied() {
            next += 1;
            if member.form == Form::Declared {
                continue;
            }
            let node = &self.graph.nodes[member.node];
            for reference in &node.global.references {
                self.bind(self.graph.node_of(node.module, reference.global));
            }
        }
    }

    /// `mention` is a name as one module has it.
    fn bind(&mut self, mention: NodeId) {
        let named = &self.graph.nodes[mention];
        let target = &self.graph.nodes[named.binding];
        let position = if target.is_bitcode && target.global.is_defined {
            self.add(named.binding)
        } else if named.global.traits.is_implied || self.null.contains(named.global.name) {
            return;
        } else {
            *self.foreign.entry(named.global.name).or_insert_with(|| {
                self.members.push(Member {
                    node: mention,
                    form: Form::Declared,
                });
                self.members.len() - 1
            })
        };
        self.bindings.insert(mention, position);
    }

    fn add(&mut self, node: NodeId) -> usize {
        if let Some(position) = self.positions.get(&node) {
            return *position;
        }
        let position = self.members.len();
        self.members.push(Member {
            node,
            form: self.form(node),
        });
        self.positions.insert(node, position);
        self.bindings.insert(node, position);
        position
    }

    fn form(&self, id: NodeId) -> Form {
        let (node, traits) = (&self.graph.nodes[id], &self.graph.nodes[id].global.traits);
        let Some(home) = self.homes.get(&id) else {
            return Form::Private;
        };
        if *home == self.number {
            return if node.is_root {
                Form::Exported
            } else {
                Form::Private
            };
        }
        if self.cut.is_some_and(|cut| cut.contains(&id)) {
            return Form::Declared;
        }
        if node.global.kind == SymbolKind::Function {
            return Form::Private;
        }
        let may_be_replaced =
            traits.is_externally_initialised || (node.is_root && traits.is_interposable);
        if traits.is_constant && !may_be_replaced && traits.weight <= LARGEST_VALUE {
            Form::Value
        } else {
            Form::Declared
        }
    }

    fn into_slice(self, group: Group) -> Slice {
        let defined = self
            .members
            .iter()
            .filter(|member| member.form != Form::Declared);
        let defined: Vec<NodeId> = defined.map(|member| member.node).collect();
        let mut seen = HashSet::default();
        let modules = defined.iter().map(|node| self.graph.nodes[*node].module);
        Slice {
            roots: group.roots,
            modules: modules.filter(|module| seen.insert(*module)).collect(),
            weight: groups::weight(self.graph, &defined),
            members: self.members,
            bindings: self.bindings.into_iter().collect(),
            merges: group.merges,
            part: group.part,
        }
    }
}

/// A home lets other slices see what they refer to.
fn share_imported(homes: &Homes, slices: &mut [Slice]) {
    let members = slices.iter().flat_map(|slice| &slice.members);
    let imports = members.filter(|member| matches!(member.form, Form::Declared | Form::Value));
    let imported: HashSet<NodeId> = imports.map(|member| member.node).collect();
    for (number, slice) in slices.iter_mut().enumerate() {
        for member in &mut slice.members {
            let is_at_home = homes.get(&member.node) == Some(&number);
            if is_at_home && member.form == Form::Private && imported.contains(&member.node) {
                member.form = Form::Shared;
            }
        }
    }
}

/// A variable in shared memory that several slices of a family use is one variable, which none of
/// them may take for its own. The back end gives it one address in all.
fn share_memory_in_families(graph: &Graph, slices: &mut [Slice]) {
    let mut users: HashMap<(NodeId, NodeId), Vec<&mut Member>> = HashMap::default();
    for slice in slices {
        let Some(family) = slice.family() else {
            continue;
        };
        for member in &mut slice.members {
            let is_memory = graph.nodes[member.node].global.traits.is_shared_memory;
            if is_memory && member.form == Form::Private {
                users.entry((family, member.node)).or_default().push(member);
            }
        }
    }
    for members in users.into_values().filter(|members| members.len() > 1) {
        for member in members {
            member.form = Form::Shared;
        }
    }
}
