//! Drops what cannot run, and cuts the rest into shards that ptxas assembles apart.
//!
//! With `-c`, ptxas compiles each function on its own, with one exception (CUDA 13.0): a kernel's
//! register limit also binds the local functions that it calls. Those stay local, and each shard
//! that needs one gets a copy.

use crate::format::ptx::{Entity, ItemKind, Linkage, Program};
use crate::graph::{Partition, batch, reachable};

/// Below this many bytes, a shard's work does not outweigh starting ptxas.
const SMALLEST_SHARD: usize = 16 << 10;
const LARGEST_SHARD: usize = 128 << 10;
/// Between those bounds, a module is cut into about this many.
const SHARDS_WANTED: usize = 16;

pub struct Splitting<'a> {
    /// Whether something outside the module may call this function.
    pub is_needed: &'a (dyn Fn(&[u8]) -> bool + Sync),
    /// Whether another input's definition prevails.
    pub is_superseded: &'a (dyn Fn(&[u8]) -> bool + Sync),
    /// No host looks its local variables up by name, so they can be renamed.
    pub locals_are_private: bool,
    pub may_split: bool,
    /// An option limits registers, so any kernel's own bounds matter.
    pub limits_registers: bool,
    /// The user asked for this many shards.
    pub at_least: usize,
}

pub struct Shard {
    /// The entities that it defines, in the module's order.
    pub entities: Vec<usize>,
    pub weight: usize,
}

pub struct Shards<'a> {
    pub(super) program: &'a Program<'a>,
    pub list: Vec<Shard>,
    /// For each entity, whether it is local and used from another shard.
    pub(super) promoted: Vec<bool>,
}

impl Shards<'_> {
    pub fn is_whole(&self) -> bool {
        let defined = self.program.entities.iter().filter(|entity| entity.item.defined).count();
        matches!(&self.list[..], [only] if only.entities.len() == defined)
    }
}

/// ptxas takes far longer over a byte of code than over a byte of data.
fn weight(entity: &Entity) -> usize {
    entity.item.text.len() / if entity.item.kind == ItemKind::Variable { 8 } else { 1 }
}

fn flags(count: usize, set: impl IntoIterator<Item = usize>) -> Vec<bool> {
    let mut flags = vec![false; count];
    set.into_iter().for_each(|member| flags[member] = true);
    flags
}

impl Splitting<'_> {
    pub fn shards<'a>(&self, program: &'a Program<'a>) -> Shards<'a> {
        let entities = &program.entities;
        let live = self.live(entities);
        let (mut batches, copied) =
            if self.may_split { self.batches(entities, &live) } else { (vec![live], vec![false; entities.len()]) };
        batches.retain(|batch| !batch.is_empty());
        let mut promoted = vec![false; entities.len()];
        let shard = |batch: Vec<usize>| {
            let mut own =
                reachable(batch, |entity| entities[*entity].uses.iter().copied().filter(|used| copied[*used]));
            own.sort_unstable();
            for used in own.iter().flat_map(|entity| &entities[*entity].uses) {
                promoted[*used] |=
                    entities[*used].is_local() && entities[*used].item.defined && own.binary_search(used).is_err();
            }
            Shard { weight: own.iter().map(|entity| weight(&entities[*entity])).sum(), entities: own }
        };
        let list = batches.into_iter().map(shard).collect();
        Shards { program, list, promoted }
    }

    /// The definitions that stay, in order. The host finds kernels and variables by name.
    fn live(&self, entities: &[Entity]) -> Vec<usize> {
        let is_root = |entity: &Entity| match entity.item.kind {
            ItemKind::Function | ItemKind::Alias => !entity.is_local() && (self.is_needed)(entity.item.name),
            ItemKind::Kernel => entity.item.linkage != Linkage::Weak || !(self.is_superseded)(entity.item.name),
            _ => true,
        };
        let roots = (0..entities.len()).filter(|entity| is_root(&entities[*entity]));
        let mut live = reachable(roots, |entity| entities[*entity].uses.iter().copied());
        live.retain(|entity| entities[*entity].item.defined);
        live.sort_unstable();
        live
    }

    /// Whether an entity has to be in the same file as everything that uses it.
    fn is_anchored(&self, entity: &Entity) -> bool {
        match entity.item.kind {
            // No name in C has a dollar sign, so no host asks for one that does.
            ItemKind::Variable => entity.is_local() && !self.locals_are_private && !entity.item.name.contains(&b'$'),
            ItemKind::BoundVariable | ItemKind::Kernel => entity.item.defined,
            _ => false,
        }
    }

    /// Returns the batches, and for each entity whether it is copied into those that use it.
    fn batches(&self, entities: &[Entity], live: &[usize]) -> (Vec<Vec<usize>>, Vec<bool>) {
        let mut users = vec![Vec::new(); entities.len()];
        live.iter().for_each(|user| entities[*user].uses.iter().for_each(|used| users[*used].push(*user)));
        let mut partition = Partition::new(entities.len());
        let limited = self.bound_by_register_limits(entities, live, &mut partition);
        let has_identity = |entity: &Entity| {
            entity.address_taken
                || entity.owns_storage
                || entity.uses.iter().any(|used| self.is_anchored(&entities[*used]))
        };
        let unique = live.iter().copied().filter(|entity| limited[*entity] && has_identity(&entities[*entity]));
        let pinned = flags(
            entities.len(),
            reachable(unique, |entity| users[*entity].iter().copied().filter(|user| limited[*user])),
        );
        let copied: Vec<bool> = limited.iter().zip(&pinned).map(|(limited, pinned)| *limited && !pinned).collect();
        let mut first_initialiser = None;
        for index in live.iter().copied() {
            let (entity, users) = (&entities[index], &users[index]);
            let has_one_owner =
                entity.is_local() && !entity.is_function() && matches!(users[..], [only] if !copied[only]);
            if pinned[index] || has_one_owner || self.is_anchored(entity) {
                users.iter().for_each(|user| partition.join(index, *user));
            }
            if entity.item.kind == ItemKind::Alias {
                entity.uses.iter().for_each(|target| partition.join(index, *target));
            }
            // Loaders run constructors of one priority in the order of these symbols.
            if entity.item.name.starts_with(b"__init_array_object_")
                || entity.item.name.starts_with(b"__fini_array_object_")
            {
                partition.join(index, *first_initialiser.get_or_insert(index));
            }
        }
        let total_of = |wanted: bool| {
            live.iter()
                .filter(|entity| copied[**entity] == wanted)
                .map(|entity| weight(&entities[*entity]))
                .sum::<usize>()
        };
        // Powers of two keep the target, and with it the boundaries, still under small edits.
        let target = (total_of(false) / SHARDS_WANTED)
            .clamp(SMALLEST_SHARD, LARGEST_SHARD)
            .max(2 * total_of(true))
            .next_power_of_two();
        let sets = partition.sets(live.iter().copied().filter(|entity| !copied[*entity]));
        let mut batches =
            batch(sets.clone(), target, |entity| weight(&entities[entity]), |entity| entities[entity].item.name);
        if batches.len() < self.at_least {
            batches = sets.chunks(sets.len().div_ceil(self.at_least).max(1)).map(<[_]>::concat).collect();
        }
        (batches, copied)
    }

    /// For each entity, whether it is a local function that a kernel with a register limit reaches.
    fn bound_by_register_limits(&self, entities: &[Entity], live: &[usize], partition: &mut Partition) -> Vec<bool> {
        let is_local_function = |entity: &usize| {
            entities[*entity].is_local() && entities[*entity].is_function() && entities[*entity].item.defined
        };
        let is_limited = |entity: &Entity| {
            entity.limits_registers() || (self.limits_registers && entity.item.kind == ItemKind::Kernel)
        };
        let from = |roots: Vec<usize>| {
            reachable(roots, |entity| entities[*entity].uses.iter().copied().filter(is_local_function))
        };
        let kernels: Vec<usize> = live.iter().copied().filter(|entity| is_limited(&entities[*entity])).collect();
        let mut bound = from(kernels.clone());
        // An indirect call may reach any function whose address is taken.
        if bound.iter().any(|entity| entities[*entity].calls_indirectly) {
            let targets: Vec<usize> = live
                .iter()
                .copied()
                .filter(|entity| is_local_function(entity) && entities[*entity].address_taken)
                .collect();
            if let Some(first) = targets.first() {
                let reaches_one =
                    |kernel: &&usize| from(vec![**kernel]).iter().any(|entity| entities[*entity].calls_indirectly);
                kernels.iter().filter(reaches_one).chain(&targets).for_each(|entity| partition.join(*first, *entity));
            }
            bound.extend(from(targets));
        }
        flags(entities.len(), bound.into_iter().filter(is_local_function))
    }
}
