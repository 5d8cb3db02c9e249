//! Large buffers. Filling one a page fault at a time takes longer than unpacking into it.

use std::collections::TryReserveError;
use std::fs::File;
use std::io::{self, Read};

const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// Below this, the faults cost no more than the call that would spare them.
const LEAST_PREPARED: usize = 4 * PAGE;
/// A damaged input can claim any size.
const MOST_PREPARED: usize = 64 << 20;

/// An empty vector whose capacity is about to be filled.
pub fn buffer(capacity: usize) -> Result<Vec<u8>, TryReserveError> {
    let mut buffer: Vec<u8> = Vec::new();
    buffer.try_reserve_exact(capacity)?;
    let skipped = buffer.as_ptr().align_offset(PAGE);
    let mut advise = |advice, length: usize| {
        let pages = &mut buffer.spare_capacity_mut()[skipped..length];
        // SAFETY: the range is ours, and no advice given here changes its contents. A refusal costs only time.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len() / PAGE * PAGE, advice) };
    };
    if capacity >= HUGE_PAGE {
        advise(libc::MADV_HUGEPAGE, capacity);
    }
    if capacity >= LEAST_PREPARED {
        advise(libc::MADV_POPULATE_WRITE, capacity.min(MOST_PREPARED));
    }
    Ok(buffer)
}

pub fn copy(bytes: &[u8]) -> Result<Vec<u8>, TryReserveError> {
    let mut copy = buffer(bytes.len())?;
    copy.extend_from_slice(bytes);
    Ok(copy)
}

/// The rest of a file that is expected to have `size` bytes.
pub fn read(file: &File, size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = buffer(size as usize)?;
    // `File`'s own method would ask for the size again.
    file.take(u64::MAX).read_to_end(&mut bytes).map(|_| bytes)
}
