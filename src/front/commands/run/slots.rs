//! Bounds how many of a user's runs are on the GPU. A slot is a lock on a file, so a run that dies frees it.

use crate::backend::nvidia::device;
use crate::base::error::{IoContext, Result};
use std::fs::File;
use std::time::Duration;

/// A context takes half a gigabyte, and a test's heap and stacks more.
const MEMORY_PER_RUN: u64 = 2 << 30;
/// The driver makes contexts one at a time, so more runs would only wait there.
const MAX_SLOTS: u64 = 8;

pub fn affordable(free_memory: Option<u64>) -> usize {
    let count = free_memory.map_or(MAX_SLOTS, |free| free / MEMORY_PER_RUN);
    count.clamp(1, MAX_SLOTS) as usize
}

pub fn acquire(count: usize) -> Result<File> {
    let Some(directory) = crate::exec::runtime_directory() else {
        // Without a directory to share there is one slot: our own executable.
        let ourselves = "/proc/self/exe".as_ref();
        return File::open(ourselves)
            .and_then(|file| file.lock().map(|()| file))
            .cannot("lock", ourselves);
    };
    let gpus = device::view().digest().number();
    let open = |slot| {
        File::options()
            .append(true)
            .create(true)
            .open(directory.join(format!("slot-{gpus:x}-{slot}")))
    };
    let mut slots = (0..count)
        .map(open)
        .collect::<std::io::Result<Vec<File>>>()
        .cannot("create a lock in", &directory)?;
    loop {
        if let Some(free) = slots.iter().position(|slot| slot.try_lock().is_ok()) {
            return Ok(slots.swap_remove(free));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
