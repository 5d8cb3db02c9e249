//! Temporary files outlive SIGKILL. So each is locked while in use, and a later link removes those
//! that nobody holds.

use super::user_id;
use crate::base::digest::Digest;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

const PREFIX: &str = ".offload-link-tmp-";
/// A lock may not show on another machine, so what one made has to be this old.
const ABANDONED_AFTER: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Starts the names that were made under the running kernel.
static OWN_PREFIX: LazyLock<String> = LazyLock::new(|| {
    let boot = fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!("{PREFIX}{}-", Digest::of(&boot).abbreviated())
});

/// A new directory that only this user can enter. It is in use while the handle is open.
pub fn new_directory(parent: &Path) -> io::Result<(File, PathBuf)> {
    locked(|| {
        let made = builder(0o700).tempdir_in(parent)?;
        Ok((File::open(made.path()), made.keep()))
    })
}

/// A new file, which is in use while it is open.
pub fn new_file(parent: &Path, mode: u32) -> io::Result<(File, PathBuf)> {
    locked(|| {
        // The library's own error would name the temporary file.
        let made = builder(mode).tempfile_in(parent);
        let (file, path) = made.map_err(|error| error.kind())?.keep()?;
        Ok((Ok(file), path))
    })
}

fn builder(mode: u32) -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(&*OWN_PREFIX);
    builder.permissions(fs::Permissions::from_mode(mode));
    builder
}

/// Until it is locked, another link may take what `create` made for a leftover.
fn locked(
    create: impl Fn() -> io::Result<(io::Result<File>, PathBuf)>,
) -> io::Result<(File, PathBuf)> {
    loop {
        let (handle, path) = create()?;
        // Where there are no locks, nobody can sweep either.
        let _ = handle.as_ref().map(File::lock);
        if path.try_exists()? {
            return Ok((handle.inspect_err(|_| remove(&path))?, path));
        }
    }
}

/// Removes this user's leftovers from a directory.
pub fn sweep(directory: &Path) {
    let entries = fs::read_dir(Path::new(".").join(directory));
    for entry in entries.into_iter().flatten().flatten() {
        let name = entry.file_name().into_encoded_bytes();
        if name.starts_with(PREFIX.as_bytes()) {
            let _ = remove_if_abandoned(&entry.path(), name.starts_with(OWN_PREFIX.as_bytes()));
        }
    }
}

fn remove_if_abandoned(path: &Path, is_from_here: bool) -> io::Result<()> {
    // Anyone can put a link or a pipe of such a name in /tmp.
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let handle = File::options().read(true).custom_flags(flags).open(path)?;
    let metadata = handle.metadata()?;
    let age = metadata.modified()?.elapsed().unwrap_or_default();
    if metadata.uid() == user_id() && (is_from_here || age > ABANDONED_AFTER) {
        handle.try_lock()?;
        remove(path);
    }
    Ok(())
}

pub fn remove(path: &Path) {
    // Other threads may still be adding or removing files.
    for _ in 0..10 {
        let removed = fs::remove_dir_all(path).or_else(|_| fs::remove_file(path));
        if removed.is_ok() || !path.exists() {
            break;
        }
    }
}
