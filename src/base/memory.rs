//! Large buffers. Touching one a page fault at a time takes longer than unpacking into it.

use std::collections::TryReserveError;
use std::fs::File;
use std::io::{self, Read};

const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// Below this, the faults cost no more than the call that would spare them.
const LEAST_PREPARED: usize = 4 * PAGE;
/// A damaged input can claim any size.
const MOST_PREPARED: usize = 64 << 20;

/// Gives advice about the whole pages of a range. A refusal costs only time.
fn advise(start: *const u8, length: usize, advice: libc::c_int) {
    let skipped = start.align_offset(PAGE);
    if length >= LEAST_PREPARED {
        // SAFETY: no advice given in this file changes what memory holds.
        unsafe {
            libc::madvise(
                start.wrapping_add(skipped) as _,
                (length - skipped) / PAGE * PAGE,
                advice,
            )
        };
    }
}

/// `write` is three times slower from the pages of a mapping that were never touched.
pub fn prepare_to_read(bytes: &[u8]) {
    advise(bytes.as_ptr(), bytes.len(), libc::MADV_POPULATE_READ);
}

/// An empty vector whose capacity is about to be filled.
pub fn buffer(capacity: usize) -> Result<Vec<u8>, TryReserveError> {
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(capacity)?;
    if capacity >= HUGE_PAGE {
        advise(buffer.as_ptr(), capacity, libc::MADV_HUGEPAGE);
    }
    advise(
        buffer.as_ptr(),
        capacity.min(MOST_PREPARED),
        libc::MADV_POPULATE_WRITE,
    );
    Ok(buffer)
}

pub fn copy(bytes: &[u8]) -> Result<Vec<u8>, TryReserveError> {
    let mut copy = buffer(bytes.len())?;
    copy.extend_from_slice(bytes);
    Ok(copy)
}

/// For what is in memory already, and so has no claimed size to distrust.
pub fn join(parts: &[&[u8]]) -> Vec<u8> {
    let mut joined = buffer(parts.iter().map(|part| part.len()).sum()).unwrap_or_default();
    parts.iter().for_each(|part| joined.extend_from_slice(part));
    joined
}

/// The rest of a file that is expected to have `size` bytes.
pub fn read(file: &File, size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = buffer(size as usize)?;
    // `File`'s own method would ask for the size again.
    file.take(u64::MAX).read_to_end(&mut bytes).map(|_| bytes)
}
