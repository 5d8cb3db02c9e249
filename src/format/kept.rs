//! Bytes that a reader had to decode, and that its results borrow as if they lay in the file.

use foldhash::HashSet;
use std::sync::{LazyLock, Mutex, PoisonError};

/// Keeps `bytes` until the process ends, as the inputs are kept. Reading a file again adds nothing.
pub fn keep(bytes: Vec<u8>) -> &'static [u8] {
    static KEPT: LazyLock<Mutex<HashSet<&'static [u8]>>> = LazyLock::new(Mutex::default);
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(same) = kept.get(&bytes[..]) {
        return same;
    }
    let bytes = bytes.leak();
    kept.insert(bytes);
    bytes
}
