//! A cache file: a checksum, then the parts.

use super::parts;
use crate::digest::{Digest, Key};

/// The checksum covers the key, so an entry under another name or version is no entry.
fn checksum(key: Digest, body: &[u8]) -> Digest {
    Key::new("entry").with(key).with(body).digest()
}

pub fn encode(key: Digest, contents: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let body = parts::join(contents);
    [&checksum(key, &body).0[..], &body].concat()
}

pub fn decode(key: Digest, file: &[u8]) -> Option<Vec<&[u8]>> {
    let (stored, body) = file.split_first_chunk()?;
    (checksum(key, body) == Digest(*stored)).then(|| parts::split(body))?
}
