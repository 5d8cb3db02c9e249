//! Writes results so that a reader sees the whole file or none of it.

use super::cleanup::Temporary;
use crate::error::{IoContext, Result};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub const EXECUTABLE: u32 = 0o777;
pub const PLAIN: u32 = 0o666;

/// A device or a pipe is written in place; `/dev/stdout` is one even when it leads to a file.
fn is_special(path: &Path) -> bool {
    let is_descriptor = path.starts_with("/dev/fd")
        || path.starts_with("/proc")
        || path.starts_with("/dev/stdout")
        || path.starts_with("/dev/stderr");
    is_descriptor || path.metadata().is_ok_and(|found| !found.is_file())
}

/// `-` is standard output. The umask applies to `mode`.
pub fn write(path: &Path, mode: u32, bytes: &[u8]) -> Result<()> {
    write_with(path, mode, |file| file.write_all(bytes))
}

pub fn write_with(path: &Path, mode: u32, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let written = if path == Path::new("-") {
        fill(&mut io::stdout().lock())
    } else if is_special(path) {
        File::options().append(true).open(path).and_then(|mut file| fill(&mut file))
    } else {
        replace(path, mode, fill)
    };
    written.cannot("write", path)
}

pub fn replace(path: &Path, mode: u32, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let (mut file, temporary) = Temporary::create(|| {
        let mut builder = tempfile::Builder::new();
        builder.prefix(".offload-link-").permissions(Permissions::from_mode(mode));
        // The library's own error would name the temporary file.
        let made = builder
            .tempfile_in(path.parent().unwrap_or(Path::new("")))
            .map_err(|error| io::Error::from(error.kind()))?;
        made.keep().map_err(|failure| failure.error)
    })?;
    fill(&mut file)?;
    drop(file);
    temporary.rename_to(path)
}

/// After a failure, an earlier result must not pass for this one.
pub fn remove_stale(path: &Path) {
    if !is_special(path) && path != Path::new("-") {
        let _ = fs::remove_file(path);
    }
}
