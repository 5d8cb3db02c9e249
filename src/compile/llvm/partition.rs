//! Divides code generation for one optimised module among processes.
//!
//! Each process sees the whole module, less the bodies that others generate. Nothing is renamed or
//! made visible, so each function's PTX is what the whole module would give, and the parts merge.

use super::ir::{Linkage, Machine, Module, Value};
use crate::error::Result;
use crate::graph::{self, reachable};
use foldhash::{HashMap, HashSet};

/// A part of this many instructions outweighs starting another process.
const PART_SIZE: usize = 2_500;
const SHARED_SPACE: u32 = 3;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Partition {
    /// Positions among the module's functions.
    functions: Vec<usize>,
    pub instructions: usize,
}

fn is_local_shared(variable: &Value) -> bool {
    variable.is_local() && variable.address_space() == SHARED_SPACE
}

/// The instructions and globals that use a variable, through any constants.
fn final_users(variable: Value) -> Vec<Value> {
    let is_final = |user: &Value| user.is_global() || user.enclosing_function().is_some();
    reachable(variable.users(), |user| if is_final(user) { Vec::new() } else { user.users() })
        .into_iter()
        .filter(is_final)
        .collect()
}

/// Empty if the module is best generated whole.
pub fn plan(module: Module, most_parts: usize) -> Vec<Partition> {
    let functions: Vec<Value> = module.functions().collect();
    let sizes: Vec<usize> = functions.iter().map(|function| function.instruction_count()).collect();
    let (total, largest) = (sizes.iter().sum::<usize>(), sizes.iter().copied().max().unwrap_or(0));
    let count = (total / PART_SIZE).min(total.div_ceil(largest.max(1))).min(most_parts);
    // Debug information is numbered through the module, so its parts would not merge.
    if count < 2 || module.has_metadata(c"llvm.dbg.cu") {
        return Vec::new();
    }
    let positions: HashMap<Value, usize> = functions.iter().copied().zip(0..).collect();
    let mut sets = graph::Partition::new(functions.len());
    // A shared variable that one function uses is declared inside it, so its users stay together.
    for variable in module.variables().filter(is_local_shared) {
        let users: Vec<usize> = final_users(variable)
            .into_iter()
            .filter_map(Value::enclosing_function)
            .map(|user| positions[&user])
            .collect();
        users.iter().for_each(|user| sets.join(users[0], *user));
    }
    let aliased: HashSet<usize> = module
        .aliases()
        .flat_map(Value::mentioned_globals)
        .filter_map(|target| positions.get(&target).copied())
        .collect();
    let size_of = |set: &Vec<usize>| set.iter().map(|function| sizes[*function]).sum::<usize>();
    let mut sets = sets.sets((0..functions.len()).filter(|function| sizes[*function] > 0));
    sets.sort_by_key(|set| std::cmp::Reverse(size_of(set)));
    let mut parts = vec![Partition::default(); count];
    for set in sets {
        let lightest = (0..count).min_by_key(|part| parts[*part].instructions).unwrap_or(0);
        // An alias cannot be printed without its target.
        let owners =
            if set.iter().any(|function| aliased.contains(function)) { 0..count } else { lightest..lightest + 1 };
        for part in &mut parts[owners] {
            part.functions.extend(&set);
            part.instructions += size_of(&set);
        }
    }
    parts.retain(|part| part.instructions > 0);
    settle_what_parts_must_agree_on(module, &functions);
    parts
}

fn settle_what_parts_must_agree_on(module: Module, functions: &[Value]) {
    // A local function's parameters are aligned differently unless its address is taken, in any part.
    let is_taken =
        |function: &Value| function.is_local() && function.users().into_iter().any(|user| !user.is_call_of(*function));
    // The back end does not print a variable whose name starts like this.
    module.add_table("nvvm.address.taken", &functions.iter().copied().filter(is_taken).collect::<Vec<_>>());
    // Each part would number the nameless on its own.
    module
        .globals()
        .into_iter()
        .filter(|global| global.name().is_empty())
        .for_each(|global| global.rename(b"$anonymous"));
}

impl Partition {
    pub fn load(&self, machine: &Machine, bitcode: &'static [u8]) -> Result<Module> {
        let module = machine.load_lazily(bitcode, "lto")?;
        let own: HashSet<usize> = self.functions.iter().copied().collect();
        let foreign = module
            .functions()
            .enumerate()
            .filter(|(position, function)| function.is_defined() && !own.contains(position));
        let foreign: Vec<(Value, bool)> = foreign.map(|(_, function)| (function, function.is_local())).collect();
        foreign.iter().for_each(|(function, _)| function.set_linkage(Linkage::AVAILABLE_EXTERNALLY));
        machine.run_passes(module, "elim-avail-extern", false)?;
        // Callers must still see a local function as local. The back end prints a forward declaration.
        foreign
            .iter()
            .filter(|(_, was_local)| *was_local)
            .for_each(|(function, _)| function.set_linkage(Linkage::INTERNAL));
        module.materialise();
        let unused: Vec<Value> = module
            .variables()
            .filter(|variable| is_local_shared(variable) && final_users(*variable).is_empty())
            .collect();
        for variable in unused {
            variable.replace_uses_with(variable.null());
            variable.delete_variable();
        }
        Ok(module)
    }
}
