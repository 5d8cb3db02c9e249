//! Groups bitcode into units that are optimised apart, and says what each must keep.
//!
//! Modules share a unit if one calls or reads what another defines, so that splitting a link never
//! costs an inlining.

use super::liveness::Liveness;
use crate::error::{InputContext, Result};
use crate::format::{Binding, FileKind, Symbol, SymbolKind, elf, host};
use crate::graph::{Partition, batch};
use crate::input::Object;
use crate::resolve::Selection;
use foldhash::{HashMap, HashSet};

/// Unrelated modules share a unit up to about this many bytes, which outweigh starting LLVM.
const UNIT_SIZE: usize = 128 << 10;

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

pub fn form(selection: &Selection, liveness: &Liveness) -> Result<Vec<Unit>> {
    let modules: Vec<(usize, &Object)> = selection.chosen().filter(|(_, object)| object.is_bitcode()).collect();
    let mut mentions: HashMap<&[u8], Mentions> = HashMap::default();
    for (index, symbol) in
        modules.iter().flat_map(|(index, object)| object.symbols.iter().map(move |symbol| (*index, symbol)))
    {
        let entry = mentions.entry(symbol.name).or_default();
        entry.objects.push(index);
        entry.needs_the_one |= !symbol.copyable;
    }
    let groups = group(selection, &modules);
    let unit_of: HashMap<usize, usize> =
        groups.iter().enumerate().flat_map(|(unit, group)| group.iter().map(move |index| (*index, unit))).collect();
    let mut host_names = Vec::new();
    for (entry, _) in selection.other.iter().filter(|(entry, kind)| {
        *kind == FileKind::HostObject && elf::is_elf(entry.bytes) && elf::is_64_bit_little_endian(entry.bytes)
    }) {
        host_names.extend(host::device_references(entry.bytes).in_file(entry.name)?);
    }
    let lto = &selection.options.lto;
    let module = |index: usize| {
        let object = &selection.objects[index];
        let kernels: HashSet<&[u8]> = object.kernels()?.into_iter().collect();
        let role = |symbol: &Symbol| {
            let (name, mentions) = (symbol.name, &mentions[symbol.name]);
            let Some(winner) = selection.resolution.definition(name) else {
                let may_be_defined_later = liveness.is_blind
                    || mentions.objects.iter().any(|other| is_strong_reference(&selection.objects[*other], name));
                return if symbol.binding == Binding::WeakUndefined && !may_be_defined_later {
                    Role::Null
                } else {
                    Role::Import
                };
            };
            let is_copyable = !mentions.needs_the_one && !kernels.contains(name) && winner.binding == Binding::Weak;
            let is_visible = !symbol.hidden
                && !lto.exports_only_roots
                && (symbol.kind == SymbolKind::Variable || lto.emit.is_some());
            let is_kept = || {
                liveness.is_blind
                    || is_visible
                    || kernels.contains(name)
                    || liveness.wanted_from_bitcode.contains(name)
                    || (symbol.kind == SymbolKind::Variable && host_names.iter().any(|pattern| pattern.matches(name)))
            };
            match symbol.binding {
                Binding::Undefined | Binding::WeakUndefined => Role::Import,
                // LLVM and nvlink each merge commons to the largest.
                Binding::Common if winner.binding == Binding::Common => Role::Export,
                _ if winner.input == index && is_kept() => Role::Export,
                // A kept variable must stay the only one of its name.
                _ if is_copyable && !is_visible => Role::Copy,
                _ if winner.input != index => Role::Discard,
                _ if mentions.objects.iter().any(|other| unit_of[other] != unit_of[&index]) => Role::Export,
                _ if mentions.objects.len() > 1 || is_openmp_runtime(name) => Role::Share,
                _ => Role::Private,
            }
        };
        Ok(UnitModule { object: index, roles: object.symbols.iter().map(role).collect() })
    };
    let unit = |group: &Vec<usize>| Ok(Unit { modules: group.iter().copied().map(module).collect::<Result<_>>()? });
    groups.iter().map(unit).collect()
}

fn is_strong_reference(object: &Object, name: &[u8]) -> bool {
    object.symbol(name).is_some_and(|symbol| symbol.binding == Binding::Undefined)
}

/// LLVM's OpenMP pass adds calls to these, and gives up an optimisation if their bodies are gone.
fn is_openmp_runtime(name: &[u8]) -> bool {
    name.starts_with(b"__kmpc_") || name.starts_with(b"omp_")
}

fn group(selection: &Selection, modules: &[(usize, &Object)]) -> Vec<Vec<usize>> {
    let (indices, lto) = (modules.iter().map(|(index, _)| *index), &selection.options.lto);
    // These write one file.
    if lto.emit.is_some() || !lto.remarks.is_empty() || selection.options.relocatable {
        return vec![indices.collect()];
    }
    let mut partition = Partition::new(selection.objects.len());
    for (index, object) in modules {
        for symbol in &object.symbols {
            let Some(winner) = selection.resolution.definition(symbol.name) else { continue };
            // A module that has its own copy of an inline function gains nothing from another's.
            let has_equal_copy = symbol.binding == Binding::Weak && winner.binding == Binding::Weak;
            if !has_equal_copy && selection.objects[winner.input].is_bitcode() {
                partition.join(*index, winner.input);
            }
        }
    }
    let first_definition = |index: usize| {
        let symbols = &selection.objects[index].symbols;
        symbols
            .iter()
            .find(|symbol| selection.resolution.prevails(index, symbol.name))
            .map_or(&b""[..], |symbol| symbol.name)
    };
    batch(partition.sets(indices), UNIT_SIZE, |index| selection.objects[index].bytes.len(), first_definition)
}
