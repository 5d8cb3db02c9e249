//! Leaves out the nvcc objects that a device-link object among the inputs has linked already, as
//! nvlink does. The host link would find them registered twice.
//!
//! A device-link object in an archive is passed over where that would fail: if the link needs its
//! code, or if it overlaps another. Ours then registers its objects, and the host never extracts it.

use super::{Candidate, Inclusion, SymbolTable};
use crate::format::{Binding, Symbol};
use crate::load::{DeviceLink, Module, Modules, Name};
use foldhash::{HashMap, HashSet};

/// For each id, the device-link object that registers it.
#[derive(Default)]
pub struct Covered<'a>(HashMap<&'a [u8], &'a DeviceLink>);

impl<'a> Covered<'a> {
    fn new(links: &[&'a DeviceLink]) -> Self {
        Self(
            links
                .iter()
                .flat_map(|link| link.ids.iter().map(move |id| (*id, *link)))
                .collect(),
        )
    }

    fn link_of(&self, module: &Module) -> Option<&'a DeviceLink> {
        self.0.get(module.registration()?).copied()
    }

    /// The device-link object that has this object's code.
    pub fn by(&self, module: &Module) -> Option<Name> {
        Some(self.link_of(module)?.entry.name)
    }
}

struct View<'a> {
    module: &'a Module,
    is_covered: bool,
}

impl Candidate<'static> for View<'_> {
    fn symbols(&self) -> &[Symbol<'static>] {
        &self.module.symbols
    }

    fn inclusion(&self) -> Inclusion {
        self.module.inclusion()
    }

    fn fits(&self) -> bool {
        !self.is_covered && self.module.fits()
    }

    fn extracts(&self, reference: &Symbol) -> bool {
        self.module.extracts(reference)
    }

    fn identity(&self) -> Option<&'static [u8]> {
        self.module.identity()
    }

    fn registers(&self, function: &[u8]) -> Option<u32> {
        self.module.registers(function)
    }
}

pub fn resolve<'a>(
    modules: &'a Modules,
    roots: &[&'static [u8]],
) -> (SymbolTable<'static>, Covered<'a>) {
    let mut links = without_overlaps(&modules.device_links);
    while !links.is_empty() {
        let covered = Covered::new(&links);
        let view = |module| View {
            module,
            is_covered: covered.link_of(module).is_some(),
        };
        let table = SymbolTable::new(&modules.device.iter().map(view).collect::<Vec<_>>(), roots);
        let missing: HashSet<&[u8]> = undefined(&modules.device, &table).collect();
        let supplies = |module: &&Module| {
            module
                .symbols
                .iter()
                .any(|symbol| symbol.is_defined() && missing.contains(symbol.name))
        };
        let suppliers: Vec<Name> = modules
            .device
            .iter()
            .filter(supplies)
            .filter_map(|module| covered.by(module))
            .collect();
        let is_needed = |link: &DeviceLink| {
            suppliers.contains(&link.entry.name)
                || (!missing.is_empty() && link.has_device_runtime())
        };
        let count = links.len();
        links.retain(|link| !link.entry.is_optional() || !is_needed(link));
        if links.len() == count {
            return (table, covered);
        }
    }
    (SymbolTable::new(&modules.device, roots), Covered::default())
}

/// The strong references that neither the link nor the driver satisfies.
pub fn undefined<'a>(
    modules: &'a [Module],
    table: &'a SymbolTable<'static>,
) -> impl Iterator<Item = &'static [u8]> {
    table.chosen.iter().flat_map(move |id| {
        let module = &modules[*id];
        let symbols = module.symbols.iter();
        let references = symbols.filter(|symbol| symbol.binding == Binding::Undefined);
        references
            .map(|symbol| symbol.name)
            .filter(move |name| table.definition(name).is_none() && !module.leaves_to_driver(name))
    })
}

fn without_overlaps(links: &[DeviceLink]) -> Vec<&DeviceLink> {
    // One library may be named twice.
    let mut registrars: HashMap<&[u8], HashSet<&[&[u8]]>> = HashMap::default();
    for link in links {
        for id in &link.ids {
            registrars.entry(id).or_default().insert(&link.ids);
        }
    }
    links
        .iter()
        .filter(|link| {
            !link.entry.is_optional() || link.ids.iter().all(|id| registrars[id].len() == 1)
        })
        .collect()
}
