//! Writes a slice as a module of its own, under names that survive edits to anything else.

use crate::base::digest::Key;
use crate::base::ids::{ModuleId, NodeId};
use crate::format::SHARED_LOCAL_MARK;
use crate::format::llvm_ir::{self, Extract, Form, Listing};
use crate::format::{SymbolKind, openmp};
use crate::load::summary::Usage;
use crate::plan::slices::{Member, Slice};
use crate::resolve::Graph;
use foldhash::{HashMap, HashSet};

const PLACEHOLDER: &str = "__omp_kernel$";

/// What the slices of one program have in common.
pub struct Extractor<'a> {
    graph: &'a Graph<'a>,
    listings: HashMap<ModuleId, &'a Listing<'a>>,
    data_layout: &'a [u8],
    /// The different settings that the modules have, each as a module.
    pub settings: Vec<Vec<u8>>,
    /// What one slice defines for the others alone.
    shared: HashSet<NodeId>,
    /// The names of the locals among them.
    promoted: HashMap<NodeId, Vec<u8>>,
    /// For each module, the first root of the slice that has its other debug information.
    describers: HashMap<ModuleId, NodeId>,
}

/// A slice as LLVM gets it.
pub struct Extracted {
    pub text: Vec<u8>,
    /// Unique in the link, once the placeholders are replaced.
    pub id: String,
    /// Each placeholder, and the kernel's name that it stands for.
    placeholders: Vec<(String, String)>,
    /// The names that it has declared, and so is known to leave to others.
    pub imports: HashSet<Vec<u8>>,
}

impl Extracted {
    pub fn has_placeholders(&self) -> bool {
        !self.placeholders.is_empty()
    }

    pub fn restore_names(&self, text: &str) -> String {
        if !text.contains(PLACEHOLDER) {
            return text.to_owned();
        }
        let pairs = self.placeholders.iter();
        pairs.fold(text.to_owned(), |text, (placeholder, name)| {
            text.replace(placeholder, name)
        })
    }
}

impl<'a> Extractor<'a> {
    pub fn new(
        graph: &'a Graph<'a>,
        listings: &'a [(ModuleId, Listing<'a>)],
        slices: &[&Slice],
    ) -> Self {
        let mut layouts = listings.iter().map(|(_, listing)| listing.data_layout);
        let mut settings: Vec<Vec<u8>> = listings
            .iter()
            .map(|(_, listing)| listing.settings())
            .collect();
        let mut seen = HashSet::default();
        settings.retain(|text| seen.insert(text.clone()));
        let mut extractor = Self {
            graph,
            listings: listings
                .iter()
                .map(|(id, listing)| (*id, listing))
                .collect(),
            data_layout: layouts
                .find(|layout| !layout.is_empty())
                .unwrap_or_default(),
            settings,
            shared: HashSet::default(),
            promoted: HashMap::default(),
            describers: HashMap::default(),
        };
        for slice in slices {
            for module in &slice.modules {
                extractor
                    .describers
                    .entry(*module)
                    .or_insert(slice.roots[0]);
            }
        }
        let members = slices.iter().flat_map(|slice| &slice.members);
        let shared = members.filter(|member| member.form == Form::Shared);
        extractor.shared = shared.map(|member| member.node).collect();
        extractor.promote();
        extractor
    }

    fn promote(&mut self) {
        let mut locals = Vec::from_iter(self.shared.iter().copied());
        locals.retain(|node| self.graph.nodes[*node].global.is_local);
        locals.sort_unstable();
        let mut counts: HashMap<Vec<u8>, usize> = HashMap::default();
        for id in locals {
            let node = &self.graph.nodes[id];
            let mut name = assembly_name(stem(node.global.name));
            let source = Key::new("source")
                .with(self.listings[&node.module].source_name)
                .digest();
            name.extend(format!("{SHARED_LOCAL_MARK}{}", source.abbreviated()).bytes());
            let count = counts.entry(name.clone()).or_default();
            *count += 1;
            self.promoted
                .insert(id, [name, format!("${count}").into_bytes()].concat());
        }
    }

    pub fn extract(&self, slice: &Slice) -> Extracted {
        let mut modules: Vec<ModuleId> = Vec::new();
        let mut positions: HashMap<ModuleId, usize> = HashMap::default();
        for member in &slice.members {
            let module = self.graph.nodes[member.node].module;
            positions.entry(module).or_insert_with(|| {
                modules.push(module);
                modules.len() - 1
            });
        }
        let place = |node: NodeId| {
            (
                positions[&self.graph.nodes[node].module],
                self.graph.nodes[node].id,
            )
        };
        let placeholders = self.placeholders(slice);
        let named_in_assembly = self.named_in_assembly(slice);
        let names = self.names(slice, &placeholders, &named_in_assembly);
        let imports = slice
            .members
            .iter()
            .zip(&names)
            .filter(|(member, _)| is_import(member));
        let imports = imports.map(|(_, name)| name.clone()).collect();
        let member = |(member, name): (&Member, Vec<u8>)| {
            let (listing, global) = place(member.node);
            let is_used = named_in_assembly.contains(&member.node) || self.is_used(member);
            llvm_ir::Member {
                listing,
                global,
                name,
                form: member.form,
                is_used,
                is_hidden: self.shared.contains(&member.node),
            }
        };
        let is_described_here =
            |at: &usize| self.describers.get(&modules[*at]) == Some(&slice.roots[0]);
        let extract = Extract {
            listings: modules.iter().map(|module| self.listings[module]).collect(),
            members: slice.members.iter().zip(names).map(member).collect(),
            bindings: slice
                .bindings
                .iter()
                .map(|(node, member)| (place(*node), *member))
                .collect(),
            complete: (0..modules.len()).filter(is_described_here).collect(),
        };
        let id = match placeholders.first() {
            Some((placeholder, _)) => placeholder.clone(),
            None => self.id_of(slice.roots[0]),
        };
        Extracted {
            text: extract.text(self.data_layout),
            id,
            placeholders,
            imports,
        }
    }

    fn id_of(&self, root: NodeId) -> String {
        let node = &self.graph.nodes[root];
        let mut key = Key::new("slice").with(node.global.name);
        if node.global.is_local {
            key = key.with(root);
        }
        key.digest().abbreviated()
    }

    /// A private copy need not stay for having been marked, since the original does.
    fn is_used(&self, member: &Member) -> bool {
        let node = &self.graph.nodes[member.node];
        member.form == Form::Exported && self.listings[&node.module].globals[node.id].is_used
    }

    fn named_in_assembly(&self, slice: &Slice) -> HashSet<NodeId> {
        let defined = slice.members.iter().filter(|member| !is_import(member));
        let edges = defined.flat_map(|member| &self.graph.nodes[member.node].edges);
        edges
            .filter(|(_, usage)| *usage == Usage::Named)
            .map(|(target, _)| *target)
            .collect()
    }

    /// An OpenMP kernel's name changes when lines move. Debug information changes then anyway.
    fn placeholders(&self, slice: &Slice) -> Vec<(String, String)> {
        if slice
            .modules
            .iter()
            .any(|module| self.listings[module].has_debug_information())
        {
            return Vec::new();
        }
        let roots = slice
            .roots
            .iter()
            .map(|root| &self.graph.nodes[*root].global);
        let kernels = roots
            .filter(|root| root.kind == SymbolKind::Kernel && openmp::is_kernel_name(root.name));
        let names = kernels.filter_map(|kernel| String::from_utf8(kernel.name.to_vec()).ok());
        names
            .enumerate()
            .map(|(number, name)| (format!("{PLACEHOLDER}{number}$"), name))
            .collect()
    }

    /// The name of each member.
    fn names(
        &self,
        slice: &Slice,
        placeholders: &[(String, String)],
        pinned: &HashSet<NodeId>,
    ) -> Vec<Vec<u8>> {
        let by_kernel: HashMap<&[u8], &str> = placeholders
            .iter()
            .map(|(placeholder, kernel)| (kernel.as_bytes(), &placeholder[..]))
            .collect();
        let is_pinned =
            |member: &Member| pinned.contains(&member.node) || member.form == Form::Exported;
        let is_local = |member: &Member| {
            let was_local = self.graph.nodes[member.node].global.is_local;
            member.form == Form::Private || (was_local && member.form == Form::Exported)
        };
        let mut names = vec![Vec::new(); slice.members.len()];
        let mut taken: HashMap<Vec<u8>, usize> = HashMap::default();
        // Of two locals with one name, the one that must keep it comes first.
        let mut order: Vec<usize> = (0..names.len()).collect();
        order.sort_by_key(|at| {
            (
                is_local(&slice.members[*at]),
                !is_pinned(&slice.members[*at]),
            )
        });
        for at in order {
            let member = &slice.members[at];
            let global = &self.graph.nodes[member.node].global;
            let mut name = self
                .promoted
                .get(&member.node)
                .map_or(global.name, Vec::as_slice);
            if is_local(member) && global.is_local && !is_pinned(member) {
                name = stem(name);
            }
            let keeps_name = is_import(member) || pinned.contains(&member.node);
            let mut name = if keeps_name {
                name.to_vec()
            } else {
                with_placeholder(name, &by_kernel)
            };
            // A host that asks for a visible variable must not find a local one of its name.
            let is_anothers = self
                .graph
                .definition(&name)
                .is_some_and(|owner| owner != member.node);
            let count = taken
                .entry(name.clone())
                .or_insert(usize::from(is_anothers && is_local(member)));
            *count += 1;
            if *count > 1 {
                name.extend(format!("{SHARED_LOCAL_MARK}copy{count}").bytes());
            }
            names[at] = name;
        }
        names
    }
}

/// Unlike a local name, a visible one must be a name in assembly as it is.
pub(super) fn assembly_name(local: &[u8]) -> Vec<u8> {
    let mut name = local.to_vec();
    for byte in name.iter_mut().filter(|byte| !byte.is_ascii_alphanumeric()) {
        *byte = b'_';
    }
    name
}

fn is_import(member: &Member) -> bool {
    matches!(member.form, Form::Declared | Form::Value)
}

/// A local name without the number that set it apart in its module.
fn stem(name: &[u8]) -> &[u8] {
    let is_numbering = |byte: &u8| byte.is_ascii_digit() || *byte == b'.';
    let stem = &name[..name
        .iter()
        .rposition(|byte| !is_numbering(byte))
        .map_or(0, |last| last + 1)];
    // LLVM names the nameless after a hash of their module.
    if stem.is_empty() || name.starts_with(b"anon.") {
        return b"anon";
    }
    let is_from_openmp =
        stem.ends_with(b"_shared") || memchr::memmem::find(stem, b"_omp_").is_some();
    if name[stem.len()..].starts_with(b".") || is_from_openmp {
        stem
    } else {
        name
    }
}

/// clang names what belongs to a kernel after it: the kernel's name, an underscore, and more.
fn with_placeholder(name: &[u8], by_kernel: &HashMap<&[u8], &str>) -> Vec<u8> {
    if openmp::is_kernel_name(name) {
        for end in [name.len()]
            .into_iter()
            .chain(memchr::memrchr_iter(b'_', name))
        {
            if let Some(placeholder) = by_kernel.get(&name[..end]) {
                return [placeholder.as_bytes(), &name[end..]].concat();
            }
        }
    }
    name.to_vec()
}
