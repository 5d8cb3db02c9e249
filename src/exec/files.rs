//! Opens each file once, however many targets read it.
//!
//! Mappings are never unmapped: every later phase borrows from them until the process ends.

use super::{Stamp, limits};
use crate::base::error::{Diagnostic, IoContext, Result, fail};
use crate::base::memory;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub struct File {
    pub path: &'static Path,
    pub bytes: &'static [u8],
    /// `None` for a pipe.
    pub stamp: Option<Stamp>,
}

impl File {
    /// What was made from a file that changed may mix its old and new contents.
    pub fn is_unchanged(&self) -> bool {
        self.stamp.is_none() || Stamp::of(self.path) == self.stamp
    }

    /// Whether a tool could read these bytes by this file's path.
    pub fn holds_exactly(&self, bytes: &[u8]) -> bool {
        self.stamp.is_some() && std::ptr::eq(self.bytes, bytes)
    }
}

#[derive(Default)]
pub struct Files(Mutex<BTreeMap<&'static OsStr, &'static File>>);

fn load(path: &Path, may_map: bool) -> std::io::Result<File> {
    /// Up to this size, copying a file is quicker than mapping and unmapping it.
    const LARGEST_READ: u64 = 4 << 10;
    let file = fs::File::open(path)?;
    let metadata = file.metadata()?;
    let bytes: &[u8] = if may_map && metadata.len() > LARGEST_READ && metadata.is_file() {
        // SAFETY: the mapping is only read. A file that changes is caught before anything is
        // published, and one that shrinks ends in our SIGBUS handler.
        let mapping = unsafe {
            memmap2::MmapOptions::new()
                .len(metadata.len() as usize)
                .map(&file)
        }?;
        // Otherwise each tool's start would copy the mapping and undo it again.
        let _ = mapping.advise(memmap2::Advice::DontFork);
        Box::leak(Box::new(mapping))
    } else {
        memory::read(&file, metadata.len())?.leak()
    };
    Ok(File {
        path: Box::leak(path.into()),
        bytes,
        stamp: metadata.is_file().then(|| Stamp::new(&metadata)),
    })
}

impl Files {
    fn opened(&self) -> MutexGuard<'_, BTreeMap<&'static OsStr, &'static File>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn open(&self, path: &Path) -> Result<&'static File> {
        let mut opened = self.opened();
        if let Some(file) = opened.get(path.as_os_str()) {
            return Ok(file);
        }
        let file = match load(path, limits::may_map(opened.len())) {
            Err(_) if path.as_os_str().as_encoded_bytes().starts_with(b"#") => {
                let problem = Diagnostic::new(format_args!("cannot open {}", path.display()));
                return problem
                    .note("a response file has no comments: # starts a file name")
                    .fail();
            }
            loaded => &*Box::leak(Box::new(loaded.cannot("open", path)?)),
        };
        opened.insert(file.path.as_os_str(), file);
        Ok(file)
    }

    pub fn is_open(&self, path: &Path) -> bool {
        self.opened().contains_key(path.as_os_str())
    }

    pub fn all(&self) -> Vec<&'static File> {
        self.opened().values().copied().collect()
    }

    /// Whether `path` is one of the files read, under any name.
    pub fn includes(&self, path: &Path) -> bool {
        Stamp::of(path).is_some_and(|other| {
            self.all()
                .iter()
                .filter_map(|file| file.stamp)
                .any(|stamp| stamp.is_same_file(other))
        })
    }

    pub fn check_unchanged(&self) -> Result<()> {
        match self.all().iter().find(|file| !file.is_unchanged()) {
            Some(file) => fail(format_args!(
                "{} changed during the link",
                file.path.display()
            )),
            None => Ok(()),
        }
    }
}
