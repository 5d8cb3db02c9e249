//! Rewrites what LLVM's NVPTX back end would get wrong, or abort on (19 and 22).

use super::ir::IrModule;
use super::value::{Linkage, Value};
use crate::backend::llvm::Settings;
use crate::backend::llvm::extract::assembly_name;
use crate::backend::nvidia::ptx::FORWARD_SUFFIX;
use crate::format::{SHARED_LOCAL_MARK, openmp};
use foldhash::{HashMap, HashSet};
use std::ops::RangeInclusive;

/// Intrinsics that have no instruction, and that libm has under the same name.
const MATH_FUNCTIONS: [&str; 17] = [
    "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "exp", "exp2",
    "exp10", "log", "log2", "log10", "pow",
];

/// Turns `llvm.sin.f64` into a call of `sin`. The link then finds that, as any late reference.
pub fn call_math_library(module: IrModule, settings: &Settings) {
    let major = super::machine::major_version();
    for intrinsic in module.functions().collect::<Vec<_>>() {
        let full_name = String::from_utf8_lossy(&intrinsic.name()).into_owned();
        let (function, suffix) = match full_name.split('.').collect::<Vec<_>>()[..] {
            ["llvm", function, "f64", ..] if MATH_FUNCTIONS.contains(&function) => (function, ""),
            ["llvm", function, "f32", ..] if MATH_FUNCTIONS.contains(&function) => (function, "f"),
            _ => continue,
        };
        let has_instruction = |call: &Value| match (function, suffix) {
            ("sin" | "cos", "f") => call.allows_approximation(),
            ("tanh", "f") => major >= 22 && call.allows_approximation(),
            ("exp2", "f") => major >= 20,
            ("log2", "f") => settings.has_argument("nvptx-approx-log2f32"),
            _ => false,
        };
        let name = format!("{function}{suffix}").into_bytes();
        // A `sin` that is written with the intrinsic must not come to call itself.
        let is_outside = |call: &Value| {
            call.enclosing_function()
                .is_some_and(|caller| caller.name() != name)
        };
        let calls: Vec<Value> = intrinsic
            .users()
            .into_iter()
            .filter(|call| is_outside(call) && !has_instruction(call))
            .collect();
        if !calls.is_empty() {
            let library_function = external_function(module, &name, intrinsic);
            calls
                .into_iter()
                .for_each(|call| call.set_last_operand(library_function));
        }
    }
}

fn external_function(module: IrModule, name: &[u8], model: Value) -> Value {
    match module
        .globals()
        .into_iter()
        .find(|global| global.name() == name)
    {
        Some(existing) if !existing.is_local() => return existing,
        // Optimisation may have changed a local function's parameters.
        Some(local) => local.rename(&[name, b"$local"].concat()),
        None => {}
    }
    module.declare_like(model, name)
}

/// PTX wants a variable declared before it is used, and LLVM declares none ahead. So each variable
/// that closes a cycle is used through a stand-in, which later becomes its forward declaration.
pub fn break_variable_cycles(module: IrModule, id: &str) {
    let mentioned = |variable: Value| {
        variable
            .mentioned_globals()
            .into_iter()
            .filter(|global| global.is_variable())
    };
    let (mut seen, mut open, mut closing) = (HashSet::default(), HashSet::default(), Vec::new());
    let mut is_closing = HashSet::default();
    for root in module.variables() {
        let mut path = Vec::from_iter(seen.insert(root).then(|| (root, mentioned(root))));
        while let Some((variable, rest)) = path.last_mut() {
            open.insert(*variable);
            match rest.next() {
                Some(next) if open.contains(&next) && is_closing.insert(next) => closing.push(next),
                Some(next) => path.extend(seen.insert(next).then(|| (next, mentioned(next)))),
                None => {
                    open.remove(variable);
                    path.pop();
                }
            }
        }
    }
    for (number, variable) in closing.into_iter().enumerate() {
        // Only a visible variable can be declared ahead.
        if variable.is_local() {
            make_visible(variable, &format!("{id}${number}"));
        }
        variable.replace_uses_with(module.declare_like(
            variable,
            &[&variable.name()[..], FORWARD_SUFFIX.as_bytes()].concat(),
        ));
    }
}

/// `suffix` must be unique in the link.
fn make_visible(local: Value, suffix: &str) {
    let name = assembly_name(&local.name());
    local.rename(
        &[
            b"_",
            &name[..],
            SHARED_LOCAL_MARK.as_bytes(),
            suffix.as_bytes(),
        ]
        .concat(),
    );
    local.set_linkage(Linkage::EXTERNAL);
}

/// LLVM gives an alias the linkage of its function, so a visible alias needs a visible one.
pub fn expose_aliased_functions(module: IrModule, id: &str) {
    let visible = module.aliases().filter(|alias| !alias.is_local());
    for (number, target) in visible.flat_map(Value::mentioned_globals).enumerate() {
        if target.is_local() && !target.is_variable() {
            make_visible(target, &format!("{id}$alias{number}"));
        }
    }
}

/// Small arrays that OpenMP has moved to shared memory, each with its name and size.
///
/// The runtime folds so early in a slice that LLVM would split these into scalars, which it does not
/// in the whole program. They then lose their wide accesses, and each costs an address. So they go
/// through the optimiser as vectors, which it leaves whole.
#[derive(Default)]
pub struct SharedArrays(HashMap<Vec<u8>, u64>);

impl SharedArrays {
    /// LLVM makes at most 16 scalars of one.
    const SIZES: RangeInclusive<u64> = 9..=256;

    pub fn disguise(module: IrModule) -> Self {
        let mut functions = module.functions();
        if !functions.any(|function| function.name() == openmp::KERNEL_START) {
            return Self::default();
        }
        let mut arrays = HashMap::default();
        for variable in module.variables().collect::<Vec<_>>() {
            let (name, size) = (variable.name(), module.size_of(variable));
            let is_small = module.is_array_of_bytes(variable) && Self::SIZES.contains(&size);
            if is_small && variable.is_local_shared() && !name.is_empty() {
                module.replace_with_vector(variable, size).rename(&name);
                arrays.insert(name, size);
            }
        }
        Self(arrays)
    }

    pub fn restore(self, module: IrModule) {
        for variable in module.variables().collect::<Vec<_>>() {
            let name = variable.name();
            if let Some(size) = self.0.get(&name) {
                module.replace_with_bytes(variable, *size).rename(&name);
            }
        }
    }
}

/// Keeps LLVM from running a constructor at link time on the values that an earlier one replaces.
pub fn forget_initial_values(module: IrModule) {
    for variable in module.variables() {
        if !variable.is_local() && !variable.is_constant() && !variable.is_reserved() {
            variable.mark_externally_initialised();
        }
    }
}

/// The local variables that are marked `used`, as PTX spells them.
pub fn used_locals(module: IrModule) -> Vec<Vec<u8>> {
    let used = module.marked_used();
    let locals = module
        .variables()
        .filter(|variable| variable.is_local() && used.contains(variable));
    let spelling = |variable: Value| String::from_utf8_lossy(&variable.name()).replace('.', "_$_");
    locals
        .map(|variable| spelling(variable).into_bytes())
        .collect()
}

/// PTX has aliases only of functions. Devirtualisation makes local ones that point into vtables.
/// Returns whether any is now unused.
pub fn bypass_aliases_of_variables(module: IrModule) -> bool {
    let mut found = false;
    for alias in module.aliases().filter(|alias| alias.is_local()) {
        let is_of_variable = alias
            .mentioned_globals()
            .into_iter()
            .any(Value::is_variable);
        if is_of_variable && let Some(target) = alias.operands().next() {
            alias.replace_uses_with(target);
            found = true;
        }
    }
    found
}
