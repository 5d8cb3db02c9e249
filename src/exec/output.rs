//! Writes results so that a reader sees the whole file or none of it.

use super::cleanup::Temporary;
use crate::base::error::{IoContext, Result, write_to_stdout};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub const EXECUTABLE: u32 = 0o777;
pub const PLAIN: u32 = 0o666;
const PREFIX: &str = ".offload-link-";

/// A device or a pipe is written in place; `/dev/stdout` is one even when it leads to a file.
pub fn is_special(path: &Path) -> bool {
    let is_descriptor = path.starts_with("/dev/fd")
        || path.starts_with("/proc")
        || path.starts_with("/dev/stdout")
        || path.starts_with("/dev/stderr");
    path == Path::new("-") || is_descriptor || path.metadata().is_ok_and(|found| !found.is_file())
}

/// `-` is standard output. The umask applies to `mode`.
pub fn write(path: &Path, mode: u32, bytes: &[u8]) -> Result<()> {
    let written = if path == Path::new("-") {
        write_to_stdout(bytes)
    } else if is_special(path) {
        File::options()
            .append(true)
            .open(path)
            .and_then(|mut file| file.write_all(bytes))
    } else {
        replace(path, mode, bytes)
    };
    written.cannot("write", path)
}

/// Reserving the space first halves the time of a write on ext4, and spares a flush at the rename.
pub fn fill(mut file: File, bytes: &[u8]) -> io::Result<()> {
    // SAFETY: the descriptor is open, and a failure only means that nothing was reserved.
    unsafe {
        libc::fallocate(
            file.as_raw_fd(),
            libc::FALLOC_FL_KEEP_SIZE,
            0,
            bytes.len() as libc::off_t,
        )
    };
    crate::base::memory::prepare_to_read(bytes);
    file.write_all(bytes)
}

pub fn replace(path: &Path, mode: u32, bytes: &[u8]) -> io::Result<()> {
    let (file, temporary) = Temporary::create(|| {
        let mut builder = tempfile::Builder::new();
        builder
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(mode));
        // The library's own error would name the temporary file.
        let made = builder
            .tempfile_in(path.parent().unwrap_or(Path::new("")))
            .map_err(|error| io::Error::from(error.kind()))?;
        made.keep().map_err(|failure| failure.error)
    })?;
    fill(file, bytes)?;
    temporary.rename_to(path)
}

/// After a failure, an earlier result must not pass for this one.
pub fn remove_stale(path: &Path) {
    if !is_special(path) {
        let _ = fs::remove_file(path);
    }
}
