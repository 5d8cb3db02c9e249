//! Opens the inputs, and finds the device code in them.

pub mod archive;
mod files;
mod module;
mod partial_link;
pub mod search;

pub use files::{File, Files};
pub use module::{DeviceLink, Module, Modules, best_build};

use crate::base::error::{Error, Result};
use crate::base::target::Target;
use crate::link::options::Options;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

/// nvlink knows this archive by its name, and leaves it out of a link that does not call it.
pub const DEVICE_RUNTIME: &str = "libcudadevrt.a";

/// How messages call an input: `path` or `path(member)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// The file that holds exactly these bytes, if there is one.
    pub file: Option<&'static File>,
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
            file: Some(file),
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
}

#[derive(Default)]
pub struct Inputs {
    pub entries: Vec<Entry>,
    pub device_runtime: Option<&'static File>,
    /// The `-l` names that no directory has. nvcc passes the host's libraries, so that may be fine.
    pub missing_libraries: Vec<OsString>,
}

impl Inputs {
    pub fn open(options: &Options, target: Option<&Target>, files: &Files) -> Result<Self> {
        let directories = search::directories(&options.library_dirs, target);
        let (mut inputs, mut problems) = (Self::default(), Vec::new());
        // Every input is opened even after an error, so that none is mistaken for a stale output.
        for spec in &options.inputs {
            let path = match &spec.location {
                Location::Path(path) => Some(path.clone()),
                Location::Library(name) => {
                    let found =
                        search::device_libraries(name, &directories, spec.static_only).next();
                    inputs
                        .missing_libraries
                        .extend(found.is_none().then(|| name.clone()));
                    found
                }
            };
            if let Some(Err(error)) = path.map(|path| inputs.add(&path, spec, files)) {
                problems.extend(error.diagnostics());
            }
        }
        Error::unless_empty(problems).map(|()| inputs)
    }

    fn add(&mut self, path: &Path, spec: &InputSpec, files: &Files) -> Result<()> {
        let file = files.open(path)?;
        if path.ends_with(DEVICE_RUNTIME) {
            self.device_runtime = self.device_runtime.or(Some(file));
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
