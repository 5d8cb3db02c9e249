//! `offload-link run`: runs an image on the GPU, as CTest's emulator.

mod launch;
mod slots;

use crate::backend::nvidia::device::{self, Verdict};
use crate::base::error::{Diagnostic, InputContext, IoContext, Result, fail, say};
use crate::base::target::{Sm, Target};
use crate::exec::tools::llvm::Llvm;
use crate::exec::tools::on_path;
use crate::exec::{Files, Invocation, die_with_parent};
use crate::format::cubin::Cubin;
use crate::format::{self, Format, SymbolKind, elf};
use std::borrow::Cow;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// CTest's `SKIP_RETURN_CODE`, by Automake's convention.
const SKIPPED: u8 = 77;
/// As `timeout` has it.
const TIMED_OUT: u8 = 124;
/// Marks the child that talks to the driver, which can then be stopped from outside.
const CHILD_VARIABLE: &str = "OFFLOAD_LINK_LAUNCHING";

#[derive(clap::Args)]
pub struct Arguments {
    /// The kernel to launch (default: the first argument if it names one, or else the only kernel)
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Blocks in the grid
    #[arg(long, default_value_t = 1, value_name = "N")]
    blocks: u32,
    /// Threads in a block
    #[arg(long, default_value_t = 1, value_name = "N")]
    threads: u32,
    /// Stop the program after this long, not counting its wait for the GPU
    #[arg(
        long,
        default_value_t = 300,
        value_name = "SECONDS",
        env = "OFFLOAD_LINK_RUN_TIMEOUT"
    )]
    timeout: u64,
    /// How many runs may use the GPU at once (default: from its free memory)
    #[arg(long, value_name = "N", env = "OFFLOAD_LINK_DEVICE_JOBS")]
    device_jobs: Option<std::num::NonZeroUsize>,
    /// LLVM's loader, for GPU libc programs (default: llvm-gpu-loader or nvptx-loader)
    #[arg(long, value_name = "PROGRAM", env = "OFFLOAD_LINK_LOADER")]
    loader: Option<PathBuf>,
    /// The image, then the program's arguments or the kernel's numbers
    #[arg(
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true,
        value_name = "IMAGE [ARGS]"
    )]
    command: Vec<OsString>,
}

/// The linked cubins of an image or a fat binary, the newest architecture first.
fn cubins(path: &Path) -> Result<Vec<(Sm, Cow<'static, [u8]>)>> {
    let name = path.display();
    let modules = format::read(Files::default().open(path)?.bytes)
        .in_file(&name)?
        .modules;
    let (mut cubins, mut has_other_image) = (Vec::new(), false);
    for build in modules.iter().flat_map(|module| &module.builds) {
        let bytes = build.payload.bytes().in_file(&name)?;
        match (build.format, build.built_for().in_file(&name)?) {
            (Format::Cubin, Some(Target::Nvptx(sm))) if elf::is_linked(&bytes) => {
                elf::Elf::parse_complete(&bytes).in_file(&name)?;
                cubins.push((sm, bytes));
            }
            (format, _) => has_other_image |= format == Format::Spirv || elf::is_linked(&bytes),
        }
    }
    cubins.sort_by_key(|(sm, _)| std::cmp::Reverse(*sm));
    if cubins.is_empty() && !has_other_image {
        fail(format_args!("{name} is not a linked device image"))
    } else {
        Ok(cubins)
    }
}

/// `words` is the whole command line, for the child.
pub fn run(arguments: &Arguments, words: &[OsString]) -> Result<u8> {
    let (path, rest) = (Path::new(&arguments.command[0]), &arguments.command[1..]);
    let cubins = cubins(path)?;
    if let Some((sm, image)) = std::env::var(CHILD_VARIABLE)
        .ok()
        .and_then(|chosen| cubins.iter().find(|(sm, _)| sm.to_string() == chosen))
    {
        return launch::launch(*sm, image, arguments, rest);
    }
    let mut reason = if cubins.is_empty() {
        "only NVIDIA images can be run"
    } else {
        "there is no GPU"
    }
    .to_owned();
    for (sm, image) in cubins.iter().filter(|_| device::may_be_present()) {
        match device::Client::new(*sm, true, None).ask(b"") {
            Verdict::Loads { free_memory, .. } => {
                let mut command = program(path, image, arguments, words)?.command();
                command.env(CHILD_VARIABLE, sm.to_string());
                let _slot = slots::acquire(
                    arguments
                        .device_jobs
                        .map_or_else(|| slots::affordable(free_memory), usize::from),
                )?;
                return supervise(command, path, Duration::from_secs(arguments.timeout));
            }
            Verdict::Unavailable(why) | Verdict::Faulty { reason: why, .. } => reason = why,
        }
    }
    say(format_args!(
        "offload-link: skipping {}: {reason}",
        path.display()
    ));
    Ok(SKIPPED)
}

/// LLVM's loader for a GPU libc program, which needs its RPC server; otherwise ourselves.
fn program(
    path: &Path,
    image: &[u8],
    arguments: &Arguments,
    words: &[OsString],
) -> Result<Invocation> {
    let graph = Cubin::parse(image)
        .and_then(|cubin| cubin.graph())
        .in_file(path.display())?;
    let has_kernel = |name: &&str| {
        graph
            .defined(SymbolKind::Kernel)
            .any(|kernel| kernel.name == name.as_bytes())
    };
    if arguments.kernel.is_some() || !["_begin", "_start", "_end"].iter().all(has_kernel) {
        return Ok(Invocation {
            alias: Some("offload-link"),
            ..Invocation::new("run", Path::new("/proc/self/exe"))
        }
        .args(words));
    }
    let tools = super::ambient_options()?.tools;
    let usual = || {
        ["llvm-gpu-loader", "nvptx-loader"]
            .into_iter()
            .find_map(|name| on_path(name).or_else(|| Llvm::program(&tools, name)))
    };
    let Some(loader) = arguments.loader.as_ref().map_or_else(usual, on_path) else {
        let problem = Diagnostic::new(format_args!(
            "{} is a GPU libc program, and LLVM's loader cannot be found",
            path.display()
        ));
        return problem
            .note("name llvm-gpu-loader with --loader or OFFLOAD_LINK_LOADER")
            .fail();
    };
    let grid = [
        format!("--blocks={}", arguments.blocks),
        format!("--threads={}", arguments.threads),
    ];
    Ok(Invocation::new("loader", &loader)
        .args(grid)
        .args(&arguments.command))
}

fn supervise(mut command: std::process::Command, image: &Path, limit: Duration) -> Result<u8> {
    die_with_parent(&mut command);
    let (mut child, start) = (
        command
            .spawn()
            .cannot("run", command.get_program().as_ref())?,
        Instant::now(),
    );
    while start.elapsed() < limit {
        if let Some(status) = child.try_wait().cannot("wait for", image)? {
            return Ok(status
                .code()
                .unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
                as u8);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    child
        .kill()
        .and_then(|()| child.wait())
        .cannot("stop", image)?;
    say(format_args!(
        "offload-link: error: {} did not finish within {} seconds",
        image.display(),
        limit.as_secs()
    ));
    Ok(TIMED_OUT)
}
