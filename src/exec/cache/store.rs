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
/// A shard is listed about once per this fraction of its room that is written.
const CHECKS_PER_ROOM: u64 = 20;

const ROOT: u32 = 0;
/// What a user namespace shows for any group that it does not map.
const UNMAPPED_GROUP: u32 = 65534;

pub struct Store {
    pub root: PathBuf,
    pub capacity: u64,
    /// The group that shares it, if one does.
    group: Option<u32>,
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
        let group = match root.metadata() {
            Ok(found) => sharing_group(&found)
                .map_err(|Untrusted| format!("other users can write to {}", root.display()))?,
            Err(_) => None,
        };
        let capacity = match variable("OFFLOAD_LINK_CACHE_SIZE") {
            Some(size) => crate::base::size::parse(&size)
                .map_err(|reason| format!("OFFLOAD_LINK_CACHE_SIZE: {reason}"))?,
            None => DEFAULT_CAPACITY,
        };
        Ok(Self {
            root,
            capacity,
            group,
        })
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
        let metadata = file.metadata().ok()?;
        // A stranger may have made the directory since we found none.
        if !is_own(&metadata) && self.group != Some(metadata.gid()) {
            return None;
        }
        let bytes = memory::read(&file, metadata.len()).ok()?;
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
        if self.group.is_some() {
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
        if key.number() % (room / CHECKS_PER_ROOM).max(1) < bytes.len() as u64 {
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
            if let Err(error) = fs::remove_file(stored.path)
                && error.kind() != io::ErrorKind::NotFound
            {
                return Err(error);
            }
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

struct Untrusted;

/// Whoever can write the cache can put code in images. So it must be our own, or be shared on
/// purpose: setgid, with a group that we are in. Anyone can set that bit on a directory of theirs.
fn sharing_group(root: &fs::Metadata) -> Result<Option<u32>, Untrusted> {
    let has = |bit| root.mode() & bit != 0;
    if has(libc::S_IWOTH) {
        return Err(Untrusted);
    }
    if has(libc::S_ISGID) && is_member(root.gid()) {
        return Ok(Some(root.gid()));
    }
    if !is_own(root) || (has(libc::S_IWGRP) && !is_member(root.gid())) {
        return Err(Untrusted);
    }
    Ok(None)
}

fn is_own(file: &fs::Metadata) -> bool {
    file.uid() == user_id() || file.uid() == ROOT
}

fn is_member(group: u32) -> bool {
    // SAFETY: getegid cannot fail, and getgroups writes no more than the length that it is given.
    let (primary, others) = unsafe {
        let count = libc::getgroups(0, std::ptr::null_mut()).max(0);
        let mut others = vec![0; count as usize];
        let count = libc::getgroups(count, others.as_mut_ptr()).max(0);
        others.truncate(count as usize);
        (libc::getegid(), others)
    };
    group == primary || (group != UNMAPPED_GROUP && others.contains(&group))
}

/// The entries of a shard, and what a killed writer left there.
fn list(shard: &Path) -> Vec<Stored> {
    let is_ours = |name: &str| {
        name.starts_with(".offload-link-")
            || (name.len() == 2 * size_of::<Digest>()
                && name.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    let describe = |found: fs::DirEntry| {
        if !is_ours(found.file_name().to_str()?) {
            return None;
        }
        let metadata = found.metadata().ok()?;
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
