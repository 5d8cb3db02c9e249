//! `offload-link doctor`: what a link would use, and what to fix.

use super::human_size;
use crate::backend::nvidia::device::cuda::Driver;
use crate::base::error::{Error, Result, list, print};
use crate::exec::Session;
use crate::exec::cache::Store;
use crate::exec::tools::cuda::{Toolkit, version_name};
use crate::exec::tools::llvm::Llvm;
use crate::exec::tools::spirv_tool;
use crate::link::options::Options;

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

/// The status is 1 if no back end can link.
pub fn run(options: &Options) -> Result<u8> {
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
    Ok(u8::from(!(has_cuda || has_lld || has_spirv)))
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
