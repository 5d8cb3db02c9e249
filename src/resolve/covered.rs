//! Leaves out the nvcc objects that a device-link object among the inputs has linked already, as
//! nvlink does. The host link would find them registered twice.
//!
//! A device-link object in an archive is passed over where that would fail: if the link needs its
//! code, or if it overlaps another. Ours then registers its objects, and the host never extracts it.

use super::{Candidate, Inclusion, Resolution};
use crate::format::cubin::is_driver_symbol;
use crate::format::nvcc::is_device_runtime;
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

    fn link_of(&self, object: &Module) -> Option<&'a DeviceLink> {
        self.0.get(object.registration()?).copied()
    }

    /// The device-link object that has this object's code.
    pub fn by(&self, object: &Module) -> Option<Name> {
        Some(self.link_of(object)?.entry.name)
    }
}

struct View<'a> {
    object: &'a Module,
    is_covered: bool,
}

impl Candidate<'static> for View<'_> {
    fn symbols(&self) -> &[Symbol<'static>] {
        &self.object.symbols
    }

    fn inclusion(&self) -> Inclusion {
        self.object.inclusion()
    }

    fn fits(&self) -> bool {
        !self.is_covered && self.object.fits()
    }

    fn extracts(&self, reference: &Symbol) -> bool {
        self.object.extracts(reference)
    }
}

pub fn resolve<'a>(
    objects: &'a Modules,
    roots: &[&'static [u8]],
) -> (Resolution<'static>, Covered<'a>) {
    let mut links = without_overlaps(&objects.device_links);
    while !links.is_empty() {
        let covered = Covered::new(&links);
        let view = |object| View {
            object,
            is_covered: covered.link_of(object).is_some(),
        };
        let resolution =
            Resolution::new(&objects.device.iter().map(view).collect::<Vec<_>>(), roots);
        let missing: HashSet<&[u8]> = undefined(&objects.device, &resolution).collect();
        let supplies = |object: &&Module| {
            object
                .symbols
                .iter()
                .any(|symbol| symbol.is_defined() && missing.contains(symbol.name))
        };
        let suppliers: Vec<Name> = objects
            .device
            .iter()
            .filter(supplies)
            .filter_map(|object| covered.by(object))
            .collect();
        let is_needed = |link: &DeviceLink| {
            suppliers.contains(&link.entry.name)
                || (!missing.is_empty() && link.ids.iter().any(is_device_runtime))
        };
        let count = links.len();
        links.retain(|link| !link.entry.is_optional() || !is_needed(link));
        if links.len() == count {
            return (resolution, covered);
        }
    }
    (Resolution::new(&objects.device, roots), Covered::default())
}

/// The strong references that neither the link nor the driver satisfies.
pub fn undefined<'a>(
    objects: &'a [Module],
    resolution: &'a Resolution<'static>,
) -> impl Iterator<Item = &'static [u8]> {
    let symbols = resolution
        .chosen
        .iter()
        .flat_map(|index| &objects[*index].symbols);
    let references = symbols
        .filter(|symbol| symbol.binding == Binding::Undefined)
        .map(|symbol| symbol.name);
    references.filter(|name| resolution.definition(name).is_none() && !is_driver_symbol(name))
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
