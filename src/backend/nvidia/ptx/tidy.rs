//! Makes the PTX that LLVM prints valid, and the same on every run.

use super::edits::Edits;
use super::padding::align_shared_scalars_naturally;
use crate::format::Parsed;
use crate::format::ptx::{EntityId, Event, Form, Item, ItemKind, Listing, Names, is_ptx, scan};
use foldhash::HashMap;
use memchr::{memchr, memmem, memrchr};
use std::borrow::Cow;

/// LLVM cannot print variables that refer to each other, so it is shown a stand-in of this suffix.
pub const FORWARD_SUFFIX: &str = "$ol$forward";

/// Output that is not PTX stays as it is.
pub fn tidy_llvm_output(text: &[u8]) -> Parsed<Cow<'_, [u8]>> {
    if !is_ptx(text) {
        return Ok(text.into());
    }
    let items = Listing::parse(text)?.items;
    let stand_ins = forward_declarations(&items);
    let mut edits = Edits::new(text);
    // Inline assembly may put other items between variables, and depend on their order.
    for run in items.split(|item| !is_plain_variable(item)) {
        for (place, variable) in run.iter().zip(canonical_order(run)) {
            let variable = &run[variable.index()];
            let new_text = match stand_ins.get(variable.name) {
                Some(definition) => [variable.prefix, definition.declarator(), b";"]
                    .concat()
                    .into(),
                None => with_byte_for_predicate(edits.whole(variable)),
            };
            edits.replace(edits.whole(place), new_text);
        }
    }
    drop_demotion_comments(&mut edits, text);
    align_shared_scalars_naturally(&mut edits, text);
    Ok(without_forward_suffixes(edits.finish()))
}

/// LLVM defines a variable of one bit as a byte, but declares it as a predicate, which none can be.
fn with_byte_for_predicate(variable: &[u8]) -> Cow<'_, [u8]> {
    const PREDICATE: &[u8] = b" .pred ";
    let is_declaration = variable.starts_with(b".extern ");
    match is_declaration.then(|| memmem::find(variable, PREDICATE)) {
        Some(Some(at)) => {
            let rest = &variable[at + PREDICATE.len()..];
            [&variable[..at], b" .u8 ", rest].concat().into()
        }
        _ => variable.into(),
    }
}

/// Loaders run constructors and destructors of one priority in the order of these variables.
pub(super) fn is_constructor_entry(name: &[u8]) -> bool {
    name.starts_with(b"__init_array_object_") || name.starts_with(b"__fini_array_object_")
}

fn is_plain_variable(item: &Item) -> bool {
    item.form == Form::Plain && matches!(item.kind, ItemKind::Variable | ItemKind::SharedVariable)
}

/// For the name of each stand-in, the variable that it must declare exactly as that is defined.
fn forward_declarations<'a>(items: &[Item<'a>]) -> HashMap<&'a [u8], Item<'a>> {
    let mut stand_ins = HashMap::default();
    for item in items {
        if let Some(name) = item.name.strip_suffix(FORWARD_SUFFIX.as_bytes()) {
            stand_ins.insert(name, item.name);
        }
    }
    items
        .iter()
        .filter(|item| is_plain_variable(item))
        .filter_map(|item| Some((*stand_ins.get(item.name)?, *item)))
        .collect()
}

/// LLVM (19 to 22) prints the variables that an initialiser names, and so those in `llvm.used`, in
/// the order of their addresses in its own memory. This order goes by name instead, except that
/// each variable follows those that it names, and constructors stay in order.
fn canonical_order(variables: &[Item]) -> Vec<EntityId> {
    let names = Names::new(variables);
    let named_by = |variable: EntityId| {
        let mut named = Vec::new();
        scan(&variables[variable.index()], &names, |event| {
            if let Event::Reference(_, id, _) = event {
                named.push(id);
            }
        });
        named.into_iter()
    };
    let mut roots: Vec<EntityId> = (0..variables.len()).map(EntityId::new).collect();
    roots.sort_by_key(|id| {
        let item = &variables[id.index()];
        let name = if is_constructor_entry(item.name) {
            b""
        } else {
            item.name
        };
        (item.defined, name)
    });
    let mut order = Vec::with_capacity(variables.len());
    let mut is_seen = vec![false; variables.len()];
    let mut roots = roots.into_iter();
    // A chain of variables can be too long for recursion.
    let mut path: Vec<(EntityId, std::vec::IntoIter<EntityId>)> = Vec::new();
    loop {
        let next = match path.last_mut() {
            Some((_, named)) => named.next(),
            None => roots.next(),
        };
        match next {
            Some(id) if is_seen[id] => {}
            Some(id) => {
                is_seen[id] = true;
                path.push((id, named_by(id)));
            }
            None => match path.pop() {
                Some((finished, _)) => order.push(finished),
                None => return order,
            },
        }
    }
}

/// In place of a variable that it declares inside a function, LLVM prints a comment.
fn drop_demotion_comments(edits: &mut Edits, text: &[u8]) {
    for found in memmem::find_iter(text, " has been demoted\n") {
        let start = memrchr(b'\n', &text[..found]).map_or(0, |newline| newline + 1);
        if text[start..].starts_with(b"// ")
            && let Some(length) = memchr(b'\n', &text[start..])
        {
            edits.replace(&text[start..=start + length], b"");
        }
    }
}

fn without_forward_suffixes(text: Cow<[u8]>) -> Cow<[u8]> {
    let mut edits = Edits::new(&text);
    for found in memmem::find_iter(&text, FORWARD_SUFFIX) {
        edits.replace(&text[found..found + FORWARD_SUFFIX.len()], b"");
    }
    match edits.finish() {
        Cow::Owned(edited) => edited.into(),
        Cow::Borrowed(_) => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tidied(lines: &[&str]) -> Vec<String> {
        let text = format!(".version 8.0 .target sm_90\n{}\n", lines.join("\n"));
        let text = tidy_llvm_output(text.as_bytes()).unwrap();
        let lines = std::str::from_utf8(&text).unwrap().lines();
        lines.skip(1).map(str::to_owned).collect()
    }

    #[test]
    fn variables_follow_those_they_name_in_one_order() {
        let [y, z] = [".global .u8 y;", ".visible .global .u8 z;"];
        let table = ".global .u64 a[2] = {generic(z), y};";
        assert_eq!(
            tidied(&[y, z, "// s has been demoted", table]),
            [z, y, table]
        );
        assert_eq!(
            tidied(&["// s has been demoted", z, y, table]),
            [z, y, table]
        );
    }

    #[test]
    fn a_bit_in_another_slice_is_a_byte() {
        let tidy = tidied(&[".extern .global .align 4 .pred flag;"]);
        assert_eq!(tidy, [".extern .global .align 4 .u8 flag;"]);
    }

    #[test]
    fn constructors_stay_in_order() {
        let entries = [
            ".const .u64 __init_array_object_z_0_1 = z;",
            ".const .u64 __init_array_object_a_0_1 = a;",
        ];
        assert_eq!(tidied(&entries), entries);
    }

    #[test]
    fn stand_in_becomes_a_forward_declaration() {
        assert_eq!(
            tidied(&[
                ".extern .global .b8 a$ol$forward[8];",
                ".visible .global .u64 a[1] = {a$ol$forward};"
            ]),
            [
                ".extern .global .u64 a[1] ;",
                ".visible .global .u64 a[1] = {a};"
            ]
        );
    }
}
