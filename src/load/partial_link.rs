//! `nvcc -r` leaves a partial link in front of the modules that went into it. `ld -r` may have added
//! others since, and only their symbols tell them apart.

use super::Module;
use crate::format::{Binding, Format, Symbol};
use foldhash::HashSet;
use memchr::memmem;

/// Drops the modules of one file whose code is in a partial link, which then registers for them.
pub fn absorb(modules: Vec<Module>) -> Vec<Module> {
    if modules.len() < 2 {
        return modules;
    }
    let mut kept: Vec<Module> = Vec::with_capacity(modules.len());
    // Where the latest partial link is, and what it defines.
    let mut partial: Option<(usize, HashSet<&[u8]>)> = None;
    for module in modules {
        match (&partial, module.registration()) {
            (Some((at, defined)), Some(id)) if covers(&kept[*at], defined, &module) => {
                kept[*at].register_too(id)
            }
            _ => {
                if module.nvcc().is_some_and(|nvcc| nvcc.is_partial_link()) && module.fits() {
                    partial = Some((
                        kept.len(),
                        module.definitions().map(|symbol| symbol.name).collect(),
                    ));
                }
                kept.push(module);
            }
        }
    }
    kept
}

/// A module stays if it adds something, and if linking it cannot define anything twice.
fn covers(partial: &Module, defined: &HashSet<&[u8]>, module: &Module) -> bool {
    let is_known = |symbol: &Symbol| defined.contains(symbol.name);
    let shares_a_name = module
        .definitions()
        .any(|symbol| symbol.binding == Binding::Strong && is_known(symbol));
    // The host finds a module's static kernels and variables by local names that hold its id.
    let has_statics = |code: &Module| {
        module
            .registration()
            .is_some_and(|id| memmem::find(code.bytes, id).is_some())
    };
    partial.format == Format::NvidiaLto
        || shares_a_name
        || if has_statics(module) {
            has_statics(partial)
        } else {
            module.definitions().all(is_known)
        }
}
