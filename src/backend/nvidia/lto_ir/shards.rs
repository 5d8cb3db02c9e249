//! Cuts a slice's code into shards, so that an edit sends few kernels through ptxas again.

use crate::backend::nvidia::ptx::Edits;
use crate::base::graph::{batch, reachable};
use crate::format::Parsed;
use crate::format::ptx::{Entity, EntityId, Graph, ItemKind, Listing};
use foldhash::HashMap;
use memchr::memmem;

/// ptxas takes about ten times as long over this many bytes as to start.
const SHARD_SIZE: usize = 96 << 10;
const STRING_LABEL: &[u8] = b"$L__info_string";

/// `code` is what the slice keeps to itself, in ascending order. Each shard has some kernels with all
/// that they use of it. In a whole program, ptxas compiles a function anew for each kernel anyway.
pub fn cut(graph: &Graph, code: &[EntityId], is_whole_program: bool) -> Vec<Vec<EntityId>> {
    let entity = |id: &EntityId| &graph.entities[*id];
    if code.is_empty() {
        return Vec::new();
    }
    if !code
        .iter()
        .map(entity)
        .all(|it| stands_apart(it, is_whole_program))
    {
        return vec![code.to_vec()];
    }
    let with_callees = |kernels: &[usize]| {
        let own_uses = |id: &EntityId| {
            let uses = entity(id).uses.iter().copied();
            uses.filter(|used| code.binary_search(used).is_ok())
        };
        reachable(kernels.iter().copied().map(EntityId::new), own_uses)
    };
    let size = |kernel: usize| {
        let ids = with_callees(&[kernel]);
        ids.iter().map(|id| entity(id).item.text.len()).sum()
    };
    let kernels = code
        .iter()
        .filter(|id| entity(id).item.kind == ItemKind::Kernel);
    let alone = kernels.map(|id| vec![id.index()]).collect();
    let batches = batch(alone, SHARD_SIZE, size, |at| graph.entities[at].item.name);
    batches.iter().map(|batch| with_callees(batch)).collect()
}

/// Whether it ties no two kernels together.
fn stands_apart(entity: &Entity, is_whole_program: bool) -> bool {
    let is_only_called = !entity.address_taken && !entity.calls_indirectly;
    match entity.item.kind {
        ItemKind::Kernel => is_only_called,
        ItemKind::Function => is_only_called && is_whole_program,
        ItemKind::SharedVariable => true,
        _ => false,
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
