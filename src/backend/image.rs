//! A linked image, wherever it lies. Copying a large one takes a fifth of nvlink's time.

use crate::base::error::Result;
use crate::exec::output::{self, Draft};
use memmap2::Mmap;
use std::path::Path;

pub enum Image {
    Owned(Vec<u8>),
    /// Still in the file that the linker wrote, which may be a draft of the output.
    Mapped(Mmap, Option<Draft>),
}

impl Image {
    pub fn write(&self, path: &Path, mode: u32) -> Result<()> {
        match self {
            Self::Mapped(_, Some(draft)) => draft.publish(path, mode),
            _ => output::write(path, mode, self),
        }
    }
}

impl Default for Image {
    fn default() -> Self {
        Self::Owned(Vec::new())
    }
}

impl std::ops::Deref for Image {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Owned(bytes) => bytes,
            Self::Mapped(bytes, _) => bytes,
        }
    }
}
