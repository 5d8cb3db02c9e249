//! Reads just enough of a host linker's command line to know its inputs and its output.

use crate::front::cli::{response_file, split_own_options};
use crate::load::{InputSpec, Location};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Options whose value is the next word, and might name a file that is no input.
const TAKE_A_VALUE: &str = "m z h soname rpath R rpath-link dynamic-linker I version-script \
    dynamic-list plugin plugin-opt mllvm y trace-symbol wrap defsym sysroot flavor \
    just-symbols retain-symbols-file exclude-libs hash-style O f F auxiliary filter init fini \
    symbol-ordering-file out-implib export-dynamic-symbol-list export-dynamic-symbol";

/// What compilers look for, with and without `-fuse-ld`. ld.lld also links for GPUs.
pub const HOST_LINKERS: [&str; 4] = ["ld", "ld.bfd", "ld.gold", "ld.mold"];

#[derive(Default)]
pub struct HostLine {
    /// Our options.
    pub own: Vec<OsString>,
    /// The linker's arguments, with response files expanded.
    pub words: Vec<OsString>,
    pub inputs: Vec<LineInput>,
    pub library_dirs: Vec<PathBuf>,
    /// From `-T`.
    pub scripts: Vec<PathBuf>,
    pub roots: Vec<Vec<u8>>,
    pub output: PathBuf,
    pub dependency_file: Option<PathBuf>,
    pub writes_map: bool,
    pub relocatable: bool,
    /// The linker will answer a question, and write nothing.
    pub is_query: bool,
    pub shared: bool,
    pub gc_sections: bool,
    pub export_dynamic: bool,
}

pub struct LineInput {
    pub spec: InputSpec,
    /// The words that name it.
    pub words: std::ops::Range<usize>,
}

/// Compilers always tell a host linker its emulation. Without one, our name has to say so.
pub fn recognise(name: &str, arguments: &[OsString]) -> Option<HostLine> {
    let words = response_file::expand_at_files(arguments)?;
    let separate = words
        .windows(2)
        .find(|pair| pair[0] == "-m")
        .map(|pair| pair[1].as_bytes());
    let emulation = separate.or_else(|| {
        words.iter().find_map(|word| {
            word.as_bytes()
                .strip_prefix(b"-m")
                .filter(|rest| rest.starts_with(b"elf"))
        })
    });
    let is_host = emulation.map_or(HOST_LINKERS.contains(&name), |emulation| {
        ![&b"64"[..], b"elf64_amdgpu"].contains(&emulation) && emulation.len() > 3
    });
    is_host.then(|| HostLine::parse(words))
}

/// One option, which may take the next word.
struct Word<'a> {
    text: &'a [u8],
    next: Option<&'a OsString>,
    took_next: bool,
}

impl<'a> Word<'a> {
    /// Without its dashes.
    fn name(&self) -> &'a [u8] {
        self.text.strip_prefix(b"--").unwrap_or(&self.text[1..])
    }

    fn take_next(&mut self) -> Option<&'a OsStr> {
        self.took_next = true;
        self.next.map(OsString::as_os_str)
    }

    /// The value of `--long=VALUE` or `--long VALUE`.
    fn long(&mut self, long: &str) -> Option<&'a OsStr> {
        match self.name().strip_prefix(long.as_bytes())? {
            [] => self.take_next(),
            [b'=', value @ ..] => Some(OsStr::from_bytes(value)),
            _ => None,
        }
    }

    /// As `long`, or the value of `-sVALUE` or `-s VALUE`.
    fn value(&mut self, short: &str, long: &str) -> Option<&'a OsStr> {
        if let Some(value) = self.long(long) {
            return Some(value);
        }
        match self.text.strip_prefix(short.as_bytes())? {
            [] => self.take_next(),
            joined => Some(OsStr::from_bytes(joined)),
        }
    }
}

impl HostLine {
    fn parse(words: Vec<OsString>) -> Self {
        let (own, words) = split_own_options(words);
        let mut line = Self {
            own,
            output: "a.out".into(),
            ..Self::default()
        };
        let mut modes = InputSpec {
            location: Location::Path(PathBuf::new()),
            whole_archive: false,
            lazy: false,
            static_only: false,
        };
        let mut saved_modes = Vec::new();
        let mut start = 0;
        while let Some(text) = words.get(start) {
            let mut word = Word {
                text: text.as_bytes(),
                next: words.get(start + 1),
                took_next: false,
            };
            let location = if word.text.starts_with(b"-") {
                line.apply(&mut word, &mut modes, &mut saved_modes)
            } else {
                Some(Location::Path(text.into()))
            };
            let end = start + 1 + usize::from(word.took_next);
            if let Some(location) = location {
                line.inputs.push(LineInput {
                    spec: InputSpec { location, ..modes },
                    words: start..end,
                });
            }
            start = end;
        }
        line.is_query |= line.inputs.is_empty() && line.scripts.is_empty();
        Self { words, ..line }
    }

    /// Returns the input, if the option names one.
    fn apply(
        &mut self,
        word: &mut Word,
        modes: &mut InputSpec,
        saved_modes: &mut Vec<InputSpec>,
    ) -> Option<Location> {
        match word.name() {
            b"whole-archive" => modes.whole_archive = true,
            b"no-whole-archive" => modes.whole_archive = false,
            b"start-lib" => modes.lazy = true,
            b"end-lib" => modes.lazy = false,
            b"Bstatic" | b"static" | b"dn" | b"non_shared" => modes.static_only = true,
            b"Bdynamic" | b"dy" | b"call_shared" => modes.static_only = false,
            b"push-state" => saved_modes.push(modes.clone()),
            b"pop-state" => *modes = saved_modes.pop()?,
            b"r" | b"relocatable" | b"i" | b"Ur" => self.relocatable = true,
            b"version" | b"help" | b"target-help" => self.is_query = true,
            b"gc-sections" => self.gc_sections = true,
            b"shared" | b"Bshareable" => self.shared = true,
            b"E" | b"export-dynamic" => self.export_dynamic = true,
            b"no-export-dynamic" => self.export_dynamic = false,
            name if TAKE_A_VALUE
                .split_whitespace()
                .any(|known| known.as_bytes() == name) =>
            {
                word.take_next();
            }
            _ => return self.apply_value(word),
        }
        None
    }

    fn apply_value(&mut self, word: &mut Word) -> Option<Location> {
        if let Some(directory) = word.value("-L", "library-path") {
            self.library_dirs.push(directory.into());
        } else if let Some(name) = word.value("-l", "library") {
            return Some(Location::Library(name.into()));
        } else if let Some(output) = word.value("-o", "output") {
            self.output = output.into();
        } else if let Some(script) = word.value("-T", "script") {
            self.scripts.push(script.into());
        } else if let Some(file) = word.long("dependency-file") {
            self.dependency_file = Some(file.into());
        } else if word.long("Map").is_some() {
            self.writes_map = true;
        } else {
            let root = word.value("-u", "undefined");
            let root = root.or_else(|| {
                ["require-defined", "entry", "e"]
                    .iter()
                    .find_map(|name| word.long(name))
            });
            self.roots.push(root?.as_bytes().to_vec());
        }
        None
    }

    /// Whether every global symbol of the output can be used from outside.
    pub fn exports_all(&self) -> bool {
        self.shared || self.export_dynamic
    }

    /// Nearly every link of nvcc objects names the CUDA runtime.
    pub fn mentions_cuda(&self) -> bool {
        let cuda = memchr::memmem::Finder::new("cuda");
        self.words
            .iter()
            .any(|word| cuda.find(word.as_bytes()).is_some())
    }
}
