//! Makes a final linker that has rules of its own take the symbol table's choices.
//!
//! A contested symbol's winner becomes strong, and every loser weak, local or undefined. No linker can then
//! choose otherwise. The weak functions of nvcc's objects are left to nvlink, whose rule the table follows.

use super::{Rules, Treatment};
use crate::base::ids::ModuleId;
use crate::format::{Binding, Rebinding, Symbol, SymbolKind};
use crate::resolve::Program;
use foldhash::{HashMap, HashSet};

/// For each module, the definitions that need another binding in its machine code.
#[derive(Default)]
pub struct Rebindings(HashMap<ModuleId, HashMap<&'static [u8], Rebinding>>);

impl Rebindings {
    pub fn new(program: &Program, rules: &Rules) -> Self {
        // LTO drops a losing definition by itself.
        let contests = || {
            let losers = program.overridden();
            let losers = losers.filter(|(loser, _)| !program.module(*loser).is_bitcode());
            losers.filter_map(|(loser, symbol)| {
                Some((loser, symbol, program.symbols.definition(symbol.name)?))
            })
        };
        // What the final linker compiles itself cannot be rebound, and half a rebinding breaks a kernel.
        let is_out_of_reach = |id: ModuleId| {
            let module = program.module(id);
            let is_compiled_later = !module.format.is_machine_code() && !module.is_bitcode();
            is_compiled_later && (rules.treatment)(module) == Treatment::Forward
        };
        let mut open_kernels = HashSet::default();
        for (loser, symbol, winner) in contests() {
            let is_weak_kernel =
                symbol.kind == SymbolKind::Kernel && winner.binding == Binding::Weak;
            if is_weak_kernel && (is_out_of_reach(loser) || is_out_of_reach(winner.module)) {
                open_kernels.insert(symbol.name);
            }
        }
        let mut rebindings = Self::default();
        let mut strengthened = HashSet::default();
        for (loser, symbol, winner) in contests() {
            let is_open =
                open_kernels.contains(symbol.name) || program.is_left_to_linker(loser, symbol);
            if winner.binding == Binding::Weak && !is_open {
                rebindings.set(winner.module, symbol.name, Rebinding::Strong);
                strengthened.insert(symbol.name);
            }
        }
        for (loser, symbol, winner) in contests() {
            // A kernel that the linker might yet choose has to stay whole.
            let is_open = winner.binding == Binding::Weak && !strengthened.contains(symbol.name);
            if is_open && symbol.kind == SymbolKind::Kernel {
                continue;
            }
            if let Some(rebinding) = of_loser(symbol, winner.binding) {
                rebindings.set(loser, symbol.name, rebinding);
            }
        }
        rebindings
    }

    fn set(&mut self, module: ModuleId, name: &'static [u8], rebinding: Rebinding) {
        self.0.entry(module).or_default().insert(name, rebinding);
    }

    /// Those for machine code that was made from these modules.
    pub fn of(&self, modules: &[ModuleId]) -> HashMap<&'static [u8], Rebinding> {
        let each = modules.iter().filter_map(|module| self.0.get(module));
        each.flatten()
            .map(|(name, rebinding)| (*name, *rebinding))
            .collect()
    }

    /// The weak definitions that were made strong.
    pub fn strengthened(&self) -> impl Iterator<Item = &'static [u8]> {
        let all = self.0.values().flatten();
        all.filter(|(_, rebinding)| **rebinding == Rebinding::Strong)
            .map(|(name, _)| *name)
    }
}

/// A strong definition loses only under `--allow-multiple-definition`.
fn of_loser(loser: &Symbol, winner: Binding) -> Option<Rebinding> {
    match (loser.binding, winner) {
        // Calls from the loser's own file count on the registers that its function leaves alone.
        (Binding::Strong, _) if loser.kind == SymbolKind::Function => Some(Rebinding::Local),
        (Binding::Strong, _) => Some(Rebinding::Weak),
        // Linkers disagree on which of these comes first.
        (Binding::Weak, Binding::Common) => Some(Rebinding::Undefined),
        (Binding::Weak, _) if loser.kind != SymbolKind::Variable => Some(Rebinding::Overridden),
        _ => None,
    }
}
