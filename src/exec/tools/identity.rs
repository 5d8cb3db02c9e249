//! What stands for a tool in cache keys.

use super::libraries::{self, Binary};
use crate::base::digest::{Digest, Key};
use crate::exec::{Invocation, Stamp};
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

/// Hashing NVIDIA's 38 MB tools would take longer than a small link. A build ID is a hash made in
/// advance; without one, any change to the file changes its inode or its change time.
fn with_content(key: Key, binary: &Binary) -> Key {
    let metadata = &binary.metadata;
    match Elf::parse(&binary.bytes).and_then(|file| file.section(".note.gnu.build-id")) {
        Ok(id) if !id.is_empty() => key.with(id).with(metadata.len()),
        _ => key.with((
            Stamp::new(metadata),
            metadata.ctime(),
            metadata.ctime_nsec(),
        )),
    }
}
