//! Checks an image, so that nobody learns at launch what the linker could have said.

use crate::backend::{amdgpu, nvidia, nvidia::device, spirv};
use crate::base::error::{Diagnostic, Error, InputContext, Result, fail};
use crate::base::target::Target;
use crate::base::timeline;
use crate::exec::Session;
use crate::exec::cache::Cache;
use crate::format::{self, Format, Symbol, SymbolKind, demangle, elf};
use crate::link::options::{Options, Validation};
use foldhash::HashSet;

/// An image, and what it should be.
pub struct Subject<'a> {
    pub name: &'a str,
    pub image: &'a [u8],
    pub target: &'a Target,
    pub kernels: &'a [&'a [u8]],
    /// The input that defines a kernel.
    pub source_of: &'a dyn Fn(&[u8]) -> Option<String>,
}

pub struct Validator<'a> {
    options: &'a Options,
    session: &'a Session,
    cache: &'a Cache,
    gpu: Option<device::Client>,
}

impl<'a> Validator<'a> {
    pub fn new(
        target: &Target,
        options: &'a Options,
        session: &'a Session,
        cache: &'a Cache,
    ) -> Result<Self> {
        let is_loadable = options.makes_finished_image();
        let gpu = match (options.validation, target) {
            (Validation::Device, Target::Nvptx(sm)) if is_loadable => {
                Some(device::Client::new(*sm, true, options.run.tool_timeout))
            }
            (Validation::Device, Target::Nvptx(_)) => {
                return fail("--validate=device: only a finished image can be loaded");
            }
            (Validation::Device, _) => {
                return fail(format_args!(
                    "--validate=device: only NVIDIA images can be loaded, and this is for {target}"
                ));
            }
            (Validation::Auto, Target::Nvptx(sm)) if is_loadable && device::may_be_present() => {
                Some(device::Client::new(*sm, false, options.run.tool_timeout))
            }
            _ => None,
        };
        Ok(Self {
            options,
            session,
            cache,
            gpu,
        })
    }

    /// Has the driver start while the link still runs.
    pub fn warm_up(&mut self) {
        if let Some(gpu) = &mut self.gpu {
            gpu.warm_up();
        }
    }

    /// Returns the GPU that loaded the image, if one did.
    pub fn check(&mut self, subject: &Subject) -> Result<Option<String>> {
        let options = self.options;
        if options.validation == Validation::None || !options.makes_image() {
            return Ok(None);
        }
        timeline::time("static validation", || self.check_statically(subject))?;
        let Some(gpu) = &mut self.gpu else {
            return Ok(None);
        };
        match timeline::time("device validation", || gpu.check(subject.image, self.cache)) {
            device::Verdict::Loads { gpu, .. } => Ok(Some(gpu)),
            device::Verdict::Faulty { reason, notes } => {
                Diagnostic::new(format_args!("{} does not load: {reason}", subject.name))
                    .notes(notes)
                    .fail()
            }
            device::Verdict::Unavailable(_) if options.validation == Validation::Auto => Ok(None),
            device::Verdict::Unavailable(reason) => fail(format_args!(
                "--validate=device cannot check {}: {reason}",
                subject.name
            )),
        }
    }

    fn check_statically(&self, subject: &Subject) -> Result<()> {
        let (name, image, target) = (subject.name, subject.image, subject.target);
        let format = match (format::identify(image).in_file(name)?, target) {
            (Some(format @ Format::Cubin), Target::Nvptx(_))
            | (Some(format @ Format::AmdgpuObject), Target::Amdgpu(_))
            | (Some(format @ Format::Spirv), Target::Spirv) => format,
            _ => return fail(format_args!("{name} is not an image for {target}")),
        };
        if format != Format::Spirv {
            elf::Elf::parse_complete(image).in_file(name)?;
            if !elf::is_linked(image) && !self.options.relocatable {
                return Diagnostic::new(format_args!(
                    "{name} is relocatable, not a finished image"
                ))
                .note("link it first")
                .fail();
            }
        }
        let built_for = format.built_for(image).in_file(name)?;
        let is_for_target = match (&built_for, target) {
            (Some(Target::Nvptx(built)), Target::Nvptx(sm)) => built.number == sm.number,
            _ => format.fits(built_for.as_ref(), target),
        };
        if let Some(built_for) = built_for.filter(|_| !is_for_target) {
            return fail(format_args!("{name} is for {built_for}, not for {target}"));
        }
        let (kernels, mut problems) = match format {
            Format::Cubin => nvidia::check::check(image, self.options),
            Format::AmdgpuObject => amdgpu::check::check(image, self.options),
            _ => Ok((
                kernels_among(&format.symbols(image).in_file(name)?),
                spirv::check::check(subject, self.options, self.session)?,
            )),
        }
        .in_file(name)?;
        for missing in subject
            .kernels
            .iter()
            .filter(|kernel| !kernels.contains(**kernel))
        {
            let source =
                (subject.source_of)(missing).map(|source| format!("it comes from {source}"));
            problems.push(
                Diagnostic::new(format_args!("{name} lacks kernel {}", demangle(missing)))
                    .notes(source),
            );
        }
        Error::unless_empty(problems)
    }
}

/// An image's kernels, and what is wrong with it.
pub type Findings<'a> = (HashSet<&'a [u8]>, Vec<Diagnostic>);

pub fn kernels_among<'a>(symbols: &[Symbol<'a>]) -> HashSet<&'a [u8]> {
    symbols
        .iter()
        .filter(|symbol| symbol.kind == SymbolKind::Kernel && symbol.is_defined())
        .map(|symbol| symbol.name)
        .collect()
}
