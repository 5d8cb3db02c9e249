//! Every input ends as linked, unneeded or refused. This judges those that are not linked.

use super::{Candidate, Inclusion, Program};
use crate::base::error::{Diagnostic, Result, list};
use crate::base::ids::ModuleId;
use crate::base::target::Target;
use crate::format::{FileKind, demangle, elf, host};
use crate::load::{Entry, MissingLibrary, Module, Name};
use std::path::PathBuf;

/// What the command line excuses.
pub struct Rules<'a> {
    pub allows_multiple_definitions: bool,
    /// A registered module may lack code for the target, although it has kernels.
    pub allows_missing_architecture: bool,
    /// The caller hands us all of a program's inputs, the host's too, as nvcc and CMake do.
    pub expects_host_inputs: bool,
    /// All the targets of the command.
    pub targets: &'a [Target],
    pub library_dirs: &'a [PathBuf],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// With the reason.
    Unneeded(String),
    /// It has no code for the target, and is in the link only for the host to register.
    Registered,
    /// As `Unneeded`, but the user may have counted on it.
    Doubtful(Diagnostic),
    Refused(Diagnostic),
}

fn unneeded(reason: impl Into<String>) -> Fate {
    Fate::Unneeded(reason.into())
}

/// An archive's member that nothing refers to needs no further reason.
pub(super) fn account_for_inputs(program: &mut Program, rules: &Rules) -> Result<()> {
    let loaded = program.loaded;
    let has_containers = loaded
        .device
        .iter()
        .any(|module| module.container.is_some());
    let expects_host_inputs = rules.expects_host_inputs || has_containers;
    for library in &loaded.missing_libraries {
        // The host's libraries are on the line too, and lie where only its linker looks.
        if library.whole_archive || !expects_host_inputs {
            program.problems.push(missing_library(library, rules));
        }
    }
    for (entry, kind) in &loaded.other {
        if entry.name.member.is_none() || entry.whole_archive {
            let fate = fate_of_other(entry, *kind, expects_host_inputs, program.target);
            record(program, entry.name, fate);
        }
    }
    for (id, module) in ModuleId::each(&loaded.device) {
        if module.inclusion() == Inclusion::IfNeeded || program.symbols.reasons[id].is_some() {
            continue;
        }
        let fate = fate_of_module(program, rules, module)?;
        if fate == Fate::Registered {
            program.members.push(id);
        }
        record(program, module.name(), fate);
    }
    if !rules.allows_multiple_definitions {
        for (name, later) in &program.symbols.duplicates {
            let definers = program
                .definer(name)
                .into_iter()
                .chain([program.module(*later)]);
            program.problems.push(duplicate("symbol", name, definers));
        }
    }
    Ok(())
}

fn record(program: &mut Program, name: Name, fate: Fate) {
    match &fate {
        Fate::Refused(problem) => program.problems.push(problem.clone()),
        Fate::Doubtful(warning) => program.warnings.push(warning.clone()),
        Fate::Unneeded(_) | Fate::Registered => {}
    }
    program.left_out.push((name, fate));
}

fn missing_library(library: &MissingLibrary, rules: &Rules) -> Diagnostic {
    let problem = Diagnostic::new(format_args!(
        "cannot find library -l{}",
        library.name.display()
    ));
    if rules.library_dirs.is_empty() {
        return problem.note("no directory was given with -L");
    }
    let searched = list(
        rules
            .library_dirs
            .iter()
            .map(|directory| directory.display()),
    );
    problem.note(format_args!("searched {searched}"))
}

fn duplicate<'a>(
    what: &str,
    name: &[u8],
    definers: impl Iterator<Item = &'a Module>,
) -> Diagnostic {
    Diagnostic::new(format_args!("duplicate {what}: {}", demangle(name)))
        .notes(definers.map(|module| format!("defined in {}", module.name())))
}

/// Judges a file that is not device code itself.
fn fate_of_other(
    entry: &Entry,
    kind: FileKind,
    expects_host_inputs: bool,
    target: &Target,
) -> Fate {
    let is_member = entry.name.member.is_some();
    match kind {
        FileKind::Unrecognised => fate_of_unrecognised(entry, target),
        FileKind::HostObject if !is_member && !expects_host_inputs => {
            let name = entry.name;
            let problem = format!("{name} is host code, with no relocatable device code");
            let advice = format!("compile it for {target}; nvcc needs -dc, and clang -fgpu-rdc");
            Fate::Refused(Diagnostic::new(problem).note(advice))
        }
        _ => unneeded("it is host code"),
    }
}

fn fate_of_unrecognised(entry: &Entry, target: &Target) -> Fate {
    if host::is_linker_script(entry.bytes) {
        return unneeded("it is a script for the host's linker");
    }
    if entry.stands_for_no_code(target) {
        return unneeded("it is empty");
    }
    let problem = match entry.bytes {
        [] => Diagnostic::new("the file is empty"),
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => {
            Diagnostic::new("this is UTF-16 text; save it as UTF-8")
        }
        _ => Diagnostic::new("unrecognised file format")
            .note("expected device code, a host object or an archive"),
    };
    let problem = problem.about(entry.name);
    if entry.name.member.is_some() {
        Fate::Doubtful(problem.note("it is left out"))
    } else {
        Fate::Refused(problem)
    }
}

/// Judges a module that was asked for, and not chosen.
fn fate_of_module(program: &Program, rules: &Rules, module: &Module) -> Result<Fate> {
    if let Some(link) = program.covered.by(module) {
        return Ok(unneeded(format!("{link} has linked it already")));
    }
    let mut kernels = module.kernels()?.into_iter();
    let lost_kernel = kernels.find(|kernel| program.symbols.definition(kernel).is_none());
    if module.fits() {
        return Ok(fate_of_conflicting(program, module, lost_kernel));
    }
    if module.registration().is_some() {
        return Ok(fate_of_registered_misfit(
            program,
            rules,
            module,
            lost_kernel.is_some(),
        ));
    }
    if module.container.is_none() && !elf::is_linked(module.bytes) {
        let built_for = module.built_for()?;
        let suits = |target: &Target| module.format.fits(built_for.as_ref(), target);
        let suits_another = rules.targets.iter().any(suits);
        if suits_another && module.format.vendor() != program.target.vendor() {
            return Ok(unneeded("it is for another of the targets"));
        }
        if (suits_another || module.name().member.is_some()) && is_superseded(program, module) {
            return Ok(unneeded(SUPERSEDED));
        }
    }
    Ok(Fate::Refused(module.explain_misfit()))
}

const SUPERSEDED: &str = "other inputs define all that it does";

fn is_superseded(program: &Program, module: &Module) -> bool {
    let mut definitions = module.definitions().peekable();
    definitions.peek().is_some()
        && definitions.all(|symbol| program.symbols.definition(symbol.name).is_some())
}

/// A module that fits is passed over only because the link has its like.
fn fate_of_conflicting(program: &Program, module: &Module, lost_kernel: Option<&[u8]>) -> Fate {
    let id = module.registration().unwrap_or_default();
    let twin = program
        .symbols
        .with_identity(id)
        .map(|twin| program.module(twin));
    if let Some(twin) = twin {
        if twin.entry.bytes == module.entry.bytes {
            return unneeded(format!("it is a copy of {}", twin.name()));
        }
        if module.inclusion() == Inclusion::Always {
            return Fate::Refused(duplicate("module id", id, [twin, module].into_iter()));
        }
    }
    let conflict = demangle(program.symbols.conflict(module).unwrap_or(id));
    let reason = format!("it defines {conflict}, which the link already has");
    let Some(kernel) = lost_kernel else {
        return unneeded(reason);
    };
    let warning = format!(
        "{} is left out, and with it kernel {}",
        module.name(),
        demangle(kernel)
    );
    Fate::Doubtful(Diagnostic::new(warning).note(reason))
}

fn fate_of_registered_misfit(
    program: &Program,
    rules: &Rules,
    module: &Module,
    loses_kernel: bool,
) -> Fate {
    let mut members = program.member_modules();
    if let Some(twin) = members.find(|member| member.registration() == module.registration()) {
        return unneeded(format!("it is a copy of {}", twin.name()));
    }
    if module.name().member.is_some() && is_superseded(program, module) {
        return unneeded(SUPERSEDED);
    }
    let launches = module
        .launched_kernels()
        .is_ok_and(|kernels| !kernels.is_empty());
    let may_have_kernels = loses_kernel || launches || module.is_opaque();
    if may_have_kernels && !rules.allows_missing_architecture {
        Fate::Refused(module.explain_misfit())
    } else {
        Fate::Registered
    }
}
