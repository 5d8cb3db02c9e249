//! The device code that the inputs offer to one target.

use super::{Entry, Name};
use crate::base::digest::Digest;
use crate::base::error::{InputContext, Result, list};
use crate::base::target::Target;
use crate::exec::Slots;
use crate::format::bitcode::{Bitcode, Description};
use crate::format::nvcc::{self, NvccModule};
use crate::format::{
    self, Binding, Build, FileKind, Format, Parsed, Symbol, SymbolKind, TranslationUnit, cubin, elf,
};
use crate::link::options::Options;
use crate::resolve::{Candidate, Inclusion};
use std::borrow::Cow;
use std::sync::OnceLock;

/// One translation unit, in the build that suits the target best.
pub struct Module {
    pub entry: Entry,
    pub format: Format,
    pub bytes: &'static [u8],
    pub symbols: Vec<Symbol<'static>>,
    /// Set if it came out of a fat binary, a bundle or a host object.
    pub container: Option<Box<Container>>,
    target: &'static Target,
    fits: OnceLock<bool>,
    digest: OnceLock<Digest>,
    description: OnceLock<Box<Parsed<Description<'static>>>>,
}

pub struct Container {
    /// All the builds that it has.
    pub module: TranslationUnit<'static>,
    /// The position of the chosen one.
    pub build: usize,
    /// Its position among the modules of its file.
    pub position: usize,
}

#[derive(Default)]
pub struct Modules {
    pub device: Vec<Module>,
    /// The entries that are not device code themselves, with what they are.
    pub other: Vec<(Entry, FileKind)>,
    pub device_links: Vec<DeviceLink>,
}

/// A host object from `nvcc -dlink`.
pub struct DeviceLink {
    pub entry: Entry,
    /// The modules that it has linked, and registers.
    pub ids: Vec<&'static [u8]>,
}

/// The build for `target`, in nvlink's order: the newest architecture, then machine code before
/// anything to compile, then the `a` and `f` variants. So PTX for sm_86 beats a cubin for sm_80.
/// Under `-dlto`, nvlink prefers LTO-IR; without it, it cannot use that at all.
///
/// An `a` build is the last resort for a target without that suffix. nvlink 13.0 takes it, but
/// later ones pass over it in silence.
pub fn best_build(module: &TranslationUnit, target: &Target, device_lto: bool) -> Option<usize> {
    let usable = |build: &Build| {
        build.format.fits(build.label.as_ref(), target)
            && (device_lto || build.format != Format::NvidiaLto)
    };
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
    let builds = module.builds.iter().enumerate().rev();
    builds
        .filter(|(_, build)| usable(build))
        .max_by_key(|(_, build)| (rank(build), &build.label))
        .map(|(position, _)| position)
}

impl Modules {
    pub fn read(
        entries: &[Entry],
        target: &Target,
        options: &Options,
        jobs: &Slots,
    ) -> Result<Self> {
        let target: &'static Target = Box::leak(Box::new(target.clone()));
        let bytes = entries.iter().map(|entry| entry.bytes.len()).sum();
        let read = |entry: &Entry| -> Result<_> {
            let (kind, device) =
                read_entry(entry, target, options.nvcc.device_lto).in_file(entry.name)?;
            let linked = if kind == FileKind::HostObject {
                nvcc::linked_ids(entry.bytes)
            } else {
                Vec::new()
            };
            Ok((kind, device, linked))
        };
        let mut objects = Self {
            device: Vec::with_capacity(entries.len()),
            ..Self::default()
        };
        for (entry, result) in entries.iter().zip(jobs.compute(entries, bytes, read)) {
            let (kind, device, ids) = result?;
            objects
                .device_links
                .extend((!ids.is_empty()).then_some(DeviceLink { entry: *entry, ids }));
            objects
                .other
                .extend((kind != FileKind::Device).then_some((*entry, kind)));
            objects.device.extend(device);
        }
        Ok(objects)
    }
}

fn unpack(build: &Build<'static>) -> Parsed<&'static [u8]> {
    Ok(match build.payload.bytes()? {
        Cow::Borrowed(bytes) => bytes,
        Cow::Owned(bytes) => bytes.leak(),
    })
}

fn read_entry(
    entry: &Entry,
    target: &'static Target,
    device_lto: bool,
) -> Parsed<(FileKind, Vec<Module>)> {
    let contents = format::read(entry.bytes)?;
    let mut objects = Vec::with_capacity(contents.modules.len());
    for (position, module) in contents.modules.into_iter().enumerate() {
        let best = best_build(&module, target, device_lto);
        // A module that does not fit is still read, to explain what it would have supplied.
        let chosen = best
            .or_else(|| {
                module
                    .builds
                    .iter()
                    .position(|build| build.format != Format::NvidiaLto)
            })
            .unwrap_or(0);
        let Some(build) = module.builds.get(chosen) else {
            continue;
        };
        let bytes = unpack(build)?;
        let (format, is_bare) = (build.format, std::ptr::eq(bytes, entry.bytes));
        let fits = match (elf::is_linked(bytes), &build.label) {
            (true, _) => OnceLock::from(false),
            (false, Some(_)) => OnceLock::from(best.is_some()),
            (false, None) => OnceLock::new(),
        };
        // Only nvlink reads LTO-IR, but nvcc usually puts the same code beside it as PTX.
        let is_twin = |other: &&Build| other.format == Format::Ptx && other.label == build.label;
        let mut symbols = match module.builds.iter().find(is_twin) {
            Some(twin) if format == Format::NvidiaLto && module.nvcc.is_some() => {
                twin.format.symbols(unpack(twin)?)?
            }
            _ => format.symbols(bytes)?,
        };
        // As a symbol, the id keeps a second copy of an nvcc object out of the link.
        symbols.extend(
            module
                .nvcc
                .as_ref()
                .map(|nvcc| Symbol::new(nvcc.id, Binding::Strong, SymbolKind::Variable)),
        );
        let container = (!is_bare).then(|| {
            Box::new(Container {
                module,
                build: chosen,
                position,
            })
        });
        let (digest, description) = (OnceLock::new(), OnceLock::new());
        objects.push(Module {
            entry: *entry,
            format,
            bytes,
            symbols,
            container,
            target,
            fits,
            digest,
            description,
        });
    }
    Ok((
        contents.kind,
        if objects.len() > 1 {
            super::partial_link::absorb(objects)
        } else {
            objects
        },
    ))
}

impl Module {
    pub fn name(&self) -> Name {
        self.entry.name
    }

    pub fn build(&self) -> Option<&Build<'static>> {
        self.container
            .as_ref()
            .map(|container| &container.module.builds[container.build])
    }

    pub fn nvcc(&self) -> Option<&NvccModule<'static>> {
        self.container.as_ref()?.module.nvcc.as_deref()
    }

    /// The id under which an nvcc object registers itself.
    pub fn registration(&self) -> Option<&'static [u8]> {
        Some(self.nvcc()?.id)
    }

    /// Makes an nvcc object stand for another module as well.
    pub(super) fn register_too(&mut self, id: &'static [u8]) {
        if let Some(nvcc) = self
            .container
            .as_mut()
            .and_then(|container| container.module.nvcc.as_mut())
        {
            nvcc.host.ids.push(id);
        }
    }

    /// The kernels that an nvcc object's host code registers and launches.
    pub fn launched_kernels(&self) -> Result<Vec<&'static [u8]>> {
        self.nvcc()
            .map_or(Ok(Vec::new()), |nvcc| {
                nvcc.host.launched_kernels(self.entry.bytes)
            })
            .in_file(self.name())
    }

    pub fn is_bitcode(&self) -> bool {
        matches!(self.format, Format::Bitcode(_))
    }

    /// Whether its calls are already assembled, or will be exactly as nvlink would have it.
    pub fn has_fixed_calls(&self) -> bool {
        self.format == Format::Cubin || self.registration().is_some()
    }

    pub fn digest(&self) -> Digest {
        // Still compressed, it is a fifth of the size.
        let packed = self
            .build()
            .map(|build| build.entry)
            .filter(|entry| !entry.is_empty());
        *self
            .digest
            .get_or_init(|| Digest::of(packed.unwrap_or(self.bytes)))
    }

    /// What bitcode says of itself. Only for bitcode.
    pub fn description(&self) -> Result<&Description<'static>> {
        let description = self.description.get_or_init(|| {
            Box::new(Bitcode::parse(self.bytes).and_then(|bitcode| bitcode.describe()))
        });
        description
            .as_ref()
            .as_ref()
            .map_err(Clone::clone)
            .in_file(self.name())
    }

    pub fn built_for(&self) -> Result<Option<Target>> {
        match self.build().and_then(|build| build.label.clone()) {
            None if self.is_bitcode() => Ok(self.description()?.target.clone()),
            None => self.format.built_for(self.bytes).in_file(self.name()),
            label => Ok(label),
        }
    }

    /// What it has, for a message: "sm_80" or "sm_80, sm_90 (PTX)".
    pub fn offers(&self) -> String {
        let describe = |format: Format, target: Option<Target>| {
            let target =
                target.map_or_else(|| format.vendor().to_string(), |target| target.to_string());
            if format.is_machine_code() {
                target
            } else {
                format!("{target} ({})", format.name())
            }
        };
        match &self.container {
            Some(container) => list(
                container
                    .module
                    .builds
                    .iter()
                    .map(|build| describe(build.format, build.built_for().ok().flatten())),
            ),
            None => describe(self.format, self.built_for().ok().flatten()),
        }
    }

    /// The kernels that it defines.
    pub fn kernels(&self) -> Result<Vec<&'static [u8]>> {
        if self.is_bitcode() {
            return Ok(self.description()?.kernels.clone());
        }
        Ok(self
            .symbols
            .iter()
            .filter(|symbol| symbol.kind == SymbolKind::Kernel && symbol.is_defined())
            .map(|symbol| symbol.name)
            .collect())
    }

    /// What its code defines. An nvcc object's id is among its symbols, and is not one of these.
    pub fn definitions(&self) -> impl Iterator<Item = &Symbol<'static>> {
        self.symbols
            .iter()
            .filter(|symbol| symbol.is_defined() && Some(symbol.name) != self.registration())
    }

    pub fn symbol(&self, name: &[u8]) -> Option<&Symbol<'static>> {
        self.symbols.iter().find(|symbol| symbol.name == name)
    }

    pub fn defines(&self, name: &[u8]) -> bool {
        self.symbol(name).is_some_and(Symbol::is_defined)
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

    /// Damaged code counts as fitting, so that its damage is reported if it is chosen.
    fn fits(&self) -> bool {
        *self.fits.get_or_init(|| {
            self.built_for().map_or(true, |built_for| {
                self.format.fits(built_for.as_ref(), self.target)
            })
        })
    }

    /// ptxas calls the driver's routines by a convention of their own, which an ordinary function
    /// of the same name does not keep. Such a call must not bring that function into the link.
    fn extracts(&self, reference: &Symbol) -> bool {
        !(self.has_fixed_calls() && cubin::is_driver_symbol(reference.name))
    }
}
