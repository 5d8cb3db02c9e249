//! `offload-link setup`: a directory through which clang, nvcc and CMake find us.

pub mod routes;
mod shadow;

use super::ToolArguments;
use crate::backend::nvidia::device;
use crate::backend::nvidia::device::cuda::Driver;
use crate::base::error::{Diagnostic, IoContext, Result, list, print};
use crate::base::target::Sm;
use crate::exec::tools::cuda::Toolkit;
use crate::exec::tools::llvm::Llvm;
use crate::exec::{output, shell_quote};
use routes::Route;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Marks a directory as ours to rewrite.
pub const MARKER: &str = ".offload-link";

/// The names under which callers look for a linker.
const NAMES: [&str; 16] = [
    "bin/offload-link",
    "bin/clang-nvlink-wrapper",
    "bin/clang-linker-wrapper",
    "bin/nvlink",
    "bin/nvptx64-nvidia-cuda-clang-nvlink-wrapper",
    "bin/nvptx64-nvidia-cuda-nvlink",
    "bin/ld.lld",
    "bin/lld",
    "bin/amdgcn-amd-amdhsa-ld.lld",
    "bin/ld.offload-link",
    "bin/spirv-link",
    // Apart from the others, so that only those who ask for it get another host linker.
    "host/ld",
    "host/ld.bfd",
    "host/ld.gold",
    "host/ld.lld",
    "host/ld.mold",
];

macro_rules! embedded {
    ($($path:literal),*) => { &[$(($path, include_str!(concat!("files/", $path)))),*] };
}

const FILES: &[(&str, &str)] = embedded!(
    "clang.cfg",
    "nvptx64.cmake",
    "amdgcn.cmake",
    "hip.cmake",
    "cuda.cmake",
    "cuda-host-link.cmake",
    "cmake/gpu-triple.cmake",
    "cmake/cuda-compiler.cmake",
    "cmake/cuda-clang-rules.cmake",
    "cmake/fatbinary",
    "cmake/host-link.cmake",
    "cmake/targets.cmake",
    "wrappers/launch",
    "wrappers/device-link/nvcc",
    "wrappers/host-link/nvcc",
    "example/CMakeLists.txt",
    "example/kernels.c",
    "example/gcd.c",
    "example/unused.cpp"
);

#[derive(clap::Args)]
pub struct Arguments {
    /// A new or empty directory, or one that `setup` wrote before
    directory: PathBuf,
    /// The default architecture in nvptx64.cmake (default: this machine's GPU, or sm_80)
    #[arg(long, value_name = "NAME", value_parser = parse_sm)]
    arch: Option<Sm>,
    #[command(flatten)]
    tools: ToolArguments,
}

fn parse_sm(name: &str) -> Result<Sm, &'static str> {
    Sm::parse(name).ok_or("expected a name such as sm_90")
}

struct Tree(PathBuf);

impl Tree {
    /// Returns the path, with its directory made.
    fn place(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.0.join(name);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .cannot("create", &path)
            .map(|()| path)
    }

    fn write(&self, name: &str, contents: &[u8]) -> Result<()> {
        let path = self.place(name)?;
        let mode = if contents.starts_with(b"#!") {
            output::EXECUTABLE
        } else {
            output::PLAIN
        };
        // An unchanged file keeps its time, so that CMake does not configure again.
        if fs::read(&path).is_ok_and(|old| old == contents) {
            Ok(())
        } else {
            output::write(&path, mode, contents)
        }
    }

    fn link(&self, name: impl AsRef<Path>, original: &Path) -> Result<()> {
        let path = self.place(name)?;
        let _ = fs::remove_file(&path);
        std::os::unix::fs::symlink(original, &path).cannot("create", &path)
    }
}

/// A bracket argument, in which CMake interprets nothing.
fn cmake_string(text: &[u8]) -> Vec<u8> {
    let equals = "=".repeat(1 + text.iter().filter(|byte| **byte == b'=').count());
    [
        format!("[{equals}[").as_bytes(),
        text,
        format!("]{equals}]").as_bytes(),
    ]
    .concat()
}

fn cmake_set(name: &str, values: &[impl AsRef<OsStr>]) -> Vec<u8> {
    let mut line = format!("set(OFFLOAD_LINK_{name}").into_bytes();
    for value in values {
        line.push(b' ');
        line.extend(cmake_string(value.as_ref().as_bytes()));
    }
    line.extend(b")\n");
    line
}

fn local_gpu() -> Option<Sm> {
    if !device::may_be_present() {
        return None;
    }
    Some(Driver::open().ok()?.gpus().ok()?.first()?.sm)
}

/// The path ends up in `PATH`, in CMake's lists, in makefiles and in nvcc's shell commands.
fn check_name(directory: &Path) -> Result<()> {
    const UNUSABLE: &str = r##""#$:;[\]`|"##;
    let refuse = |problem: String| {
        Diagnostic::new(format_args!("{} {problem}", directory.display()))
            .note("nvcc, CMake or make cannot take such a path; choose another directory")
            .fail()
    };
    let Some(name) = directory.to_str() else {
        return refuse("is not valid UTF-8".into());
    };
    match name
        .chars()
        .find(|letter| letter.is_control() || UNUSABLE.contains(*letter))
    {
        Some(letter) => refuse(format!("has {letter:?} in it")),
        None => Ok(()),
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (directory, tools) = (&arguments.directory, arguments.tools.options()?.tools);
    let has_files = directory
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some());
    if has_files && !directory.join(MARKER).exists() {
        return Diagnostic::new(format_args!("{} holds other files", directory.display()))
            .note("give setup a directory of its own")
            .fail();
    }
    let tree = Tree(std::path::absolute(directory).cannot("use", directory)?);
    check_name(&tree.0)?;
    let toolkit = Toolkit::all(&tools)?.next();
    let ourselves = std::env::current_exe().cannot("find", Path::new("offload-link"))?;
    write_own_files(&tree, &ourselves)?;
    let arch = arguments.arch.or_else(local_gpu).unwrap_or(Sm::plain(80));
    let clang = Llvm::clang(&tools).unwrap_or("clang".into());
    tree.write(
        "cmake/found.cmake",
        &findings(&clang, arch, toolkit.as_ref()),
    )?;
    match &toolkit {
        Some(toolkit) => shadow::write(&tree, toolkit, &ourselves)?,
        None => Diagnostic::new("no CUDA toolkit was found, so nvcc is not set up")
            .note("run setup again with --cuda-path")
            .warn(),
    }
    let mut working = Vec::new();
    for (route, outcome) in routes::prove(&tree.0, &tools) {
        match outcome {
            Ok(()) => working.push(route),
            Err(problem) => problem.warn(),
        }
    }
    show_usage(&tree, &working);
    Ok(())
}

/// Those that are the same whatever toolchains there are.
fn write_own_files(tree: &Tree, ourselves: &Path) -> Result<()> {
    let notice = b"Written by `offload-link setup`, which may rewrite everything here.\n";
    tree.write(MARKER, notice)?;
    for name in NAMES {
        tree.link(name, ourselves)?;
    }
    for (name, contents) in FILES {
        tree.write(name, contents.as_bytes())?;
    }
    let bin = shell_quote(tree.0.join("bin").as_os_str());
    let script = format!(
        "# Source this to make clang link GPU code with offload-link.\n\
         export COMPILER_PATH={bin}\"${{COMPILER_PATH:+:$COMPILER_PATH}}\"\n"
    );
    tree.write("env.sh", script.as_bytes())
}

fn findings(clang: &Path, arch: Sm, toolkit: Option<&Toolkit>) -> Vec<u8> {
    let mut found = b"# What `offload-link setup` found.\n".to_vec();
    found.extend(cmake_set("CLANG", &[clang]));
    found.extend(cmake_set("DEFAULT_SM", &[arch.to_string()]));
    if let Some(toolkit) = toolkit {
        found.extend(cmake_set("CUDA_ROOT", &[&toolkit.root]));
        let versioned = shadow::versioned_libraries(toolkit);
        found.extend(cmake_set("VERSIONED_LIBRARIES", &versioned));
    }
    found
}

fn show_usage(tree: &Tree, working: &[Route]) {
    let path = |name: &str| shell_quote(tree.0.join(name).as_os_str());
    let (config, script) = (path("clang.cfg"), path("env.sh"));
    print(format_args!("clang:  --config={config}, or . {script}\n"));
    if working.contains(&Route::Nvcc) {
        print(format_args!("nvcc:   {}\n", path("cuda/bin/nvcc")));
    }
    print(format_args!(
        "CMake:  --toolchain {}, or another .cmake file there\n",
        path("nvptx64.cmake")
    ));
    if !working.is_empty() {
        let names = working.iter().map(|route| route.name());
        print(format_args!("proved: {}\n", list(names)));
    }
}
