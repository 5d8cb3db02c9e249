//! Files to modules: opens the inputs, and finds the device code in them.

pub mod archive;
mod fit;
pub mod lto_ir;
mod module;
mod modules;
mod partial_link;
mod runtime;
pub mod search;
pub mod summary;
pub mod target;

pub use module::{Container, Module};
pub use modules::{DeviceLink, Modules, Reading, best_build};

use crate::base::error::{Diagnostic, Error, Result};
use crate::base::target::{Target, Vendor};
use crate::exec::{File, Files};
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

/// nvlink knows this archive by its name, and leaves it out of a link that does not call it.
pub const DEVICE_RUNTIME: &str = "libcudadevrt.a";

/// How messages call an input: `path` or `path(member)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    pub path: &'static Path,
    pub member: Option<&'static [u8]>,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        self.member.map_or(Ok(()), |member| {
            write!(f, "({})", String::from_utf8_lossy(member))
        })
    }
}

/// A file that is no archive, or an archive's member.
#[derive(Clone, Copy)]
pub struct Entry {
    pub name: Name,
    pub bytes: &'static [u8],
    /// The file that these bytes are all or part of.
    pub file: &'static File,
    pub whole_archive: bool,
    /// It stood between `--start-lib` and `--end-lib`.
    pub lazy: bool,
}

impl Entry {
    pub fn of(file: &'static File) -> Self {
        let name = Name {
            path: file.path,
            member: None,
        };
        Self {
            name,
            bytes: file.bytes,
            file,
            whole_archive: false,
            lazy: false,
        }
    }

    pub fn with_modes_of(self, spec: &InputSpec) -> Self {
        Self {
            whole_archive: spec.whole_archive,
            lazy: spec.lazy,
            ..self
        }
    }

    /// Whether it is linked only if something needs it.
    pub fn is_optional(&self) -> bool {
        (self.lazy || self.name.member.is_some()) && !self.whole_archive
    }

    /// For each object without HIP code, clang gives ld.lld an empty file.
    pub fn stands_for_no_code(&self, target: &Target) -> bool {
        self.bytes.is_empty() && target.vendor() == Vendor::Amd
    }
}

#[derive(Default)]
pub struct Inputs {
    pub entries: Vec<Entry>,
    pub device_runtime: Option<&'static File>,
    /// The `-l` names that no directory has. nvcc passes the host's libraries, so that may be fine.
    pub missing_libraries: Vec<MissingLibrary>,
}

#[derive(Clone)]
pub struct MissingLibrary {
    pub name: OsString,
    pub whole_archive: bool,
}

impl Inputs {
    /// Every file is opened even after an error, so that none is mistaken for a stale output.
    pub fn open(
        specs: &[InputSpec],
        library_dirs: &[PathBuf],
        target: Option<&Target>,
        files: &Files,
    ) -> Result<Self> {
        let directories = search::directories(library_dirs, target);
        let mut inputs = Self::default();
        let mut problems: Vec<Diagnostic> = Vec::new();
        for spec in specs {
            if let Err(error) = inputs.add(spec, &directories, files) {
                problems.extend(error.diagnostics());
            }
        }
        Error::unless_empty(problems).map(|()| inputs)
    }

    fn add(&mut self, spec: &InputSpec, directories: &[PathBuf], files: &Files) -> Result<()> {
        let file = match &spec.location {
            Location::Path(path) => files.open(path)?,
            Location::Library(name) => {
                let mut found = search::device_libraries(name, directories, spec.static_only);
                let Some(path) = found.next() else {
                    let (name, whole_archive) = (name.clone(), spec.whole_archive);
                    self.missing_libraries.push(MissingLibrary {
                        name,
                        whole_archive,
                    });
                    return Ok(());
                };
                files.open(&path)?
            }
        };
        if file.path.ends_with(DEVICE_RUNTIME) {
            self.device_runtime.get_or_insert(file);
            return Ok(());
        }
        archive::expand(
            Entry::of(file).with_modes_of(spec),
            files,
            &mut self.entries,
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputSpec {
    pub location: Location,
    pub whole_archive: bool,
    /// Between `--start-lib` and `--end-lib`.
    pub lazy: bool,
    /// After `-Bstatic`.
    pub static_only: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Path(PathBuf),
    /// What follows `-l`: a name, or a colon and a file name.
    Library(OsString),
}
