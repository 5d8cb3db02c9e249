//! Leaves out the nvcc objects that a device-link object among the inputs has linked already, as
//! nvlink does. The host link would find them registered twice.
//!
//! A device-link object in an archive is passed over where that would fail: if the link needs its
//! code, if it overlaps another, or if it lacks kernels that the host launches. Ours then registers
//! its objects, and the host never extracts it.

use super::{Candidate, Inclusion, SymbolTable};
use crate::format::{Binding, Symbol, host};
use crate::load::{DeviceLink, Module, Name};
use foldhash::{HashMap, HashSet};

/// Device code that the host may register: one module, or in a host link a whole object.
pub trait Registered: Candidate<'static> {
    /// None, unless it is nvcc's.
    fn ids(&self) -> impl Iterator<Item = &'static [u8]>;
    fn launched_kernels(&self) -> Vec<&'static [u8]>;
    fn leaves_to_driver(&self, name: &[u8]) -> bool;
}

impl Registered for Module {
    fn ids(&self) -> impl Iterator<Item = &'static [u8]> {
        self.registration().into_iter()
    }

    fn launched_kernels(&self) -> Vec<&'static [u8]> {
        Module::launched_kernels(self).unwrap_or_default()
    }

    fn leaves_to_driver(&self, name: &[u8]) -> bool {
        Module::leaves_to_driver(self, name)
    }
}

/// For each id, the device-link object that registers it.
#[derive(Default)]
pub struct Covered<'a>(HashMap<&'a [u8], &'a DeviceLink>);

impl<'a> Covered<'a> {
    fn new(links: &[&'a DeviceLink]) -> Self {
        let ids = links
            .iter()
            .flat_map(|link| link.ids.iter().map(move |id| (*id, *link)));
        Self(ids.collect())
    }

    pub fn link_of(&self, id: &[u8]) -> Option<&'a DeviceLink> {
        self.0.get(id).copied()
    }

    /// The device-link object that has this code, if none of it is left to link.
    pub fn by(&self, code: &impl Registered) -> Option<Name> {
        let mut name = None;
        for id in code.ids() {
            name = Some(self.link_of(id)?.entry.name);
        }
        name
    }
}

struct View<'a, R> {
    code: &'a R,
    is_covered: bool,
}

impl<R: Registered> Candidate<'static> for View<'_, R> {
    fn symbols(&self) -> &[Symbol<'static>] {
        self.code.symbols()
    }

    fn inclusion(&self) -> Inclusion {
        self.code.inclusion()
    }

    fn fits(&self) -> bool {
        !self.is_covered && self.code.fits()
    }

    fn extracts(&self, reference: &Symbol) -> bool {
        self.code.extracts(reference)
    }

    fn identity(&self) -> Option<&'static [u8]> {
        self.code.identity()
    }

    fn registers(&self, function: &[u8]) -> Option<u32> {
        self.code.registers(function)
    }
}

pub fn resolve<'a, R: Registered>(
    codes: &[R],
    links: &'a [DeviceLink],
    roots: &[&'static [u8]],
) -> (SymbolTable<'static>, Covered<'a>) {
    let mut links = without_overlaps(links);
    links.retain(|link| !link.entry.is_optional() || !lacks_kernels(link, codes));
    while !links.is_empty() {
        let covered = Covered::new(&links);
        let view = |code| View {
            code,
            is_covered: covered.by(code).is_some(),
        };
        let table = SymbolTable::new(&codes.iter().map(view).collect::<Vec<_>>(), roots);
        let missing: HashSet<&[u8]> = undefined(codes, &table).collect();
        let supplies = |code: &&R| {
            let mut symbols = code.symbols().iter();
            symbols.any(|symbol| symbol.is_defined() && missing.contains(symbol.name))
        };
        let suppliers = codes.iter().filter(supplies);
        let suppliers: Vec<Name> = suppliers.filter_map(|code| covered.by(code)).collect();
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
    (SymbolTable::new(codes, roots), Covered::default())
}

/// The strong references that neither the link nor the driver satisfies.
pub fn undefined<'a>(
    codes: &'a [impl Registered],
    table: &'a SymbolTable<'static>,
) -> impl Iterator<Item = &'static [u8]> {
    table.chosen.iter().flat_map(move |id| {
        let code = &codes[*id];
        let symbols = code.symbols().iter();
        let references = symbols.filter(|symbol| symbol.binding == Binding::Undefined);
        references
            .map(|symbol| symbol.name)
            .filter(move |name| table.definition(name).is_none() && !code.leaves_to_driver(name))
    })
}

/// Whether its images have no kernel at all, as when it was made for the wrong architecture.
pub fn is_empty(link: &DeviceLink) -> bool {
    host::finished_kernels(link.entry.bytes).is_some_and(|kernels| kernels.is_empty())
}

/// Whether one of its modules launches a kernel that is in none of its images.
pub fn lacks_kernels(link: &DeviceLink, codes: &[impl Registered]) -> bool {
    let Some(kernels) = host::finished_kernels(link.entry.bytes) else {
        return false;
    };
    let covered = Covered::new(&[link]);
    let own = codes.iter().filter(|code| covered.by(*code).is_some());
    own.flat_map(Registered::launched_kernels)
        .any(|kernel| !kernels.contains(kernel))
}

fn without_overlaps(links: &[DeviceLink]) -> Vec<&DeviceLink> {
    // One library may be named twice.
    let mut registrars: HashMap<&[u8], HashSet<&[&[u8]]>> = HashMap::default();
    for link in links {
        for id in &link.ids {
            registrars.entry(id).or_default().insert(&link.ids);
        }
    }
    let is_alone = |link: &DeviceLink| link.ids.iter().all(|id| registrars[id].len() == 1);
    links
        .iter()
        .filter(|link| !link.entry.is_optional() || is_alone(link))
        .collect()
}
