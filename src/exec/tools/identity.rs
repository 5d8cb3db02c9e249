//! What stands for a tool in cache keys.

use super::libraries::{self, Binary};
use crate::base::digest::{Digest, Key};
use crate::exec::{Invocation, Stamp, output, runtime_directory};
use crate::format::elf::{self, Elf};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Stands for the content of a program or a library, and of the libraries that it loads. Debian's
/// ld.lld, for one, does little but call libLLVM.
///
/// A script can hide any tool, so it is asked for its version as well.
pub fn identity(path: &Path) -> Digest {
    let mut key = Key::new("tool");
    let tool = match Binary::open(path) {
        Some(tool) if elf::is_elf(&tool.bytes) => tool,
        script => {
            return key
                .with(script.as_ref().map(|script| &script.bytes[..]))
                .with(Invocation::answer(path, "--version"))
                .digest();
        }
    };
    for binary in libraries::loaded_with(tool) {
        key = with_content(key, &binary);
    }
    key.digest()
}

/// A build ID is a hash made in advance.
fn with_content(key: Key, binary: &Binary) -> Key {
    match Elf::parse(&binary.bytes).and_then(|file| file.section(".note.gnu.build-id")) {
        Ok(id) if !id.is_empty() => key.with(id).with(binary.metadata.len()),
        _ => key.with(remembered_digest(binary)),
    }
}

/// NVIDIA's tools have no build ID, and hashing their 38 MB takes longer than a small link. So each
/// machine does it once: any change to the file changes its inode or its change time.
fn remembered_digest(binary: &Binary) -> Digest {
    let Some(directory) = runtime_directory() else {
        return Digest::of(&binary.bytes);
    };
    let metadata = &binary.metadata;
    let changed = (metadata.ctime(), metadata.ctime_nsec());
    let state = Key::new("tool").with((Stamp::new(metadata), changed));
    let note = directory.join(format!("tool-{}", state.digest()));
    if let Ok(digest) = std::fs::read(&note).unwrap_or_default().try_into() {
        return Digest(digest);
    }
    let digest = Digest::of(&binary.bytes);
    let _ = output::replace(&note, output::PLAIN, &digest.0);
    digest
}
