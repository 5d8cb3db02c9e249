//! Puts all bitcode into one unit, and says what it must keep.

use super::liveness::Liveness;
use crate::base::error::Result;
use crate::format::nvcc::NamePattern;
use crate::format::{Binding, FileKind, Symbol, SymbolKind, host};
use crate::load::Module;
use crate::resolve::Selection;
use foldhash::{HashMap, HashSet};

/// What becomes of one symbol of one module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Role {
    /// Defined here, and needed outside the unit.
    Export,
    /// Defined here for other modules of the unit.
    Share,
    /// Defined here for this module alone, so its body is read only if something reaches it.
    Private,
    /// An inline definition of which this unit keeps its own copy.
    Copy,
    /// Defined here, but another definition prevails.
    Discard,
    Import,
    /// A weak reference that nothing defines.
    Null,
}

pub struct UnitModule {
    pub object: usize,
    /// One for each of the object's symbols.
    pub roles: Vec<Role>,
}

pub struct Unit {
    pub modules: Vec<UnitModule>,
}

impl Unit {
    pub fn objects(&self) -> Vec<usize> {
        self.modules.iter().map(|module| module.object).collect()
    }
}

/// Who mentions a name in bitcode.
#[derive(Default)]
struct Mentions {
    objects: Vec<usize>,
    /// Some module refers to it without a copy, or depends on its address.
    needs_the_one: bool,
}

/// What decides the roles.
struct Casting<'a> {
    selection: &'a Selection<'a>,
    liveness: &'a Liveness,
    mentions: HashMap<&'static [u8], Mentions>,
    /// For each bitcode object, the number of its unit.
    unit_of: HashMap<usize, usize>,
    host_names: Vec<NamePattern<'static>>,
}

pub fn form(selection: &Selection, liveness: &Liveness) -> Result<Vec<Unit>> {
    let modules: Vec<(usize, &Module)> = selection
        .chosen()
        .filter(|(_, object)| object.is_bitcode())
        .collect();
    let groups = [modules.iter().map(|(index, _)| *index).collect::<Vec<_>>()];
    let (mentions, unit_of) = (HashMap::default(), HashMap::default());
    let mut casting = Casting {
        selection,
        liveness,
        mentions,
        unit_of,
        host_names: Vec::new(),
    };
    for (index, object) in &modules {
        for symbol in &object.symbols {
            let mentions = casting.mentions.entry(symbol.name).or_default();
            mentions.objects.push(*index);
            mentions.needs_the_one |= !symbol.copyable;
        }
    }
    for (number, group) in groups.iter().enumerate() {
        casting
            .unit_of
            .extend(group.iter().map(|index| (*index, number)));
    }
    for (entry, _) in selection
        .other
        .iter()
        .filter(|(_, kind)| *kind == FileKind::HostObject)
    {
        casting
            .host_names
            .extend(host::device_references(entry.bytes).unwrap_or_default());
    }
    let unit = |group: &Vec<usize>| {
        Ok(Unit {
            modules: group
                .iter()
                .map(|index| casting.module(*index))
                .collect::<Result<_>>()?,
        })
    };
    groups.iter().map(unit).collect()
}

impl Casting<'_> {
    fn module(&self, index: usize) -> Result<UnitModule> {
        let object = &self.selection.objects[index];
        let kernels: HashSet<&[u8]> = object.kernels()?.into_iter().collect();
        let roles = object
            .symbols
            .iter()
            .map(|symbol| self.role(index, symbol, kernels.contains(symbol.name)));
        Ok(UnitModule {
            object: index,
            roles: roles.collect(),
        })
    }

    fn role(&self, index: usize, symbol: &Symbol, is_kernel: bool) -> Role {
        let (mentions, lto) = (&self.mentions[symbol.name], &self.selection.options.lto);
        let Some(winner) = self.selection.resolution.definition(symbol.name) else {
            let is_required = || {
                mentions
                    .objects
                    .iter()
                    .any(|other| is_strong_reference(&self.selection.objects[*other], symbol.name))
            };
            let is_null = symbol.binding == Binding::WeakUndefined
                && !self.liveness.is_blind
                && !is_required();
            return if is_null { Role::Null } else { Role::Import };
        };
        let is_variable = symbol.kind == SymbolKind::Variable;
        let is_visible =
            !symbol.hidden && !lto.exports_only_roots && (is_variable || lto.emit.is_some());
        let is_wanted = || {
            self.liveness.is_blind
                || self.liveness.wanted_from_bitcode.contains(symbol.name)
                || (is_variable
                    && self
                        .host_names
                        .iter()
                        .any(|pattern| pattern.matches(symbol.name)))
        };
        match symbol.binding {
            Binding::Undefined | Binding::WeakUndefined => Role::Import,
            // LLVM and nvlink each merge commons to the largest.
            Binding::Common if winner.binding == Binding::Common => Role::Export,
            _ if winner.input == index && (is_kernel || is_visible || is_wanted()) => Role::Export,
            _ if winner.binding == Binding::Weak
                && !mentions.needs_the_one
                && !is_kernel
                && !is_visible =>
            {
                Role::Copy
            }
            _ if winner.input != index => Role::Discard,
            _ if mentions
                .objects
                .iter()
                .any(|other| self.unit_of[other] != self.unit_of[&index]) =>
            {
                Role::Export
            }
            _ if mentions.objects.len() > 1 || is_openmp_runtime(symbol.name) => Role::Share,
            _ => Role::Private,
        }
    }
}

fn is_strong_reference(object: &Module, name: &[u8]) -> bool {
    object
        .symbol(name)
        .is_some_and(|symbol| symbol.binding == Binding::Undefined)
}

/// LLVM's OpenMP pass adds calls to these, and gives up an optimisation if their bodies are gone.
fn is_openmp_runtime(name: &[u8]) -> bool {
    name.starts_with(b"__kmpc_") || name.starts_with(b"omp_")
}
