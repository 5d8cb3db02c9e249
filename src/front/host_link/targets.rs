//! Chooses the architectures of a host link's image.

use super::inputs::{Input, has, read_device_symbols};
use crate::base::error::{Diagnostic, InputContext, Result, list};
use crate::base::target::Target;
use crate::exec::tools::cuda::Toolkit;
use crate::format::{Binding, Format, TranslationUnit, demangle};
use crate::link::options::Options;
use crate::load::best_build;
use foldhash::{HashMap, HashSet};
use std::collections::{BTreeMap, BTreeSet};

const NAMES_SHOWN: usize = 10;

pub struct Objects<'a> {
    pub inputs: &'a [&'a Input],
    pub device_lto: bool,
}

fn is_compiled(module: &TranslationUnit) -> bool {
    has(module, Format::Cubin) || has(module, Format::NvidiaLto)
}

/// The architectures that a module was compiled for. PTX beside other code is for later GPUs.
fn labels(module: &TranslationUnit) -> BTreeSet<Target> {
    let builds = module.builds.iter();
    let builds = builds.filter(|build| build.format != Format::Ptx || !is_compiled(module));
    builds.filter_map(|build| build.label.clone()).collect()
}

impl Objects<'_> {
    fn modules(&self) -> impl Iterator<Item = &TranslationUnit<'static>> {
        self.inputs.iter().flat_map(|input| &input.modules)
    }

    fn serves(&self, module: &TranslationUnit, target: &Target) -> bool {
        best_build(module, target, self.device_lto).is_some()
    }

    /// `ld -r` may have joined modules for different architectures.
    fn each_module(&self) -> impl Iterator<Item = (&Input, &TranslationUnit<'static>)> {
        self.inputs
            .iter()
            .flat_map(|input| input.modules.iter().map(move |module| (*input, module)))
    }

    /// Those that are in no archive.
    fn own_modules(&self) -> Vec<&TranslationUnit<'static>> {
        let own = self
            .inputs
            .iter()
            .filter(|input| input.entry.name.member.is_none());
        own.flat_map(|input| &input.modules).collect()
    }

    /// False of an architecture that only the program's libraries were built for.
    fn is_program_for(&self, target: &Target) -> bool {
        let own = self.own_modules();
        own.is_empty() || own.iter().any(|module| labels(module).contains(target))
    }

    /// Returns the targets, and warnings about what they lack.
    pub fn targets(
        &self,
        options: &Options,
        project: &[Target],
    ) -> Result<(Vec<Target>, Vec<Diagnostic>)> {
        let mut targets = options.targets.several.clone();
        targets.extend(options.targets.single.clone());
        let (mut obstacles, mut warnings) = (Vec::new(), Vec::new());
        if targets.is_empty() {
            let candidates = self.architectures(project);
            let unsupported = self.unsupported(&candidates, options)?;
            for target in candidates {
                let obstacle = match unsupported.get(&target) {
                    Some(refusal) => Some(refusal.clone()),
                    None => self.obstacle(&target)?,
                };
                let Some(obstacle) = obstacle else {
                    targets.push(target);
                    continue;
                };
                let obstacle = obstacle.about(format_args!("no image for {target}"));
                if self.is_program_for(&target) {
                    warnings.push(obstacle.clone());
                }
                obstacles.push(obstacle);
            }
        }
        self.check_all_are_linked(&targets, &obstacles)?;
        warnings.extend(targets.iter().filter_map(|target| self.warning(target)));
        Ok((targets, warnings))
    }

    /// Every architecture that any object has. With `project`, those that the build system links
    /// for, archives add none: a library may be built for every GPU there is.
    fn architectures(&self, project: &[Target]) -> BTreeSet<Target> {
        let own = self.own_modules();
        let mut targets = BTreeSet::new();
        let is_served = |module| project.iter().any(|target| self.serves(module, target));
        let counted = if !own.is_empty() && self.modules().all(is_served) {
            targets.extend(project.iter().cloned());
            own
        } else {
            self.modules().collect()
        };
        targets.extend(
            counted
                .iter()
                .filter(|module| is_compiled(module))
                .flat_map(|module| labels(module)),
        );
        for module in counted {
            if !targets.iter().any(|target| self.serves(module, target)) {
                targets.extend(labels(module));
            }
        }
        targets
    }

    /// Those that some object has and no toolkit knows, as when a library is from an older release.
    fn unsupported(
        &self,
        targets: &BTreeSet<Target>,
        options: &Options,
    ) -> Result<BTreeMap<Target, Diagnostic>> {
        let mut unsupported = BTreeMap::new();
        // Asking takes time, and where all objects agree the device link will say it.
        if self.modules().all(|module| labels(module) == *targets) {
            return Ok(unsupported);
        }
        let known = Toolkit::find(&options.tools)?.architectures();
        for target in targets {
            if let Target::Nvptx(sm) = target
                && !known.contains(sm)
                && let Err(refusal) = Toolkit::supporting(*sm, &options.tools)?
            {
                unsupported.insert(target.clone(), refusal);
            }
        }
        Ok(unsupported)
    }

    /// Why there can be no image for an architecture that only some objects have.
    fn obstacle(&self, target: &Target) -> Result<Option<Diagnostic>> {
        if self.modules().all(|module| self.serves(module, target)) {
            return Ok(None);
        }
        let (mut lost, mut defined, mut references) =
            (HashMap::default(), HashSet::default(), Vec::new());
        for (input, module) in self.each_module() {
            let is_present = self.serves(module, target);
            for symbol in
                read_device_symbols(std::slice::from_ref(module)).in_file(input.entry.name)?
            {
                if symbol.is_defined() && is_present {
                    defined.insert(symbol.name);
                } else if symbol.is_defined() {
                    lost.insert(symbol.name, (input, module));
                } else if symbol.binding == Binding::Undefined && is_present {
                    references.push((input, symbol.name));
                }
            }
        }
        for (user, name) in references {
            if let Some(definer) = lost.get(name)
                && !defined.contains(name)
            {
                let problem =
                    Diagnostic::new(format_args!("{} needs {}", user.entry.name, demangle(name)));
                return Ok(Some(problem.note(offer(*definer))));
            }
        }
        Ok(None)
    }

    /// nvlink's warning, for the objects that have no code for `target`.
    fn warning(&self, target: &Target) -> Option<Diagnostic> {
        let mut absent = self
            .each_module()
            .filter(|(_, module)| !self.serves(module, target))
            .peekable();
        absent.peek()?;
        let warning = Diagnostic::new(format_args!(
            "the image for {target} lacks the code of some objects"
        ));
        let warning = warning.some_notes(NAMES_SHOWN, absent.map(offer));
        Some(warning.note("--offload-arch=LIST chooses the architectures, and --suppress-arch-warning accepts this"))
    }

    /// Fails if an object's code would be in no image.
    fn check_all_are_linked(&self, targets: &[Target], obstacles: &[Diagnostic]) -> Result<()> {
        let is_linked = |module| targets.iter().any(|target| self.serves(module, target));
        let Some(lost) = self.each_module().find(|(_, module)| !is_linked(module)) else {
            return Ok(());
        };
        Diagnostic::new(format_args!(
            "the device code of {} fits no architecture of this link",
            lost.0.entry.name
        ))
        .note(offer(lost))
        .notes(obstacles)
        .fail()
    }
}

fn offer((input, module): (&Input, &TranslationUnit)) -> String {
    format!("{} has {}", input.entry.name, list(labels(module)))
}
