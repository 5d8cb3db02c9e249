//! Carries `-B` across clang's offloading driver.
//!
//! For OpenMP and CUDA, clang runs `clang-linker-wrapper`, which runs a second clang without the
//! first one's `-B`. Standing under that name, we set `COMPILER_PATH` and pass on to the real one.

use crate::base::error::{Diagnostic, Error};
use crate::exec::Invocation;
use crate::exec::tools::ToolPaths;
use crate::exec::tools::llvm::Llvm;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;

pub const LINKER_WRAPPER: &str = "clang-linker-wrapper";

/// Returns only if that fails.
pub fn pass_to_linker_wrapper(program: &Path, arguments: &[OsString]) -> Error {
    let Some(real) = Llvm::program(&ToolPaths::default(), LINKER_WRAPPER) else {
        return Diagnostic::new(format_args!(
            "cannot find LLVM's {LINKER_WRAPPER} beside clang"
        ))
        .into();
    };
    let mut command = Invocation::new(LINKER_WRAPPER, &real)
        .args(arguments)
        .command();
    let own = std::path::absolute(program)
        .ok()
        .and_then(|program| Some(program.parent()?.to_owned()));
    let earlier: Vec<_> = crate::exec::variable("COMPILER_PATH")
        .iter()
        .flat_map(std::env::split_paths)
        .collect();
    command.envs(
        std::env::join_paths(own.into_iter().chain(earlier))
            .ok()
            .map(|paths| ("COMPILER_PATH", paths)),
    );
    // The second clang is not always told where the toolkit is, either.
    let toolkit = arguments
        .iter()
        .find_map(|word| word.as_bytes().strip_prefix(b"--cuda-path="));
    command.envs(toolkit.map(|root| ("CUDA_PATH", OsStr::from_bytes(root))));
    Error::Io {
        action: "run",
        path: real,
        source: command.exec(),
    }
}
