//! What has to stay in one file for ptxas to give the code that the whole module would get.
//!
//! With `-c`, ptxas (CUDA 13.0) looks beyond a function in two ways. A caller keeps values in the
//! registers that a callee in its file leaves alone, where it would otherwise spill. And a kernel's
//! register limit binds the local functions that it reaches. So a callee goes with its callers, or
//! if it is small, is copied to each.

use super::split::{Splitting, weight};
use crate::base::graph::{Partition, reachable};
use crate::format::cubin::is_driver_symbol;
use crate::format::ptx::{Entity, ItemKind, Linkage};

/// Code is copied if it weighs less than this, or than this fraction of an average caller.
const TRIVIAL_WEIGHT: usize = 2 << 10;
const CALLER_FRACTION: usize = 3;

pub struct Ties<'a> {
    entities: &'a [Entity<'a>],
    /// For each entity, the live ones that use it.
    users: Vec<Vec<usize>>,
    /// For each entity, whether its callers need it in their file.
    is_bound: Vec<bool>,
    is_copied: Vec<bool>,
    partition: Partition,
    keeps_name: &'a (dyn Fn(&[u8]) -> bool + Sync),
}

impl<'a> Ties<'a> {
    pub fn new(entities: &'a [Entity<'a>], live: &[usize], splitting: &Splitting<'a>) -> Self {
        let mut users = vec![Vec::new(); entities.len()];
        live.iter().for_each(|user| {
            entities[*user]
                .uses
                .iter()
                .for_each(|used| users[*used].push(*user))
        });
        let (none, partition) = (vec![false; entities.len()], Partition::new(entities.len()));
        let mut ties = Self {
            entities,
            users,
            is_bound: none.clone(),
            is_copied: none,
            partition,
            keeps_name: splitting.keeps_name,
        };
        ties.bind_known_callees(live);
        ties.bind_limited_callees(live, splitting.limits_registers);
        ties.choose_copies(live);
        ties
    }

    fn callers(&self, callee: usize) -> impl Iterator<Item = usize> {
        self.users[callee]
            .iter()
            .copied()
            .filter(move |user| self.entities[*user].calls.binary_search(&callee).is_ok())
    }

    fn bound_callees(&self, caller: usize) -> impl Iterator<Item = usize> {
        self.entities[caller]
            .calls
            .iter()
            .copied()
            .filter(|callee| self.is_bound[*callee])
    }

    /// The callees that a shard with this entity gets its own copy of.
    pub fn copies_for(&self, entity: usize) -> impl Iterator<Item = usize> {
        self.bound_callees(entity)
            .filter(|callee| self.is_copied[*callee])
    }

    /// Nothing is gained from seeing a callee that can be replaced, or that calls unknown code: it
    /// may change every register that the convention lets it.
    fn bind_known_callees(&mut self, live: &[usize]) {
        let entities = self.entities;
        let is_unknown = |entity: &Entity| {
            let is_outside = !entity.item.defined && !is_driver_symbol(entity.item.name);
            entity.calls_indirectly || entity.item.linkage == Linkage::Weak || is_outside
        };
        let unknown = reachable(
            (0..entities.len()).filter(|entity| is_unknown(&entities[*entity])),
            |callee| self.callers(*callee),
        );
        live.iter()
            .for_each(|entity| self.is_bound[*entity] = entities[*entity].is_function());
        unknown
            .into_iter()
            .for_each(|entity| self.is_bound[entity] = false);
    }

    fn bind_limited_callees(&mut self, live: &[usize], all_are_limited: bool) {
        let entities = self.entities;
        let is_local_function = |entity: &usize| {
            entities[*entity].is_local()
                && entities[*entity].is_function()
                && entities[*entity].item.defined
        };
        let is_limited = |entity: &Entity| {
            entity.limits_registers() || (all_are_limited && entity.item.kind == ItemKind::Kernel)
        };
        let from = |roots: Vec<usize>| {
            reachable(roots, |entity| {
                entities[*entity]
                    .calls
                    .iter()
                    .copied()
                    .filter(is_local_function)
            })
        };
        let kernels: Vec<usize> = live
            .iter()
            .copied()
            .filter(|entity| is_limited(&entities[*entity]))
            .collect();
        let mut limited = from(kernels.clone());
        // An indirect call may reach any function whose address is taken.
        if limited
            .iter()
            .any(|entity| entities[*entity].calls_indirectly)
        {
            let targets: Vec<usize> = live
                .iter()
                .copied()
                .filter(|entity| is_local_function(entity) && entities[*entity].address_taken)
                .collect();
            if let Some(first) = targets.first() {
                let reaches_one = |kernel: &&usize| {
                    from(vec![**kernel])
                        .iter()
                        .any(|entity| entities[*entity].calls_indirectly)
                };
                let takers = targets.iter().flat_map(|target| &self.users[*target]);
                kernels
                    .iter()
                    .filter(reaches_one)
                    .chain(&targets)
                    .chain(takers)
                    .for_each(|entity| self.partition.join(*first, *entity));
            }
            limited.extend(from(targets));
        }
        limited
            .into_iter()
            .filter(is_local_function)
            .for_each(|entity| self.is_bound[entity] = true);
    }

    /// Whether an entity has to be in the same file as everything that uses it.
    fn is_anchored(&self, entity: &Entity) -> bool {
        match entity.item.kind {
            ItemKind::Variable => entity.is_local() && (self.keeps_name)(entity.item.name),
            ItemKind::BoundVariable | ItemKind::Kernel => entity.item.defined,
            _ => false,
        }
    }

    fn can_be_copied(&self, entity: &Entity) -> bool {
        let is_unique = !entity.is_local()
            || entity.address_taken
            || entity.owns_storage
            || entity.item.kind != ItemKind::Function;
        !is_unique
            && !entity
                .uses
                .iter()
                .any(|used| self.is_anchored(&self.entities[*used]))
    }

    fn choose_copies(&mut self, live: &[usize]) {
        for callee in live.iter().copied().filter(|callee| self.is_bound[*callee]) {
            let (count, total) = self.callers(callee).fold((0, 0), |(count, total), caller| {
                (count + 1, total + weight(&self.entities[caller]))
            });
            if count < 2 || self.is_copied[callee] {
                continue;
            }
            let mut budget = Some(TRIVIAL_WEIGHT.max(total / count / CALLER_FRACTION));
            let closure = reachable([callee], |function| {
                let entity = &self.entities[*function];
                budget = budget
                    .and_then(|left| left.checked_sub(weight(entity)))
                    .filter(|_| self.can_be_copied(entity));
                self.bound_callees(*function)
                    .take(if budget.is_some() { usize::MAX } else { 0 })
            });
            closure
                .into_iter()
                .filter(|_| budget.is_some())
                .for_each(|function| self.is_copied[function] = true);
        }
    }

    /// The live entities, less the copied local ones, in sets that must not be cut.
    pub fn sets(&mut self, live: &[usize]) -> Vec<Vec<usize>> {
        let (mut pairs, mut first_initialiser) = (Vec::new(), None);
        for index in live.iter().copied() {
            let (entity, users) = (&self.entities[index], &self.users[index]);
            let has_one_owner = entity.is_local()
                && !entity.is_function()
                && matches!(users[..], [only] if !self.is_copied[only]);
            if has_one_owner || self.is_anchored(entity) {
                pairs.extend(users.iter().map(|user| (index, *user)));
            }
            pairs.extend(
                self.bound_callees(index)
                    .filter(|callee| !self.is_copied[*callee])
                    .map(|callee| (index, callee)),
            );
            if entity.item.kind == ItemKind::Alias {
                pairs.extend(entity.uses.iter().map(|target| (index, *target)));
            }
            // Loaders run constructors of one priority in the order of these symbols.
            if entity.item.name.starts_with(b"__init_array_object_")
                || entity.item.name.starts_with(b"__fini_array_object_")
            {
                pairs.push((index, *first_initialiser.get_or_insert(index)));
            }
        }
        pairs
            .into_iter()
            .for_each(|(one, other)| self.partition.join(one, other));
        self.partition.sets(
            live.iter()
                .copied()
                .filter(|entity| !self.is_copied[*entity] || !self.entities[*entity].is_local()),
        )
    }
}
