//! `nvcc -r` leaves a partial link in front of the modules that went into it. `ld -r` may have added
//! others since, and only their symbols tell them apart.

use super::Module;
use crate::format::{Binding, Symbol};
use foldhash::HashSet;
use memchr::memmem;

/// The result of `nvcc -r`.
struct PartialLink {
    /// Where it is among the modules kept.
    position: usize,
    defined: HashSet<&'static [u8]>,
}

/// Drops the modules whose code is in a partial link in their file, which then registers for them.
pub fn absorb(modules: Vec<Module>) -> Vec<Module> {
    if !modules.iter().any(Module::is_partial_link) {
        return modules;
    }
    let mut kept: Vec<Module> = Vec::with_capacity(modules.len());
    let mut latest: Option<PartialLink> = None;
    for module in modules {
        let starts_a_file = module
            .container
            .as_ref()
            .is_none_or(|container| container.position == 0);
        if starts_a_file {
            latest = None;
        }
        if let Some(partial) = &latest
            && let Some(id) = module.registration()
            && covers(&kept[partial.position], &partial.defined, &module)
        {
            kept[partial.position].register_too(id);
            continue;
        }
        if module.is_partial_link() && module.fits() {
            latest = Some(PartialLink {
                position: kept.len(),
                defined: module.definitions().map(|symbol| symbol.name).collect(),
            });
        }
        kept.push(module);
    }
    kept
}

/// A module stays if it may add something, and if linking it cannot define anything twice.
fn covers(partial: &Module, defined: &HashSet<&[u8]>, module: &Module) -> bool {
    if module.lacks_symbols() {
        return false;
    }
    let is_known = |symbol: &Symbol| defined.contains(symbol.name);
    let mut strong = module
        .definitions()
        .filter(|symbol| symbol.binding == Binding::Strong);
    if strong.any(is_known) {
        return true;
    }
    // The host finds a module's static kernels and variables by local names that hold its id.
    let id = module.registration().unwrap_or_default();
    let has_statics = |code: &Module| memmem::find(code.legible_code(), id).is_some();
    if has_statics(module) {
        has_statics(partial)
    } else {
        module.definitions().all(is_known)
    }
}
