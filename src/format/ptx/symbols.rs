//! Works out, from a module's items, the symbols that ptxas would give it.

use super::{
    EntityId, Event, Item, ItemKind, Lexer, Linkage, Listing, Names, TokenKind, Usage, scan,
};
use crate::format::{Binding, Symbol, SymbolKind};
use foldhash::HashMap;

impl<'a> Listing<'a> {
    /// One item for each name, in order: its first definition, or else its first declaration.
    /// Each has the linkage that ptxas gives the name.
    pub fn entities(&self) -> Vec<Item<'a>> {
        let mut positions: HashMap<&[u8], usize> = HashMap::default();
        let mut entities: Vec<Option<Item>> = Vec::new();
        for mut item in self.items.iter().copied() {
            if item.symbol_kind().is_none() {
                continue;
            }
            if let Some(&position) = positions.get(item.name) {
                let is_superseded = |earlier: &mut Item| item.defined && !earlier.defined;
                let Some(declaration) = entities[position].take_if(is_superseded) else {
                    continue;
                };
                // A definition need not repeat the linkage that was declared.
                if item.linkage == Linkage::Local && declaration.linkage != Linkage::Extern {
                    item.linkage = declaration.linkage;
                }
            }
            positions.insert(item.name, entities.len());
            entities.push(Some(item));
        }
        // An alias gets its target's linkage, whatever it was declared with (CUDA 13.0).
        for position in 0..entities.len() {
            if let Some(mut alias) = entities[position]
                && let Some(target) = alias_target(&alias)
                && let Some(target) = positions.get(target).and_then(|at| entities[*at])
            {
                alias.linkage = target.linkage;
                entities[position] = Some(alias);
            }
        }
        entities.into_iter().flatten().collect()
    }

    /// The symbols that the assembled cubin would have.
    pub fn symbols(&self) -> Vec<Symbol<'a>> {
        let entities = self.entities();
        let is_kept = self.kept_by_ptxas(&entities);
        let mut symbols = Vec::new();
        for (item, is_kept) in entities.iter().zip(is_kept) {
            let binding = match item.linkage {
                // The driver defines a handle, even one that is declared local.
                _ if item.kind == ItemKind::Handle => Binding::Undefined,
                Linkage::Local => continue,
                Linkage::Common => Binding::Common,
                linkage => Binding::new(item.defined, linkage == Linkage::Weak),
            };
            if is_kept && let Some(kind) = item.symbol_kind() {
                symbols.push(Symbol::new(item.name, binding, kind));
            }
        }
        symbols
    }

    /// ptxas drops a function that is declared and never used, but keeps such a variable.
    fn kept_by_ptxas(&self, entities: &[Item<'a>]) -> Vec<bool> {
        let mut is_kept: Vec<bool> = entities
            .iter()
            .map(|item| item.defined || item.symbol_kind() == Some(SymbolKind::Variable))
            .collect();
        let mut undecided = is_kept.iter().filter(|is_kept| !**is_kept).count();
        let names = Names::new(entities);
        let mut keep = |id: EntityId| !std::mem::replace(&mut is_kept[id], true);
        for item in &self.items {
            if undecided == 0 {
                break;
            }
            scan(item, &names, |event| {
                if let Event::Reference(_, id, Usage::Call | Usage::Address) = event
                    && keep(id)
                {
                    undecided -= 1;
                }
            });
        }
        is_kept
    }
}

fn alias_target<'a>(item: &Item<'a>) -> Option<&'a [u8]> {
    if item.kind != ItemKind::Alias {
        return None;
    }
    let target = Lexer::new(item.body()).find(|token| token.kind == TokenKind::Name)?;
    Some(target.text)
}
