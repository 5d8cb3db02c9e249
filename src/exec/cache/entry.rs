//! A cache file: the parts, then a checksum.

use crate::base::digest::Digest;
use crate::base::{memory, parts};
use std::io;
use twox_hash::XxHash3_128;

type Checksum = [u8; 16];

/// It guards against damage, not forgery. It covers the key, so an entry under another name or
/// version is no entry.
fn checksum(key: Digest, contents: &[impl AsRef<[u8]>]) -> Checksum {
    let sums = contents
        .iter()
        .flat_map(|part| XxHash3_128::oneshot(part.as_ref()).to_le_bytes());
    XxHash3_128::oneshot(&key.0.into_iter().chain(sums).collect::<Vec<u8>>()).to_le_bytes()
}

pub fn encode(key: Digest, contents: &[impl AsRef<[u8]>]) -> io::Result<Vec<u8>> {
    let mut file = memory::buffer(parts::joined_size(contents) + size_of::<Checksum>())?;
    parts::write(&mut file, contents)?;
    file.extend(checksum(key, contents));
    Ok(file)
}

pub fn decode(key: Digest, file: &[u8]) -> Option<Vec<&[u8]>> {
    let (body, stored) = file.split_last_chunk()?;
    parts::split(body).filter(|contents| checksum(key, contents) == *stored)
}
