//! Finds the device code that the inputs offer to one target.

use super::fit::Fit;
use super::{Container, Entry, Inputs, MissingLibrary, Module, lto_ir, partial_link};
use crate::base::error::{InputContext, Result};
use crate::base::target::Target;
use crate::exec::tools::ToolPaths;
use crate::exec::tools::cuda::Toolkit;
use crate::exec::{Executor, File};
use crate::format::{self, Build, FileKind, Format, Parsed, TranslationUnit, nvcc};
use std::borrow::Cow;

#[derive(Default)]
pub struct Modules {
    /// Indexed by `ModuleId`.
    pub device: Vec<Module>,
    /// The entries that are not device code themselves, with what they are.
    pub other: Vec<(Entry, FileKind)>,
    pub device_links: Vec<DeviceLink>,
    pub device_runtime: Option<&'static File>,
    pub missing_libraries: Vec<MissingLibrary>,
}

/// What the command line says about reading the inputs.
pub struct Reading<'a> {
    pub device_lto: bool,
    /// An option asks about symbols, so even those that cost a run of a tool are needed.
    pub needs_all_symbols: bool,
    /// The user's word on how far to divide.
    pub partitions: Option<usize>,
    pub tools: &'a ToolPaths,
}

/// A host object from `nvcc -dlink`.
pub struct DeviceLink {
    pub entry: Entry,
    /// The modules that it has linked, and registers.
    pub ids: Vec<&'static [u8]>,
}

impl DeviceLink {
    pub fn has_device_runtime(&self) -> bool {
        self.ids.iter().any(nvcc::is_device_runtime)
    }
}

/// The build for `target`, in nvlink's order: the newest architecture, then machine code before
/// anything to compile, then the `a` and `f` variants. So PTX for sm_86 beats a cubin for sm_80.
/// Under `-dlto`, nvlink prefers LTO-IR; without it, it cannot use that at all.
///
/// An `a` build is the last resort for a target without that suffix. nvlink 13.0 takes it, but
/// later ones pass over it in silence.
pub fn best_build(module: &TranslationUnit, target: &Target, device_lto: bool) -> Option<usize> {
    let fits = |build: &Build| build.format.fits(build.label.as_ref(), target);
    best_build_that(fits, module, target, device_lto)
}

/// `fits` may be slow, so it is asked only until a build passes.
fn best_build_that(
    fits: impl Fn(&Build) -> bool,
    module: &TranslationUnit,
    target: &Target,
    device_lto: bool,
) -> Option<usize> {
    let rank = |build: &Build| {
        let (every_nvlink_takes_it, sm) = match (&build.label, target) {
            (Some(Target::Nvptx(code)), Target::Nvptx(sm)) => (sm.always_takes(*code), code.number),
            _ => (true, 0),
        };
        (
            every_nvlink_takes_it,
            build.format == Format::NvidiaLto,
            sm,
            build.format.is_machine_code(),
        )
    };
    let mut builds: Vec<_> = module.builds.iter().enumerate().collect();
    builds.retain(|(_, build)| device_lto || build.format != Format::NvidiaLto);
    builds.sort_by_key(|(_, build)| std::cmp::Reverse((rank(build), &build.label)));
    let best = builds.into_iter().find(|(_, build)| fits(build));
    best.map(|(position, _)| position)
}

impl Modules {
    pub fn read(
        inputs: &Inputs,
        target: &Target,
        reading: &Reading,
        executor: &Executor,
    ) -> Result<Self> {
        let (device_lto, slots) = (reading.device_lto, &executor.session.slots);
        let target: &'static Target = Box::leak(Box::new(target.clone()));
        let entries = &inputs.entries;
        let bytes = entries.iter().map(|entry| entry.bytes.len()).sum();
        let fit = Fit::new(target, reading.tools);
        let read = |entry: &Entry| read_entry(entry, &fit, device_lto).in_file(entry.name);
        let mut modules = Self {
            device: Vec::with_capacity(entries.len()),
            device_runtime: inputs.device_runtime,
            missing_libraries: inputs.missing_libraries.clone(),
            ..Self::default()
        };
        for (entry, result) in entries.iter().zip(slots.compute(entries, bytes, read)) {
            let (kind, device) = result?;
            modules.device.extend(device);
            if kind != FileKind::Device {
                modules.other.push((*entry, kind));
            }
            if kind == FileKind::HostObject {
                let ids = nvcc::linked_ids(entry.bytes);
                if !ids.is_empty() {
                    modules.device_links.push(DeviceLink { entry: *entry, ids });
                }
            }
        }
        let needs_symbols = reading.needs_all_symbols
            || !modules.device_links.is_empty()
            || lto_ir::symbols_matter(&modules.device);
        let may_divide = || {
            let check =
                |toolkit| lto_ir::check_dividing(&modules.device, reading.partitions, &toolkit);
            Toolkit::find(reading.tools).is_ok_and(|toolkit| check(toolkit).is_ok())
        };
        if let Target::Nvptx(sm) = target
            && device_lto
            && (needs_symbols || may_divide())
        {
            lto_ir::list_symbols(&mut modules.device, *sm, reading.tools, executor)?;
        }
        modules.device = partial_link::absorb(modules.device);
        Ok(modules)
    }
}

fn read_entry(entry: &Entry, fit: &Fit, device_lto: bool) -> Parsed<(FileKind, Vec<Module>)> {
    let (target, contents) = (fit.target, format::read(entry.bytes)?);
    let fits = |build: &Build| fit.takes(build.format, build.label.as_ref());
    let mut modules = Vec::with_capacity(contents.modules.len());
    for (position, unit) in contents.modules.into_iter().enumerate() {
        let best = best_build_that(fits, &unit, target, device_lto);
        // A unit that does not fit is still read, to explain what it would have supplied.
        let readable = || {
            unit.builds
                .iter()
                .position(|build| build.format != Format::NvidiaLto)
        };
        let chosen = best.or_else(readable).unwrap_or(0);
        let Some(build) = unit.builds.get(chosen) else {
            continue;
        };
        let bytes = unpack(build)?;
        let symbols = build.format.symbols(bytes)?;
        let mut module = Module::new(*entry, build.format, bytes, symbols, target);
        if let Some(twin) = twin_of(&unit, build) {
            module.take_symbols_from(unpack(twin)?)?;
        }
        if build.label.is_some() {
            module.settle_fit(best.is_some());
        } else if build.format == Format::Cubin {
            module.settle_fit(fit.takes(build.format, build.format.built_for(bytes)?.as_ref()));
        }
        if !std::ptr::eq(bytes, entry.bytes) {
            module.container = Some(Box::new(Container {
                unit,
                build: chosen,
                position,
            }));
        }
        modules.push(module);
    }
    Ok((contents.kind, modules))
}

fn unpack(build: &Build<'static>) -> Parsed<&'static [u8]> {
    Ok(match build.payload.bytes()? {
        Cow::Borrowed(bytes) => bytes,
        Cow::Owned(bytes) => bytes.leak(),
    })
}

/// The PTX that nvcc usually puts beside LTO-IR, and that has the same symbols.
fn twin_of<'a>(unit: &'a TranslationUnit<'static>, build: &Build) -> Option<&'a Build<'static>> {
    if build.format != Format::NvidiaLto {
        return None;
    }
    let is_twin = |other: &&Build| other.format == Format::Ptx && other.label == build.label;
    unit.builds.iter().find(is_twin)
}
