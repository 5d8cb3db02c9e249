//! The temporary directory of one command. A link that the cache answers never makes it.

use super::cleanup::Temporary;
use crate::error::{IoContext, Result};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

pub struct Scratch {
    /// Where `--save-temps` wants the files.
    keep_in: Option<PathBuf>,
    root: Mutex<Option<Root>>,
}

struct Root {
    path: PathBuf,
    directories: usize,
    _removal: Option<Temporary>,
}

/// A directory for one tool run. We choose every name in it, so none comes from an input.
pub struct Directory(PathBuf);

impl Scratch {
    pub fn new(keep_in: Option<PathBuf>) -> Self {
        Self { keep_in, root: Mutex::new(None) }
    }

    fn create_root(&self) -> Result<Root> {
        let parent = self.keep_in.clone().unwrap_or_else(std::env::temp_dir);
        let parent = std::path::absolute(&parent).cannot("use", &parent)?;
        if self.keep_in.is_some() {
            fs::create_dir_all(&parent).cannot("create", &parent)?;
        }
        let create = || {
            let mut builder = tempfile::Builder::new();
            builder.prefix("offload-link-").permissions(fs::Permissions::from_mode(0o700));
            builder.tempdir_in(&parent).map(tempfile::TempDir::keep)
        };
        let made = match self.keep_in {
            Some(_) => create().map(|path| (path, None)),
            None => Temporary::create(|| create().map(|path| (path.clone(), path)))
                .map(|(path, removal)| (path, Some(removal))),
        };
        let (path, _removal) = made.cannot("create a temporary directory in", &parent)?;
        Ok(Root { path, directories: 0, _removal })
    }

    pub fn directory(&self, purpose: &str) -> Result<Directory> {
        let mut slot = self.root.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let root = match slot.take() {
            Some(root) => root,
            None => self.create_root()?,
        };
        let root = slot.insert(root);
        root.directories += 1;
        let path = root.path.join(format!("{}-{purpose}", root.directories));
        fs::create_dir(&path).cannot("create", &path)?;
        Ok(Directory(path))
    }
}

impl Directory {
    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.0.join(name);
        fs::write(&path, bytes).cannot("write a temporary file in", self.parent())?;
        Ok(path)
    }

    /// Gives an existing file the name that a tool needs.
    pub fn symlink(&self, name: &str, original: &Path) -> Result<()> {
        let made =
            std::path::absolute(original).and_then(|original| std::os::unix::fs::symlink(original, self.0.join(name)));
        made.cannot("write a temporary file in", self.parent())
    }

    /// `None` if the tool wrote no such file.
    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.0.join(name)).ok()
    }

    fn parent(&self) -> &Path {
        self.0.ancestors().nth(2).unwrap_or(&self.0)
    }
}
