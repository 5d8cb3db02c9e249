//! Rewrites what LLVM would get wrong in OpenMP programs (19 and 22).

use super::function::Callee;
use super::ir::IrModule;
use super::value::Value;
use crate::base::graph::reachable;
use crate::format::openmp;
use foldhash::HashSet;

/// A function that is only declared, so that LLVM has to expect anything of it.
const UNKNOWN: &str = "offload.unknown";

/// For before optimisation.
pub fn mend(module: IrModule) {
    let starters = starters_by_address(module);
    admit_nested_regions(&starters);
    let mut functions = module.functions();
    if let Some(start) = functions.find(|function| function.name() == openmp::KERNEL_START) {
        admit_moves_to_stack(module);
        guard_indirect_calls(module, start, &starters);
    }
}

/// The functions that may start a parallel region, and whose address is taken.
fn starters_by_address(module: IrModule) -> Vec<Value> {
    let starters = module.functions();
    let starters = starters.filter(|function| openmp::starts_region(&function.name()));
    let callers = |function: &Value| {
        let users = function.users().into_iter();
        users.filter_map(Value::enclosing_function)
    };
    let mut functions = reachable(starters, callers);
    functions.retain(|function| function.is_address_taken());
    functions
}

/// OpenMP's runtime recurses for a nested parallel region. But clang marks each region `norecurse`, and
/// if all its callers are so marked, LLVM concludes that the runtime is too, and loses the inner
/// region's stores. So a region that may start another loses the mark.
fn admit_nested_regions(starters: &[Value]) {
    for function in starters {
        function.set_flag(c"norecurse", false);
    }
}

/// LLVM takes a call through a pointer for one that does nothing. It then has every thread run a
/// kernel's sequential part, or leaves out what a parallel region in the callee needs. So where either
/// could happen, such a call gets a call of an unknown function beside it.
fn guard_indirect_calls(module: IrModule, start: Value, starters: &[Value]) {
    let mut kernels = start.users();
    let is_users_pointer = |function: &Value| !is_region(*function);
    let mut roots = Vec::new();
    if starters.iter().any(is_users_pointer) {
        roots.extend(module.functions().filter(|it| it.is_address_taken()));
    } else {
        kernels.retain(|call| starts_in_generic_mode(*call));
    }
    roots.extend(kernels.into_iter().filter_map(Value::enclosing_function));
    let mut calls = Vec::new();
    reachable(roots, |function| {
        let mut callees = Vec::new();
        for instruction in function.instructions() {
            match instruction.callee() {
                Some(Callee::Pointer) => calls.push(instruction),
                Some(Callee::Function(it)) if !openmp::is_runtime(&it.name()) => callees.push(it),
                _ => {}
            }
        }
        callees
    });
    for call in calls {
        call.insert_call_of(module.procedure(UNKNOWN));
    }
}

/// A tail call promises not to touch its caller's stack. LLVM moves an allocation to the stack and
/// leaves that mark, and then drops the stores that the callee would read. So a function that
/// allocates loses its marks; a later pass puts back those that hold.
fn admit_moves_to_stack(module: IrModule) {
    let allocators = module.functions();
    let allocators =
        allocators.filter(|function| openmp::MOVABLE_ALLOCATORS.contains(&&function.name()[..]));
    let calls = allocators.flat_map(Value::users);
    let callers: HashSet<Value> = calls.filter_map(Value::enclosing_function).collect();
    for instruction in callers.into_iter().flat_map(Value::instructions) {
        instruction.remove_tail_mark();
    }
}

/// For after optimisation.
pub fn remove_guards(module: IrModule) {
    if let Some(unknown) = module.function(UNKNOWN) {
        unknown
            .users()
            .into_iter()
            .for_each(Value::delete_instruction);
        unknown.delete_function();
    }
}

/// Whether its address goes to the runtime alone.
fn is_region(function: Value) -> bool {
    function
        .users()
        .into_iter()
        .all(|user| match user.callee() {
            Some(Callee::Function(callee)) => {
                user.is_call_of(function) || openmp::is_entry_point(&callee.name())
            }
            _ => false,
        })
}

/// The call's first argument is the kernel's environment, which begins with its configuration.
fn starts_in_generic_mode(call: Value) -> bool {
    const MODE_FIELD: usize = 2;
    const SPMD: u64 = 2;
    let mode = || {
        let argument = call.operands().next()?;
        let environment = argument.globals_within().pop()?;
        let configuration = environment.operands().next()?.operands().next()?;
        configuration.operands().nth(MODE_FIELD)?.integer()
    };
    mode().is_none_or(|mode| mode & SPMD == 0)
}
