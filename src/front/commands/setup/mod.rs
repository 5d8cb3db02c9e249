//! `offload-link setup`: a directory through which clang, nvcc and CMake find us.

mod shadow;

use super::ToolArguments;
use crate::backend::nvidia::device;
use crate::backend::nvidia::device::cuda::Driver;
use crate::base::error::{Diagnostic, IoContext, Result, print};
use crate::base::target::Sm;
use crate::exec::tools::cuda::Toolkit;
use crate::exec::tools::llvm::Llvm;
use crate::exec::{output, shell_quote};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Marks a directory as ours to rewrite.
const MARKER: &str = ".offload-link";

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
    Some(
        device::may_be_present()
            .then(Driver::open)?
            .ok()?
            .gpus()
            .ok()?
            .first()?
            .sm,
    )
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (directory, options) = (&arguments.directory, arguments.tools.options()?);
    if directory
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some())
        && !directory.join(MARKER).exists()
    {
        return Diagnostic::new(format_args!("{} holds other files", directory.display()))
            .note("give setup a directory of its own")
            .fail();
    }
    let tree = Tree(std::path::absolute(directory).cannot("use", directory)?);
    if tree
        .0
        .as_os_str()
        .as_bytes()
        .iter()
        .any(|byte| b":;\n".contains(byte))
    {
        let problem = Diagnostic::new(format_args!(
            "{} has a colon, a semicolon or a line break in it",
            tree.0.display()
        ));
        return problem
            .note("COMPILER_PATH and CMake cannot hold such a path")
            .fail();
    }
    let (toolkit, clang) = (
        Toolkit::all(&options.tools)?.next(),
        Llvm::clang(&options.tools),
    );
    let ourselves = std::env::current_exe().cannot("find", Path::new("offload-link"))?;
    tree.write(
        MARKER,
        b"Written by `offload-link setup`, which may rewrite everything here.\n",
    )?;
    NAMES
        .iter()
        .try_for_each(|name| tree.link(name, &ourselves))?;
    FILES
        .iter()
        .try_for_each(|(name, contents)| tree.write(name, contents.as_bytes()))?;
    let bin = shell_quote(tree.0.join("bin").as_os_str());
    let purpose = "# Source this to make clang link GPU code with offload-link.";
    tree.write(
        "env.sh",
        format!("{purpose}\nexport COMPILER_PATH={bin}\"${{COMPILER_PATH:+:$COMPILER_PATH}}\"\n")
            .as_bytes(),
    )?;
    let arch = arguments
        .arch
        .or_else(local_gpu)
        .unwrap_or(Sm::plain(80))
        .to_string();
    let clang = clang.unwrap_or("clang".into());
    let mut found = b"# What `offload-link setup` found.\n".to_vec();
    found.extend(cmake_set("CLANG", &[clang]));
    found.extend(cmake_set("DEFAULT_SM", &[arch]));
    if let Some(toolkit) = &toolkit {
        found.extend(cmake_set("CUDA_ROOT", &[&toolkit.root]));
        let versioned = shadow::versioned_libraries(toolkit);
        found.extend(cmake_set("VERSIONED_LIBRARIES", &versioned));
    }
    tree.write("cmake/found.cmake", &found)?;
    match &toolkit {
        Some(toolkit) => shadow::write(&tree, toolkit, &ourselves)?,
        None => Diagnostic::new("no CUDA toolkit was found, so nvcc is not set up")
            .note("run setup again with --cuda-path")
            .warn(),
    }
    let path = |name: &str| shell_quote(tree.0.join(name).as_os_str());
    print(format_args!(
        "clang:  --config={}, or . {}\n",
        path("clang.cfg"),
        path("env.sh")
    ));
    toolkit
        .iter()
        .for_each(|_| print(format_args!("nvcc:   {}\n", path("cuda/bin/nvcc"))));
    print(format_args!(
        "CMake:  --toolchain {}, or amdgcn.cmake, cuda.cmake or cuda-host-link.cmake there\n",
        path("nvptx64.cmake")
    ));
    Ok(())
}
