//! Turns PTX into cubins: pruned, in shards, in parallel and through the cache.

use super::driver_calls::overrides_driver;
use super::ptx::{Bindings, Bound, Shard, Splitting};
use super::ptxas::{self, Assembled, Ptxas};
use crate::backend::Context;
use crate::base::error::{InputContext, Result};
use crate::base::timeline;
use crate::format::ptx::{Graph, trim};

/// Shards vary much in cost, so there are more of them than cores.
const SHARDS_PER_CORE: usize = 3;

type Predicate<'a> = &'a (dyn Fn(&[u8]) -> bool + Sync);

/// Assembles the PTX of one step.
pub struct Assembler<'a> {
    pub context: Context<'a>,
    pub ptxas: Ptxas<'a>,
    /// What the PTX came from, for people.
    pub subject: &'a str,
}

/// A PTX module that may be divided, and what the link knows of its names.
pub struct Source<'a> {
    pub graph: &'a Graph<'a>,
    /// Its text, if the user wrote that, so that its line numbers mean something.
    pub users_text: Option<&'a [u8]>,
    /// Sets its shared local names apart from those of other modules.
    pub id: &'a str,
    pub is_needed: Predicate<'a>,
    pub is_superseded: Predicate<'a>,
    pub keeps_name: Predicate<'a>,
    pub may_split: bool,
    /// How many cores its work is divided for.
    pub cores: usize,
}

impl Assembler<'_> {
    /// Assembles a module as it is, into one cubin.
    pub fn whole(&self, text: &[u8]) -> Result<Assembled> {
        let Context {
            program,
            settings,
            executor,
            ..
        } = self.context;
        let bindings = Bindings {
            is_defined: &|name| settings.relocatable || program.symbols.definition(name).is_some(),
            overrides_driver: &|name| overrides_driver(program, name),
        };
        let bound = bindings.apply(trim(text)).in_file(self.subject)?;
        self.ptxas.assemble(executor, &bound, self.subject)
    }

    /// In a dry run, stands for the assembling of PTX that was never made.
    pub fn unknown(&self) -> Result<Assembled> {
        let bound = Bound {
            text: Default::default(),
            disguise: None,
        };
        self.ptxas
            .assemble(self.context.executor, &bound, self.subject)
    }

    /// Assembles what can run of a module.
    pub fn in_shards(&self, source: &Source) -> Result<Assembled> {
        let (settings, options) = (self.context.settings, &self.ptxas.options);
        let splitting = Splitting {
            is_needed: source.is_needed,
            is_superseded: source.is_superseded,
            keeps_name: source.keeps_name,
            may_split: source.may_split
                && !settings.relocatable
                && options.treats_functions_apart(),
            limits_registers: options.limits_registers(),
            shards_wanted: SHARDS_PER_CORE * source.cores,
            at_least: settings.lto.partitions.unwrap_or(1),
        };
        let shards = timeline::time("split PTX", || splitting.shards(source.graph));
        let users_text = source.users_text;
        if let Some(text) = users_text
            && (source.graph.indivisible || shards.is_whole())
        {
            return self.whole(text);
        }
        let slots = &self.context.executor.session.slots;
        let assemble = |shard: &Shard| self.whole(&shards.text(shard, source.id));
        match (
            slots.each(&shards.list, |shard| shard.weight, assemble),
            users_text,
        ) {
            (Ok(parts), _) => Ok(join(parts)),
            // Only the user's own text gives line numbers that mean something.
            (Err(error), Some(text)) if ptxas::is_about_lines(&error) => {
                Err(self.whole(text).err().unwrap_or(error))
            }
            (Err(error), _) => Err(error),
        }
    }
}

pub fn join(shards: Vec<Assembled>) -> Assembled {
    let mut all = Assembled::default();
    for shard in shards {
        all.cubins.extend(shard.cubins);
        all.messages += &ptxas::without_line_numbers(&shard.messages);
        all.was_run |= shard.was_run;
    }
    all
}
