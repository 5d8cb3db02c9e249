//! Divides code generation for one optimised module among processes.
//!
//! Each process sees the whole module, less the bodies that others generate. Nothing is renamed or
//! made visible, so each function's PTX is what the whole module would give, and the parts merge.

use super::ir::IrModule;
use super::machine::Machine;
use super::value::{Linkage, SHARED_SPACE, Value};
use crate::base::error::Result;
use crate::base::graph::{DisjointSets, reachable};
use foldhash::{HashMap, HashSet};

/// A part of this many instructions outweighs starting another process.
const PART_SIZE: usize = 8_000;
/// Only the first part prints the value of a variable of more bytes than this.
const LARGE_VARIABLE: u64 = 4 << 10;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Partition {
    /// Positions in [`IrModule::functions`].
    functions: Vec<usize>,
    is_first: bool,
    pub instructions: usize,
}

/// The functions and variables that use a variable, through any constants.
fn users_of(variable: Value) -> impl Iterator<Item = Value> {
    let is_final = |user: &Value| user.is_global() || user.enclosing_function().is_some();
    let next = |user: &Value| {
        if is_final(user) {
            Vec::new()
        } else {
            user.users()
        }
    };
    let users = reachable(variable.users(), next)
        .into_iter()
        .filter(is_final);
    users.map(|user| user.enclosing_function().unwrap_or(user))
}

/// Empty if the module is best generated whole.
pub fn plan(module: IrModule, most_parts: usize) -> Vec<Partition> {
    // Debug information is numbered through a module, and each part would repeat its assembly.
    if most_parts < 2 || module.has_metadata(c"llvm.dbg.cu") || module.has_assembly() {
        return Vec::new();
    }
    let functions: Vec<Value> = module.functions().collect();
    let positions: HashMap<Value, usize> = functions.iter().copied().zip(0..).collect();
    let sizes: Vec<usize> = functions
        .iter()
        .map(|function| function.instruction_count())
        .collect();
    let size_of = |set: &[usize]| set.iter().map(|function| sizes[*function]).sum::<usize>();
    let mut sets = inseparable_sets(module, &positions);
    sets.retain(|set| size_of(set) > 0);
    sets.sort_by_key(|set| std::cmp::Reverse(size_of(set)));
    let total: usize = sizes.iter().sum();
    let largest = sizes.iter().copied().max().unwrap_or(0).max(1);
    let count = (total / PART_SIZE)
        .min(total.div_ceil(largest))
        .min(most_parts)
        .min(sets.len());
    if count < 2 {
        return Vec::new();
    }
    let targets = module.aliases().flat_map(Value::mentioned_globals);
    let aliased: HashSet<usize> = targets
        .filter_map(|target| positions.get(&target).copied())
        .collect();
    let mut parts = vec![Partition::default(); count];
    parts[0].is_first = true;
    for set in sets {
        let lightest = (0..count)
            .min_by_key(|part| parts[*part].instructions)
            .unwrap_or(0);
        // An alias cannot be printed without its target.
        let is_aliased = set.iter().any(|function| aliased.contains(function));
        let owners = if is_aliased {
            0..count
        } else {
            lightest..lightest + 1
        };
        for part in &mut parts[owners] {
            part.functions.extend(&set);
            part.instructions += size_of(&set);
        }
    }
    settle_what_parts_must_agree_on(module, &functions);
    parts
}

/// A shared variable that one function uses is declared inside it, so its users stay together.
fn inseparable_sets(module: IrModule, positions: &HashMap<Value, usize>) -> Vec<Vec<usize>> {
    let mut sets = DisjointSets::new(positions.len());
    for variable in module.variables().filter(|it| it.is_local_shared()) {
        let users: Vec<usize> = users_of(variable)
            .filter_map(|user| positions.get(&user).copied())
            .collect();
        for pair in users.windows(2) {
            sets.join(pair[0], pair[1]);
        }
    }
    sets.sets(0..positions.len())
}

fn settle_what_parts_must_agree_on(module: IrModule, functions: &[Value]) {
    // A local function's parameters are aligned differently unless its address is taken, in any part.
    let is_taken = |function: &Value| {
        function.is_local()
            && function
                .users()
                .into_iter()
                .any(|user| !user.is_call_of(*function))
    };
    let taken: Vec<Value> = functions.iter().copied().filter(is_taken).collect();
    // The back end does not print a variable whose name starts like this.
    module.add_table("nvvm.address.taken", &taken);
    // Each part would number the nameless on its own.
    for global in module
        .globals()
        .into_iter()
        .filter(|global| global.name().is_empty())
    {
        global.rename(b"$anonymous");
    }
}

impl Partition {
    /// Takes out of a lazily loaded module what the other parts generate, and reads the rest.
    pub fn narrow(&self, machine: &Machine, module: IrModule) -> Result<()> {
        let own: HashSet<usize> = self.functions.iter().copied().collect();
        let functions = module
            .functions()
            .enumerate()
            .filter(|(position, _)| !own.contains(position));
        let mut foreign: Vec<Value> = functions.map(|(_, function)| function).collect();
        if !self.is_first {
            foreign.extend(
                module
                    .variables()
                    .filter(|variable| is_large_data(module, *variable)),
            );
        }
        foreign.retain(|global| global.is_defined());
        let locals: Vec<Value> = foreign
            .iter()
            .copied()
            .filter(|global| global.is_local())
            .collect();
        for global in foreign {
            global.set_linkage(Linkage::AVAILABLE_EXTERNALLY);
        }
        machine.run_passes(module, "elim-avail-extern", false)?;
        // Callers must still see a local function as local. The back end prints a declaration.
        for global in locals {
            global.set_linkage(Linkage::INTERNAL);
        }
        module.materialise();
        // Inline assembly may name a variable that nothing else does.
        let used = module.marked_used();
        let is_another_parts = |variable: &Value| {
            variable.is_local_shared()
                && !used.contains(variable)
                && users_of(*variable).all(Value::is_reserved)
        };
        for variable in module
            .variables()
            .filter(is_another_parts)
            .collect::<Vec<_>>()
        {
            variable.replace_uses_with(variable.null());
            variable.delete_variable();
        }
        Ok(())
    }
}

fn is_large_data(module: IrModule, variable: Value) -> bool {
    variable.address_space() != SHARED_SPACE
        && !variable.is_reserved()
        && variable.is_defined()
        && module.size_of(variable) > LARGE_VARIABLE
        && variable.mentioned_globals().is_empty()
}
