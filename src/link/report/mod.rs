//! Answers the questions that users ask of a link.

mod reproduce;

pub use reproduce::reproduce;

use crate::base::error::{Result, print};
use crate::exec::output;
use crate::format::cubin::Cubin;
use crate::format::{self, Format, SymbolKind, demangle};
use crate::link::options::Options;
use crate::load::{Files, Location, search};
use crate::resolve::{Candidate, Reason, Selection};
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Where one target's report goes when there are several.
fn destination(selection: &Selection, path: &Path) -> PathBuf {
    let is_shared = selection.options.targets.several.len() > 1 && path != Path::new("-");
    if is_shared {
        crate::exec::with_suffix(path, &format!(".{}", selection.target.file_name()))
    } else {
        path.to_owned()
    }
}

/// The reports that need no image, and so also help when the link fails.
pub fn on_selection(selection: &Selection) -> Result<()> {
    let reports = &selection.options.reports;
    if reports.trace {
        print(trace(selection));
    }
    reports
        .traced_symbols
        .iter()
        .for_each(|name| print(trace_symbol(selection, name)));
    reports.why_extract.iter().try_for_each(|path| {
        output::write(
            &destination(selection, path),
            output::PLAIN,
            why_extract(selection).as_bytes(),
        )
    })
}

fn trace(selection: &Selection) -> String {
    let mut text = String::new();
    let directories = search::directories(&selection.options.library_dirs, Some(selection.target));
    for spec in &selection.options.inputs {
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
        selection
            .resolution
            .chosen
            .iter()
            .map(|index| format!("{}\n", selection.objects[*index].name())),
    );
    text
}

fn trace_symbol(selection: &Selection, name: &[u8]) -> String {
    let mut text = String::new();
    for (index, object) in selection.objects.iter().enumerate() {
        let Some(symbol) = object.symbol(name) else {
            continue;
        };
        let (role, remark) = match (
            selection.resolution.reasons[index].is_some(),
            symbol.is_defined(),
        ) {
            (true, true) if selection.resolution.prevails(index, name) => {
                ("definition of", String::new())
            }
            (true, true) => ("definition of", " (overridden)".to_owned()),
            (true, false) => ("reference to", String::new()),
            (false, true) if object.fits() => ("lazy definition of", String::new()),
            (false, true) => ("lazy definition of", format!(" (for {})", object.offers())),
            (false, false) => continue,
        };
        let _ = writeln!(
            text,
            "{}: {role} {}{remark}",
            object.name(),
            String::from_utf8_lossy(name)
        );
    }
    text
}

fn why_extract(selection: &Selection) -> String {
    let mut text = "reference\textracted\tsymbol\n".to_owned();
    for index in selection.resolution.chosen.iter().copied() {
        let object = &selection.objects[index];
        let (referrer, symbol) = match selection.resolution.reasons[index] {
            Some(Reason::Needed {
                symbol,
                referrer: Some(referrer),
            }) => (
                selection.objects[referrer].name().to_string(),
                demangle(symbol),
            ),
            Some(Reason::Needed { symbol, .. })
                if selection.options.roots.iter().any(|root| root == symbol) =>
            {
                ("--undefined".into(), demangle(symbol))
            }
            Some(Reason::Needed { symbol, .. }) => ("<code generation>".into(), demangle(symbol)),
            _ if object.entry.is_optional() => ("<host registration>".into(), String::new()),
            _ => continue,
        };
        let _ = writeln!(text, "{referrer}\t{}\t{symbol}", object.name());
    }
    text
}

pub fn map(selection: &Selection, image: &[u8]) -> Result<()> {
    let Some(path) = &selection.options.reports.map else {
        return Ok(());
    };
    let mut symbols: Vec<(&[u8], SymbolKind, u64)> = match format::identify(image) {
        Ok(Some(Format::Cubin)) => {
            let nodes = Cubin::parse(image)
                .and_then(|cubin| cubin.graph())
                .into_iter()
                .flat_map(|graph| graph.nodes);
            nodes
                .filter(|node| node.defined)
                .filter_map(|node| Some((node.name, node.kind?, node.size)))
                .collect()
        }
        Ok(Some(format)) => {
            let symbols = format.symbols(image).into_iter().flatten();
            symbols
                .filter(|symbol| symbol.is_defined())
                .map(|symbol| (symbol.name, symbol.kind, symbol.size))
                .collect()
        }
        _ => Vec::new(),
    };
    symbols.sort_by_key(|(name, _, size)| (std::cmp::Reverse(*size), *name));
    let mut text = format!("{:>10}  {:8}  Symbol  (Input)\n", "Size", "Kind");
    for (name, kind, size) in symbols {
        let input = selection
            .definer(format::ptx::original_name(name))
            .map_or("local".to_owned(), |object| object.name().to_string());
        let _ = writeln!(
            text,
            "{size:>10}  {:8}  {}  ({input})",
            kind.name(),
            demangle(name)
        );
    }
    output::write(
        &destination(selection, path),
        output::PLAIN,
        text.as_bytes(),
    )
}

/// A rule for make and ninja, with an empty one for each input so that removing it breaks nothing.
pub fn dependencies(options: &Options, outputs: &[PathBuf], files: &Files) -> Result<()> {
    let Some(destination) = &options.reports.dependency_file else {
        return Ok(());
    };
    let escape = |path: &Path| {
        let escaped = |byte: &u8| match byte {
            b' ' | b'#' | b':' => vec![b'\\', *byte],
            b'$' => b"$$".to_vec(),
            _ => vec![*byte],
        };
        path.as_os_str()
            .as_bytes()
            .iter()
            .flat_map(escaped)
            .collect::<Vec<u8>>()
    };
    let inputs: Vec<Vec<u8>> = files
        .all()
        .iter()
        .filter(|file| file.stamp.is_some())
        .map(|file| escape(file.path))
        .collect();
    let mut text = outputs
        .iter()
        .map(|output| escape(output))
        .collect::<Vec<_>>()
        .join(&b' ');
    text.push(b':');
    inputs
        .iter()
        .for_each(|input| text.extend([b" \\\n ", &input[..]].concat()));
    text.push(b'\n');
    inputs
        .iter()
        .for_each(|input| text.extend([b"\n", &input[..], b":\n"].concat()));
    output::write(destination, output::PLAIN, &text)
}
