//! The files that we make for the linker, and keep out of what it reports.

use crate::base::error::{IoContext, Result};
use crate::exec::{Directory, Scratch, output};
use memchr::memmem;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

struct Temporary {
    path: PathBuf,
    /// The input that it is a copy of.
    original: Option<&'static Path>,
    _directory: Directory,
}

#[derive(Default)]
pub struct Temporaries(Vec<Temporary>);

impl Temporaries {
    pub fn write(&mut self, scratch: &Scratch, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        self.add(scratch, name, bytes, None)
    }

    /// A changed copy of an input. It keeps its name, which options such as `--exclude-libs` match.
    pub fn copy(
        &mut self,
        scratch: &Scratch,
        original: &'static Path,
        bytes: &[u8],
    ) -> Result<PathBuf> {
        let name = original.file_name().unwrap_or_default().to_string_lossy();
        self.add(scratch, &name, bytes, Some(original))
    }

    fn add(
        &mut self,
        scratch: &Scratch,
        name: &str,
        bytes: &[u8],
        original: Option<&'static Path>,
    ) -> Result<PathBuf> {
        let directory = scratch.directory("host-link")?;
        directory.write(name, bytes)?;
        // ld.lld would tidy the path, and we would not know it again.
        let path = directory.path().join(name);
        let path = path.canonicalize().cannot("find", &path)?;
        self.0.push(Temporary {
            path: path.clone(),
            original,
            _directory: directory,
        });
        Ok(path)
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.0.iter().any(|temporary| temporary.path == path)
    }

    /// Makes the linker's messages name the originals.
    pub fn rename_in(&self, messages: &mut Vec<u8>) {
        for Temporary { path, original, .. } in &self.0 {
            if let Some(original) = original {
                *messages = replace(
                    messages,
                    path.as_os_str().as_bytes(),
                    original.as_os_str().as_bytes(),
                );
            }
        }
    }

    /// A build system would find them missing, and link again every time.
    pub fn remove_from_dependencies(&self, file: &Path) -> Result<()> {
        if self.0.is_empty() || !file.is_file() {
            return Ok(());
        }
        let mut text = std::fs::read(file).cannot("read", file)?;
        for Temporary { path, original, .. } in &self.0 {
            let original = original.map(escaped).unwrap_or_default();
            // ld.lld escapes names, and GNU ld does not.
            for name in [escaped(path), path.as_os_str().as_bytes().to_vec()] {
                text = replace(&text, &[b"\n", &name[..], b":"].concat(), b"");
                text = replace(&text, &name, &original);
            }
        }
        output::write(file, output::PLAIN, &text)
    }
}

fn escaped(path: &Path) -> Vec<u8> {
    let mut name = Vec::new();
    for byte in path.as_os_str().as_bytes() {
        match byte {
            b' ' | b'#' => name.push(b'\\'),
            b'$' => name.push(b'$'),
            _ => {}
        }
        name.push(*byte);
    }
    name
}

fn replace(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut replaced = Vec::with_capacity(text.len());
    let mut copied = 0;
    for start in memmem::find_iter(text, old) {
        replaced.extend(&text[copied..start]);
        replaced.extend(new);
        copied = start + old.len();
    }
    replaced.extend(&text[copied..]);
    replaced
}
