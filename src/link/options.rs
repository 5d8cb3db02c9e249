//! What a command line asks for.

use crate::backend;
use crate::base::target::{Target, Vendor};
use crate::exec;
use crate::exec::tools::ToolPaths;
use crate::load::{InputSpec, Reading};
use crate::resolve;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The layers below get only their own parts of this.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub inputs: Vec<InputSpec>,
    pub library_dirs: Vec<PathBuf>,
    pub response_files: Vec<PathBuf>,
    pub output: Option<PathBuf>,
    /// Where the list of the objects that the host registers goes.
    pub registration: Option<PathBuf>,
    /// A file with the flags that nvcc would get for a host link's device link.
    pub nvcc_flags: Option<PathBuf>,
    /// Symbols to extract and keep.
    pub roots: Vec<Vec<u8>>,
    pub allow_multiple_definition: bool,
    pub no_warnings: bool,
    pub fatal_warnings: bool,
    pub validation: Validation,
    pub targets: TargetOptions,
    pub backend: backend::Settings,
    pub tools: ToolPaths,
    pub run: exec::Settings,
    pub reports: ReportOptions,
    pub query: Option<Query>,
    /// The command line without its reports, for `--reproduce`.
    pub replay: Vec<Word>,
}

impl Options {
    pub fn output_path(&self) -> &Path {
        self.output.as_deref().unwrap_or(Path::new("a.out"))
    }

    pub fn reading(&self) -> Reading<'_> {
        let reports = &self.reports;
        let reports_on_symbols = !reports.traced_symbols.is_empty() || reports.map.is_some();
        Reading {
            device_lto: self.backend.nvcc.device_lto,
            needs_all_symbols: reports_on_symbols || !self.roots.is_empty(),
            partitions: self.backend.lto.partitions,
            tools: &self.tools,
        }
    }

    pub fn rules(&self) -> resolve::Rules<'_> {
        let nvcc = &self.backend.nvcc;
        resolve::Rules {
            allows_multiple_definitions: self.allow_multiple_definition,
            allows_missing_architecture: nvcc.suppress_arch_warning || nvcc.only_registers,
            expects_host_inputs: nvcc.is_caller,
            targets: &self.targets.several,
            library_dirs: &self.library_dirs,
        }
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
    /// From `-plugin-opt=mcpu=`.
    pub cpu: Option<Target>,
    pub vendor: Option<Vendor>,
    pub fatbin: bool,
    pub skip_unsupported: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ReportOptions {
    /// An empty path stands for one beside the output.
    pub time_trace: Option<PathBuf>,
    pub trace: bool,
    pub traced_symbols: Vec<Vec<u8>>,
    pub why_extract: Option<PathBuf>,
    pub map: Option<PathBuf>,
    pub dependency_file: Option<PathBuf>,
    pub reproduce: Option<PathBuf>,
}
