//! Finds the shared libraries that a program loads, by the rules of glibc's loader. Asking the
//! loader itself would cost a process in every link.

use crate::exec::variable;
use crate::format::dynamic::{Dynamic, LoaderCache};
use crate::format::elf;
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const LOADER_CACHE: &str = "/etc/ld.so.cache";

/// The C and C++ runtimes do not decide what a tool writes, and differ between machines that
/// could share a cache. They count only where the tool or the user brings a copy.
const RUNTIMES: [&str; 9] = [
    "ld-linux",
    "libc.so",
    "libdl.so",
    "libgcc_s.so",
    "libm.so",
    "libpthread.so",
    "librt.so",
    "libstdc++.so",
    "libutil.so",
];

pub struct Binary {
    path: PathBuf,
    pub bytes: memmap2::Mmap,
    pub metadata: Metadata,
    /// The `DT_RPATH` directories of the binaries that led to this one.
    inherited: Vec<PathBuf>,
}

impl Binary {
    pub fn open(path: &Path) -> Option<Self> {
        let file = File::open(path).ok()?;
        Some(Self {
            path: path.to_owned(),
            bytes: super::map(&file)?,
            metadata: file.metadata().ok()?,
            inherited: Vec::new(),
        })
    }

    /// The loader passes over a library for another machine.
    fn can_load(&self, library: &Self) -> bool {
        elf::is_64_bit_little_endian(&library.bytes)
            && elf::machine(&library.bytes) == elf::machine(&self.bytes)
    }

    fn first_loadable(&self, paths: impl Iterator<Item = PathBuf>) -> Option<Self> {
        paths
            .filter_map(|path| Self::open(&path))
            .find(|library| self.can_load(library))
    }

    /// The directories of a search path, in which `$ORIGIN` is this binary's own.
    fn directories(&self, list: &[u8]) -> Vec<PathBuf> {
        if list.is_empty() {
            return Vec::new();
        }
        let expand = |entry: &[u8]| {
            let origins = [&b"$ORIGIN"[..], b"${ORIGIN}"];
            let Some(rest) = origins.iter().find_map(|name| entry.strip_prefix(*name)) else {
                return PathBuf::from(OsStr::from_bytes(entry));
            };
            let mut directory = self.path.with_file_name("").into_os_string();
            directory.push(OsStr::from_bytes(rest));
            directory.into()
        };
        list.split(|byte| *byte == b':').map(expand).collect()
    }
}

/// `program`, then the libraries that it loads, directly or not.
pub fn loaded_with(mut program: Binary) -> Vec<Binary> {
    // A program's `$ORIGIN` is where it really lies. A library's is where it was found.
    if let Ok(real) = program.path.canonicalize() {
        program.path = real;
    }
    let environment = variable("LD_LIBRARY_PATH").unwrap_or_default();
    let mut search = Search {
        environment: program.directories(environment.as_bytes()),
        seen: Vec::new(),
    };
    let mut loaded = vec![program];
    let mut next = 0;
    while let Some(binary) = loaded.get(next) {
        let libraries = search.new_libraries(binary);
        loaded.extend(libraries);
        next += 1;
    }
    loaded
}

struct Search {
    /// The directories of `LD_LIBRARY_PATH`.
    environment: Vec<PathBuf>,
    /// Each name is looked up once, for the first binary that needs it.
    seen: Vec<Vec<u8>>,
}

impl Search {
    fn new_libraries(&mut self, binary: &Binary) -> Vec<Binary> {
        let Ok(dynamic) = Dynamic::read(&binary.bytes) else {
            return Vec::new();
        };
        // `DT_RUNPATH` comes after the environment, serves only this binary, and turns `DT_RPATH` off.
        let (rpath, directories) = match dynamic.run_path {
            Some(list) => (
                binary.inherited.clone(),
                [&self.environment[..], &binary.directories(list)].concat(),
            ),
            None => {
                let rpath = [&binary.directories(dynamic.rpath)[..], &binary.inherited].concat();
                let directories = [&rpath[..], &self.environment].concat();
                (rpath, directories)
            }
        };
        let mut libraries = Vec::new();
        for name in dynamic.needed {
            if self.seen.iter().any(|seen| seen == name) {
                continue;
            }
            self.seen.push(name.to_vec());
            if let Some(mut library) = find(binary, name, &directories) {
                library.inherited.clone_from(&rpath);
                libraries.push(library);
            }
        }
        libraries
    }
}

fn find(user: &Binary, name: &[u8], directories: &[PathBuf]) -> Option<Binary> {
    if name.contains(&b'/') {
        return user.first_loadable(user.directories(name).into_iter());
    }
    let file_name = OsStr::from_bytes(name);
    let own = user.first_loadable(directories.iter().map(|path| path.join(file_name)));
    let is_runtime = RUNTIMES
        .iter()
        .any(|runtime| name.starts_with(runtime.as_bytes()));
    if own.is_some() || is_runtime {
        return own;
    }
    user.first_loadable(system_libraries(name))
}

/// Where the loader looks for a library after the directories that programs and users name.
pub fn system_libraries(name: &[u8]) -> impl Iterator<Item = PathBuf> {
    static CACHE: LazyLock<Option<memmap2::Mmap>> =
        LazyLock::new(|| super::map_file(Path::new(LOADER_CACHE)));
    let cached = LoaderCache::new(CACHE.as_deref().unwrap_or_default())
        .paths_of(name)
        .map(|path| PathBuf::from(OsStr::from_bytes(path)));
    cached.chain(default_directories().map(|path| path.join(OsStr::from_bytes(name))))
}

fn default_directories() -> impl Iterator<Item = PathBuf> {
    let debian = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    [debian, "lib64".into(), "lib".into()]
        .into_iter()
        .flat_map(|name| ["/", "/usr"].map(|root| Path::new(root).join(&name)))
}
