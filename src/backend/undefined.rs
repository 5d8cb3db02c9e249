//! Undefined symbols: who wants one, and where it almost is.

use super::messages::PLACES_SHOWN;
use crate::base::error::{Diagnostic, ERRORS_SHOWN, list};
use crate::format::{FileKind, Symbol, demangle, host};
use crate::load::Entry;
use crate::resolve::Program;

/// Each explanation searches the whole link, so only those that will be shown get one.
pub fn all_undefined<'a>(
    program: &Program,
    names: impl IntoIterator<Item = &'a [u8]>,
) -> Vec<Diagnostic> {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(ERRORS_SHOWN);
    let mut problems: Vec<_> = shown.map(|name| undefined(program, name)).collect();
    problems.extend(names.map(unexplained));
    problems
}

fn unexplained(name: &[u8]) -> Diagnostic {
    Diagnostic::new(format_args!("undefined symbol: {}", demangle(name)))
}

pub fn undefined(program: &Program, name: &[u8]) -> Diagnostic {
    let referrers: Vec<_> = program
        .chosen()
        .filter(|(_, module)| module.symbol(name).is_some())
        .map(|(_, module)| module.name())
        .collect();
    let problem = unexplained(name);
    let problem = match referrers[..] {
        [] if program.chosen().any(|(_, module)| module.lacks_symbols()) => {
            let name = String::from_utf8_lossy(name);
            problem.note(format_args!(
                "referenced by LTO-IR; -y {name} says by which input"
            ))
        }
        [] => {
            problem.note("LLVM calls it where the GPU has no instruction; link libm or compiler-rt")
        }
        _ => problem.some_notes(
            PLACES_SHOWN,
            referrers
                .iter()
                .map(|referrer| format!("referenced by {referrer}")),
        ),
    };
    let near_miss = in_another_image(program, name)
        .or_else(|| for_another_target(program, name))
        .or_else(|| in_host_files(program, name))
        .or_else(|| under_another_name(program, name))
        .or_else(|| {
            name.starts_with(b"__cudaCDP")
                .then(|| vec!["dynamic parallelism needs -lcudadevrt".to_owned()])
        });
    let missing = program.loaded.missing_libraries.iter();
    let missing = list(missing.map(|library| format!("-l{}", library.name.display())));
    match near_miss {
        Some(notes) => problem.notes(notes),
        None if missing.is_empty() => problem,
        None => problem.note(format_args!("no -L directory has {missing}")),
    }
}

fn in_another_image(program: &Program, name: &[u8]) -> Option<Vec<String>> {
    let mut definers = program
        .loaded
        .device
        .iter()
        .filter(|module| module.defines(name));
    let (module, link) = definers.find_map(|module| Some((module, program.covered.by(module)?)))?;
    Some(vec![
        format!(
            "{} defines it, but {link} has linked that into another device image",
            module.name()
        ),
        format!("leave {link} out, so that all the objects are linked together"),
    ])
}

fn for_another_target(program: &Program, name: &[u8]) -> Option<Vec<String>> {
    let module = program
        .loaded
        .device
        .iter()
        .find(|module| module.defines(name) && !module.fits())?;
    Some(vec![
        format!(
            "{} defines it for {}, but this link targets {}",
            module.name(),
            module.offers(),
            program.target
        ),
        format!(
            "rebuild {} for {}",
            module.name().path.display(),
            program.target
        ),
    ])
}

fn in_host_files(program: &Program, name: &[u8]) -> Option<Vec<String>> {
    let is_among = |symbols: Vec<Symbol>| {
        symbols
            .iter()
            .any(|symbol| symbol.name == name && symbol.is_defined())
    };
    let has_device_code = |entry: &Entry| {
        let builds = host::embedded_modules(entry.bytes)
            .into_iter()
            .flatten()
            .flat_map(|module| module.builds);
        builds.into_iter().any(|build| {
            build
                .payload
                .bytes()
                .is_ok_and(|bytes| build.format.symbols(&bytes).is_ok_and(is_among))
        })
    };
    if let Some((library, _)) = program
        .loaded
        .other
        .iter()
        .find(|(entry, kind)| *kind == FileKind::HostImage && has_device_code(entry))
    {
        return Some(vec![
            format!(
                "{} defines it, but device code cannot be linked out of a shared library",
                library.name
            ),
            "link its objects or a static library instead".to_owned(),
        ]);
    }
    let (entry, _) = program
        .loaded
        .other
        .iter()
        .find(|(entry, _)| host::symbols(entry.bytes).is_ok_and(is_among))?;
    Some(vec![
        format!("{} defines it, but only for the host", entry.name),
        "compile it for the device too: in CUDA, mark it __device__ and use -dc or -fgpu-rdc"
            .to_owned(),
    ])
}

/// The same function with other linkage or other parameters.
fn under_another_name(program: &Program, name: &[u8]) -> Option<Vec<String>> {
    let plain_name = |symbol: &[u8]| {
        demangle(symbol)
            .split('(')
            .next()
            .unwrap_or_default()
            .to_owned()
    };
    let wanted = plain_name(name);
    let finder = memchr::memmem::Finder::new(wanted.rsplit("::").next()?);
    let is_alike = |symbol: &&Symbol| {
        symbol.is_defined()
            && symbol.name != name
            && finder.find(symbol.name).is_some()
            && plain_name(symbol.name) == wanted
    };
    let (module, symbol) = program
        .loaded
        .device
        .iter()
        .find_map(|module| Some((module, module.symbols.iter().find(is_alike)?)))?;
    let advice = match (name.starts_with(b"_Z"), symbol.name.starts_with(b"_Z")) {
        (true, false) => "that one has C linkage: declare it extern \"C\" where it is used",
        (false, true) => "that one has C++ linkage: define it extern \"C\"",
        _ => "the declaration and the definition have different parameters",
    };
    Some(vec![
        format!("{} defines {}", module.name(), demangle(symbol.name)),
        advice.to_owned(),
    ])
}
