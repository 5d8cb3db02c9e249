//! Carries `-B` across clang's offloading driver, and has it link its architectures at once.
//!
//! For OpenMP and CUDA, clang runs `clang-linker-wrapper`, which runs a second clang without the
//! first one's `-B`. Standing under that name, we set `COMPILER_PATH` and pass on to the real one.

use crate::base::error::{Diagnostic, IoContext, Result};
use crate::exec::tools::ToolPaths;
use crate::exec::tools::llvm::Llvm;
use crate::exec::{Invocation, cores, die_with_parent};
use crate::front::cli::CommandLine;
use jobserver::Client;
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

pub const LINKER_WRAPPER: &str = "clang-linker-wrapper";

/// Gives the exit status.
pub fn pass_to_linker_wrapper(program: &Path, arguments: &[OsString]) -> Result<u8> {
    // SAFETY: no descriptor of ours exists yet, and the library checks that these are pipes.
    let jobserver = unsafe { Client::from_env_ext(true) }.client.ok();
    let Some(real) = Llvm::program(&ToolPaths::default(), LINKER_WRAPPER) else {
        let problem = format!("cannot find LLVM's {LINKER_WRAPPER} beside clang");
        return Diagnostic::new(problem).fail();
    };
    let mut command = Invocation::new(LINKER_WRAPPER, &real).command();
    set_environment(&mut command, program, arguments);
    let architectures = BTreeSet::from_iter(values_of("--should-extract=", arguments)).len();
    if architectures < 2 || values_of("--wrapper-jobs=", arguments).next().is_some() {
        return Err(command.args(arguments).exec()).cannot("run", &real);
    }

    // Each link counts on one token of its own, which is held for it here. It asks for the others.
    let jobs = CommandLine::new(program, &[])?
        .parse()?
        .run
        .jobs
        .unwrap_or_else(cores);
    let (mut links, mut tokens) = (architectures.min(jobs), Vec::new());
    let jobserver = match jobserver {
        Some(jobserver) => {
            let spare = std::iter::from_fn(|| jobserver.try_acquire().ok()?);
            tokens.extend(spare.take(links - 1));
            links = 1 + tokens.len();
            jobserver
        }
        None => Client::new(jobs - links).cannot("run", &real)?,
    };
    jobserver.configure(&mut command);
    die_with_parent(&mut command);
    command.arg(format!("--wrapper-jobs={links}"));
    let status = command.args(arguments).status().cannot("run", &real)?;
    Ok(status.code().map_or(1, |code| code as u8))
}

fn values_of<'a>(option: &'a str, arguments: &'a [OsString]) -> impl Iterator<Item = &'a OsStr> {
    let words = arguments.iter().map(|word| word.as_bytes());
    words.filter_map(|word| word.strip_prefix(option.as_bytes()).map(OsStr::from_bytes))
}

fn set_environment(command: &mut Command, program: &Path, arguments: &[OsString]) {
    let program = std::path::absolute(program).ok();
    let own = program
        .as_deref()
        .and_then(Path::parent)
        .map(Path::to_owned);
    let earlier = crate::exec::variable("COMPILER_PATH");
    let earlier = earlier.iter().flat_map(std::env::split_paths);
    if let Ok(paths) = std::env::join_paths(own.into_iter().chain(earlier)) {
        command.env("COMPILER_PATH", paths);
    }
    // The second clang is not always told where the toolkit is, either.
    if let Some(root) = values_of("--cuda-path=", arguments).next() {
        command.env("CUDA_PATH", root);
    }
}
