//! The temporary directory of one command. A link that the cache answers never makes it.

use super::cleanup::Temporary;
use super::job::Parts;
use crate::base::error::{IoContext, Result};
use std::fs;
use std::io::{BufWriter, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

const KEPT_PREFIX: &str = "offload-link-";

pub struct Scratch {
    /// Without one, the system's.
    parent: Option<PathBuf>,
    /// For `--save-temps`.
    is_kept: bool,
    root: Mutex<Option<Root>>,
}

struct Root {
    path: PathBuf,
    directories: usize,
    _removal: Option<Temporary>,
}

/// A directory for one tool run. We choose every name in it, so none comes from an input.
pub struct Directory {
    path: PathBuf,
    is_kept: bool,
}

/// Files in memory save a tenth of a small link, but a container may have little room for them.
fn temporary_directory() -> PathBuf {
    const MEMORY: &std::ffi::CStr = c"/dev/shm";
    const ROOM_WANTED: u64 = 4 << 30;
    // SAFETY: `statvfs` only fills in the plain structure that it is given.
    let has_room = || unsafe {
        let mut found: libc::statvfs = std::mem::zeroed();
        libc::statvfs(MEMORY.as_ptr(), &mut found) == 0
            && found.f_bavail * found.f_frsize >= ROOM_WANTED
            && libc::access(MEMORY.as_ptr(), libc::W_OK) == 0
    };
    match super::variable("TMPDIR") {
        Some(chosen) => chosen.into(),
        None if has_room() => MEMORY.to_string_lossy().as_ref().into(),
        None => "/tmp".into(),
    }
}

impl Scratch {
    pub fn new(keep_in: Option<PathBuf>) -> Self {
        Self {
            is_kept: keep_in.is_some(),
            parent: keep_in,
            root: Mutex::new(None),
        }
    }

    pub fn within(parent: PathBuf) -> Self {
        Self {
            parent: Some(parent),
            ..Self::new(None)
        }
    }

    fn create_root(&self) -> Result<Root> {
        let parent = self.parent.clone().unwrap_or_else(temporary_directory);
        let parent = std::path::absolute(&parent).cannot("use", &parent)?;
        if self.parent.is_some() {
            fs::create_dir_all(&parent).cannot("create", &parent)?;
        }
        let made = if self.is_kept {
            let made = tempfile::TempDir::with_prefix_in(KEPT_PREFIX, &parent);
            made.map(|directory| (directory.keep(), None))
        } else {
            Temporary::directory(&parent).map(|made| (made.path.clone(), Some(made)))
        };
        let (path, _removal) = made.cannot("create a temporary directory in", &parent)?;
        Ok(Root {
            path,
            directories: 0,
            _removal,
        })
    }

    pub fn directory(&self, purpose: &str) -> Result<Directory> {
        let mut slot = self
            .root
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        let root = match slot.take() {
            Some(root) => root,
            None => self.create_root()?,
        };
        let root = slot.insert(root);
        root.directories += 1;
        let purpose = purpose.replace(' ', "-");
        let path = root.path.join(format!("{}-{purpose}", root.directories));
        fs::create_dir(&path).cannot("create", &path)?;
        Ok(Directory {
            path,
            is_kept: self.is_kept,
        })
    }
}

impl Directory {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.write_parts(name, &[bytes])
    }

    pub fn write_parts(&self, name: &str, parts: &[&[u8]]) -> Result<()> {
        let file = fs::File::create(self.path.join(name));
        let written = file.and_then(|file| super::output::fill(file, parts));
        written.cannot("write a temporary file in", self.parent())
    }

    pub fn write_archive(&self, name: &str, members: &[(&str, Parts)]) -> Result<()> {
        const BUFFER_SIZE: usize = 128 << 10;
        let write = || {
            let file = fs::File::create(self.path.join(name))?;
            let names = members.iter().map(|(name, _)| Vec::from(*name)).collect();
            let mut archive =
                ar::GnuBuilder::new(BufWriter::with_capacity(BUFFER_SIZE, file), names);
            for (name, [start, rest]) in members {
                let header = ar::Header::new(Vec::from(*name), (start.len() + rest.len()) as u64);
                archive.append(&header, start.chain(*rest))?;
            }
            super::output::close(archive.into_inner()?.into_inner()?)
        };
        write().cannot("write a temporary file in", self.parent())
    }

    /// Gives an existing file the name that a tool needs, which may be in a subdirectory.
    pub fn symlink(&self, name: &str, original: &Path) -> Result<()> {
        let link = || {
            if let Some((subdirectory, _)) = name.rsplit_once('/') {
                fs::create_dir_all(self.path.join(subdirectory))?;
            }
            std::os::unix::fs::symlink(std::path::absolute(original)?, self.path.join(name))
        };
        link().cannot("write a temporary file in", self.parent())
    }

    /// `None` if the tool wrote no such file.
    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        let file = fs::File::open(self.path.join(name)).ok()?;
        crate::base::memory::read(&file, file.metadata().ok()?.len()).ok()
    }

    fn parent(&self) -> &Path {
        self.path.ancestors().nth(2).unwrap_or(&self.path)
    }
}

impl Drop for Directory {
    /// Frees the space early, and without holding up the link. What is left goes with the root.
    fn drop(&mut self) {
        let path = std::mem::take(&mut self.path);
        if !self.is_kept {
            let _ = std::thread::Builder::new().spawn(|| fs::remove_dir_all(path));
        }
    }
}
