//! The calls of an optimised family, across its slices.

use crate::backend::llvm::worker::lowering::Use;
use crate::backend::llvm::worker::survey::{Function, Survey, UnknownCall};
use crate::base::graph::reachable;
use foldhash::HashMap;
use std::collections::BTreeSet;

/// The trunk comes first among a family's slices.
pub const TRUNK: usize = 0;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FunctionId {
    pub slice: usize,
    index: usize,
}

pub struct CallGraph<'a> {
    pub surveys: Vec<&'a Survey>,
    /// The leaves' roots.
    roots: HashMap<&'a str, FunctionId>,
    /// The trunk's declarations.
    declared: HashMap<&'a str, &'a Function>,
}

/// All that matters to the layout of LDS about some functions and their callees.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Effects<'a> {
    pub lds: BTreeSet<&'a str>,
    pub unknown_calls: BTreeSet<UnknownCall>,
}

impl<'a> CallGraph<'a> {
    pub fn new(surveys: Vec<&'a Survey>) -> Self {
        let declared = surveys[TRUNK].functions.iter().filter(|it| !it.is_defined);
        let mut graph = Self {
            declared: declared
                .map(|function| (&function.name[..], function))
                .collect(),
            roots: HashMap::default(),
            surveys,
        };
        let roots = graph.leaves().flat_map(|leaf| graph.roots_of(leaf));
        graph.roots = roots.map(|id| (&graph.function(id).name[..], id)).collect();
        graph
    }

    pub fn leaves(&self) -> std::ops::Range<usize> {
        TRUNK + 1..self.surveys.len()
    }

    pub fn function(&self, id: FunctionId) -> &'a Function {
        &self.surveys[id.slice].functions[id.index]
    }

    pub fn definitions(&self, slice: usize) -> impl Iterator<Item = FunctionId> {
        let indices = 0..self.surveys[slice].functions.len();
        let ids = indices.map(move |index| FunctionId { slice, index });
        ids.filter(|id| self.function(*id).is_defined)
    }

    pub fn kernels(&self) -> impl Iterator<Item = FunctionId> {
        self.definitions(TRUNK)
            .filter(|id| self.function(*id).is_kernel)
    }

    pub fn roots_of(&self, leaf: usize) -> impl Iterator<Item = FunctionId> {
        self.definitions(leaf)
            .filter(|id| !self.function(*id).is_local)
    }

    /// How the trunk has a leaf's root, if it still does.
    pub fn declaration(&self, root: FunctionId) -> Option<&'a Function> {
        self.declared.get(&self.function(root).name[..]).copied()
    }

    pub fn use_of(&self, root: FunctionId) -> Use {
        match self.declaration(root) {
            None => Use::None,
            Some(it) if it.passes_nothing && !it.is_address_taken => Use::Outlined,
            Some(_) => Use::Unknown,
        }
    }

    /// A call of a leaf's root leads into that leaf.
    pub fn callees(&self, caller: FunctionId) -> impl Iterator<Item = FunctionId> {
        self.function(caller).callees.iter().map(move |index| {
            let id = FunctionId {
                index: *index,
                ..caller
            };
            match self.roots.get(&self.function(id).name[..]) {
                Some(root) if !self.function(id).is_defined => *root,
                _ => id,
            }
        })
    }

    pub fn reach(&self, from: impl IntoIterator<Item = FunctionId>) -> Vec<FunctionId> {
        reachable(from, |id| self.callees(*id))
    }

    /// What a call through a pointer may run.
    pub fn address_taken(&self) -> Vec<FunctionId> {
        let mut taken: Vec<FunctionId> = self.definitions(TRUNK).collect();
        taken.retain(|id| self.function(*id).is_address_taken && !self.function(*id).is_kernel);
        let roots = self.leaves().flat_map(|leaf| self.roots_of(leaf));
        taken
            .extend(roots.filter(|id| self.declaration(*id).is_some_and(|it| it.is_address_taken)));
        taken
    }

    pub fn effects(&self, from: impl IntoIterator<Item = FunctionId>) -> Effects<'a> {
        let mut effects = Effects::default();
        for function in self.reach(from).into_iter().map(|id| self.function(id)) {
            effects.lds.extend(function.lds.iter().map(String::as_str));
            effects.unknown_calls.extend(&function.unknown_calls);
            if !function.is_defined {
                effects.unknown_calls.insert(UnknownCall::Declaration);
            }
        }
        effects
    }
}
