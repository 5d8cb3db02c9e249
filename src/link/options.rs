//! What a command line asks for.

use crate::base::target::{Target, Vendor};
use crate::exec::cache::CacheMode;
use crate::exec::tools::ToolPaths;
use crate::load::InputSpec;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub inputs: Vec<InputSpec>,
    pub library_dirs: Vec<PathBuf>,
    pub response_files: Vec<PathBuf>,
    pub output: Option<PathBuf>,
    /// Symbols to extract and keep.
    pub roots: Vec<Vec<u8>>,
    pub relocatable: bool,
    pub allow_multiple_definition: bool,
    pub allow_undefined: bool,
    pub debug: bool,
    pub validation: Validation,
    pub targets: TargetOptions,
    pub lto: LtoOptions,
    pub nvcc: NvccOptions,
    pub tools: ToolPaths,
    pub forwarded: Forwarded,
    pub run: RunOptions,
    pub reports: ReportOptions,
    pub query: Option<Query>,
    /// The command line without its reports, for `--reproduce`.
    pub replay: Vec<Word>,
}

impl Options {
    /// Whether the link gives machine code, relocatable or not, rather than a step on the way to it.
    pub fn makes_image(&self) -> bool {
        self.lto.emit.is_none() && !self.nvcc.emits_ptx && !self.targets.is_virtual
    }

    /// Whether a GPU could load the result.
    pub fn makes_finished_image(&self) -> bool {
        self.makes_image() && !self.relocatable
    }

    pub fn output_path(&self) -> &Path {
        self.output.as_deref().unwrap_or(Path::new("a.out"))
    }
}

#[derive(Clone, Debug)]
pub enum Word {
    Text(OsString),
    Path(PathBuf),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    Help,
    Version,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Validation {
    /// Static checks, and loading where a GPU can run the image
    #[default]
    Auto,
    /// Static checks and loading; fail without a suitable GPU
    Device,
    /// Static checks only
    Static,
    /// No checks
    None,
}

#[derive(Clone, Debug, Default)]
pub struct TargetOptions {
    /// From `--offload-arch`.
    pub several: Vec<Target>,
    /// From `-arch`.
    pub single: Option<Target>,
    /// `-arch` named a `compute_` architecture, for which nvcc wants registration and no code.
    pub is_virtual: bool,
    /// From `-plugin-opt=mcpu=`.
    pub cpu: Option<Target>,
    pub vendor: Option<Vendor>,
    pub fatbin: bool,
    pub skip_unsupported: bool,
}

#[derive(Clone, Debug, Default, Hash)]
pub struct LtoOptions {
    /// From `-plugin-opt=O`: 0 to 3.
    pub level: Option<u8>,
    /// From `-O`, which build flags also use to tune ELF linkers, so `level` wins.
    pub linker_level: Option<u8>,
    pub codegen_level: Option<u8>,
    pub features: Vec<String>,
    pub llvm_arguments: Vec<String>,
    pub passes: Option<String>,
    pub debug_pass_manager: bool,
    pub partitions: Option<usize>,
    pub emit: Option<Emit>,
    /// rustc says exactly what to export.
    pub exports_only_roots: bool,
    /// As `llvm-lto2` spells them.
    pub remarks: Vec<OsString>,
}

impl LtoOptions {
    pub fn level(&self) -> u8 {
        self.level.or(self.linker_level).unwrap_or(2)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Emit {
    Bitcode,
    Assembly,
}

#[derive(Clone, Debug, Default)]
pub struct NvccOptions {
    /// The caller treats us as nvlink, so host objects and libraries are to be expected.
    pub is_caller: bool,
    pub registration: Option<PathBuf>,
    pub suppress_arch_warning: bool,
    pub kernels_used: Vec<Vec<u8>>,
    pub device_lto: bool,
    /// nvlink stops after LTO, and writes neither an image nor a registration.
    pub emits_ptx: bool,
    pub nvvm_path: Option<PathBuf>,
    pub host_compiler: Option<PathBuf>,
    pub no_warnings: bool,
    pub fatal_warnings: bool,
}

impl NvccOptions {
    /// nvcc names one even where nvlink writes none.
    pub fn registration_file(&self) -> Option<&Path> {
        self.registration.as_deref().filter(|_| !self.emits_ptx)
    }
}

#[derive(Clone, Debug, Default, Hash)]
pub struct Forwarded {
    pub nvlink: Vec<OsString>,
    pub ptxas: Vec<OsString>,
    pub lld: Vec<OsString>,
    pub spirv_link: Vec<OsString>,
    /// Options that the table lacks. Only ld.lld gets to judge them.
    pub unknown: Vec<OsString>,
    /// An option makes a tool read or write a file that we cannot see.
    pub touches_files: bool,
}

#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    pub jobs: Option<usize>,
    pub memory: Option<u64>,
    pub tool_timeout: Option<Duration>,
    pub cache: CacheMode,
    pub dry_run: bool,
    pub verbose: bool,
    pub save_temps: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ReportOptions {
    pub time: bool,
    /// An empty path stands for one beside the output.
    pub time_trace: Option<PathBuf>,
    pub trace: bool,
    pub traced_symbols: Vec<Vec<u8>>,
    pub why_extract: Option<PathBuf>,
    pub map: Option<PathBuf>,
    pub dependency_file: Option<PathBuf>,
    pub reproduce: Option<PathBuf>,
}
