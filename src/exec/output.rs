//! Writes results so that a reader sees the whole file or none of it.

use super::cleanup::Temporary;
use super::leftovers;
use crate::base::error::{IoContext, Result, write_to_stdout};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::path::Path;

pub const EXECUTABLE: u32 = 0o777;
pub const PLAIN: u32 = 0o666;
/// Writing this much takes long enough to be killed in, and to hide the listing of a directory.
const LEAST_SWEPT_FOR: usize = 1 << 20;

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
        if bytes.len() >= LEAST_SWEPT_FOR {
            leftovers::sweep(directory_of(path));
        }
        replace(path, mode, bytes)
    };
    written.cannot("write", path)
}

/// Reserving the space first halves the time of a write on ext4, and spares a flush at the rename.
pub fn fill(mut file: File, parts: &[&[u8]]) -> io::Result<()> {
    let size: usize = parts.iter().map(|part| part.len()).sum();
    // SAFETY: the descriptor is open, and a failure only means that nothing was reserved.
    unsafe {
        libc::fallocate(
            file.as_raw_fd(),
            libc::FALLOC_FL_KEEP_SIZE,
            0,
            size as libc::off_t,
        )
    };
    for part in parts {
        crate::base::memory::prepare_to_read(part);
        file.write_all(part)?;
    }
    close(file)
}

/// A network file system may report a full disk only now, and dropping a file ignores that.
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor is ours, and is not used again.
    match unsafe { libc::close(file.into_raw_fd()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn directory_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

pub fn replace(path: &Path, mode: u32, bytes: &[u8]) -> io::Result<()> {
    let temporary = Temporary::file(directory_of(path), mode)?;
    fill(temporary.handle.try_clone()?, &[bytes])?;
    temporary.rename_to(path)
}

/// After a failure, an earlier result must not pass for this one.
pub fn remove_stale(path: &Path) {
    if !is_special(path) {
        let _ = fs::remove_file(path);
    }
}
