//! Finds the programs that do the compiling and linking.

pub mod cuda;
mod identity;
mod libraries;
pub mod llvm;
mod questions;

pub use identity::identity;
pub use libraries::system_libraries;
pub use questions::NvlinkOption;

use crate::base::digest::Digest;
use crate::base::error::{Diagnostic, Result};
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// Counts how deeply we have run ourselves, which a script named like a tool can cause.
pub const DEPTH_VARIABLE: &str = "OFFLOAD_LINK_DEPTH";

pub fn depth() -> u32 {
    std::env::var(DEPTH_VARIABLE)
        .ok()
        .and_then(|depth| depth.parse().ok())
        .unwrap_or(0)
}

/// Whether this is a program, and not ourselves under a tool's name: a link, a copy or another version.
pub fn is_real_tool(path: &Path) -> bool {
    static OWN_SIZE: OnceLock<Option<u64>> = OnceLock::new();
    let own_size = *OWN_SIZE.get_or_init(|| {
        std::fs::metadata("/proc/self/exe")
            .ok()
            .map(|own| own.len())
    });
    let is_other_program = |found: std::fs::Metadata| {
        found.is_file() && found.permissions().mode() & 0o111 != 0 && Some(found.len()) != own_size
    };
    path.metadata().is_ok_and(is_other_program)
        && !path
            .read_link()
            .is_ok_and(|original| original.ends_with("offload-link"))
}

/// An absolute path, since tools run in other directories.
pub fn tool_in(directory: &Path, name: &str) -> Option<PathBuf> {
    let path = directory.join(name);
    if !is_real_tool(&path) {
        return None;
    }
    std::path::absolute(path).ok()
}

pub fn search_path() -> Vec<PathBuf> {
    std::env::var_os("PATH")
        .iter()
        .flat_map(std::env::split_paths)
        .collect()
}

/// Looks a bare name up in `PATH`; a path is taken as it is.
pub fn on_path(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    which::which_all(name)
        .ok()?
        .find(|path| is_real_tool(path))
        .and_then(|path| std::path::absolute(path).ok())
}

/// The tool that an option names by its path or its directory. `None` if that is ourselves.
pub fn named_by(option: &str, given: &Path, name: &str) -> Result<Option<PathBuf>> {
    let path = if given.is_dir() {
        given.join(name)
    } else {
        given.to_owned()
    };
    match which::which(&path).or_else(|_| which::which(Path::new(".").join(&path))) {
        Ok(path) => Ok(on_path(path)),
        Err(_) => Diagnostic::new(format_args!(
            "{option}: {} is not a program",
            path.display()
        ))
        .fail(),
    }
}

/// The directory in which a file really lies.
pub fn real_directory(path: &Path) -> Option<PathBuf> {
    Some(path.canonicalize().ok()?.parent()?.to_owned())
}

/// The matches of a wildcard pattern under `root`, the highest version first.
pub fn newest_first(root: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = format!(
        "{}/{pattern}",
        glob::Pattern::escape(&root.to_string_lossy())
    );
    let mut found: Vec<PathBuf> = glob::glob(&pattern)
        .into_iter()
        .flatten()
        .flatten()
        .collect();
    let numbers = |path: &PathBuf| -> Vec<u64> {
        path.to_string_lossy()
            .split(|character: char| !character.is_ascii_digit())
            .filter_map(|digits| digits.parse().ok())
            .collect()
    };
    found.sort_by_key(|path| std::cmp::Reverse(numbers(path)));
    found
}

pub fn map_file(path: &Path) -> Option<memmap2::Mmap> {
    map(&File::open(path).ok()?)
}

fn map(file: &File) -> Option<memmap2::Mmap> {
    // SAFETY: the mapping is only read, and a file that shrinks ends in our SIGBUS handler.
    unsafe { memmap2::Mmap::map(file) }.ok()
}

/// A program, with its identity worked out at most once.
#[derive(Clone, Debug)]
pub struct Tool {
    pub path: PathBuf,
    identity: OnceLock<Digest>,
}

impl Tool {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            identity: OnceLock::new(),
        }
    }

    pub fn identity(&self) -> Digest {
        *self.identity.get_or_init(|| identity(&self.path))
    }
}

impl Tool {
    pub fn ourselves() -> &'static Self {
        static OURSELVES: OnceLock<Tool> = OnceLock::new();
        OURSELVES.get_or_init(|| Self::new("/proc/self/exe".into()))
    }
}

/// A tool counts by what it is, not by where it lies.
impl std::hash::Hash for Tool {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

/// A program of SPIRV-Tools. `--spirv-link-path` also says where the others are.
pub fn spirv_tool(options: &crate::exec::tools::ToolPaths, name: &str) -> Result<PathBuf> {
    let linker = options
        .spirv_link
        .as_ref()
        .map(|given| named_by("--spirv-link-path", given, "spirv-link"))
        .transpose()?
        .flatten();
    let named = linker.and_then(|linker| {
        if name == "spirv-link" {
            Some(linker)
        } else {
            tool_in(linker.parent()?, name)
        }
    });
    let missing = || {
        Diagnostic::new(format_args!("cannot find {name}"))
            .note("install SPIRV-Tools, or give --spirv-link-path")
            .into()
    };
    named.or_else(|| on_path(name)).ok_or_else(missing)
}

#[derive(Clone, Debug, Default)]
pub struct ToolPaths {
    /// Where we were started from, under the name that the caller used.
    pub invoked_as: PathBuf,
    pub cuda_paths: Vec<PathBuf>,
    pub nvlink: Option<PathBuf>,
    pub ptxas: Option<PathBuf>,
    pub llvm: Option<PathBuf>,
    pub lld: Option<PathBuf>,
    pub spirv_link: Option<PathBuf>,
    pub host_linker: Option<PathBuf>,
    /// The C compiler for a host link's registration object.
    pub host_compiler: Option<PathBuf>,
    /// Where libnvvm is, for nvcc's LTO.
    pub nvvm: Option<PathBuf>,
    /// The `-L` directories. A host link's toolkit is the one whose runtime it links.
    pub library_dirs: Vec<PathBuf>,
    /// How tools are run when they are asked about themselves.
    pub run: super::Settings,
}
