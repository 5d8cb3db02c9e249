//! A resolution of real inputs, checked for anything that would be left out in silence.

use super::covered::{self, Covered};
use super::{Candidate, Inclusion, Resolution};
use crate::base::error::{Diagnostic, Result, list};
use crate::base::target::Target;
use crate::format::{FileKind, Format, demangle, elf, host};
use crate::link::options::Options;
use crate::load::{Entry, Inputs, Module, Modules, best_build};

pub struct Selection<'a> {
    pub target: &'a Target,
    pub options: &'a Options,
    pub inputs: &'a Inputs,
    pub objects: &'a [Module],
    /// Host objects, shared libraries and members that are no code.
    pub other: &'a [(Entry, FileKind)],
    pub roots: Vec<&'static [u8]>,
    pub resolution: Resolution<'static>,
    pub covered: Covered<'a>,
    /// The objects in the link, in command-line order. An nvcc object that has no code for the
    /// target can be among them, since the host link still needs it registered.
    pub members: Vec<usize>,
    pub warnings: Vec<Diagnostic>,
}

impl<'a> Selection<'a> {
    /// Also returns the reasons, if any, why it cannot be linked.
    pub fn new(
        target: &'a Target,
        options: &'a Options,
        inputs: &'a Inputs,
        found: &'a Modules,
        roots: Vec<&'static [u8]>,
    ) -> Result<(Self, Vec<Diagnostic>)> {
        let (resolution, covered) = covered::resolve(found, &roots);
        let members = resolution.chosen.clone();
        let (objects, other) = (&found.device[..], &found.other[..]);
        let mut selection = Self {
            target,
            options,
            inputs,
            objects,
            other,
            roots,
            resolution,
            covered,
            members,
            warnings: Vec::new(),
        };
        let mut problems = selection.check_other_inputs();
        for (index, object) in objects.iter().enumerate() {
            let is_asked_for =
                object.inclusion() != Inclusion::IfNeeded && selection.covered.by(object).is_none();
            if is_asked_for && selection.resolution.reasons[index].is_none() {
                problems.extend(selection.check_left_out(index)?);
            }
        }
        problems.extend(selection.check_duplicates());
        selection.members.sort_unstable();
        Ok((selection, problems))
    }

    pub fn member_objects(&self) -> impl Iterator<Item = &'a Module> {
        self.members.iter().map(|index| &self.objects[*index])
    }

    /// The objects whose code is linked, in command-line order.
    pub fn chosen(&self) -> impl Iterator<Item = (usize, &'a Module)> + Clone {
        self.members
            .iter()
            .filter(|index| self.resolution.reasons[**index].is_some())
            .map(|index| (*index, &self.objects[*index]))
    }

    /// An object's place among the members, which unchosen inputs do not disturb.
    pub fn position(&self, index: usize) -> usize {
        self.members.partition_point(|member| *member < index)
    }

    pub fn definer(&self, name: &[u8]) -> Option<&'a Module> {
        self.resolution
            .definition(name)
            .map(|definition| &self.objects[definition.input])
    }

    /// The newest LLVM that wrote any chosen bitcode, and that bitcode.
    pub fn newest_bitcode(&self) -> Option<(u32, &'a dyn std::fmt::Display)> {
        let version = |object: &Module| {
            crate::format::bitcode::Bitcode::parse(object.bytes)
                .ok()?
                .llvm_version()
        };
        let versions = self
            .chosen()
            .filter(|(_, object)| object.is_bitcode())
            .filter_map(|(_, object)| Some((version(object)?, &object.entry.name)));
        versions
            .max_by_key(|(version, _)| *version)
            .map(|(version, name)| (version, name as _))
    }

    /// nvcc and CMake hand the device linker all of a program's inputs, the host's too.
    fn expects_host_inputs(&self) -> bool {
        self.options.nvcc.is_caller || self.objects.iter().any(|object| object.container.is_some())
    }

    fn check_other_inputs(&mut self) -> Vec<Diagnostic> {
        let (mut problems, expects_host_inputs) = (Vec::new(), self.expects_host_inputs());
        for name in self
            .inputs
            .missing_libraries
            .iter()
            .filter(|_| !expects_host_inputs)
        {
            let searched = list(
                self.options
                    .library_dirs
                    .iter()
                    .map(|directory| directory.display()),
            );
            let hint = if searched.is_empty() {
                "no directory was given with -L".to_owned()
            } else {
                format!("searched {searched}")
            };
            problems.push(
                Diagnostic::new(format_args!("cannot find library -l{}", name.display()))
                    .note(hint),
            );
        }
        for (entry, kind) in self
            .other
            .iter()
            .filter(|(entry, _)| entry.name.member.is_none() || entry.whole_archive)
        {
            let (name, is_member) = (entry.name, entry.name.member.is_some());
            match kind {
                FileKind::Unrecognised if host::is_linker_script(entry.bytes) => {}
                FileKind::Unrecognised if is_member => self
                    .warnings
                    .push(unrecognised(entry).note("it is left out")),
                FileKind::Unrecognised => problems.push(unrecognised(entry)),
                FileKind::HostObject if !is_member && !expects_host_inputs => {
                    let problem = Diagnostic::new(format_args!(
                        "{name} is host code, with no relocatable device code"
                    ));
                    let advice = format!(
                        "compile it for {}; nvcc needs -dc, and clang -fgpu-rdc",
                        self.target
                    );
                    problems.push(problem.note(advice));
                }
                _ => {}
            }
        }
        problems
    }

    /// Whether the link gets all of an object's definitions from others.
    fn supersedes(&self, object: &Module) -> bool {
        let mut definitions = object.definitions().peekable();
        definitions.peek().is_some()
            && definitions.all(|symbol| self.resolution.definition(symbol.name).is_some())
    }

    /// Judges an input that was asked for and not chosen.
    fn check_left_out(&mut self, index: usize) -> Result<Option<Diagnostic>> {
        let (object, options) = (&self.objects[index], self.options);
        let (name, is_member) = (object.name(), object.name().member.is_some());
        let lost_kernel = object
            .kernels()?
            .into_iter()
            .find(|kernel| self.resolution.definition(kernel).is_none());
        if object.fits() {
            if let (Some(kernel), Some(conflict)) = (lost_kernel, self.resolution.conflict(object))
            {
                let warning = Diagnostic::new(format_args!(
                    "{name} is left out, and with it kernel {}",
                    demangle(kernel)
                ));
                self.warnings.push(warning.note(format_args!(
                    "it defines {}, which the link already has",
                    demangle(conflict)
                )));
            }
            return Ok(None);
        }
        if let Some(id) = object.registration() {
            let is_copy = self
                .member_objects()
                .any(|member| member.registration() == Some(id));
            if is_copy || (is_member && self.supersedes(object)) {
                return Ok(None);
            }
            let may_have_kernels = lost_kernel.is_some()
                || object.format == Format::NvidiaLto
                || object
                    .launched_kernels()
                    .is_ok_and(|kernels| !kernels.is_empty());
            if !may_have_kernels || options.nvcc.suppress_arch_warning || options.targets.is_virtual
            {
                self.members.push(index);
                return Ok(None);
            }
        } else if object.container.is_none() && !elf::is_linked(object.bytes) {
            let is_foreign = object.format.vendor() != self.target.vendor();
            let built_for = object.built_for()?;
            let suits_another = options
                .targets
                .several
                .iter()
                .any(|other| object.format.fits(built_for.as_ref(), other));
            if ((is_member || suits_another) && self.supersedes(object))
                || (suits_another && is_foreign)
            {
                return Ok(None);
            }
        }
        Ok(Some(self.explain_misfit(object)))
    }

    fn explain_misfit(&self, object: &Module) -> Diagnostic {
        let (name, target) = (object.name(), self.target);
        if elf::is_linked(object.bytes) {
            return Diagnostic::new(format_args!(
                "{name} is a finished image, which cannot be linked again"
            ))
            .note("build relocatable code: ptxas -c, nvcc -rdc=true, or this linker's -r");
        }
        let problem = Diagnostic::new(format_args!("{name} has no code for {target}"))
            .note(format_args!("it has {}", object.offers()));
        match &object.container {
            Some(container) if best_build(&container.module, target, true).is_some() => {
                problem.note("link it with -dlto")
            }
            _ if object.registration().is_some() => problem.note(format_args!(
                "rebuild it for {target}, or pass --suppress-arch-warning if its kernels never run there"
            )),
            _ => problem.note(format_args!("rebuild it for {target}")),
        }
    }

    fn check_duplicates(&mut self) -> Vec<Diagnostic> {
        // nvlink takes an object that is named twice only once.
        let is_repeat = |name: &[u8], later: usize| {
            self.objects[later].registration() == Some(name)
                && self
                    .definer(name)
                    .is_some_and(|first| first.entry.bytes == self.objects[later].entry.bytes)
        };
        let repeats: Vec<usize> = self
            .resolution
            .duplicates
            .iter()
            .filter(|(name, later)| is_repeat(name, *later))
            .map(|(_, later)| *later)
            .collect();
        self.members.retain(|member| !repeats.contains(member));
        self.resolution
            .chosen
            .retain(|member| !repeats.contains(member));
        self.resolution
            .duplicates
            .retain(|(_, later)| !repeats.contains(later));
        let is_error = |(name, later): &&(&[u8], usize)| {
            !self.options.allow_multiple_definition
                || self.objects[*later].registration() == Some(name)
        };
        let report = |(name, later): &(&[u8], usize)| {
            let places = self
                .definer(name)
                .into_iter()
                .chain([&self.objects[*later]]);
            let what = if self.objects[*later].registration() == Some(name) {
                "module id"
            } else {
                "symbol"
            };
            Diagnostic::new(format_args!("duplicate {what}: {}", demangle(name)))
                .notes(places.map(|object| format!("defined in {}", object.name())))
        };
        self.resolution
            .duplicates
            .iter()
            .filter(is_error)
            .map(report)
            .collect()
    }

    /// Whether a strong reference is left that the driver does not satisfy.
    pub fn has_undefined(&self) -> bool {
        covered::undefined(self.objects, &self.resolution)
            .next()
            .is_some()
    }
}

fn unrecognised(entry: &Entry) -> Diagnostic {
    let problem = match entry.bytes {
        [] => Diagnostic::new("the file is empty"),
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => {
            Diagnostic::new("this is UTF-16 text; save it as UTF-8")
        }
        _ => Diagnostic::new("unrecognised file format")
            .note("expected device code, a host object or an archive"),
    };
    problem.about(entry.name)
}
