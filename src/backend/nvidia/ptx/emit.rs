//! Writes the text of a shard. Equal code gives equal text, wherever it stood in its module.

use super::split::{Shard, Shards};
use crate::format::ptx::{Entity, ItemKind, Linkage, Role, SHARED_LOCAL_MARK, TokenKind, roles};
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

struct Writer<'a> {
    shards: &'a Shards<'a>,
    id: &'a str,
    text: Vec<u8>,
}

impl Shards<'_> {
    /// `id` sets the module's promoted names apart from those of other modules.
    pub fn text(&self, shard: &Shard, id: &str) -> Vec<u8> {
        let entities = &self.program.entities;
        let mut writer = Writer {
            shards: self,
            id,
            text: Vec::with_capacity(shard.weight + 4096),
        };
        writer.line(b"", self.program.header.text, b"");
        let (sections, settings): (Vec<_>, Vec<_>) = self
            .program
            .common
            .iter()
            .partition(|item| item.kind == ItemKind::Section);
        settings
            .into_iter()
            .for_each(|item: &crate::format::ptx::Item| writer.line(b"", item.text, b""));
        let is_own = |entity: usize| shard.entities.binary_search(&entity).is_ok();
        let is_variable =
            |entity: &Entity| !entity.is_function() && entity.item.kind != ItemKind::Kernel;
        // Variables are defined first and in order, so only one in a cycle is used before that.
        let needs_declaring = |user: usize, used: usize| {
            !is_own(used)
                || !is_variable(&entities[used])
                || (is_variable(&entities[user]) && used >= user)
        };
        let mut declared: Vec<usize> = shard
            .entities
            .iter()
            .copied()
            .filter(|entity| entities[*entity].item.kind == ItemKind::Alias)
            .collect();
        for user in shard.entities.iter().copied() {
            declared.extend(
                entities[user]
                    .uses
                    .iter()
                    .filter(|used| needs_declaring(user, **used)),
            );
        }
        declared.sort_unstable_by_key(|entity| entities[*entity].item.name);
        declared.dedup();
        for index in declared {
            let entity = &entities[index];
            let keeps_linkage = !entity.item.defined || (is_own(index) && !is_variable(entity));
            writer.line(
                if keeps_linkage {
                    writer.linkage(index)
                } else {
                    Linkage::Extern
                }
                .directive(),
                declarator(entity),
                b";",
            );
        }
        let mut definitions = shard.entities.clone();
        definitions.sort_by_key(|entity| {
            (
                !is_variable(&entities[*entity]),
                entities[*entity].item.kind == ItemKind::Alias,
            )
        });
        for index in definitions {
            let item = &entities[index].item;
            writer.line(
                if item.kind == ItemKind::Alias {
                    Linkage::Local
                } else {
                    writer.linkage(index)
                }
                .directive(),
                item.text,
                b"",
            );
        }
        sections
            .into_iter()
            .for_each(|item| writer.line(b"", item.text, b""));
        writer.text
    }
}

/// What declares an entity, less the directives that only a definition may have.
fn declarator<'a>(entity: &Entity<'a>) -> &'a [u8] {
    match (entity.declaration, entity.item.kind) {
        (Some(declaration), ItemKind::Function | ItemKind::Kernel | ItemKind::Alias) => {
            declaration.declarator()
        }
        (_, kind) => {
            let text = entity.item.declarator();
            let after_parameters = memchr::memrchr(b')', text)
                .filter(|_| kind == ItemKind::Kernel)
                .map(|close| close + 1);
            &text[..after_parameters
                .or_else(|| memchr::memmem::find(text, b".pragma"))
                .unwrap_or(text.len())]
        }
    }
}

impl Writer<'_> {
    fn linkage(&self, entity: usize) -> Linkage {
        if self.shards.promoted[entity] {
            Linkage::Visible
        } else {
            self.shards.program.entities[entity].item.linkage
        }
    }

    /// Copies `text` without its comments, renaming as it goes.
    fn line(&mut self, before: &[u8], text: &[u8], after: &[u8]) {
        let (index, output) = (&self.shards.program.index, &mut self.text);
        let mut numbers: HashMap<&[u8], usize> = HashMap::default();
        let mut copied = 0;
        output.extend(before);
        for (token, role) in roles(text) {
            if token.kind == TokenKind::Comment {
                output.extend(text[copied..token.start].trim_ascii_end());
                output.push(b' ');
                copied = token.end();
            }
            if token.kind != TokenKind::Name || token.text[0] == b'%' {
                continue;
            }
            // Writing to memory cannot fail.
            match index.get(token.text) {
                Some(entity) if role != Role::Other && self.shards.promoted[*entity] => {
                    output.extend(&text[copied..token.end()]);
                    let _ = write!(output, "{SHARED_LOCAL_MARK}{}", self.id);
                    copied = token.end();
                }
                Some(_) => {}
                None => {
                    let Some(prefix) = NUMBERED_NAMES
                        .iter()
                        .find(|prefix| token.text.starts_with(prefix.as_bytes()))
                    else {
                        continue;
                    };
                    let next = numbers.len();
                    output.extend(&text[copied..token.start]);
                    let _ = write!(
                        output,
                        "{prefix}${}",
                        numbers.entry(token.text).or_insert(next)
                    );
                    copied = token.end();
                }
            }
        }
        output.extend(&text[copied..]);
        output.extend(after);
        output.push(b'\n');
    }
}
