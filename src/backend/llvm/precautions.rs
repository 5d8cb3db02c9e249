//! Keeps llvm-lto2 and ld.lld from miscompiling OpenMP. `worker/openmp.rs` describes the three faults,
//! and mends them more exactly where the optimiser runs in our own process.

use crate::backend::Context;
use crate::base::error::say;
use crate::base::ids::ModuleId;
use crate::exec::job::Contents;
use crate::format::bitcode::{Bitcode, Calls};
use crate::format::{Symbol, openmp};
use crate::load::Module;
use crate::resolve::Program;
use foldhash::HashMap;

#[derive(Default)]
pub struct Precautions {
    /// `norecurse` comes off every function. LLVM puts it back where it can prove it.
    has_regions: bool,
    /// Why LLVM's OpenMP pass must not run, if so. Kernels are then slower.
    pub hazard: Option<String>,
    /// The modules in which a function that allocates has lost its tail marks.
    rewritten: HashMap<ModuleId, Vec<u8>>,
}

impl Precautions {
    pub fn new(program: &Program) -> Self {
        let mut symbols = program.bitcode().flat_map(|(_, module)| &module.symbols);
        let mut precautions = Self {
            has_regions: symbols.any(|symbol| openmp::starts_region(symbol.name)),
            ..Self::default()
        };
        if program.has_openmp() {
            let mut modules = program.bitcode().filter(|(_, module)| !is_runtime(module));
            let examined = modules.try_for_each(|(id, module)| precautions.examine(id, module));
            precautions.hazard = examined.err();
        }
        precautions
    }

    fn examine(&mut self, id: ModuleId, module: &Module) -> Result<(), String> {
        let name = module.name();
        let functions = Bitcode::parse(module.bytes).and_then(|bitcode| bitcode.calls());
        let functions = functions.map_err(|what| format!("{name} has {what}"))?;
        let is_at_risk = |it: &Calls| it.has_indirect && !openmp::is_entry_point(it.caller);
        if functions.iter().any(is_at_risk) {
            return Err(format!("{name} calls through a pointer"));
        }
        let is_allocator = |name: &&[u8]| openmp::MOVABLE_ALLOCATORS.contains(name);
        let allocates = |function: &&Calls| function.callees.iter().any(is_allocator);
        let allocating = functions.iter().filter(allocates);
        for mark in allocating.flat_map(|function| &function.tail_marks) {
            let copy = self.rewritten.entry(id);
            mark.clear(module.bytes, copy.or_insert_with(|| module.bytes.to_vec()));
        }
        Ok(())
    }

    pub fn explain(&self, context: Context) {
        if let Some(hazard) = &self.hazard
            && context.executor.session.settings.explains()
        {
            say(format_args!("LLVM's OpenMP pass is off: {hazard}"));
        }
    }

    /// For LLVM.
    pub fn options(&self) -> impl Iterator<Item = &'static str> + use<> {
        let unmark = "-force-remove-attribute=norecurse";
        let disable = self.hazard.as_ref().map(|_| "-openmp-opt-disable");
        disable
            .into_iter()
            .chain(self.has_regions.then_some(unmark))
    }

    /// `None` if the usual passes will do.
    pub fn pipeline(&self, usual: &str) -> Option<String> {
        self.has_regions.then(|| format!("forceattrs,{usual}"))
    }

    /// What the optimiser is to get for a module.
    pub fn contents<'a>(&mut self, id: ModuleId, module: &'a Module) -> Contents<'a> {
        let rewritten = self.rewritten.remove(&id);
        rewritten.map_or_else(|| module.contents(), Contents::from)
    }
}

/// LLVM knows what the runtime's own calls through pointers lead to.
fn is_runtime(module: &Module) -> bool {
    let is_start = |symbol: &Symbol| symbol.name == openmp::KERNEL_START;
    let is_kernel = |symbol: &Symbol| openmp::is_kernel_name(symbol.name);
    module.definitions().any(is_start) && !module.definitions().any(is_kernel)
}
