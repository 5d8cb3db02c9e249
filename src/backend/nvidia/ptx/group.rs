//! Groups what has to stay in one file for ptxas to give the code that the whole module would get.
//!
//! With `-c`, ptxas (CUDA 13.0) looks beyond a function in two ways. A caller keeps values in the
//! registers that a callee in its file leaves alone, where it would otherwise spill. And a kernel's
//! register limit holds for the local functions that it reaches. So a callee goes with its callers,
//! or if it is small, is copied to each.
//!
//! A caller is right only with the very copy that it was assembled with. So only local functions are
//! copied, and every shard that calls one has its own: none is ever promoted.

use super::limits::{Limit, Limits, takes_callers_limit};
use super::split::{Splitting, weight};
use super::tidy::is_constructor_entry;
use crate::base::graph::{DisjointSets, reachable};
use crate::format::cubin::is_driver_symbol;
use crate::format::ptx::{Entity, EntityId, Graph, ItemKind, Linkage};
use foldhash::HashSet;

/// Code is copied if it weighs less than this, or than this fraction of an average caller.
const TRIVIAL_WEIGHT: usize = 2 << 10;
const CALLER_FRACTION: usize = 3;

pub struct Grouping<'a> {
    graph: &'a Graph<'a>,
    /// The definitions that are kept, in order.
    live: &'a [EntityId],
    keeps_name: &'a (dyn Fn(&[u8]) -> bool + Sync),
    limits: Limits,
    /// For each entity, the live ones that use it.
    users: Vec<Vec<EntityId>>,
    /// For each entity, whether its callers need it, or a copy, in their file.
    follows_callers: Vec<bool>,
    is_copied: Vec<bool>,
}

impl<'a> Grouping<'a> {
    pub fn new(graph: &'a Graph<'a>, live: &'a [EntityId], splitting: &Splitting<'a>) -> Self {
        let count = graph.entities.len();
        let mut users = vec![Vec::new(); count];
        for &user in live {
            for &used in &graph.entities[user].uses {
                users[used].push(user);
            }
        }
        let mut grouping = Self {
            graph,
            live,
            keeps_name: splitting.keeps_name,
            limits: Limits::new(graph, live, splitting.limits_registers),
            users,
            follows_callers: vec![false; count],
            is_copied: vec![false; count],
        };
        grouping.choose_followers();
        grouping.choose_copies();
        grouping
    }

    /// The callees that a shard with this entity gets its own copy of.
    pub fn copies_for(&self, caller: EntityId) -> impl Iterator<Item = EntityId> {
        self.followers(caller)
            .filter(|callee| self.is_copied[*callee])
    }

    /// The live entities, less the copied ones, in groups that must not be cut.
    pub fn groups(&self) -> Vec<Vec<usize>> {
        let mut partition = DisjointSets::new(self.graph.entities.len());
        let mut join = |one: EntityId, other: EntityId| partition.join(one.index(), other.index());
        for &id in self.live {
            if self.stays_with_users(id) || self.has_one_owner(id) {
                for &user in &self.users[id] {
                    join(id, user);
                }
            }
            for callee in self.followers(id) {
                if !self.is_copied[callee] {
                    join(id, callee);
                }
            }
        }
        for group in [self.constructor_entries(), self.limited_indirect_calls()] {
            for pair in group.windows(2) {
                join(pair[0], pair[1]);
            }
        }
        let originals = self.live.iter().filter(|id| !self.is_copied[**id]);
        partition.sets(originals.map(|id| id.index()))
    }

    fn entity(&self, id: EntityId) -> &'a Entity<'a> {
        &self.graph.entities[id]
    }

    fn callers(&self, callee: EntityId) -> impl Iterator<Item = EntityId> {
        let calls_it =
            move |user: &EntityId| self.entity(*user).calls.binary_search(&callee).is_ok();
        self.users[callee].iter().copied().filter(calls_it)
    }

    fn followers(&self, caller: EntityId) -> impl Iterator<Item = EntityId> {
        let callees = self.entity(caller).calls.iter().copied();
        callees.filter(|callee| self.follows_callers[*callee])
    }

    /// Whether it is a function that gets its register limit from a kernel.
    fn is_limited(&self, id: EntityId) -> bool {
        takes_callers_limit(self.entity(id)) && self.limits.of[id].applies()
    }

    fn choose_followers(&mut self) {
        let unknown = self
            .graph
            .ids()
            .filter(|id| runs_unknown_code(self.entity(*id)));
        let unknown = HashSet::from_iter(reachable(unknown, |callee| self.callers(*callee)));
        for &id in self.live {
            let has_known_registers = self.entity(id).is_function() && !unknown.contains(&id);
            self.follows_callers[id] = has_known_registers || self.is_limited(id);
        }
    }

    /// Whether an entity has to be in the same file as everything that uses it.
    fn stays_with_users(&self, id: EntityId) -> bool {
        let entity = self.entity(id);
        let is_alias = |user: &EntityId| self.entity(*user).item.kind == ItemKind::Alias;
        match entity.item.kind {
            ItemKind::Variable => entity.is_local() && (self.keeps_name)(entity.item.name),
            // Promoting it would make its aliases visible, or free it of its limit.
            ItemKind::Function => {
                entity.address_taken && (self.is_limited(id) || self.users[id].iter().any(is_alias))
            }
            _ => entity.item.defined,
        }
    }

    /// Promoting a variable that one function uses would gain nothing.
    fn has_one_owner(&self, id: EntityId) -> bool {
        let entity = self.entity(id);
        entity.is_local()
            && entity.is_variable()
            && matches!(self.users[id][..], [only] if !self.is_copied[only])
    }

    fn constructor_entries(&self) -> Vec<EntityId> {
        let is_entry = |id: &EntityId| is_constructor_entry(self.entity(*id).item.name);
        self.live.iter().copied().filter(is_entry).collect()
    }

    /// The kernels with a limit that lead to an indirect call, and all that such a call may reach.
    fn limited_indirect_calls(&self) -> Vec<EntityId> {
        let is_target = |id: &EntityId| self.entity(*id).address_taken && self.is_limited(*id);
        let mut group: Vec<EntityId> = self.live.iter().copied().filter(is_target).collect();
        if group.is_empty() || self.limits.indirect_callers.is_empty() {
            return Vec::new();
        }
        let callers = reachable(self.limits.indirect_callers.iter().copied(), |callee| {
            self.callers(*callee)
                .filter(|caller| self.limits.of[*caller].applies())
        });
        group.extend(callers.into_iter().filter(|id| !self.is_copied[*id]));
        group
    }

    fn can_be_copied(&self, id: EntityId) -> bool {
        let entity = self.entity(id);
        entity.item.kind == ItemKind::Function
            && entity.is_local()
            && !entity.address_taken
            && !entity.owns_storage
            && self.limits.of[id] != Limit::Mixed
    }

    fn choose_copies(&mut self) {
        let stays: Vec<bool> = self
            .graph
            .ids()
            .map(|id| self.stays_with_users(id))
            .collect();
        let is_copyable =
            |id| self.can_be_copied(id) && !self.entity(id).uses.iter().any(|used| stays[*used]);
        let is_copyable: Vec<bool> = self.graph.ids().map(is_copyable).collect();
        for &callee in self.live {
            if !self.follows_callers[callee] || self.is_copied[callee] {
                continue;
            }
            for function in self.worth_copying(callee, &is_copyable).unwrap_or_default() {
                self.is_copied[function] = true;
            }
        }
    }

    /// `callee` and all that follows it, if several callers can each afford a copy of those.
    fn worth_copying(&self, callee: EntityId, is_copyable: &[bool]) -> Option<HashSet<EntityId>> {
        let callers: Vec<usize> = self
            .callers(callee)
            .map(|id| weight(self.entity(id)))
            .collect();
        if callers.len() < 2 {
            return None;
        }
        let average = callers.iter().sum::<usize>() / callers.len();
        let mut budget = TRIVIAL_WEIGHT.max(average / CALLER_FRACTION);
        let mut functions = HashSet::default();
        let mut pending = vec![callee];
        while let Some(function) = pending.pop() {
            if !is_copyable[function.index()] {
                return None;
            }
            if functions.insert(function) {
                budget = budget.checked_sub(weight(self.entity(function)))?;
                pending.extend(self.followers(function));
            }
        }
        Some(functions)
    }
}

/// Nothing is gained from seeing a callee that can be replaced, or that calls unknown code: it may
/// change every register that the convention lets it.
fn runs_unknown_code(entity: &Entity) -> bool {
    let is_outside = !entity.item.defined && !is_driver_symbol(entity.item.name);
    entity.calls_indirectly || entity.item.linkage == Linkage::Weak || is_outside
}
