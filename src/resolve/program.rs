//! What a link has decided: which modules are in it, and whose definition of each symbol counts.

use super::covered::{self, Covered};
use super::{Candidate, Fate, Graph, Inclusion, Retention, Rules, SymbolTable, fate};
use crate::base::digest::Key;
use crate::base::error::{Diagnostic, Result};
use crate::base::ids::ModuleId;
use crate::base::target::Target;
use crate::exec::Slots;
use crate::format::nvcc::NamePattern;
use crate::format::{Binding, FileKind, Symbol, host, openmp};
use crate::load::summary::Summary;
use crate::load::{Module, Modules, Name};
use foldhash::HashSet;

pub struct Program<'a> {
    pub target: &'a Target,
    /// All that the inputs offer. Beyond the members, it serves only to explain failures.
    pub loaded: &'a Modules,
    /// The symbols to extract and keep: the user's, then the late ones.
    pub roots: Vec<&'static [u8]>,
    /// The roots that code generation brought up.
    pub late_roots: Vec<&'static [u8]>,
    pub symbols: SymbolTable<'static>,
    pub covered: Covered<'a>,
    /// The modules in the link, in command-line order. One that has no code for the target can be
    /// among them, if the host link still needs it registered.
    pub members: Vec<ModuleId>,
    pub host: HostCode,
    /// What became of each input that was asked for, and is not linked.
    pub left_out: Vec<(Name, Fate)>,
    /// The reasons, if any, why it cannot be linked.
    pub problems: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

/// What the host objects among the inputs mean for the device link.
#[derive(Default, Hash)]
pub struct HostCode {
    /// The kernels and variables that they name. Only read if there is bitcode to keep them in.
    pub names: Vec<NamePattern<'static>>,
    /// Some host object lists nothing of what it launches, and so may launch any kernel.
    pub has_unlisted_launches: bool,
}

impl<'a> Program<'a> {
    pub fn new(
        target: &'a Target,
        loaded: &'a Modules,
        rules: &Rules,
        roots: &[&'static [u8]],
        late_roots: &[&'static [u8]],
    ) -> Result<Self> {
        let roots = [roots, late_roots].concat();
        let (symbols, covered) = covered::resolve(&loaded.device, &loaded.device_links, &roots);
        let mut program = Self {
            target,
            loaded,
            roots,
            late_roots: late_roots.to_vec(),
            members: symbols.chosen.clone(),
            symbols,
            covered,
            host: HostCode::default(),
            left_out: Vec::new(),
            problems: Vec::new(),
            warnings: Vec::new(),
        };
        fate::account_for_inputs(&mut program, rules)?;
        program.members.sort_unstable();
        program.host = program.read_host_code();
        Ok(program)
    }

    fn read_host_code(&self) -> HostCode {
        let registered = self
            .loaded
            .device
            .iter()
            .filter(|module| module.registration().is_some());
        let registered: HashSet<_> = registered
            .map(|module| module.entry.bytes.as_ptr())
            .collect();
        let has_bitcode = self.bitcode().next().is_some();
        let mut code = HostCode::default();
        for (entry, kind) in &self.loaded.other {
            if *kind != FileKind::HostObject {
                continue;
            }
            if !registered.is_empty() && !registered.contains(&entry.bytes.as_ptr()) {
                code.has_unlisted_launches = true;
            }
            if has_bitcode {
                code.names
                    .extend(host::device_references(entry.bytes).unwrap_or_default());
            }
        }
        code
    }

    pub fn module(&self, id: ModuleId) -> &'a Module {
        &self.loaded.device[id]
    }

    pub fn member_modules(&self) -> impl Iterator<Item = &'a Module> {
        self.members.iter().map(|id| self.module(*id))
    }

    /// The modules whose code is linked, in command-line order.
    pub fn chosen(&self) -> impl Iterator<Item = (ModuleId, &'a Module)> + Clone {
        let chosen = self
            .members
            .iter()
            .filter(|id| self.symbols.reasons[**id].is_some());
        chosen.map(|id| (*id, self.module(*id)))
    }

    pub fn bitcode(&self) -> impl Iterator<Item = (ModuleId, &'a Module)> + Clone {
        self.chosen().filter(|(_, module)| module.is_bitcode())
    }

    /// A module's place among the members, which unchosen inputs do not disturb.
    pub fn position(&self, id: ModuleId) -> usize {
        self.members.partition_point(|member| *member < id)
    }

    pub fn definer(&self, name: &[u8]) -> Option<&'a Module> {
        let definition = self.symbols.definition(name)?;
        Some(self.module(definition.module))
    }

    /// Whether OpenMP's device runtime is linked in.
    pub fn has_openmp(&self) -> bool {
        self.definer(openmp::KERNEL_START).is_some()
    }

    /// The definitions that prevail, each with its module.
    pub fn definitions(&self) -> impl Iterator<Item = (&'a Module, &'a Symbol<'static>)> {
        self.chosen().flat_map(move |(id, module)| {
            let own = module.definitions();
            let prevailing = own.filter(move |symbol| self.symbols.prevails(id, symbol.name));
            prevailing.map(move |symbol| (module, symbol))
        })
    }

    /// The definitions that lose to another module's, each with its own module.
    pub fn overridden(&self) -> impl Iterator<Item = (ModuleId, &'a Symbol<'static>)> {
        self.chosen().flat_map(move |(id, module)| {
            let own = module.definitions();
            let lost = own.filter(move |symbol| !self.symbols.prevails(id, symbol.name));
            lost.map(move |symbol| (id, symbol))
        })
    }

    /// The newest LLVM that wrote any chosen bitcode, and that bitcode.
    pub fn newest_bitcode(&self) -> Option<(u32, &'a dyn std::fmt::Display)> {
        let versions = self.bitcode().filter_map(|(_, module)| {
            let name: &dyn std::fmt::Display = &module.entry.name;
            Some((module.llvm_version()?, name))
        });
        versions.max_by_key(|(version, _)| *version)
    }

    /// Whether `loser`'s copy of a function and the winner's are both weak, and compete by their
    /// registers. The symbol table then only foretells what the final linker chooses.
    pub fn is_left_to_linker(&self, loser: ModuleId, symbol: &Symbol) -> bool {
        let competes = |id: ModuleId| self.module(id).competing_registers(symbol.name).is_some();
        let winner = self.symbols.definition(symbol.name);
        winner.is_some_and(|winner| {
            winner.binding == Binding::Weak && competes(winner.module) && competes(loser)
        })
    }

    /// Whether a strong reference is left that the driver does not satisfy.
    pub fn has_undefined(&self) -> bool {
        covered::undefined(&self.loaded.device, &self.symbols)
            .next()
            .is_some()
    }

    /// Whether some linked code cannot be read, and may refer to anything.
    pub fn has_opaque_code(&self) -> bool {
        self.chosen().any(|(_, module)| module.is_opaque())
    }

    /// The reference graph. `summarise` says what is known of each module's inside.
    pub fn graph<'s>(
        &self,
        retention: Retention,
        slots: &Slots,
        summarise: impl Fn(ModuleId, &Module) -> Result<Summary<'s>> + Send + Sync,
    ) -> Result<Graph<'s>> {
        let modules: Vec<_> = self.chosen().collect();
        let bytes = modules.iter().map(|(_, module)| module.bytes.len()).sum();
        let summaries = slots.compute(&modules, bytes, |(id, module)| {
            Ok((*id, module.is_bitcode(), summarise(*id, module)?))
        });
        Ok(Graph::new(
            summaries.into_iter().collect::<Result<_>>()?,
            |module, name| self.symbols.prevails(module, name),
            retention,
        ))
    }

    /// Adds all of the program that a back end may act on. No path is among it.
    pub fn identify(&self, key: Key, slots: &Slots) -> Key {
        let members: Vec<&Module> = self.member_modules().collect();
        let bytes = members.iter().map(|module| module.bytes.len()).sum();
        let fingerprints = slots.compute(&members, bytes, |module| module.fingerprint());
        let order: Vec<usize> = self
            .symbols
            .chosen
            .iter()
            .map(|id| self.position(*id))
            .collect();
        key.with(self.target.to_string())
            .with(fingerprints)
            .with(order)
            .with((&self.roots, &self.late_roots))
            .with(&self.host)
    }
}

impl Candidate<'static> for Module {
    fn symbols(&self) -> &[Symbol<'static>] {
        &self.symbols
    }

    fn inclusion(&self) -> Inclusion {
        match (self.entry.is_optional(), self.registration()) {
            (false, _) => Inclusion::Always,
            (true, None) => Inclusion::IfNeeded,
            // Host code that we cannot see may launch its kernels, or just call into it.
            (true, Some(_)) => Inclusion::UnlessConflicting,
        }
    }

    fn fits(&self) -> bool {
        Module::fits(self)
    }

    /// A call that is assembled for the driver's routine must not bring in an ordinary function.
    fn extracts(&self, reference: &Symbol) -> bool {
        !(self.has_fixed_calls() && self.leaves_to_driver(reference.name))
    }

    fn identity(&self) -> Option<&'static [u8]> {
        self.registration()
    }

    fn registers(&self, function: &[u8]) -> Option<u32> {
        self.competing_registers(function)
    }
}
