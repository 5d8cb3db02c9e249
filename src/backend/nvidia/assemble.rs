//! Turns bitcode and PTX into cubins: pruned, split, in parallel and through the cache.

use super::ptx::{Bindings, Shard, Splitting, is_source_name};
use super::ptxas::{self, Ptxas};
use crate::base::error::{InputContext, Result};
use crate::exec::Session;
use crate::exec::cache::Cache;
use crate::format::ptx::{Graph, trim};
use crate::plan::{Plan, overrides_driver};
use crate::resolve::Selection;

/// What the steps of one link work with.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub selection: &'a Selection<'a>,
    pub session: &'a Session,
    pub cache: &'a Cache,
}

/// Some cubins, and what the tools said while making them.
#[derive(Default)]
pub struct Compiled {
    pub cubins: Vec<Vec<u8>>,
    pub messages: String,
}

/// A PTX module on its way to ptxas.
pub struct Source<'a> {
    pub program: &'a Graph<'a>,
    /// Its text, if that is in one piece.
    pub text: Option<&'a [u8]>,
    /// The objects that it came from.
    pub objects: &'a [usize],
    /// For people.
    pub name: &'a str,
    /// Sets its shared local names apart from those of other modules.
    pub id: &'a str,
    pub is_from_lto: bool,
}

/// Assembles a module as it is, into one cubin.
pub fn assemble_whole(
    context: Context,
    ptxas: &Ptxas,
    text: &[u8],
    name: &str,
) -> Result<Compiled> {
    let selection = context.selection;
    let bindings = Bindings {
        is_defined: &|name| {
            selection.options.relocatable || selection.resolution.definition(name).is_some()
        },
        overrides_driver: &|name| overrides_driver(selection, name),
    };
    ptxas.assemble(context, &bindings.apply(trim(text)).in_file(name)?, name)
}

/// Assembles what can run of a module, in shards.
pub fn assemble(context: Context, plan: &Plan, ptxas: &Ptxas, source: &Source) -> Result<Compiled> {
    let (selection, options) = (context.selection, context.selection.options);
    let is_superseded = |name: &[u8]| {
        selection
            .resolution
            .definition(name)
            .is_some_and(|winner| !source.objects.contains(&winner.input))
    };
    // A duplicate definition is made local, which only the callers in its own cubin can follow.
    let has_duplicate = source.objects.iter().any(|object| {
        selection
            .resolution
            .duplicates
            .iter()
            .any(|(_, loser)| loser == object)
    });
    let splitting = Splitting {
        is_needed: &|name| source.is_from_lto || plan.live.contains(name),
        is_superseded: &is_superseded,
        keeps_name: &|name| !source.is_from_lto && is_source_name(name),
        may_split: !options.relocatable && !has_duplicate && ptxas.treats_functions_apart(),
        limits_registers: ptxas.limits_registers(),
        // Shards vary much in cost, so there are more of them than cores.
        shards_wanted: 3 * plan.parts_for(selection, source.objects),
        at_least: options.lto.partitions.unwrap_or(1),
    };
    let assemble_text = |text: &[u8]| assemble_whole(context, ptxas, text, source.name);
    let shards = crate::base::timeline::time("split PTX", || splitting.shards(source.program));
    if let Some(text) = source
        .text
        .filter(|_| source.program.indivisible || (!source.is_from_lto && shards.is_whole()))
    {
        return assemble_text(text);
    }
    let run = |shard: &Shard| assemble_text(&shards.text(shard, source.id));
    match (
        context
            .session
            .slots
            .each(&shards.list, |shard| shard.weight, run),
        source.text,
    ) {
        (Ok(results), _) => {
            let mut all = Compiled::default();
            for result in results {
                all.cubins.extend(result.cubins);
                all.messages += &ptxas::without_line_numbers(&result.messages);
            }
            Ok(all)
        }
        // Only the user's own text gives line numbers that mean something.
        (Err(error), Some(text)) if !source.is_from_lto && ptxas::is_about_lines(&error) => {
            Err(assemble_text(text).err().unwrap_or(error))
        }
        (Err(error), _) => Err(error),
    }
}
