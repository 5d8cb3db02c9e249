//! Holds an image against the symbol table: where machine code has rival definitions of a symbol,
//! the image must not have the one that lost.

use crate::backend::Image;
use crate::base::error::Diagnostic;
use crate::base::ids::ModuleId;
use crate::format::definitions::Definitions;
use crate::format::demangle;
use crate::resolve::Program;
use foldhash::HashMap;
use std::cell::LazyCell;

pub fn check(program: &Program, image: Image) -> Vec<Diagnostic> {
    let linked = LazyCell::new(|| Definitions::read(image.bytes).ok());
    let mut modules: HashMap<ModuleId, Option<Definitions>> = HashMap::default();
    let mut problems = Vec::new();
    for (loser, symbol) in program.overridden() {
        let Some(winner) = program.symbols.definition(symbol.name) else {
            continue;
        };
        if program.is_left_to_linker(loser, symbol) {
            continue;
        }
        let rivals = [winner.module, loser];
        if !rivals
            .iter()
            .all(|id| program.module(*id).format.is_machine_code())
        {
            continue;
        }
        for id in rivals {
            modules
                .entry(id)
                .or_insert_with(|| Definitions::read(program.module(id).bytes).ok());
        }
        let [Some(won), Some(lost)] = rivals.map(|id| modules[&id].as_ref()?.get(symbol.name))
        else {
            continue;
        };
        if won.is_alike(&lost) {
            continue;
        }
        let Some(held) = linked.as_ref().and_then(|linked| linked.get(symbol.name)) else {
            continue;
        };
        if lost.may_link_to(&held) && !won.may_link_to(&held) {
            let [winner, loser] = rivals.map(|id| program.module(id).name());
            let problem = format!(
                "{} holds the wrong definition of {}",
                image.name,
                demangle(symbol.name)
            );
            let note = format!("it has that of {loser}, which {winner} overrides");
            problems.push(Diagnostic::new(problem).note(note));
        }
    }
    problems
}
