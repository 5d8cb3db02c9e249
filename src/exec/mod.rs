//! Runs jobs: the cache, slots, processes, scratch files, and finding the tools.

pub mod cache;
pub mod cleanup;
mod executor;
mod files;
pub mod job;
pub mod launcher;
mod leftovers;
mod limits;
pub mod output;
mod process;
mod progress;
mod scratch;
mod session;
mod slots;
pub mod tools;

pub use executor::{Completed, Executor, Failed};
pub use files::{File, Files};
pub use job::Job;
pub use limits::cores;
pub use process::{Finished, Invocation, die_with_parent, shell_quote};
pub use scratch::{Directory, Scratch};
pub use session::{Session, Settings};
pub use slots::Slots;

use std::fs::Metadata;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// Tells one state of a file from another without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp {
    identity: (u64, u64),
    size: u64,
    modified: (i64, i64),
}

impl Stamp {
    pub fn new(metadata: &Metadata) -> Self {
        let modified = (metadata.mtime(), metadata.mtime_nsec());
        Self {
            identity: (metadata.dev(), metadata.ino()),
            size: metadata.len(),
            modified,
        }
    }

    pub fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::new)
    }

    pub fn is_same_file(self, other: Self) -> bool {
        self.identity == other.identity
    }
}

pub fn user_id() -> u32 {
    // SAFETY: geteuid takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

/// Makes a directory for this user alone, and says whether it is still so.
fn private_directory(path: &Path) -> bool {
    let _ = std::fs::DirBuilder::new().mode(0o700).create(path);
    path.symlink_metadata()
        .is_ok_and(|found| found.is_dir() && found.uid() == user_id() && found.mode() & 0o077 == 0)
}

/// Where this user's processes on this machine meet. `TMPDIR` often differs from job to job, so it
/// is not used.
pub fn runtime_directory() -> Option<PathBuf> {
    let base = variable("XDG_RUNTIME_DIR").map_or_else(|| PathBuf::from("/tmp"), PathBuf::from);
    let directory = base.join(format!("offload-link-{}", user_id()));
    private_directory(&directory).then_some(directory)
}

/// The value of an environment variable, unless it is empty.
pub fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
