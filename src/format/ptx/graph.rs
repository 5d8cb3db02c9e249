//! A module's functions and variables, with what each refers to.

use super::lexer::{Kind, Lexer};
use super::{
    EntityId, Event, Form, Header, Item, ItemKind, Linkage, Listing, Names, Usage, scan, trim,
};
use crate::format::{Parsed, malformed};
use foldhash::HashSet;

/// A function, kernel or variable.
pub struct Entity<'a> {
    pub item: Item<'a>,
    /// A declaration of it that the module has apart from the definition.
    pub declaration: Option<Item<'a>>,
    /// In ascending order, as are `calls` and `addresses`.
    pub uses: Vec<EntityId>,
    /// Those of `uses` that it calls directly.
    pub calls: Vec<EntityId>,
    /// Those of `uses` that it names in any other way.
    pub addresses: Vec<EntityId>,
    /// Also set for every entity of a module that is not fully understood, as anything there may
    /// lead to it.
    pub address_taken: bool,
    pub calls_indirectly: bool,
    /// It declares shared, global or constant memory in its body.
    pub owns_storage: bool,
}

pub struct Graph<'a> {
    pub header: Header<'a>,
    /// The texts that it was read from.
    pub parts: Vec<&'a [u8]>,
    pub entities: Vec<Entity<'a>>,
    pub names: Names<'a>,
    /// `.file`, `.pragma` and the strings that line information names: every shard needs these.
    pub common: Vec<Item<'a>>,
    /// It has debug information, or is not fully understood. ptxas must get all of it, as it is.
    pub indivisible: bool,
}

impl<'a> Graph<'a> {
    /// `parts` are one module, or pieces of one whose code was generated apart. Of several parts
    /// that define a name, the first counts.
    pub fn parse(parts: &[&'a [u8]]) -> Parsed<Self> {
        let parts: Vec<&[u8]> = parts.iter().map(|part| trim(part)).collect();
        let Some((first, others)) = parts.split_first() else {
            return malformed("no PTX");
        };
        let mut listing = Listing::parse(first)?;
        let mut understood = is_plain(&listing, first);
        for part in others {
            let mut other = Listing::parse(part)?;
            understood &= is_plain(&other, part);
            other.items.retain(|item| item.symbol_kind().is_some());
            listing.items.append(&mut other.items);
        }
        let items = listing.entities();
        let mut graph = Self {
            header: listing.header,
            parts,
            names: Names::new(&items),
            entities: items.into_iter().map(Entity::new).collect(),
            common: Vec::new(),
            indivisible: Lexer::new(listing.header.text).any(|token| token.text == b"debug"),
        };
        for item in listing.items {
            graph.add(item);
        }
        for id in graph.ids() {
            understood &= graph.add_references(id);
        }
        if !understood {
            graph.indivisible = true;
            for entity in &mut graph.entities {
                entity.address_taken = true;
            }
        }
        Ok(graph)
    }

    pub fn ids(&self) -> impl Iterator<Item = EntityId> + use<> {
        (0..self.entities.len()).map(EntityId::new)
    }

    fn add(&mut self, item: Item<'a>) {
        match item.kind {
            ItemKind::Section if is_empty_section(&item) => {}
            ItemKind::Section if item.name != b".debug_str" => self.indivisible = true,
            ItemKind::Section | ItemKind::Setting => self.common.push(item),
            _ => {
                if !item.defined
                    && let Some(id) = self.names.get(item.name)
                {
                    self.entities[id].declaration = Some(item);
                }
            }
        }
    }

    /// Returns whether all of the entity's text was understood.
    fn add_references(&mut self, id: EntityId) -> bool {
        let entity = &mut self.entities[id];
        let item = entity.item;
        let mut taken = Vec::new();
        let mut understood = true;
        scan(&item, &self.names, |event| match event {
            Event::Reference(_, callee, Usage::Call) => entity.calls.push(callee),
            Event::Reference(_, used, _) => taken.push(used),
            Event::IndirectCall => entity.calls_indirectly = true,
            Event::Storage => entity.owns_storage = true,
            Event::Unknown => understood = false,
            Event::OwnName(_)
            | Event::LocalName(_)
            | Event::Range(_)
            | Event::Opcode(_)
            | Event::Comment(_) => {}
        });
        entity.uses = [&entity.calls[..], &taken].concat();
        for list in [&mut entity.uses, &mut entity.calls, &mut taken] {
            list.sort_unstable();
            list.dedup();
        }
        entity.addresses.clone_from(&taken);
        for used in taken {
            self.entities[used].address_taken = true;
        }
        understood
    }
}

/// Whether the items are all that there is to `text`, and each can be moved or dropped alone.
/// Writing a module anew must not hide from ptxas what it would refuse, such as `#if`.
fn is_plain<'a>(listing: &Listing<'a>, text: &[u8]) -> bool {
    let mut defined = HashSet::default();
    let is_plain_item = |item: &Item<'a>| {
        let is_redefinition =
            item.defined && item.symbol_kind().is_some() && !defined.insert(item.name);
        item.form == Form::Plain && item.kind != ItemKind::Unknown && !is_redefinition
    };
    let has_preprocessor_line = memchr::memchr(b'#', text).is_some()
        && Lexer::new(text).any(|token| token.kind == Kind::Preprocessor);
    !has_preprocessor_line && listing.items.iter().all(is_plain_item)
}

fn is_empty_section(section: &Item) -> bool {
    Lexer::new(section.body())
        .all(|token| matches!(token.kind, Kind::Comment | Kind::Punctuation(b'{' | b'}')))
}

impl<'a> Entity<'a> {
    fn new(item: Item<'a>) -> Self {
        Self {
            item,
            declaration: None,
            uses: Vec::new(),
            calls: Vec::new(),
            addresses: Vec::new(),
            address_taken: false,
            calls_indirectly: false,
            owns_storage: false,
        }
    }

    pub fn is_local(&self) -> bool {
        self.item.linkage == Linkage::Local
    }

    pub fn is_function(&self) -> bool {
        matches!(self.item.kind, ItemKind::Function | ItemKind::Alias)
    }

    pub fn is_variable(&self) -> bool {
        !self.is_function() && self.item.kind != ItemKind::Kernel
    }
}
