//! `offload-link doctor`: what a link would use, and what to fix.

use super::setup::{MARKER, routes};
use super::{ToolArguments, human_size};

use crate::backend::nvidia::device::cuda::Driver;
use crate::base::error::{Error, IoContext, Result, fail, list, print};
use crate::exec::Session;
use crate::exec::cache::Store;
use crate::exec::tools::cuda::{Toolkit, version_name};
use crate::exec::tools::llvm::Llvm;
use crate::exec::tools::{ToolPaths, spirv_tool};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Arguments {
    /// A directory that `setup` wrote: link through each of its routes, and use its toolkit
    directory: Option<PathBuf>,
    #[command(flatten)]
    tools: ToolArguments,
}

fn line(topic: &str, text: impl std::fmt::Display) {
    print(format_args!("{topic:12}{text}\n"));
}

/// Returns whether the thing was found.
fn finding(topic: &str, needed_for: &str, found: Result<String>) -> bool {
    match found.map_err(Error::diagnostics) {
        Ok(text) => {
            line(topic, text);
            true
        }
        Err(problems) => {
            for problem in problems {
                line(
                    topic,
                    format_args!("missing, and needed for {needed_for}: {}", problem.message),
                );
                problem.notes.iter().for_each(|note| line("", note));
            }
            false
        }
    }
}

/// The status is 1 if no back end can link, or a route of the directory does not lead to us.
pub fn run(arguments: &Arguments) -> Result<u8> {
    let mut options = arguments.tools.options()?;
    if let Some(directory) = &arguments.directory {
        if !directory.join(MARKER).exists() {
            let name = directory.display();
            return fail(format_args!("{name} was not written by offload-link setup"));
        }
        let shadow = directory.join("cuda");
        if shadow.exists() {
            options.tools.cuda_paths.push(shadow);
        }
    }
    let session = Session::new(&options.run, options.output_path());
    print(crate::base::version());
    let has_cuda = finding(
        "nvlink",
        "NVIDIA targets",
        Toolkit::find(&options.tools).map(|toolkit| toolkit.nvlink.path.display().to_string()),
    );
    for (rank, toolkit) in Toolkit::all(&options.tools)
        .into_iter()
        .flatten()
        .enumerate()
    {
        if rank == 0 {
            finding(
                "ptxas",
                "PTX and bitcode",
                toolkit
                    .ptxas()
                    .map(|ptxas| ptxas.path.display().to_string()),
            );
        }
        line("toolkit", toolkit.describe());
        line("", list(toolkit.architectures()));
    }
    let describe = |llvm: Llvm| {
        let version = llvm
            .version
            .map(|version| format!(" {version}"))
            .unwrap_or_default();
        let engine = llvm.library.map_or(
            "llvm-lto2; with a shared libLLVM, LTO is faster".to_owned(),
            |library| library.path.display().to_string(),
        );
        format!("LLVM{version} at {}, through {engine}", llvm.bin.display())
    };
    finding(
        "LTO",
        "bitcode",
        Llvm::for_lto(&options.tools, None).map(describe),
    );
    let has_lld = finding(
        "ld.lld",
        "AMDGPU targets",
        Llvm::lld(&options.tools, None).map(|(lld, _)| lld.path.display().to_string()),
    );
    let has_spirv = finding(
        "spirv-link",
        "SPIR-V",
        spirv_tool(&options.tools, "spirv-link").map(|tool| tool.display().to_string()),
    );
    show_gpus();
    match Store::locate() {
        Ok(store) => {
            let (entries, size) = store.usage();
            line(
                "cache",
                format_args!(
                    "{}: {entries} entries, {} of {}",
                    store.root.display(),
                    human_size(size),
                    human_size(store.capacity)
                ),
            );
            let existing = store.root.ancestors().find(|directory| directory.exists());
            if existing.is_some_and(|directory| tempfile::tempfile_in(directory).is_err()) {
                line(
                    "",
                    "it cannot be written; set OFFLOAD_LINK_CACHE_DIR to a directory that can",
                );
            }
        }
        Err(reason) => line(
            "cache",
            format_args!("off: {reason}; set OFFLOAD_LINK_CACHE_DIR to a private directory"),
        ),
    }
    line("jobs", session.slots.limit());
    let mut is_well = has_cuda || has_lld || has_spirv;
    if let Some(directory) = &arguments.directory {
        is_well &= show_routes(directory, &options.tools)?;
    }
    Ok(u8::from(!is_well))
}

/// Returns whether all of them work.
fn show_routes(directory: &Path, tools: &ToolPaths) -> Result<bool> {
    let directory = std::path::absolute(directory).cannot("use", directory)?;
    let mut all_work = true;
    for (route, outcome) in routes::prove(&directory, tools) {
        let Err(problem) = outcome else {
            line(
                "route",
                format_args!("{} links through offload-link", route.name()),
            );
            continue;
        };
        line("route", &problem.message);
        problem.notes.iter().for_each(|note| line("", note));
        all_work = false;
    }
    if !all_work {
        line(
            "",
            "if offload-link or a toolchain has moved, run setup again",
        );
    }
    Ok(all_work)
}

fn show_gpus() {
    let found = Driver::open().and_then(|driver| {
        driver
            .gpus()
            .map(|gpus| (driver, gpus))
            .map_err(|failure| failure.to_string())
    });
    match found {
        Ok((driver, gpus)) => {
            line(
                "driver",
                format_args!("for {}", version_name(driver.version)),
            );
            for gpu in gpus {
                let mode = if gpu.is_exclusive {
                    ", in exclusive mode: only --validate=device loads images"
                } else {
                    ""
                };
                line(
                    "GPU",
                    format_args!(
                        "{} ({}), {}{mode}",
                        gpu.name,
                        gpu.sm,
                        human_size(gpu.memory)
                    ),
                );
            }
            if crate::exec::runtime_directory().is_none() {
                line(
                    "",
                    "links cannot share a context, and take turns; set XDG_RUNTIME_DIR to a writable directory",
                );
            }
        }
        Err(reason) => line(
            "GPU",
            format_args!("none, so images get static checks only: {reason}"),
        ),
    }
}
