//! Summarises nvcc's LTO-IR by the same code as PTX.

use super::{Global, Reference, Summary, Traits, Usage};
use crate::base::ids::GlobalId;
use crate::format::SymbolKind;
use crate::format::ptx::{self, Entity, EntityId, Graph, ItemKind};
use crate::load::Module;

impl Summary<'static> {
    /// There is none if the PTX is missing or not fully understood. Nothing in it is retained.
    pub fn of_lto_ir(module: &Module) -> Option<Self> {
        let graph = Graph::parse(&[module.legible_code()]).ok()?;
        let is_handle = |entity: &Entity| entity.item.kind == ItemKind::Handle;
        if graph.indivisible || graph.entities.iter().any(is_handle) {
            return None;
        }
        let globals = graph.entities.iter().map(|entity| global(&graph, entity));
        Some(Self {
            globals: globals.collect(),
        })
    }
}

fn global(graph: &Graph<'static>, entity: &Entity<'static>) -> Global<'static> {
    let item = &entity.item;
    Global {
        name: item.name,
        kind: item.symbol_kind().unwrap_or(SymbolKind::Variable),
        is_local: entity.is_local(),
        is_defined: item.defined,
        is_retained: false,
        calls_indirectly: entity.calls_indirectly,
        references: references(graph, entity),
        traits: Traits {
            weight: memchr::memchr_iter(b';', item.text).count(),
            is_shared_memory: item.kind == ItemKind::SharedVariable,
            ..Traits::default()
        },
    }
}

fn references(graph: &Graph, entity: &Entity) -> Vec<Reference> {
    if entity.uses.is_empty() {
        return Vec::new();
    }
    let exposed = ptx::exposed(&entity.item, &graph.names);
    let usage = |id: EntityId| {
        if graph.entities[id].is_variable() && !exposed.contains(&id) {
            Usage::Load
        } else if graph.entities[id].is_variable() || entity.addresses.binary_search(&id).is_ok() {
            Usage::Address
        } else {
            Usage::Call
        }
    };
    let reference = |id: &EntityId| Reference {
        global: GlobalId::new(id.index()),
        usage: usage(*id),
    };
    entity.uses.iter().map(reference).collect()
}
