//! One translation unit's device code.

use super::{Entry, Name, best_build};
use crate::base::digest::{Digest, Key};
use crate::base::error::{Diagnostic, InputContext, Result, list};
use crate::base::target::{Target, Vendor};
use crate::exec::job::Contents;
use crate::format::bitcode::{Bitcode, Description};
use crate::format::cubin::{self, Cubin};
use crate::format::nvcc::NvccModule;
use crate::format::{Build, Format, Parsed, Symbol, SymbolKind, TranslationUnit, elf, ptx};
use foldhash::HashMap;
use std::sync::OnceLock;

/// One translation unit, in the build that suits the target best.
pub struct Module {
    pub entry: Entry,
    pub format: Format,
    pub bytes: &'static [u8],
    pub symbols: Vec<Symbol<'static>>,
    /// Set if it came out of a fat binary, a bundle or a host object.
    pub container: Option<Box<Container>>,
    /// For LTO-IR, the same code as PTX.
    listing: Option<&'static [u8]>,
    target: &'static Target,
    fits: OnceLock<bool>,
    digest: OnceLock<Digest>,
    description: OnceLock<Box<Parsed<Description<'static>>>>,
    registers: OnceLock<Box<HashMap<&'static [u8], u32>>>,
}

pub struct Container {
    /// All the builds that it has.
    pub unit: TranslationUnit<'static>,
    /// The position of the chosen one.
    pub build: usize,
    /// Its position among the modules of its file.
    pub position: usize,
}

impl Module {
    pub(super) fn new(
        entry: Entry,
        format: Format,
        bytes: &'static [u8],
        symbols: Vec<Symbol<'static>>,
        target: &'static Target,
    ) -> Self {
        let module = Self {
            entry,
            format,
            bytes,
            symbols,
            container: None,
            listing: None,
            target,
            fits: OnceLock::new(),
            digest: OnceLock::new(),
            description: OnceLock::new(),
            registers: OnceLock::new(),
        };
        if elf::is_linked(bytes) {
            module.settle_fit(false);
        }
        module
    }

    /// LTO-IR has no symbols until it is given the same code as PTX.
    pub fn lacks_symbols(&self) -> bool {
        self.is_opaque() && self.listing.is_none()
    }

    pub(super) fn take_symbols_from(&mut self, listing: &'static [u8]) -> Parsed<()> {
        self.symbols = Format::Ptx.symbols(listing)?;
        self.listing = Some(listing);
        Ok(())
    }

    /// Its code, in a form whose names can be read.
    pub fn legible_code(&self) -> &'static [u8] {
        self.listing.unwrap_or(self.bytes)
    }

    /// The first verdict stands.
    pub(super) fn settle_fit(&self, fits: bool) {
        self.fits.get_or_init(|| fits);
    }

    /// Damaged code counts as fitting, so that its damage is reported if it is chosen.
    pub fn fits(&self) -> bool {
        *self.fits.get_or_init(|| match self.built_for() {
            Ok(built_for) => self.format.fits(built_for.as_ref(), self.target),
            Err(_) => true,
        })
    }

    pub fn explain_misfit(&self) -> Diagnostic {
        let (name, target) = (self.name(), self.target);
        if elf::is_linked(self.bytes) {
            let problem = format!("{name} is a finished image, which cannot be linked again");
            return Diagnostic::new(problem)
                .note("build relocatable code: ptxas -c, nvcc -rdc=true, or this linker's -r");
        }
        let problem = Diagnostic::new(format_args!("{name} has no code for {target}"))
            .note(format_args!("it has {}", self.offers()));
        let unit = self.container.as_ref().map(|container| &container.unit);
        if unit.is_some_and(|unit| best_build(unit, target, true).is_some()) {
            problem.note("link it with -dlto")
        } else if self.registration().is_some() {
            problem.note(format_args!(
                "rebuild it for {target}, or pass --suppress-arch-warning if its kernels never \
                 run there"
            ))
        } else {
            problem.note(format_args!("rebuild it for {target}"))
        }
    }

    pub fn name(&self) -> Name {
        self.entry.name
    }

    /// The options for code generation that nvcc stored beside its PTX or LTO-IR.
    pub fn recorded_options(&self) -> &'static [u8] {
        self.build().map_or(b"", |build| build.options)
    }

    pub fn build(&self) -> Option<&Build<'static>> {
        self.container
            .as_ref()
            .map(|container| &container.unit.builds[container.build])
    }

    pub fn nvcc(&self) -> Option<&NvccModule<'static>> {
        self.container.as_ref()?.unit.nvcc.as_deref()
    }

    /// The id under which an nvcc object registers itself.
    pub fn registration(&self) -> Option<&'static [u8]> {
        Some(self.nvcc()?.id)
    }

    pub(super) fn is_partial_link(&self) -> bool {
        self.nvcc().is_some_and(NvccModule::is_partial_link)
    }

    /// Makes an nvcc object stand for another module as well.
    pub(super) fn register_too(&mut self, id: &'static [u8]) {
        if let Some(nvcc) = self
            .container
            .as_mut()
            .and_then(|container| container.unit.nvcc.as_mut())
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

    /// Whether only the vendor's linker can see what its code refers to.
    pub fn is_opaque(&self) -> bool {
        self.format == Format::NvidiaLto
    }

    /// Whether the driver supplies this name to it, if the link does not.
    pub fn leaves_to_driver(&self, name: &[u8]) -> bool {
        self.format.vendor() == Vendor::Nvidia && cubin::is_driver_symbol(name)
    }

    /// The registers of a function in an nvcc object. Of its weak copies nvlink takes the one that
    /// needs fewest, and programs that mix register limits link only because of that.
    pub fn competing_registers(&self, function: &[u8]) -> Option<u32> {
        if self.format != Format::Cubin || self.registration().is_none() {
            return None;
        }
        let read = || Cubin::parse(self.bytes).and_then(|cubin| cubin.register_counts());
        let counts = self
            .registers
            .get_or_init(|| Box::new(read().unwrap_or_default()));
        counts.get(function).copied()
    }

    fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| match self.build() {
            // Still compressed, it is a fifth of the size. Several builds may share one entry.
            Some(build) if !build.entry.is_empty() => {
                let label = build.label.as_ref().map(Target::to_string);
                Key::new("build")
                    .with(build.entry)
                    .with((self.format.name(), label))
                    .digest()
            }
            _ => Digest::of(self.bytes),
        })
    }

    /// Stands for all of it that can reach an image.
    pub fn fingerprint(&self) -> Digest {
        let mut key = Key::new("module").with(self.digest());
        if let Some(nvcc) = self.nvcc() {
            key = key.with(&nvcc.host);
        }
        if let Some(container) = &self.container {
            key = key.with(container.build);
            // Unless this is its machine code, the final linker may be left to choose a build.
            if !self.format.is_machine_code() || !self.fits() {
                let builds = container.unit.builds.iter();
                key = builds.fold(key, |key, build| key.with(build.entry));
            }
        }
        key.digest()
    }

    /// Its code, as the input of a job.
    pub fn contents(&self) -> Contents<'static> {
        Contents::Mapped {
            bytes: self.bytes,
            digest: self.digest(),
            file: self.entry.file,
        }
    }

    /// The major version of the LLVM that wrote it, if it is bitcode and says.
    pub fn llvm_version(&self) -> Option<u32> {
        Bitcode::parse(self.bytes).ok()?.llvm_version()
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
        let describe = |format: Format, target: Option<Target>| match target {
            Some(target) if format.is_machine_code() => target.to_string(),
            None if format.is_machine_code() => "a processor unknown to offload-link".to_owned(),
            Some(target) => format!("{target} ({})", format.name()),
            None => format!("{} ({})", format.vendor(), format.name()),
        };
        match &self.container {
            Some(container) => list(
                container
                    .unit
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

    /// Its variables in shared memory, and in PTX its handles. This reads the module again.
    pub fn shared_variables(&self) -> Vec<&'static [u8]> {
        let in_cubin = || {
            let nodes = Cubin::parse(self.bytes).ok()?.graph().ok()?.nodes;
            let shared = nodes.iter().filter(|it| it.space == cubin::Space::Shared);
            Some(shared.map(|node| node.name).collect())
        };
        let in_ptx = || {
            let items = ptx::Listing::parse(self.bytes).ok()?.items;
            let kinds = [ptx::ItemKind::SharedVariable, ptx::ItemKind::Handle];
            let shared = items.iter().filter(|item| kinds.contains(&item.kind));
            Some(shared.map(|item| item.name).collect())
        };
        let found = match self.format {
            Format::Cubin => in_cubin(),
            Format::Ptx => in_ptx(),
            Format::Bitcode(_) => self.description().ok().map(|found| found.shared.clone()),
            _ => None,
        };
        found.unwrap_or_default()
    }

    pub fn definitions(&self) -> impl Iterator<Item = &Symbol<'static>> {
        self.symbols.iter().filter(|symbol| symbol.is_defined())
    }

    pub fn symbol(&self, name: &[u8]) -> Option<&Symbol<'static>> {
        self.symbols.iter().find(|symbol| symbol.name == name)
    }

    pub fn defines(&self, name: &[u8]) -> bool {
        self.symbol(name).is_some_and(Symbol::is_defined)
    }
}
