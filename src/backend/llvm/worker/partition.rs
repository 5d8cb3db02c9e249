//! Divides code generation for one optimised module among processes.
//!
//! Each process sees the whole module, less the bodies that others generate. Nothing is renamed or
//! made visible, so each function's PTX is what the whole module would give, and the parts merge.
//!
//! Debug information is numbered through a module, and cannot merge. A module that has it is divided
//! only where no code refers across, and each part is a module of its own.

use super::ir::{Linkage, Machine, Module, Value};
use crate::base::error::Result;
use crate::base::graph::{self, reachable};
use foldhash::{HashMap, HashSet};

/// A part of this many instructions outweighs starting another process.
const PART_SIZE: usize = 2_500;
const SHARED_SPACE: u32 = 3;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Partition {
    /// Positions in [`Module::globals`].
    globals: Vec<usize>,
    /// It defines only the variables listed, instead of all.
    pub stands_alone: bool,
    pub instructions: usize,
}

fn is_local_shared(variable: &Value) -> bool {
    variable.is_local() && variable.address_space() == SHARED_SPACE
}

/// The instructions and globals that use a variable, through any constants.
fn final_users(variable: Value) -> Vec<Value> {
    let is_final = |user: &Value| user.is_global() || user.enclosing_function().is_some();
    reachable(variable.users(), |user| {
        if is_final(user) {
            Vec::new()
        } else {
            user.users()
        }
    })
    .into_iter()
    .filter(is_final)
    .collect()
}

/// Empty if the module is best generated whole.
pub fn plan(module: Module, most_parts: usize) -> Vec<Partition> {
    let (globals, functions): (_, Vec<Value>) = (module.globals(), module.functions().collect());
    let mut sizes: Vec<usize> = functions
        .iter()
        .map(|function| function.instruction_count())
        .collect();
    sizes.resize(globals.len(), 0);
    let (total, largest) = (
        sizes.iter().sum::<usize>(),
        sizes.iter().copied().max().unwrap_or(0),
    );
    let stands_alone = module.has_metadata(c"llvm.dbg.cu");
    // A part that stands alone repeats the descriptions of types, so it has to be larger to pay.
    let part_size = if stands_alone {
        2 * PART_SIZE
    } else {
        PART_SIZE
    };
    let count = (total / part_size)
        .min(total.div_ceil(largest.max(1)))
        .min(most_parts);
    // Each part would get its own copy of these.
    let is_list = |global: &Value| global.is_alias() || global.name().starts_with(b"llvm.global_");
    if count < 2 || (stands_alone && globals.iter().any(is_list)) {
        return Vec::new();
    }
    let positions: HashMap<Value, usize> = globals.iter().copied().zip(0..).collect();
    let is_divided = |global: &Value| global.is_defined() && !global.is_reserved();
    // A shared variable that one function uses is declared inside it, so its users stay together.
    let binds_users = |global: &Value| match stands_alone {
        true => {
            global.is_local() || !global.is_variable() || global.address_space() == SHARED_SPACE
        }
        false => is_local_shared(global),
    };
    let mut sets = graph::Partition::new(globals.len());
    for global in globals
        .iter()
        .filter(|global| is_divided(global) && binds_users(global))
    {
        let users = final_users(*global)
            .into_iter()
            .map(|user| user.enclosing_function().unwrap_or(user));
        users
            .filter(is_divided)
            .for_each(|user| sets.join(positions[global], positions[&user]));
    }
    let aliased: HashSet<usize> = module
        .aliases()
        .flat_map(Value::mentioned_globals)
        .map(|target| positions[&target])
        .collect();
    let size_of = |set: &Vec<usize>| set.iter().map(|global| sizes[*global]).sum::<usize>();
    let mut sets = sets.sets((0..globals.len()).filter(|global| is_divided(&globals[*global])));
    sets.sort_by_key(|set| std::cmp::Reverse(size_of(set)));
    let count = count.min(sets.iter().filter(|set| size_of(set) > 0).count());
    if count < 2 {
        return Vec::new();
    }
    let mut parts = vec![
        Partition {
            stands_alone,
            ..Partition::default()
        };
        count
    ];
    for set in sets {
        let lightest = (0..count)
            .min_by_key(|part| parts[*part].instructions)
            .unwrap_or(0);
        // An alias cannot be printed without its target.
        let owners = if set.iter().any(|global| aliased.contains(global)) {
            0..count
        } else {
            lightest..lightest + 1
        };
        for part in &mut parts[owners] {
            part.globals.extend(&set);
            part.instructions += size_of(&set);
        }
    }
    if !stands_alone {
        settle_what_parts_must_agree_on(module, &functions);
    }
    parts
}

fn settle_what_parts_must_agree_on(module: Module, functions: &[Value]) {
    // A local function's parameters are aligned differently unless its address is taken, in any part.
    let is_taken = |function: &Value| {
        function.is_local()
            && function
                .users()
                .into_iter()
                .any(|user| !user.is_call_of(*function))
    };
    // The back end does not print a variable whose name starts like this.
    module.add_table(
        "nvvm.address.taken",
        &functions
            .iter()
            .copied()
            .filter(is_taken)
            .collect::<Vec<_>>(),
    );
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
        let own: HashSet<usize> = self.globals.iter().copied().collect();
        let is_foreign = |(position, global): &(usize, Value)| {
            let is_divided = !global.is_alias() && (self.stands_alone || !global.is_variable());
            is_divided && global.is_defined() && !own.contains(position) && !global.is_reserved()
        };
        let foreign = module.globals().into_iter().enumerate().filter(is_foreign);
        let foreign: Vec<(Value, bool)> = foreign
            .map(|(_, global)| (global, global.is_local()))
            .collect();
        foreign
            .iter()
            .for_each(|(global, _)| global.set_linkage(Linkage::AVAILABLE_EXTERNALLY));
        machine.run_passes(module, "elim-avail-extern", false)?;
        // Callers must still see a local function as local. The back end prints a forward declaration.
        foreign
            .iter()
            .filter(|(_, was_local)| *was_local)
            .for_each(|(global, _)| global.set_linkage(Linkage::INTERNAL));
        module.materialise();
        let is_unwanted = |variable: &Value| {
            let is_used = || {
                final_users(*variable)
                    .iter()
                    .any(|user| !user.is_reserved())
            };
            (is_local_shared(variable) && !self.stands_alone && !is_used())
                || (variable.is_local() && !variable.is_defined())
        };
        for variable in module.variables().filter(is_unwanted).collect::<Vec<_>>() {
            variable.replace_uses_with(variable.null());
            variable.delete_variable();
        }
        Ok(module)
    }
}
