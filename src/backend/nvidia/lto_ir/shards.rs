//! Cuts a slice's code into shards, so that an edit sends few kernels through ptxas again.

use super::pointers;
use crate::backend::nvidia::ptx::{Edits, Prologue};
use crate::base::graph::{batch, reachable};
use crate::format::Parsed;
use crate::format::ptx::{Entity, EntityId, Graph, ItemKind, Listing};
use foldhash::HashMap;
use memchr::memmem;

/// ptxas takes about ten times as long over this many bytes as to start.
pub const SHARD_SIZE: usize = 128 << 10;
/// Each shard of a slice may repeat most of its text, so their number is kept near this.
const MOST_SHARDS: usize = 64;
const STRING_LABEL: &[u8] = b"$L__info_string";

#[derive(Default)]
pub struct Shard {
    pub entities: Vec<EntityId>,
    pub prologue: Prologue,
}

pub struct Cutter<'a> {
    pub graph: &'a Graph<'a>,
    /// What the slice keeps to itself, in ascending order.
    pub code: &'a [EntityId],
    /// ptxas then compiles a function anew for each kernel anyway.
    pub is_whole_program: bool,
    /// The user wants this many slices, whatever they cost.
    pub at_least: Option<usize>,
}

impl Cutter<'_> {
    /// Each shard has some kernels with all that they can run. One has the variables too.
    pub fn cut(&self) -> Vec<Shard> {
        if self.code.is_empty() {
            return Vec::new();
        }
        let targets = pointers::targets(self.graph, self.code);
        let mut batches = self.batches(&targets);
        if batches.len() < 2 {
            return vec![Shard {
                entities: self.code.to_vec(),
                ..Shard::default()
            }];
        }
        // Without a kernel that uses pointers, ptxas would give them other values.
        let uses_pointers = |kernels: &Vec<EntityId>| self.reach(kernels, &targets).1;
        let users: Vec<bool> = batches.iter().map(uses_pointers).collect();
        let home = users.iter().position(|is_user| *is_user).unwrap_or(0);
        batches[home].extend(self.of_kind(ItemKind::Variable));
        let must_agree = users.iter().filter(|is_user| **is_user).count() > 1;
        let shard = |roots: &Vec<EntityId>| {
            let (entities, has_targets) = self.reach(roots, &targets);
            let mut prologue = Prologue::default();
            if has_targets && must_agree {
                prologue = pointers::prologue(self.graph, &targets);
            }
            Shard { entities, prologue }
        };
        batches.iter().map(shard).collect()
    }

    /// The kernels of each shard. None if they have to stay together.
    fn batches(&self, targets: &[EntityId]) -> Vec<Vec<EntityId>> {
        let entity = |id: &EntityId| &self.graph.entities[*id];
        let can_be_copied = self.code.iter().all(|id| self.stands_apart(entity(id)));
        if !can_be_copied || !targets.iter().all(|id| self.is_own(id)) {
            return Vec::new();
        }
        let kernels: Vec<EntityId> = self.of_kind(ItemKind::Kernel).collect();
        let size = |kernel: &EntityId| {
            let (ids, _) = self.reach(&[*kernel], targets);
            ids.iter().map(|id| entity(id).item.text.len()).sum()
        };
        let sizes: Vec<usize> = kernels.iter().map(size).collect();
        let share = (sizes.iter().sum::<usize>() / MOST_SHARDS).next_power_of_two();
        let target = match self.at_least {
            Some(count) if count >= kernels.len() => 1,
            _ => SHARD_SIZE.max(share),
        };
        let alone = (0..kernels.len()).map(|at| vec![at]).collect();
        let name = |at: usize| entity(&kernels[at]).item.name;
        let batches = batch(alone, target, |at| sizes[at], name).into_iter();
        let ids = |batch: Vec<usize>| batch.into_iter().map(|at| kernels[at]).collect();
        batches.map(ids).collect()
    }

    /// The roots with the code and shared memory that they use, and whether `targets` are part of it.
    fn reach(&self, roots: &[EntityId], targets: &[EntityId]) -> (Vec<EntityId>, bool) {
        let copied_uses = |id: &EntityId| {
            let uses = self.graph.entities[*id].uses.iter().copied();
            let is_copied =
                |id: &EntityId| self.graph.entities[*id].item.kind != ItemKind::Variable;
            uses.filter(move |id| self.is_own(id) && is_copied(id))
        };
        let direct = reachable(roots.iter().copied(), copied_uses);
        let uses_pointers = |id: &EntityId| pointers::are_used_by(self.graph, *id);
        if targets.is_empty() || !direct.iter().any(uses_pointers) {
            return (direct, false);
        }
        (reachable([roots, targets].concat(), copied_uses), true)
    }

    fn is_own(&self, id: &EntityId) -> bool {
        self.code.binary_search(id).is_ok()
    }

    fn of_kind(&self, kind: ItemKind) -> impl Iterator<Item = EntityId> {
        let ids = self.code.iter().copied();
        ids.filter(move |id| self.graph.entities[*id].item.kind == kind)
    }

    /// Whether it ties no two kernels together.
    fn stands_apart(&self, entity: &Entity) -> bool {
        match entity.item.kind {
            ItemKind::Kernel if entity.address_taken => false,
            ItemKind::Kernel => self.is_whole_program || !entity.calls_indirectly,
            ItemKind::Function => self.is_whole_program && entity.is_local(),
            ItemKind::Variable => self.is_whole_program,
            ItemKind::SharedVariable => true,
            _ => false,
        }
    }
}

/// Line information names inlined functions by strings, which libnvvm numbers through the slice.
/// This leaves a shard those that it uses, numbered by first use.
pub fn with_own_strings(text: &[u8]) -> Parsed<Vec<u8>> {
    let items = Listing::parse(text)?.items;
    let Some(section) = items.iter().find(|item| item.kind == ItemKind::Section) else {
        return Ok(text.to_vec());
    };
    let mut edits = Edits::new(text);
    let mut numbers: HashMap<&[u8], usize> = HashMap::default();
    let renamed = |number: usize| [STRING_LABEL, number.to_string().as_bytes()].concat();
    for (label, _) in labels(&text[..section.span(text).start]) {
        let next = numbers.len();
        edits.replace(label, renamed(*numbers.entry(label).or_insert(next)));
    }
    let strings = section.body().trim_ascii();
    let strings = strings.strip_suffix(b"}").unwrap_or(strings);
    let used = labels(strings).filter_map(|(label, rest)| Some((*numbers.get(label)?, rest)));
    let mut used: Vec<(usize, &[u8])> = used.collect();
    used.sort_unstable();
    let mut body = b"{\n".to_vec();
    for (number, rest) in used {
        body.extend([&renamed(number), rest.trim_ascii_end(), b"\n"].concat());
    }
    body.push(b'}');
    edits.replace(section.body(), body);
    Ok(edits.finish().into())
}

/// Each label of a string, with the text from there to the next.
fn labels(text: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut starts = memmem::find_iter(text, STRING_LABEL).peekable();
    std::iter::from_fn(move || {
        let start = starts.next()?;
        let piece = &text[start..starts.peek().copied().unwrap_or(text.len())];
        let digits = piece[STRING_LABEL.len()..].iter();
        let digits = digits.take_while(|byte| byte.is_ascii_digit()).count();
        Some(piece.split_at(STRING_LABEL.len() + digits))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn strings_are_pruned_and_numbered_by_first_use() {
        let module = |first: u32, second: u32, strings: &str| {
            let loc =
                |n| format!(".loc 1 1 1, function_name $L__info_string{n}, inlined_at 1 2 3\n");
            let body = [first, second, first].map(loc).concat();
            format!(
                ".version 8.0 .target sm_90 .entry k() {{ {body} }} .section .debug_str {{\n{strings}}}"
            )
        };
        let all =
            "$L__info_string1:\n.b8 1\n$L__info_string2:\n.b8 2\n$L__info_string12:\n.b8 12\n";
        let own = super::with_own_strings(module(12, 1, all).as_bytes()).unwrap();
        let expected = module(
            0,
            1,
            "$L__info_string0:\n.b8 12\n$L__info_string1:\n.b8 1\n",
        );
        assert_eq!(String::from_utf8(own).unwrap(), expected);
    }
}
