//! `offload-link run`: runs an image on the GPU, as CTest's emulator.

mod call;
mod cuda;
mod opencl;
mod slots;

use crate::backend::Refusal;
use crate::backend::nvidia::device;
use crate::base::error::{Diagnostic, InputContext, IoContext, Result, fail, say};
use crate::base::target::Target;
use crate::exec::tools::llvm::Llvm;
use crate::exec::tools::on_path;
use crate::exec::{Files, Invocation, die_with_parent};
use crate::format::cubin::Cubin;
use crate::format::{self, Format, SymbolKind, elf};
use std::borrow::Cow;
use std::cmp::Reverse;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

/// CTest's `SKIP_RETURN_CODE`, by Automake's convention.
const SKIPPED: u8 = 77;
/// As `timeout` has it.
const TIMED_OUT: u8 = 124;
/// Names the target to the child that talks to the driver, which can then be stopped from outside.
const CHILD_VARIABLE: &str = "OFFLOAD_LINK_LAUNCHING";
const VISIBLE_GPUS: &str = "CUDA_VISIBLE_DEVICES";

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

impl Arguments {
    fn image(&self) -> &Path {
        Path::new(&self.command[0])
    }
}

/// The finished images in a file, the newest architecture first.
fn images(path: &Path) -> Result<Vec<(Target, Cow<'static, [u8]>)>> {
    let name = path.display();
    let contents = format::read(Files::default().open(path)?.bytes).in_file(&name)?;
    let mut images = Vec::new();
    for build in contents.modules.iter().flat_map(|module| &module.builds) {
        let bytes = build.payload.bytes().in_file(&name)?;
        if elf::is_linked(&bytes) {
            elf::Elf::parse_complete(&bytes).in_file(&name)?;
        } else if build.format != Format::Spirv {
            continue;
        }
        let Some(target) = build.built_for().in_file(&name)? else {
            return fail(format_args!("{name} is for an unknown processor"));
        };
        images.push((target, bytes));
    }
    if images.is_empty() {
        return fail(format_args!("{name} is not a linked device image"));
    }
    // SPIR-V comes last, as a device may be a CPU.
    images.sort_by_key(|(target, _)| (target.vendor(), Reverse(target.clone())));
    Ok(images)
}

fn skip(arguments: &Arguments, reason: &str) -> u8 {
    let name = arguments.image().display();
    say(format_args!("offload-link: skipping {name}: {reason}"));
    SKIPPED
}

/// `words` is the whole command line, for the child.
pub fn run(arguments: &Arguments, words: &[OsString]) -> Result<u8> {
    let images = images(arguments.image())?;
    let chosen = std::env::var(CHILD_VARIABLE).unwrap_or_default();
    match images
        .iter()
        .find(|(target, _)| target.to_string() == chosen)
    {
        Some((Target::Nvptx(sm), image)) => return cuda::launch(*sm, image, arguments),
        Some((Target::Spirv, image)) => return opencl::launch(image, arguments),
        _ => {}
    }
    let mut reason = "AMDGPU images cannot be run".to_owned();
    for (target, image) in &images {
        let (mut command, free_memory) = match target {
            Target::Amdgpu(_) => continue,
            Target::Spirv => (ourselves(words), None),
            Target::Nvptx(_) if !device::may_be_present() => {
                reason = "there is no GPU".to_owned();
                continue;
            }
            Target::Nvptx(sm) => match device::Client::new(*sm, true, None).ask(b"") {
                Ok(gpu) => (
                    program(image, arguments, words, gpu.position)?,
                    gpu.free_memory,
                ),
                Err(Refusal::Unavailable(why) | Refusal::Faulty { reason: why, .. }) => {
                    reason = why;
                    continue;
                }
            },
        };
        command.env(CHILD_VARIABLE, target.to_string());
        let jobs = arguments.device_jobs.map(usize::from);
        let _slot = slots::acquire(jobs.unwrap_or(slots::affordable(free_memory)))?;
        return supervise(
            command,
            arguments.image(),
            Duration::from_secs(arguments.timeout),
        );
    }
    Ok(skip(arguments, &reason))
}

fn ourselves(words: &[OsString]) -> Command {
    let mut invocation = Invocation::new("run", Path::new("/proc/self/exe"));
    invocation.alias = Some("offload-link");
    invocation.args(words).command()
}

/// The value of `CUDA_VISIBLE_DEVICES` that leaves one of the GPUs that are visible now.
fn only_gpu(position: usize) -> String {
    let visible = std::env::var(VISIBLE_GPUS).unwrap_or_default();
    match visible.split(',').nth(position) {
        Some(name) if !name.is_empty() => name.to_owned(),
        _ => position.to_string(),
    }
}

/// LLVM's loader for a GPU libc program, which needs its RPC server; otherwise ourselves.
fn program(image: &[u8], arguments: &Arguments, words: &[OsString], gpu: usize) -> Result<Command> {
    let path = arguments.image();
    let graph = Cubin::parse(image)
        .and_then(|cubin| cubin.graph())
        .in_file(path.display())?;
    let has_kernel = |name: &&str| {
        graph
            .defined(SymbolKind::Kernel)
            .any(|kernel| kernel.name == name.as_bytes())
    };
    if arguments.kernel.is_some() || !["_begin", "_start", "_end"].iter().all(has_kernel) {
        return Ok(ourselves(words));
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
    let invocation = Invocation::new("loader", &loader).args(grid);
    let mut command = invocation.args(&arguments.command).command();
    // The loader takes the first GPU that it sees.
    command.env(VISIBLE_GPUS, only_gpu(gpu));
    Ok(command)
}

fn supervise(mut command: Command, image: &Path, limit: Duration) -> Result<u8> {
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
