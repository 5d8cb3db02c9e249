//! Answers the questions that users ask of a link.

mod dependencies;
mod reproduce;

pub use dependencies::dependencies;
pub use reproduce::reproduce;

use super::outputs;
use crate::base::error::{Result, check_printed, print, say};
use crate::base::ids::ModuleId;
use crate::exec::output;
use crate::format::{self, demangle};
use crate::link::options::Options;
use crate::load::{Location, search};
use crate::resolve::{Fate, Program, Reason};
use std::fmt::Write;
use std::path::PathBuf;

/// The reports that need no image, and so also help when the link fails.
pub fn on_program(program: &Program, options: &Options) -> Result<()> {
    let reports = &options.reports;
    if reports.trace {
        print(trace(program, options));
    }
    reports
        .traced_symbols
        .iter()
        .for_each(|name| print(trace_symbol(program, name)));
    check_printed()?;
    reports.why_extract.iter().try_for_each(|path| {
        output::write(
            &outputs::report(options, program.target, path),
            output::PLAIN,
            why_extract(program, options).as_bytes(),
        )
    })
}

fn trace(program: &Program, options: &Options) -> String {
    let mut text = String::new();
    let directories = search::directories(&options.library_dirs, Some(program.target));
    for spec in &options.inputs {
        let Location::Library(name) = &spec.location else {
            continue;
        };
        let mut found: Vec<PathBuf> =
            search::device_libraries(name, &directories, spec.static_only).collect();
        let mut seen = std::collections::HashSet::new();
        found.retain(|path| seen.insert(path.canonicalize().ok()));
        let _ = writeln!(
            text,
            "-l{}: {}",
            name.display(),
            found
                .first()
                .map_or("not found".into(), |path| path.to_string_lossy())
        );
        text.extend(
            found
                .iter()
                .skip(1)
                .map(|shadowed| format!("  shadows {}\n", shadowed.display())),
        );
    }
    text.extend(
        program
            .symbols
            .chosen
            .iter()
            .map(|index| format!("{}\n", program.loaded.device[*index].name())),
    );
    text
}

/// Which input each temporary file stands for, and what became of the others that were named.
pub fn dry_run(program: &Program) {
    for (position, module) in program.member_modules().enumerate() {
        say(format_args!("input {position}: {}", module.name()));
    }
    let linked: foldhash::HashSet<_> = program
        .member_modules()
        .map(|module| module.name())
        .collect();
    for (name, fate) in &program.left_out {
        if let Fate::Unneeded(reason) = fate
            && !linked.contains(name)
        {
            say(format_args!("left out: {name}: {reason}"));
        }
    }
}

fn trace_symbol(program: &Program, name: &[u8]) -> String {
    let mut text = String::new();
    for (index, module) in ModuleId::each(&program.loaded.device) {
        let Some(symbol) = module.symbol(name) else {
            continue;
        };
        let (role, remark) = match (
            program.symbols.reasons[index].is_some(),
            symbol.is_defined(),
        ) {
            (true, true) if program.symbols.prevails(index, name) => {
                ("definition of", String::new())
            }
            (true, true) => ("definition of", " (overridden)".to_owned()),
            (true, false) => ("reference to", String::new()),
            (false, true) if module.fits() => ("lazy definition of", String::new()),
            (false, true) => ("lazy definition of", format!(" (for {})", module.offers())),
            (false, false) => continue,
        };
        let _ = writeln!(
            text,
            "{}: {role} {}{remark}",
            module.name(),
            String::from_utf8_lossy(name)
        );
    }
    text
}

fn why_extract(program: &Program, options: &Options) -> String {
    let mut text = "reference\textracted\tsymbol\n".to_owned();
    for index in program.symbols.chosen.iter().copied() {
        let module = &program.loaded.device[index];
        let (referrer, symbol) = match program.symbols.reasons[index] {
            Some(Reason::Needed {
                symbol,
                referrer: Some(referrer),
            }) => (
                program.loaded.device[referrer].name().to_string(),
                demangle(symbol),
            ),
            Some(Reason::Needed { symbol, .. })
                if options.roots.iter().any(|root| root == symbol) =>
            {
                ("--undefined".into(), demangle(symbol))
            }
            Some(Reason::Needed { symbol, .. }) => ("<code generation>".into(), demangle(symbol)),
            _ if module.entry.is_optional() => ("<host registration>".into(), String::new()),
            _ => continue,
        };
        let _ = writeln!(text, "{referrer}\t{}\t{symbol}", module.name());
    }
    text
}

pub fn map(program: &Program, options: &Options, image: &[u8]) -> Result<()> {
    let Some(path) = &options.reports.map else {
        return Ok(());
    };
    let format = format::identify(image).ok().flatten();
    let mut symbols = format
        .and_then(|format| format.sizes(image).ok())
        .unwrap_or_default();
    symbols.sort_by_key(|(name, _, size)| (std::cmp::Reverse(*size), *name));
    let mut text = format!("{:>10}  {:8}  Symbol  (Input)\n", "Size", "Kind");
    for (name, kind, size) in symbols {
        let input = program
            .definer(format::original_name(name))
            .map_or("local".to_owned(), |module| module.name().to_string());
        let _ = writeln!(
            text,
            "{size:>10}  {:8}  {}  ({input})",
            kind.name(),
            demangle(name)
        );
    }
    output::write(
        &outputs::report(options, program.target, path),
        output::PLAIN,
        text.as_bytes(),
    )
}
