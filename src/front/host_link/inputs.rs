//! The files of a host link, as far as we can find them.
//!
//! Nothing here fails: what cannot be found or read is the real linker's to report, and if it holds
//! device code that matters, the linker's output shows that.

use super::arguments::{HostLine, LineInput};
use crate::base::error::{InputContext, Result};
use crate::exec::{File, Files, Slots, Stamp};
use crate::format::nvcc::{self, NvccModule};
use crate::format::{Binding, Format, Parsed, Symbol, TranslationUnit, bitcode, elf, host};
use crate::load::{DEVICE_RUNTIME, Entry, Location, archive, search};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// Scripts that stand for the system's own libraries.
const SYSTEM_SCRIPTS: [&str; 5] = [
    "libc.so",
    "libm.so",
    "libm.a",
    "libgcc_s.so",
    "libpthread.so",
];

/// An object, an archive's member or a shared library.
pub struct Input {
    pub entry: Entry,
    /// The words of the command line that name its file, if any do.
    pub words: Option<Range<usize>>,
    /// Its nvcc modules.
    pub modules: Vec<TranslationUnit<'static>>,
    /// The ids of the modules that it registers, if it is a device-link object.
    pub linked_ids: Vec<&'static [u8]>,
    host_symbols: OnceLock<Vec<Symbol<'static>>>,
    device_symbols: OnceLock<Parsed<Vec<Symbol<'static>>>>,
}

impl Input {
    fn read(entry: Entry, words: Option<Range<usize>>) -> Self {
        let mut input = Self {
            entry,
            words,
            modules: Vec::new(),
            linked_ids: Vec::new(),
            host_symbols: OnceLock::new(),
            device_symbols: OnceLock::new(),
        };
        if !input.is_shared() {
            input.modules = host::embedded_modules(entry.bytes).unwrap_or_default();
            input.modules.retain(|module| module.nvcc.is_some());
            input.linked_ids = nvcc::linked_ids(entry.bytes);
        }
        input
    }

    pub fn is_shared(&self) -> bool {
        elf::is_linked(self.entry.bytes)
    }

    /// Unlike `has_modules`, also true of a shared library that nvcc objects went into.
    pub fn has_relocatable_code(&self) -> bool {
        !nvcc::module_ids(self.entry.bytes).is_empty()
    }

    pub fn has_modules(&self) -> bool {
        !self.modules.is_empty()
    }

    /// Whether nvcc wrote it, by compiling or by linking.
    pub fn is_nvcc(&self) -> bool {
        self.has_modules() || !self.linked_ids.is_empty()
    }

    pub fn nvcc_modules(&self) -> impl Iterator<Item = &NvccModule<'static>> {
        self.modules
            .iter()
            .filter_map(|module| module.nvcc.as_deref())
    }

    pub fn ids(&self) -> impl Iterator<Item = &'static [u8]> {
        self.nvcc_modules().map(|module| module.id)
    }

    /// A host symbol that only this nvcc object defines.
    pub fn handle(&self) -> Vec<u8> {
        match self.ids().next() {
            Some(id) => nvcc::wrapper_symbol(id),
            None => nvcc::register_symbol(self.linked_ids[0]),
        }
    }

    pub fn host_symbols(&self) -> &[Symbol<'static>] {
        self.host_symbols.get_or_init(|| {
            let mut symbols = host::symbols(self.entry.bytes).unwrap_or_default();
            if self.is_shared() {
                // A shared library's definition gives way to any object's.
                for symbol in symbols.iter_mut().filter(|symbol| symbol.is_defined()) {
                    symbol.binding = Binding::Weak;
                }
            }
            symbols
        })
    }

    /// The symbols of its device code, for all architectures together.
    pub fn device_symbols(&self) -> Result<&[Symbol<'static>]> {
        match self
            .device_symbols
            .get_or_init(|| read_device_symbols(&self.modules))
        {
            Ok(symbols) => Ok(symbols),
            Err(damage) => Err(damage.clone()).in_file(self.entry.name),
        }
    }

    /// Whether some of its device code is only there as LTO-IR, whose symbols we cannot read.
    pub fn is_opaque(&self) -> bool {
        let is_readable = |module| has(module, Format::Cubin) || has(module, Format::Ptx);
        !self.modules.iter().all(is_readable)
    }
}

pub fn has(module: &TranslationUnit, format: Format) -> bool {
    module.builds.iter().any(|build| build.format == format)
}

pub fn read_device_symbols(modules: &[TranslationUnit]) -> Parsed<Vec<Symbol<'static>>> {
    let mut symbols = Vec::new();
    let mut seen = foldhash::HashSet::default();
    for module in modules {
        let format = if has(module, Format::Cubin) {
            Format::Cubin
        } else {
            Format::Ptx
        };
        for build in module.builds.iter().filter(|build| build.format == format) {
            let code = build.payload.bytes()?;
            for symbol in format.symbols(&code)? {
                if !seen.contains(&(symbol.name, symbol.is_defined())) {
                    // The unpacked code is much larger than its names, and is not kept.
                    let name: &'static [u8] = symbol.name.to_vec().leak();
                    seen.insert((name, symbol.is_defined()));
                    symbols.push(Symbol::new(name, symbol.binding, symbol.kind));
                }
            }
        }
    }
    Ok(symbols)
}

pub struct Inputs<'a> {
    files: &'a Files,
    /// Files that are not yet in `all`. Most links have no device code, and never read them.
    unread: Vec<(Entry, Option<Range<usize>>)>,
    opened: Vec<&'static File>,
    /// In the order of the command line, then those that the linker has told us of.
    pub all: Vec<Input>,
    /// libcudadevrt.a, which is not among the others.
    pub device_runtime: Option<Entry>,
    /// The linker will read files that we have not found.
    pub is_incomplete: bool,
}

impl<'a> Inputs<'a> {
    pub fn none(files: &'a Files) -> Self {
        Self {
            files,
            unread: Vec::new(),
            opened: Vec::new(),
            all: Vec::new(),
            device_runtime: None,
            is_incomplete: false,
        }
    }

    pub fn open(line: &HostLine, files: &'a Files, with_objects: bool) -> Self {
        let mut inputs = Self::none(files);
        for LineInput { spec, words } in &line.inputs {
            let path = match &spec.location {
                Location::Path(path) if !with_objects && !spec.lazy && is_object(path) => continue,
                Location::Path(path) => Some(path.clone()),
                Location::Library(name) => {
                    let suffixes: &[&str] = if spec.static_only {
                        &[".a"]
                    } else {
                        &[".so", ".a"]
                    };
                    search::matches(name, &line.library_dirs, suffixes).next()
                }
            };
            match path.and_then(|path| inputs.open_file(&path)) {
                Some(file) => inputs.add(Entry::of(file).with_modes_of(spec), Some(words.clone())),
                None => inputs.is_incomplete = true,
            }
        }
        for script in &line.scripts {
            inputs.is_incomplete |= inputs.open_file(script).is_none_or(names_more_files);
        }
        inputs
    }

    fn open_file(&self, path: &Path) -> Option<&'static File> {
        // Reading a pipe would take its contents from the linker.
        if !path.is_file() {
            return None;
        }
        self.files.open(path).ok()
    }

    fn add(&mut self, entry: Entry, words: Option<Range<usize>>) {
        self.opened.push(entry.file);
        if entry.name.path.ends_with(DEVICE_RUNTIME) {
            self.device_runtime.get_or_insert(entry);
        } else if names_more_files(entry.file) {
            self.is_incomplete = true;
        } else {
            self.unread.push((entry, words));
        }
    }

    /// Adds the files that the linker has read and we have not.
    pub fn discover(&mut self, paths: Vec<PathBuf>) {
        let stamps = self.opened.iter().filter_map(|file| file.stamp);
        let mut known: foldhash::HashSet<Stamp> = stamps.collect();
        for path in paths {
            if Stamp::of(&path).is_some_and(|stamp| known.insert(stamp))
                && let Some(file) = self.open_file(&path)
            {
                self.add(Entry::of(file), None);
            }
        }
    }

    /// The files that are not yet read.
    pub fn unread(&self) -> impl Iterator<Item = &'static [u8]> {
        self.unread.iter().map(|(entry, _)| entry.bytes)
    }

    pub fn read(&mut self, slots: &Slots) {
        let mut entries = Vec::new();
        for (file, words) in self.unread.drain(..) {
            let mut members = Vec::new();
            // The linker needs only the members that it extracts to be sound.
            let _ = archive::expand(file, self.files, &mut members);
            entries.extend(members.into_iter().map(|member| (member, words.clone())));
        }
        let size = entries.iter().map(|(entry, _)| entry.bytes.len()).sum();
        let read = |(entry, words): &(Entry, Option<_>)| Input::read(*entry, words.clone());
        self.all.extend(slots.compute(&entries, size, read));
        if self.has_optional_nvcc_objects() {
            // Choosing among them takes all the symbols, which are best read in parallel.
            slots.compute(&self.all, size, |input| {
                input.host_symbols();
                let _ = input.device_symbols();
            });
        }
    }

    pub fn has_optional_nvcc_objects(&self) -> bool {
        self.all
            .iter()
            .any(|input| input.is_nvcc() && input.entry.is_optional())
    }

    pub fn shared_libraries(&self) -> impl Iterator<Item = &Input> {
        self.all.iter().filter(|input| input.is_shared())
    }
}

fn is_object(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "o")
}

/// Whether this is a linker script that brings in libraries other than the system's.
fn names_more_files(file: &File) -> bool {
    let bytes = file.bytes;
    if elf::is_elf(bytes) || archive::is_archive(bytes) || bitcode::is_bitcode(bytes) {
        return false;
    }
    let has = |command: &str| memchr::memmem::find(bytes, command.as_bytes()).is_some();
    let is_system = SYSTEM_SCRIPTS.iter().any(|name| file.path.ends_with(name));
    !is_system
        && ["INPUT", "GROUP", "INCLUDE", "STARTUP"]
            .into_iter()
            .any(has)
}
