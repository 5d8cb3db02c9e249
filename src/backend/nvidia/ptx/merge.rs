//! Joins the parts of a module that must not be pruned or cut, changing as little as it can.

use super::edits::Edits;
use crate::format::ptx::{Form, Graph, Item, ItemKind, Linkage, Listing};

/// The first part as it is, then what only the others have. Inline assembly outside functions is
/// in every part, so whatever is not understood there appears once.
pub fn whole_text(graph: &Graph) -> Vec<u8> {
    if let [only] = graph.parts[..] {
        return only.to_vec();
    }
    let mut is_declared = vec![false; graph.entities.len()];
    let mut output = Vec::new();
    for (number, part) in graph.parts.iter().enumerate() {
        let is_first = number == 0;
        let mut edits = Edits::new(part);
        // The graph was read from this text, so it parses.
        let items = Listing::parse(part).map_or_else(|_| Vec::new(), |listing| listing.items);
        for item in items {
            let Some(id) = graph.names.get(item.name) else {
                continue;
            };
            let entity = &graph.entities[id].item;
            let is_the_definition = item.defined && std::ptr::eq(item.text, entity.text);
            let is_new = is_the_definition || !is_declared[id];
            is_declared[id] = true;
            if item.form == Form::Nested {
                continue;
            }
            let linkage = linkage_in_whole(&item, entity);
            if is_first && linkage != item.linkage {
                edits.replace_in_place(item.prefix, linkage.directive());
            }
            if !is_first && is_new {
                output.extend([linkage.directive(), item.text, b"\n"].concat());
            }
        }
        if is_first {
            output.extend(&*edits.finish());
            output.push(b'\n');
        }
    }
    output
}

/// A part declares `.extern` the functions of other parts, which ptxas refuses beside a definition.
fn linkage_in_whole(item: &Item, entity: &Item) -> Linkage {
    let is_prototype = !item.defined && matches!(item.kind, ItemKind::Function | ItemKind::Kernel);
    if is_prototype && entity.defined {
        entity.linkage
    } else {
        item.linkage
    }
}
