//! Drops what cannot run, and cuts the rest into shards that ptxas assembles apart.

use super::ties::Ties;
use crate::base::graph::{batch, reachable};
use crate::format::ptx::{Entity, Graph, ItemKind, Linkage};

/// Below this many bytes, a shard's work does not outweigh starting ptxas.
const SMALLEST_SHARD: usize = 4 << 10;
const LARGEST_SHARD: usize = 512 << 10;

pub struct Splitting<'a> {
    /// Whether something outside the module may call this function.
    pub is_needed: &'a (dyn Fn(&[u8]) -> bool + Sync),
    /// Whether another input's definition prevails.
    pub is_superseded: &'a (dyn Fn(&[u8]) -> bool + Sync),
    /// Whether a host may look this local variable up by name, so that it must not be renamed.
    pub keeps_name: &'a (dyn Fn(&[u8]) -> bool + Sync),
    pub may_split: bool,
    /// An option limits registers, so any kernel's own bounds matter.
    pub limits_registers: bool,
    /// How many shards to aim for, within the bounds on their size.
    pub shards_wanted: usize,
    /// The user asked for this many shards.
    pub at_least: usize,
}

pub struct Shard {
    /// The entities that it defines, in the module's order.
    pub entities: Vec<usize>,
    pub weight: usize,
}

pub struct Shards<'a> {
    pub(super) program: &'a Graph<'a>,
    pub list: Vec<Shard>,
    /// For each entity, whether it is local and used from another shard.
    pub(super) promoted: Vec<bool>,
}

impl Shards<'_> {
    pub fn is_whole(&self) -> bool {
        let defined = self
            .program
            .entities
            .iter()
            .filter(|entity| entity.item.defined)
            .count();
        matches!(&self.list[..], [only] if only.entities.len() == defined)
    }
}

/// ptxas takes far longer over a byte of code than over a byte of data.
pub(super) fn weight(entity: &Entity) -> usize {
    entity.item.text.len()
        / if entity.item.kind == ItemKind::Variable {
            8
        } else {
            1
        }
}

impl Splitting<'_> {
    pub fn shards<'a>(&self, program: &'a Graph<'a>) -> Shards<'a> {
        let entities = &program.entities;
        let live = self.live(entities);
        let mut ties = self.may_split.then(|| Ties::new(entities, &live, self));
        let mut batches = match &mut ties {
            Some(ties) => self.batches(entities, ties.sets(&live)),
            None => vec![live],
        };
        batches.retain(|batch| !batch.is_empty());
        let mut promoted = vec![false; entities.len()];
        let shard = |batch: Vec<usize>| {
            let mut own = reachable(batch, |&entity| {
                ties.iter().flat_map(move |ties| ties.copies_for(entity))
            });
            own.sort_unstable();
            for used in own.iter().flat_map(|entity| &entities[*entity].uses) {
                promoted[*used] |= entities[*used].is_local()
                    && entities[*used].item.defined
                    && own.binary_search(used).is_err();
            }
            Shard {
                weight: own.iter().map(|entity| weight(&entities[*entity])).sum(),
                entities: own,
            }
        };
        let list = batches.into_iter().map(shard).collect();
        Shards {
            program,
            list,
            promoted,
        }
    }

    /// The definitions that stay, in order. The host finds kernels and variables by name.
    fn live(&self, entities: &[Entity]) -> Vec<usize> {
        let is_root = |entity: &Entity| match entity.item.kind {
            ItemKind::Function | ItemKind::Alias => {
                !entity.is_local() && (self.is_needed)(entity.item.name)
            }
            ItemKind::Kernel => {
                entity.item.linkage != Linkage::Weak || !(self.is_superseded)(entity.item.name)
            }
            _ => true,
        };
        let roots = (0..entities.len()).filter(|entity| is_root(&entities[*entity]));
        let mut live = reachable(roots, |entity| entities[*entity].uses.iter().copied());
        live.retain(|entity| entities[*entity].item.defined);
        live.sort_unstable();
        live
    }

    fn batches(&self, entities: &[Entity], sets: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
        let total: usize = sets
            .iter()
            .flatten()
            .map(|entity| weight(&entities[*entity]))
            .sum();
        // Powers of two keep the target, and with it the boundaries, still under small edits.
        let target = (total / self.shards_wanted)
            .clamp(SMALLEST_SHARD, LARGEST_SHARD)
            .next_power_of_two();
        let batches = batch(
            sets.clone(),
            target,
            |entity| weight(&entities[entity]),
            |entity| entities[entity].item.name,
        );
        if batches.len() >= self.at_least {
            return batches;
        }
        sets.chunks(sets.len().div_ceil(self.at_least).max(1))
            .map(<[_]>::concat)
            .collect()
    }
}

/// Whether source code could have given a variable this name. Compilers put a dollar sign in the
/// names that they invent, such as those of string literals, and no host asks for those.
pub fn is_source_name(name: &[u8]) -> bool {
    !name.contains(&b'$')
}
