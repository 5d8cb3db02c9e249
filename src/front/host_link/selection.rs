//! Works out which nvcc objects a host link takes.
//!
//! Host and device symbols are resolved together: a member that only device code calls must come
//! into the host link too, to be registered, and there it may need further members.

use super::arguments::HostLine;
use crate::base::error::{Diagnostic, InputContext, Result};
use crate::base::target::Target;
use crate::exec::{Files, Slots};
use crate::format::cubin::{Cubin, is_driver_symbol};
use crate::format::nvcc::{REGISTER_PREFIX, WRAPPER_PREFIX};
use crate::format::{
    self, Binding, FileKind, Format, Parsed, Symbol, TranslationUnit, demangle, host,
};
use crate::load::{DEVICE_RUNTIME, Entry, archive, best_build};
use crate::resolve::{Candidate, Inclusion, SymbolTable};
use object::read::archive::ArchiveFile;
use std::collections::BTreeSet;

/// Keeps device names apart from the host's, which are often the same.
const DEVICE: &[u8] = b"\0";

/// What has to be device-linked.
pub struct Needed {
    pub entries: Vec<Entry>,
    pub targets: Vec<Target>,
    pub needs_lto: bool,
    pub has_debug_code: bool,
}

/// Reads only an archive's index, or an object's section names: most links have no device code.
pub fn may_have_device_code(input: &Entry) -> bool {
    if !archive::is_archive(input.bytes) {
        return host::has_nvcc_code(input.bytes);
    }
    let Ok(archive) = ArchiveFile::parse(input.bytes) else {
        return false;
    };
    let has_wrapper = match archive.symbols() {
        Ok(Some(index)) => index
            .map_while(Result::ok)
            .any(|symbol| symbol.name().starts_with(WRAPPER_PREFIX.as_bytes())),
        _ => archive.members().map_while(Result::ok).any(|member| {
            member.is_thin() || member.data(input.bytes).is_ok_and(host::has_nvcc_code)
        }),
    };
    has_wrapper && !input.name.path.ends_with(DEVICE_RUNTIME)
}

struct HostInput {
    entry: Entry,
    is_shared: bool,
    symbols: Vec<Symbol<'static>>,
    /// Its nvcc modules.
    modules: Vec<TranslationUnit<'static>>,
    /// Some of its symbols cannot be read: it is GCC's LTO code, or NVIDIA's.
    is_opaque: bool,
    has_debug_code: bool,
}

impl HostInput {
    fn read(entry: &Entry) -> Parsed<Self> {
        let mut input = Self {
            entry: *entry,
            is_shared: false,
            symbols: Vec::new(),
            modules: Vec::new(),
            is_opaque: false,
            has_debug_code: false,
        };
        let contents = format::read(entry.bytes)?;
        if matches!(contents.kind, FileKind::HostObject | FileKind::HostImage) {
            input.symbols = host::symbols(entry.bytes).unwrap_or_default();
        }
        input.is_shared = contents.kind == FileKind::HostImage;
        if input.is_shared {
            // What a shared library registers is its own, and it loses to any object's definition.
            input.symbols.retain(|symbol| {
                symbol.is_defined()
                    && !is_registration(symbol.name)
                    && !symbol.name.starts_with(WRAPPER_PREFIX.as_bytes())
            });
            input
                .symbols
                .iter_mut()
                .for_each(|symbol| symbol.binding = Binding::Weak);
        }
        input.is_opaque = input
            .symbols
            .iter()
            .any(|symbol| symbol.name == b"__gnu_lto_slim");
        input.modules = contents
            .modules
            .into_iter()
            .filter(|module| module.nvcc.is_some())
            .collect();
        let mut seen = foldhash::HashSet::default();
        for module in &input.modules {
            let readable = if has(module, Format::Cubin) {
                Format::Cubin
            } else {
                Format::Ptx
            };
            input.is_opaque |= !has(module, readable);
            for build in module
                .builds
                .iter()
                .filter(|build| build.format == readable)
            {
                let code = build.payload.bytes()?;
                input.has_debug_code |=
                    Cubin::parse(&code).is_ok_and(|cubin| cubin.has_debug_information());
                for symbol in readable
                    .symbols(&code)?
                    .into_iter()
                    .filter(|symbol| symbol.is_defined() || !is_driver_symbol(symbol.name))
                {
                    let name = &*[DEVICE, symbol.name].concat().leak();
                    input.symbols.extend(
                        seen.insert(name)
                            .then(|| Symbol::new(name, symbol.binding, symbol.kind)),
                    );
                }
            }
        }
        Ok(input)
    }
}

fn has(module: &TranslationUnit, format: Format) -> bool {
    module.builds.iter().any(|build| build.format == format)
}

fn is_registration(name: &[u8]) -> bool {
    name.starts_with(REGISTER_PREFIX.as_bytes())
}

struct View<'a> {
    input: &'a HostInput,
    /// Nobody can tell what is needed, so every nvcc member is taken, as nvlink would.
    takes_all: bool,
    /// The device-link objects in archives are used.
    reuses_links: bool,
}

impl Candidate<'static> for View<'_> {
    fn symbols(&self) -> &[Symbol<'static>] {
        &self.input.symbols
    }

    fn inclusion(&self) -> Inclusion {
        match self.input.entry.is_optional() || self.input.is_shared {
            false => Inclusion::Always,
            true if self.takes_all && !self.input.modules.is_empty() => {
                Inclusion::UnlessConflicting
            }
            true => Inclusion::IfNeeded,
        }
    }

    fn extracts(&self, reference: &Symbol) -> bool {
        self.reuses_links || !is_registration(reference.name)
    }
}

/// The nvcc objects that no device-link object covers. Fails if that leaves them short of something.
fn uncovered<'a>(
    inputs: &'a [HostInput],
    roots: &[&'static [u8]],
    takes_all: bool,
    reuses_links: bool,
) -> Result<Vec<&'a HostInput>, Diagnostic> {
    let views: Vec<View> = inputs
        .iter()
        .map(|input| View {
            input,
            takes_all,
            reuses_links,
        })
        .collect();
    let resolution = SymbolTable::new(&views, roots);
    if !takes_all
        && resolution
            .chosen
            .iter()
            .any(|index| inputs[*index].is_opaque)
    {
        return uncovered(inputs, roots, true, reuses_links);
    }
    if let Some((name, later)) = resolution
        .duplicates
        .iter()
        .find(|(name, _)| is_registration(name))
    {
        let places = resolution
            .definition(name)
            .map(|first| first.module)
            .into_iter()
            .chain([*later]);
        let problem = Diagnostic::new("two device-link objects cover the same code")
            .notes(places.map(|index| inputs[index].entry.name));
        return Err(problem.note("leave both out: this linker does the device link itself"));
    }
    let coverer = |input: &HostInput| {
        input.modules.iter().find_map(|module| {
            resolution.definition(&[REGISTER_PREFIX.as_bytes(), module.nvcc.as_ref()?.id].concat())
        })
    };
    let chosen = inputs
        .iter()
        .zip(&resolution.reasons)
        .filter(|(input, reason)| reason.is_some() && !input.modules.is_empty());
    let uncovered: Vec<&HostInput> = chosen
        .map(|(input, _)| input)
        .filter(|input| coverer(input).is_none())
        .collect();
    for (input, symbol) in uncovered
        .iter()
        .flat_map(|input| input.symbols.iter().map(move |symbol| (input, symbol)))
    {
        let Some(name) = symbol
            .name
            .strip_prefix(DEVICE)
            .filter(|_| symbol.binding == Binding::Undefined)
        else {
            continue;
        };
        let definer = resolution
            .definition(symbol.name)
            .map(|definition| &inputs[definition.module]);
        if let Some((definer, link)) =
            definer.and_then(|definer| Some((definer, coverer(definer)?)))
        {
            let link = inputs[link.module].entry.name;
            return Err(Diagnostic::new(format_args!(
                "{} needs device symbol {}, which is in another device image",
                input.entry.name,
                demangle(name)
            ))
            .note(format_args!(
                "{} defines it, and {link} has linked that already",
                definer.entry.name
            ))
            .note(format_args!(
                "leave {link} out: this linker does the device link itself"
            )));
        }
    }
    Ok(uncovered)
}

pub fn select(line: &HostLine, inputs: Vec<Entry>, files: &Files, jobs: &Slots) -> Result<Needed> {
    let mut entries = Vec::new();
    for input in inputs
        .into_iter()
        .filter(|input| !input.name.path.ends_with(DEVICE_RUNTIME))
    {
        archive::expand(input, files, &mut entries)?;
    }
    let read = jobs.compute(
        &entries,
        entries.iter().map(|entry| entry.bytes.len()).sum(),
        |entry| HostInput::read(entry).in_file(entry.name),
    );
    let inputs = read.into_iter().collect::<Result<Vec<_>>>()?;
    let roots: Vec<&[u8]> = line
        .roots
        .iter()
        .map(|root| &*root.clone().leak())
        .collect();
    // Our object comes first and defines the same names, so an archive's own device link is simply
    // not extracted if it does not serve.
    let needed = uncovered(&inputs, &roots, false, true)
        .or_else(|_| uncovered(&inputs, &roots, false, false))?;
    let needs_lto = needed
        .iter()
        .flat_map(|input| &input.modules)
        .any(|module| has(module, Format::NvidiaLto) && !has(module, Format::Cubin));
    Ok(Needed {
        entries: needed
            .iter()
            .map(|input| Entry {
                whole_archive: true,
                ..input.entry
            })
            .collect(),
        targets: shared_targets(&needed, needs_lto)?,
        needs_lto,
        has_debug_code: needed.iter().any(|input| input.has_debug_code),
    })
}

/// The architectures that some object was compiled for, and that all have code for.
fn shared_targets(inputs: &[&HostInput], device_lto: bool) -> Result<Vec<Target>> {
    let modules = || inputs.iter().flat_map(|input| &input.modules);
    let labels = |module: &TranslationUnit| {
        let has_final_code = has(module, Format::Cubin) || has(module, Format::NvidiaLto);
        module
            .builds
            .iter()
            .filter(|build| build.format != Format::Ptx || !has_final_code)
            .filter_map(|build| build.label.clone())
            .collect::<BTreeSet<Target>>()
    };
    let serves =
        |target: &Target| modules().all(|module| best_build(module, target, device_lto).is_some());
    let mut shared: BTreeSet<Target> = modules().flat_map(labels).filter(serves).collect();
    // A library built for every GPU must not make us compile the program's PTX for all of them.
    let programs = modules().next().map(labels).unwrap_or_default();
    if !shared.is_disjoint(&programs) {
        shared.retain(|target| programs.contains(target));
    }
    if shared.is_empty() && !inputs.is_empty() {
        let offers = |input: &&HostInput| {
            format!(
                "{} has {}",
                input.entry.name,
                crate::base::error::list(input.modules.iter().flat_map(labels))
            )
        };
        return Diagnostic::new("the nvcc objects have no architecture in common")
            .some_notes(10, inputs.iter().map(offers))
            .fail();
    }
    Ok(shared.into_iter().collect())
}
