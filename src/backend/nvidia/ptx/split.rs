//! Drops what cannot run, and cuts the rest into shards that ptxas assembles apart.

use super::emit::{Prologue, renumbering_may_clash};
use super::group::Grouping;
use crate::base::graph::{batch, reachable};
use crate::format::ptx::{Entity, EntityId, Graph, ItemKind, Linkage};
use foldhash::HashMap;

/// Below this many bytes, a shard's work does not outweigh starting ptxas.
const SMALLEST_SHARD: usize = 4 << 10;
const LARGEST_SHARD: usize = 512 << 10;
/// ptxas takes about as long over this many bytes of data as over one of code.
const DATA_BYTES_PER_CODE_BYTE: usize = 8;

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
    pub entities: Vec<EntityId>,
    pub weight: usize,
}

impl Shard {
    fn new(graph: &Graph, mut entities: Vec<EntityId>) -> Self {
        entities.sort_unstable();
        Self {
            weight: entities.iter().map(|id| weight(&graph.entities[*id])).sum(),
            entities,
        }
    }

    pub fn defines(&self, id: EntityId) -> bool {
        self.entities.binary_search(&id).is_ok()
    }
}

/// The definitions that other modules may refer to, each with the name that they use.
pub type Exported = HashMap<EntityId, Vec<u8>>;

pub struct Shards<'a> {
    pub list: Vec<Shard>,
    pub(super) graph: &'a Graph<'a>,
    /// For each entity, whether it is local and used from another shard. It then becomes visible,
    /// under a name that no other module has.
    pub(super) promoted: Vec<bool>,
    pub(super) exported: Exported,
    /// Whether each function's labels are numbered anew.
    pub(super) renumbers: bool,
}

impl<'a> Shards<'a> {
    fn new(graph: &'a Graph<'a>, list: Vec<Shard>) -> Self {
        let entities = &graph.entities;
        let mut promoted = vec![false; entities.len()];
        for shard in &list {
            for &used in shard.entities.iter().flat_map(|id| &entities[*id].uses) {
                let entity = &entities[used];
                promoted[used] |= entity.is_local() && entity.item.defined && !shard.defines(used);
            }
        }
        Self {
            list,
            graph,
            promoted,
            exported: Exported::default(),
            renumbers: !renumbering_may_clash(graph),
        }
    }

    /// For a caller that chooses the shards itself, and exports all that they share.
    pub fn exporting(graph: &'a Graph<'a>, exported: Exported) -> Self {
        Self {
            exported,
            ..Self::new(graph, Vec::new())
        }
    }

    /// The text of a shard that defines these.
    pub fn text_of(&self, entities: Vec<EntityId>, prologue: &Prologue) -> Vec<u8> {
        self.text_after(prologue, &Shard::new(self.graph, entities), "")
    }

    /// Whether nothing was dropped or cut.
    pub fn is_whole(&self) -> bool {
        matches!(&self.list[..], [only] if only.entities.len() == definitions(self.graph).len())
    }
}

pub(super) fn weight(entity: &Entity) -> usize {
    match entity.item.kind {
        ItemKind::Variable => entity.item.text.len() / DATA_BYTES_PER_CODE_BYTE,
        _ => entity.item.text.len(),
    }
}

fn definitions(graph: &Graph) -> Vec<EntityId> {
    let is_defined = |id: &EntityId| graph.entities[*id].item.defined;
    graph.ids().filter(is_defined).collect()
}

impl Splitting<'_> {
    /// An indivisible module gives one shard, whose text is the module's.
    pub fn shards<'a>(&self, graph: &'a Graph<'a>) -> Shards<'a> {
        if graph.indivisible {
            return Shards::new(graph, vec![Shard::new(graph, definitions(graph))]);
        }
        let live = self.live(graph);
        if live.is_empty() {
            return Shards::new(graph, Vec::new());
        }
        if !self.may_split {
            return Shards::new(graph, vec![Shard::new(graph, live)]);
        }
        let grouping = Grouping::new(graph, &live, self);
        let with_copies = |batch: Vec<usize>| {
            let originals = batch.into_iter().map(EntityId::new);
            Shard::new(graph, reachable(originals, |id| grouping.copies_for(*id)))
        };
        let batches = self.batches(&graph.entities, grouping.groups());
        Shards::new(graph, batches.into_iter().map(with_copies).collect())
    }

    /// The host finds kernels and variables by name.
    fn is_root(&self, entity: &Entity) -> bool {
        match entity.item.kind {
            ItemKind::Function | ItemKind::Alias => {
                !entity.is_local() && (self.is_needed)(entity.item.name)
            }
            ItemKind::Kernel => {
                entity.item.linkage != Linkage::Weak || !(self.is_superseded)(entity.item.name)
            }
            _ => true,
        }
    }

    /// The definitions that stay, in order.
    fn live(&self, graph: &Graph) -> Vec<EntityId> {
        let entities = &graph.entities;
        let roots = graph.ids().filter(|id| self.is_root(&entities[*id]));
        let mut live = reachable(roots, |id| entities[*id].uses.iter().copied());
        live.retain(|id| entities[*id].item.defined);
        live.sort_unstable();
        live
    }

    fn batches(&self, entities: &[Entity], groups: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
        let weight_at = |index: usize| weight(&entities[index]);
        let total: usize = groups.iter().flatten().copied().map(weight_at).sum();
        // Powers of two keep the target, and with it the boundaries, still under small edits.
        let target = (total / self.shards_wanted)
            .clamp(SMALLEST_SHARD, LARGEST_SHARD)
            .next_power_of_two();
        let batches = batch(groups.clone(), target, weight_at, |index| {
            entities[index].item.name
        });
        if batches.len() >= self.at_least {
            return batches;
        }
        let groups_per_batch = groups.len().div_ceil(self.at_least).max(1);
        groups.chunks(groups_per_batch).map(<[_]>::concat).collect()
    }
}

/// Whether source code could have given a variable this name. Compilers put a dollar sign in the
/// names that they invent, such as those of string literals, and no host asks for those.
pub fn is_source_name(name: &[u8]) -> bool {
    !name.contains(&b'$')
}
