//! Parts a slice's PTX into code and variables, and joins the variables of all slices into one
//! module. Each variable so has one home, and no kernel is assembled again for a new initial value.

use super::division::Division;
use super::names::is_literal;
use super::shards::Cutter;
use super::{bank, shards};
use crate::backend::nvidia::ptx::{Edits, Exported, Prologue, Shards};
use crate::base::digest::Key;
use crate::base::graph::reachable;
use crate::format::ptx::{Entity, EntityId, Graph, ItemKind, Lexer, Listing, span_in};
use crate::format::{Parsed, SHARED_LOCAL_MARK, demangle};
use crate::plan::slices::Undivided;
use foldhash::{HashMap, HashSet};
use std::borrow::Cow;

pub struct Parted {
    /// Its kernels with what they call, in shards.
    pub code: Vec<Vec<u8>>,
    /// The variables that the code declares.
    pub data: Vec<u8>,
}

/// `text` is what nvlink wrote for part `number`. That may hold more than was asked for, since
/// nvlink takes names for substrings.
pub fn part(division: &Division, number: usize, text: &[u8]) -> Result<Parted, Undivided> {
    let part = &division.parts[number];
    let text = without_units(text)?;
    let graph = Graph::parse(&[&text])?;
    if graph.indivisible {
        return Err("the PTX of a slice is not fully understood".into());
    }
    let find = |name: &&[u8]| match graph.names.get(name) {
        Some(id) if graph.entities[id].item.defined => Ok(id),
        _ => Err(Undivided(format!("nvlink did not keep {}", demangle(name)))),
    };
    // One that is gone may have been folded.
    for name in &part.pinned {
        find(name)?;
    }
    let roots = part.kernels.iter().chain(&part.root_variables).map(find);
    let roots: Vec<EntityId> = roots.collect::<Result<_, _>>()?;
    let mut live = reachable(roots, |id| graph.entities[*id].uses.iter().copied());
    live.retain(|id| graph.entities[*id].item.defined);
    live.sort_unstable();
    let mut exported = movable(division, &graph, &live);
    let (mut data, code): (Vec<_>, Vec<_>) = live.iter().partition(|id| exported.contains_key(id));
    // Equal literals have one name now.
    let mut names = HashSet::default();
    data.retain(|id| names.insert(&exported[id]));
    let variable = |id: &EntityId| division.variables.get(graph.entities[*id].item.name);
    data.retain(|id| !variable(id).is_some_and(|variable| variable.is_foreign));
    for id in &code {
        check_private(division, number, &graph.entities[*id])?;
    }
    let cutter = Cutter {
        graph: &graph,
        code: &code,
        is_whole_program: !division.is_partial,
        at_least: division.at_least,
    };
    let cut = cutter.cut();
    if cut.len() > 1 {
        let staying = code.iter().map(|id| (*id, &graph.entities[*id]));
        let staying = staying.filter(|(_, entity)| entity.item.kind == ItemKind::Variable);
        let name = |variable| name_among_shards(division, number, variable);
        exported.extend(staying.map(|(id, variable)| (id, name(variable))));
    }
    let writer = Shards::exporting(&graph, exported);
    let text = |entities, prologue| shards::with_own_strings(&writer.text_of(entities, &prologue));
    let code = cut.into_iter().map(|it| text(it.entities, it.prologue));
    Ok(Parted {
        code: code.collect::<Parsed<_>>()?,
        data: text(data, Prologue::default())?,
    })
}

/// For a variable that stays in its slice. Another slice may have its own of a local one.
fn name_among_shards(division: &Division, number: usize, variable: &Entity) -> Vec<u8> {
    let name = variable.item.name;
    if !variable.is_local() || division.is_registered(name) {
        return name.to_vec();
    }
    let slice = Key::new("slice").with(division.parts[number].kernels.first());
    let suffix = format!("{SHARED_LOCAL_MARK}{}", slice.digest());
    [name, suffix.as_bytes()].concat()
}

/// Where only some objects have line information, libnvvm describes their units in DWARF too. The
/// lines need none of that, and it would tie the slice's functions together.
fn without_units(text: &[u8]) -> Parsed<Cow<'_, [u8]>> {
    let mut edits = Edits::new(text);
    for item in Listing::parse(text)?.items {
        if item.kind == ItemKind::Section && item.name != b".debug_str" {
            edits.replace(item.text, b"");
        }
    }
    Ok(edits.finish())
}

/// The variables that can leave the slice, with their names outside it. Those that lead to code
/// cannot, since its functions are private.
fn movable(division: &Division, graph: &Graph, live: &[EntityId]) -> Exported {
    let mut exported = Exported::default();
    let mut holders: HashMap<EntityId, Vec<EntityId>> = HashMap::default();
    for &id in live {
        let entity = &graph.entities[id];
        if entity.item.kind != ItemKind::Variable {
            continue;
        }
        exported.extend(outside_name(division, entity).map(|name| (id, name)));
        for used in &entity.uses {
            holders.entry(*used).or_default().push(id);
        }
    }
    let staying = live.iter().copied().filter(|id| !exported.contains_key(id));
    for id in reachable(staying, |id| holders.get(id).into_iter().flatten().copied()) {
        exported.remove(&id);
    }
    exported
}

fn outside_name(division: &Division, variable: &Entity) -> Option<Vec<u8>> {
    let name = variable.item.name;
    if division.variables.contains_key(name) {
        return Some(name.to_vec());
    }
    // No host can name a constant that the summaries lack, and no kernel can write it.
    let is_fixed = is_literal(name) || bank::is_in(&variable.item, b".const");
    (is_fixed && variable.uses.is_empty()).then(|| literal_name(variable))
}

/// nvlink numbers literals through each run. Under this name, one has the same address in all slices.
fn literal_name(literal: &Entity) -> Vec<u8> {
    let text = literal.item.text;
    let name = span_in(text, literal.item.name);
    let contents = Key::new("literal").with((&text[..name.start], &text[name.end..]));
    format!("$literal{SHARED_LOCAL_MARK}{}", contents.digest()).into_bytes()
}

fn check_private(division: &Division, number: usize, entity: &Entity) -> Result<(), Undivided> {
    let name = entity.item.name;
    let may_stay = match (entity.item.kind, division.variables.get(name)) {
        (ItemKind::Kernel, _) => division.parts[number].kernels.binary_search(&name).is_ok(),
        (ItemKind::Variable, Some(variable)) => {
            !variable.is_foreign && variable.may_be_private_to(number)
        }
        _ => entity.is_local(),
    };
    if may_stay {
        Ok(())
    } else {
        Err(format!("several slices would define {}", demangle(name)).into())
    }
}

/// The module that defines each variable of these texts once.
pub fn join(texts: &[&[u8]]) -> Result<Vec<u8>, Undivided> {
    let mut graph = Graph::parse(texts)?;
    for text in texts {
        for other in Graph::parse(&[text])?.entities {
            if let (true, Some(id)) = (other.item.defined, graph.names.get(other.item.name)) {
                reconcile(&mut graph.entities[id], &other)?;
            }
        }
    }
    let defined = graph.ids().filter(|id| graph.entities[*id].item.defined);
    let defined: Vec<EntityId> = defined.collect();
    let shards = Shards::exporting(&graph, Exported::default());
    Ok(shards.text_of(defined, &Prologue::default()))
}

/// A slice may have aligned its copy further, for wider loads. No other difference is understood.
fn reconcile<'a>(kept: &mut Entity<'a>, other: &Entity<'a>) -> Result<(), Undivided> {
    let (alignment, rest) = split_alignment(kept.item.text);
    let (other_alignment, other_rest) = split_alignment(other.item.text);
    if rest != other_rest {
        return Err(format!("slices disagree on {}", demangle(kept.item.name)).into());
    }
    if other_alignment > alignment {
        kept.item = other.item;
    }
    Ok(())
}

/// A definition's alignment, and the text on either side of that.
fn split_alignment(text: &[u8]) -> (Option<u64>, [&[u8]; 2]) {
    let mut tokens = Lexer::new(text).skip_while(|token| token.text != b".align");
    match tokens.nth(1) {
        Some(number) => (
            number.integer(),
            [&text[..number.start], &text[number.end()..]],
        ),
        None => (None, [text, b""]),
    }
}
