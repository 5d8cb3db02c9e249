//! Rewrites what LLVM would get wrong in OpenMP programs (19 and 22).

use super::ir::{IrModule, Value};
use crate::base::graph::reachable;
use crate::format::openmp;

/// OpenMP's runtime recurses for a nested parallel region. But clang marks each region `norecurse`, and
/// if all its callers are so marked, LLVM concludes that the runtime is too, and loses the inner
/// region's stores. So a region that may start another loses the mark.
pub fn admit_nested_regions(module: IrModule) {
    let starters = module
        .functions()
        .filter(|function| openmp::starts_region(&function.name()));
    let callers = |function: &Value| {
        function
            .users()
            .into_iter()
            .filter_map(Value::enclosing_function)
    };
    for function in reachable(starters, callers) {
        let is_only_called = function
            .users()
            .iter()
            .all(|user| user.is_call_of(function));
        if !is_only_called {
            function.set_flag(c"norecurse", false);
        }
    }
}
