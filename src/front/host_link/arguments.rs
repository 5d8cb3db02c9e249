//! Reads just enough of a host linker's command line to know its inputs.

use crate::exec::Files;
use crate::front::cli::response_file;
use crate::load::{Entry, InputSpec, Location, search};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Options whose value is the next word, and might name a file that is no input.
const TAKE_A_VALUE: &str = "m z e entry h soname rpath R rpath-link dynamic-linker I T script version-script \
    dynamic-list plugin plugin-opt mllvm Map y trace-symbol wrap defsym sysroot flavor dependency-file just-symbols \
    retain-symbols-file exclude-libs hash-style O f F auxiliary filter init fini symbol-ordering-file out-implib \
    export-dynamic-symbol-list";

/// What compilers look for, with and without `-fuse-ld`. ld.lld also links for GPUs.
pub const HOST_LINKERS: [&str; 4] = ["ld", "ld.bfd", "ld.gold", "ld.mold"];

#[derive(Default)]
pub struct HostLine {
    inputs: Vec<InputSpec>,
    pub library_dirs: Vec<PathBuf>,
    pub roots: Vec<Vec<u8>>,
    pub output: PathBuf,
    pub relocatable: bool,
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
    is_host.then(|| HostLine::parse(&words))
}

impl HostLine {
    fn parse(words: &[OsString]) -> Self {
        let mut line = Self {
            output: "a.out".into(),
            ..Self::default()
        };
        let mut modes = InputSpec {
            location: Location::Path(PathBuf::new()),
            whole_archive: false,
            lazy: false,
            static_only: false,
        };
        let (mut words, mut saved_modes) = (words.iter().map(|word| word.as_bytes()), Vec::new());
        while let Some(word) = words.next() {
            let Some(option) = word.strip_prefix(b"--").or_else(|| word.strip_prefix(b"-")) else {
                line.inputs.push(InputSpec {
                    location: Location::Path(OsStr::from_bytes(word).into()),
                    ..modes
                });
                continue;
            };
            let mut value_of = |short: &str, long: &str| match option.strip_prefix(long.as_bytes())
            {
                Some([]) => words.next(),
                Some([b'=', value @ ..]) => Some(value),
                _ if word.starts_with(b"--") => None,
                _ => option.strip_prefix(short.as_bytes()).and_then(|joined| {
                    if joined.is_empty() {
                        words.next()
                    } else {
                        Some(joined)
                    }
                }),
            };
            match option {
                b"whole-archive" | b"no-whole-archive" => modes.whole_archive = option[0] == b'w',
                b"start-lib" | b"end-lib" => modes.lazy = option[0] == b's',
                b"Bstatic" | b"static" | b"dn" | b"non_shared" => modes.static_only = true,
                b"Bdynamic" | b"dy" | b"call_shared" => modes.static_only = false,
                b"push-state" => saved_modes.push(modes.clone()),
                b"pop-state" => modes = saved_modes.pop().unwrap_or(modes),
                b"r" | b"relocatable" | b"i" => line.relocatable = true,
                _ if TAKE_A_VALUE
                    .split_whitespace()
                    .any(|name| name.as_bytes() == option) =>
                {
                    words.next();
                }
                _ => {
                    if let Some(directory) = value_of("L", "library-path") {
                        line.library_dirs.push(OsStr::from_bytes(directory).into());
                    } else if let Some(name) = value_of("l", "library") {
                        line.inputs.push(InputSpec {
                            location: Location::Library(OsStr::from_bytes(name).into()),
                            ..modes
                        });
                    } else if let Some(output) = value_of("o", "output") {
                        line.output = OsStr::from_bytes(output).into();
                    } else if let Some(root) = value_of("u", "undefined")
                        .or_else(|| value_of("require-defined", "require-defined"))
                    {
                        line.roots.push(root.to_vec());
                    }
                }
            }
        }
        line
    }

    /// The inputs, archives still whole. What cannot be opened is for the host linker to report.
    pub fn open(&self, files: &Files) -> Vec<Entry> {
        let open = |spec: &InputSpec| {
            let path = match &spec.location {
                // Reading a pipe would take its contents from the host linker.
                Location::Path(path) => Some(path.clone()).filter(|path| path.is_file()),
                Location::Library(name) => search::matches(
                    name,
                    &self.library_dirs,
                    &[".so", ".a"][usize::from(spec.static_only)..],
                )
                .next(),
            };
            Some(Entry::of(files.open(&path?).ok()?).with_modes_of(spec))
        };
        self.inputs.iter().filter_map(open).collect()
    }
}
