//! The cache directory. Many processes use it at once without locks: files appear by renaming.

use super::entry;
use crate::base::digest::Digest;
use crate::base::memory;
use crate::exec::{output, user_id, variable};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const DEFAULT_CAPACITY: u64 = 5 << 30;
const SHARDS: u64 = 16;
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n# This is offload-link's cache.\n";
const STATISTICS: &str = "statistics";

pub struct Store {
    pub root: PathBuf,
    pub capacity: u64,
}

struct Stored {
    path: PathBuf,
    size: u64,
    used: SystemTime,
}

impl Store {
    /// Fails with the reason why there is no cache to use.
    pub fn locate() -> Result<Self, String> {
        let root = (variable("OFFLOAD_LINK_CACHE_DIR").map(PathBuf::from))
            .or_else(|| {
                variable("XDG_CACHE_HOME").map(|base| Path::new(&base).join("offload-link"))
            })
            .or_else(|| variable("HOME").map(|home| Path::new(&home).join(".cache/offload-link")))
            .ok_or("none of OFFLOAD_LINK_CACHE_DIR, XDG_CACHE_HOME and HOME is set")?;
        // Whoever can write the cache can put code in images. A setgid directory is shared on purpose.
        let is_unsafe = |found: fs::Metadata| {
            found.mode() & 0o002 != 0
                || (![0, user_id()].contains(&found.uid()) && found.mode() & 0o2000 == 0)
        };
        if root.metadata().is_ok_and(is_unsafe) {
            return Err(format!("other users can write to {}", root.display()));
        }
        let capacity = match variable("OFFLOAD_LINK_CACHE_SIZE") {
            Some(size) => crate::front::cli::parse_size(&size)
                .map_err(|reason| format!("OFFLOAD_LINK_CACHE_SIZE: {reason}"))?,
            None => DEFAULT_CAPACITY,
        };
        Ok(Self { root, capacity })
    }

    fn shard(&self, number: u64) -> PathBuf {
        self.root.join(format!("{number:x}"))
    }

    fn path(&self, key: Digest) -> PathBuf {
        self.shard(u64::from(key.0[0]) % SHARDS)
            .join(key.to_string())
    }

    pub fn read(&self, key: Digest, touch: bool) -> Option<Vec<Vec<u8>>> {
        let file = File::open(self.path(key)).ok()?;
        let bytes = memory::read(&file, file.metadata().ok()?.len()).ok()?;
        if touch {
            let _ = file.set_modified(SystemTime::now());
        }
        entry::decode(key, &bytes)?
            .into_iter()
            .map(|part| memory::copy(part).ok())
            .collect()
    }

    /// Runs `write`, making the directories first if it finds none.
    fn creating(&self, directory: &Path, write: impl Fn() -> io::Result<()>) -> io::Result<()> {
        write().or_else(|_| {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&self.root)?;
            if let Ok(mut tag) = File::create_new(self.root.join("CACHEDIR.TAG")) {
                tag.write_all(TAG.as_bytes())?;
            }
            DirBuilder::new()
                .recursive(true)
                .mode(self.modes().0)
                .create(directory)?;
            write()
        })
    }

    /// For directories and files: the group has access only where the root gives it.
    fn modes(&self) -> (u32, u32) {
        if self
            .root
            .metadata()
            .is_ok_and(|root| root.mode() & 0o2000 != 0)
        {
            (0o770, 0o660)
        } else {
            (0o700, 0o600)
        }
    }

    pub fn write(&self, key: Digest, contents: &[impl AsRef<[u8]>]) -> io::Result<()> {
        let (path, bytes) = (self.path(key), entry::encode(key, contents)?);
        let shard = path.parent().unwrap_or(&self.root);
        self.creating(shard, || output::replace(&path, self.modes().1, &bytes))?;
        // Listing a shard costs more than a small link, so it is done about once per 5% of its room.
        let room = self.capacity / SHARDS;
        if key.number() % (room / 20).max(1) < bytes.len() as u64 {
            evict(shard, room / 10 * 9);
        }
        Ok(())
    }

    /// The number of entries and their size.
    pub fn usage(&self) -> (usize, u64) {
        let all: Vec<Stored> = (0..SHARDS)
            .flat_map(|number| list(&self.shard(number)))
            .collect();
        (all.len(), all.iter().map(|stored| stored.size).sum())
    }

    /// Removes only files that the cache wrote, in case the directory holds others.
    pub fn clear(&self) -> io::Result<()> {
        for stored in (0..SHARDS).flat_map(|number| list(&self.shard(number))) {
            fs::remove_file(stored.path).or_else(|error| {
                if error.kind() == io::ErrorKind::NotFound {
                    Ok(())
                } else {
                    Err(error)
                }
            })?;
        }
        for event in super::Event::ALL {
            let _ = fs::remove_file(self.counter(event));
        }
        Ok(())
    }

    fn counter(&self, event: super::Event) -> PathBuf {
        self.root
            .join(STATISTICS)
            .join(event.description().replace([' ', ':'], "-"))
    }

    /// A counter is a file's length, since appending is atomic.
    pub fn count(&self, event: super::Event) -> io::Result<()> {
        let append = || {
            File::options()
                .append(true)
                .create(true)
                .open(self.counter(event))?
                .write_all(b".")
        };
        self.creating(&self.root.join(STATISTICS), append)
    }

    pub fn counted(&self, event: super::Event) -> u64 {
        self.counter(event)
            .metadata()
            .map_or(0, |counter| counter.len())
    }
}

/// The entries of a shard, and what a killed writer left there.
fn list(shard: &Path) -> Vec<Stored> {
    let is_ours = |name: &str| {
        name.starts_with(".offload-link-")
            || (name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    let describe = |found: fs::DirEntry| {
        let metadata = found
            .metadata()
            .ok()
            .filter(|_| found.file_name().to_str().is_some_and(is_ours))?;
        Some(Stored {
            path: found.path(),
            size: metadata.len(),
            used: metadata.modified().ok()?,
        })
    };
    fs::read_dir(shard)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(describe)
        .collect()
}

fn evict(shard: &Path, keep: u64) {
    let mut entries = list(shard);
    entries.sort_by_key(|stored| std::cmp::Reverse(stored.used));
    let mut kept = 0;
    for stored in entries {
        if kept + stored.size > keep {
            let _ = fs::remove_file(stored.path);
        } else {
            kept += stored.size;
        }
    }
}
