//! Writes the text of a shard. Equal code gives equal text, wherever it stood in its module.

use super::merge::whole_text;
use super::split::{Shard, Shards};
use crate::format::SHARED_LOCAL_MARK;
use crate::format::ptx::{
    Entity, EntityId, Event, Graph, Item, ItemKind, Lexer, Linkage, TokenKind, scan, span_in,
};
use foldhash::HashMap;
use std::io::Write;

/// Compilers number these names through a whole module, though each is private to one function.
const NUMBERED_NAMES: [&str; 6] = [
    "$L__BB",
    "$L__tmp",
    "$L__func_",
    "$L_brx_",
    "prototype_",
    "__local_depot",
];

/// Room for a shard's header and declarations.
const PREAMBLE_SIZE: usize = 4 << 10;

/// Text of our own that goes before a shard's definitions.
#[derive(Default)]
pub struct Prologue {
    pub text: Vec<u8>,
    /// The functions that it names.
    pub uses: Vec<EntityId>,
}

impl Shards<'_> {
    /// `id` sets the module's promoted names apart from those of other modules.
    pub fn text(&self, shard: &Shard, id: &str) -> Vec<u8> {
        self.text_after(&Prologue::default(), shard, id)
    }

    pub(super) fn text_after(&self, prologue: &Prologue, shard: &Shard, id: &str) -> Vec<u8> {
        let graph = self.graph;
        if graph.indivisible {
            return whole_text(graph);
        }
        let mut writer = Writer {
            shards: self,
            suffix: format!("{SHARED_LOCAL_MARK}{id}"),
            text: Vec::with_capacity(shard.weight + PREAMBLE_SIZE),
        };
        writer.line(graph.header.text);
        writer.common(ItemKind::Setting);
        for id in declared_ahead(graph, shard, prologue) {
            writer.declare(id, shard.defines(id));
        }
        writer.text.extend(&prologue.text);
        let mut definitions = shard.entities.clone();
        definitions.sort_by_key(|id| definition_rank(&graph.entities[*id]));
        for id in definitions {
            writer.define(id);
        }
        writer.common(ItemKind::Section);
        writer.text
    }
}

/// Variables come first, then code, then the aliases of that code.
fn definition_rank(entity: &Entity) -> u8 {
    match entity.item.kind {
        ItemKind::Alias => 2,
        ItemKind::Function | ItemKind::Kernel => 1,
        _ => 0,
    }
}

/// The entities that a shard has to declare before its definitions, in the order of their names.
fn declared_ahead(graph: &Graph, shard: &Shard, prologue: &Prologue) -> Vec<EntityId> {
    let entities = &graph.entities;
    // Variables are defined first and in order, so only one in a cycle is used before that.
    let is_defined_before = |used: EntityId, user: EntityId| {
        entities[used].is_variable()
            && shard.defines(used)
            && (!entities[user].is_variable() || used < user)
    };
    let mut declared = prologue.uses.clone();
    for &user in &shard.entities {
        if entities[user].item.kind == ItemKind::Alias {
            declared.push(user);
        }
        let uses = entities[user].uses.iter();
        declared.extend(uses.filter(|used| !is_defined_before(**used, user)));
    }
    declared.sort_unstable_by_key(|id| entities[*id].item.name);
    declared.dedup();
    declared
}

/// What declares an entity, less the body and the directives that only a definition may have.
fn declaration<'a>(entity: &Entity<'a>) -> Item<'a> {
    let item = match entity.declaration {
        Some(declaration) if !entity.is_variable() => declaration,
        _ => entity.item,
    };
    let length = match item.kind {
        ItemKind::Kernel => length_through_parameters(&item),
        _ => item.declarator_length,
    };
    Item {
        text: &item.text[..length],
        declarator_length: length,
        ..item
    }
}

fn length_through_parameters(kernel: &Item) -> usize {
    let mut lexer = Lexer::new(kernel.declarator());
    lexer.position = span_in(kernel.text, kernel.name).end;
    if lexer.accept(TokenKind::Punctuation(b'(')).is_some() {
        lexer.skip_past(b')', b')');
    }
    lexer.position
}

fn numbered_prefix(name: &[u8]) -> Option<&'static str> {
    NUMBERED_NAMES
        .into_iter()
        .find(|prefix| name.starts_with(prefix.as_bytes()))
}

/// Whether numbering a function's names anew could make one of them hide a name of the module.
pub(super) fn renumbering_may_clash(graph: &Graph) -> bool {
    let may_clash = |entity: &Entity| numbered_prefix(entity.item.name).is_some();
    graph.entities.iter().any(may_clash)
}

struct Writer<'a> {
    shards: &'a Shards<'a>,
    /// What a promoted name gains.
    suffix: String,
    text: Vec<u8>,
}

impl Writer<'_> {
    fn line(&mut self, text: &[u8]) {
        self.text.extend(text);
        self.text.push(b'\n');
    }

    fn common(&mut self, kind: ItemKind) {
        for item in &self.shards.graph.common {
            if item.kind == kind {
                self.line(item.text);
            }
        }
    }

    fn linkage(&self, id: EntityId) -> Linkage {
        if self.shards.promoted[id] || self.shards.exported.contains_key(&id) {
            Linkage::Visible
        } else {
            self.shards.graph.entities[id].item.linkage
        }
    }

    fn declare(&mut self, id: EntityId, is_own: bool) {
        let entity = &self.shards.graph.entities[id];
        // `.extern` is the only way to declare a variable without defining it.
        let keeps_linkage = !entity.item.defined || (is_own && !entity.is_variable());
        let linkage = if keeps_linkage {
            self.linkage(id)
        } else {
            Linkage::Extern
        };
        self.text.extend(linkage.directive());
        self.item(id, &declaration(entity));
        self.line(b";");
    }

    fn define(&mut self, id: EntityId) {
        let item = &self.shards.graph.entities[id].item;
        if item.kind != ItemKind::Alias {
            self.text.extend(self.linkage(id).directive());
        }
        self.item(id, item);
        self.line(b"");
    }

    fn item(&mut self, id: EntityId, item: &Item) {
        let start = self.text.len();
        let has_named_range = self.copy(id, item, self.shards.renumbers);
        if has_named_range && self.shards.renumbers {
            self.text.truncate(start);
            self.copy(id, item, false);
        }
    }

    /// Copies an item without its comments, renaming as it goes. Returns whether it has a
    /// `name<N>` other than of registers, whose members renumbering would tear from it.
    fn copy(&mut self, id: EntityId, item: &Item, renumbers: bool) -> bool {
        let Self {
            shards,
            suffix,
            text: output,
        } = self;
        let mut numbers: HashMap<&[u8], usize> = HashMap::default();
        let mut has_named_range = false;
        let mut copied = 0;
        // The text from where the last edit ended up to `slice`, which is then passed over.
        let mut up_to = |slice: &[u8]| {
            let span = span_in(item.text, slice);
            let start = std::mem::replace(&mut copied, span.end);
            &item.text[start..span.start]
        };
        scan(item, &shards.graph.names, |event| match event {
            Event::Comment(comment) => {
                output.extend(up_to(comment).trim_ascii_end());
                output.push(b' ');
            }
            Event::OwnName(name) | Event::Reference(name, ..) => {
                let named = match event {
                    Event::Reference(_, used, _) => used,
                    _ => id,
                };
                if shards.promoted[named] {
                    output.extend([up_to(name), name, suffix.as_bytes()].concat());
                } else if let Some(new_name) = shards.exported.get(&named) {
                    output.extend([up_to(name), new_name].concat());
                }
            }
            Event::Range(stem) => has_named_range |= !stem.starts_with(b"%"),
            Event::LocalName(name) if renumbers && !name.starts_with(b"%") => {
                if let Some(prefix) = numbered_prefix(name) {
                    let next = numbers.len();
                    let number = numbers.entry(name).or_insert(next);
                    output.extend(up_to(name));
                    // Writing to memory cannot fail.
                    let _ = write!(output, "{prefix}${number}");
                }
            }
            _ => {}
        });
        output.extend(&item.text[copied..]);
        has_named_range
    }
}
