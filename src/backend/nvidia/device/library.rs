//! Finds the CUDA driver's library, and starts it.

use crate::exec::tools::system_libraries;
use crate::exec::variable;
use libloading::Library;
use std::path::PathBuf;
use std::sync::LazyLock;

const NAME: &str = "libcuda.so.1";
/// What `cuInit` returns in the library that toolkits have for linking against.
const STUB_LIBRARY: i32 = 34;

/// The driver, and what its `cuInit` returned.
pub static DRIVER: LazyLock<Result<(Library, i32), String>> = LazyLock::new(open);

/// The drivers that the environment puts before the system's.
pub fn own_drivers() -> Vec<PathBuf> {
    let directories = variable("LD_LIBRARY_PATH").unwrap_or_default();
    let paths = std::env::split_paths(&directories).map(|directory| directory.join(NAME));
    paths.filter(|path| path.exists()).collect()
}

/// Builds often have a stubs directory in `LD_LIBRARY_PATH`, so the search goes on past a stub.
fn open() -> Result<(Library, i32), String> {
    let usual = [PathBuf::from(NAME)].into_iter();
    let others = own_drivers().into_iter();
    let mut reason = format!("the CUDA driver ({NAME}) is not installed");
    for path in usual.chain(others).chain(system_libraries(NAME.as_bytes())) {
        match start(path) {
            Some((_, STUB_LIBRARY)) => reason = format!("the only {NAME} is a toolkit's stub"),
            Some(driver) => return Ok(driver),
            None => {}
        }
    }
    Err(reason)
}

fn start(path: PathBuf) -> Option<(Library, i32)> {
    // SAFETY: this is the user's driver, and the signature is that of cuda.h.
    unsafe {
        let library = Library::new(path).ok()?;
        let status = library
            .get::<unsafe extern "C" fn(u32) -> i32>("cuInit")
            .ok()?(0);
        Some((library, status))
    }
}
