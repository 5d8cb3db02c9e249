//! Proves with a tiny link that each way of using a `setup` directory leads to us.

use crate::base::error::{Diagnostic, IoContext, Result};
use crate::base::target::Sm;
use crate::exec::Invocation;
use crate::exec::tools::cuda::Toolkit;
use crate::exec::tools::llvm::Llvm;
use crate::exec::tools::{ToolPaths, on_path};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Every other linker refuses these.
const OWN_OPTIONS: [&str; 2] = ["--validate=static", "--no-cache"];
/// The oldest architecture of CUDA 13, which every supported clang knows too.
const OLDEST: Sm = Sm::plain(75);
const PATIENCE: Duration = Duration::from_secs(60);
const LINES_SHOWN: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    ClangNvptx,
    ClangAmdgpu,
    Nvcc,
    HostLinker,
}

impl Route {
    pub fn name(self) -> &'static str {
        match self {
            Self::ClangNvptx => "clang for NVPTX",
            Self::ClangAmdgpu => "clang for AMDGPU",
            Self::Nvcc => "nvcc",
            Self::HostLinker => "cc -B host",
        }
    }
}

struct Trial {
    route: Route,
    program: PathBuf,
    words: Vec<OsString>,
    /// The option by which the program passes a word to its linker.
    to_linker: &'static str,
    /// Its name and text.
    source: (&'static str, String),
}

fn joined(option: &str, path: PathBuf) -> OsString {
    let mut word = OsString::from(option);
    word.push(path);
    word
}

/// One for each route whose tools this machine has.
fn trials(directory: &Path, tools: &ToolPaths) -> Vec<Trial> {
    let c_trial = |route, program: &Path, words: Vec<OsString>| Trial {
        route,
        program: program.to_owned(),
        words,
        to_linker: "-Xlinker",
        source: ("tiny.c", "int main(void) { return 0; }\n".into()),
    };
    let config = joined("--config=", directory.join("clang.cfg"));
    let (clang, shadow) = (Llvm::clang(tools), directory.join("cuda"));
    let mut trials = Vec::new();
    if shadow.exists() {
        let sm = architecture(&shadow, tools);
        if let Some(clang) = &clang {
            let words = vec![
                config.clone(),
                joined("--cuda-path=", shadow.clone()),
                "--target=nvptx64-nvidia-cuda".into(),
                format!("-march={sm}").into(),
            ];
            trials.push(c_trial(Route::ClangNvptx, clang, words));
        }
        let nvcc = shadow.join("bin/nvcc");
        if nvcc.is_symlink() {
            let (major, minor) = (sm.minimum_ptx() / 10, sm.minimum_ptx() % 10);
            let header = format!(".version {major}.{minor}\n.target {sm}\n.address_size 64\n");
            let words = ["-dlink", "-cubin", "-arch", &sm.to_string()];
            trials.push(Trial {
                route: Route::Nvcc,
                program: nvcc,
                words: words.map(OsString::from).into(),
                to_linker: "-Xnvlink",
                source: ("tiny.ptx", header + ".visible .entry tiny() { ret; }\n"),
            });
        }
    }
    if let Some(clang) = &clang
        && Llvm::lld(tools, None).is_ok()
    {
        let mut words = vec![config];
        let target = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib"];
        words.extend(target.map(OsString::from));
        trials.push(c_trial(Route::ClangAmdgpu, clang, words));
    }
    if let Some(compiler) = on_path("cc") {
        let words = vec![joined("-B", directory.join("host"))];
        trials.push(c_trial(Route::HostLinker, &compiler, words));
    }
    trials
}

fn architecture(shadow: &Path, tools: &ToolPaths) -> Sm {
    let mut tools = tools.clone();
    tools.cuda_paths = vec![shadow.to_owned()];
    let known = Toolkit::find(&tools).map(|toolkit| toolkit.architectures());
    let mut known = known.into_iter().flatten();
    known.find(|sm| *sm >= OLDEST).unwrap_or(OLDEST)
}

impl Trial {
    fn run(&self) -> Result<()> {
        let scratch = tempfile::tempdir().cannot("create a directory in", &std::env::temp_dir())?;
        let (name, text) = &self.source;
        let source = scratch.path().join(name);
        std::fs::write(&source, text).cannot("write", &source)?;
        let own_options = OWN_OPTIONS.iter().flat_map(|word| [self.to_linker, word]);
        let invocation = Invocation::new(self.route.name(), &self.program)
            .args(&self.words)
            .args(own_options)
            .args([name, "-o", "tiny"])
            .within(scratch.path());
        let finished = invocation.capture(Some(PATIENCE), Vec::new())?;
        if finished.status.success() {
            return Ok(());
        }
        Diagnostic::new(format_args!("{invocation} {}", finished.fate()))
            .some_notes(LINES_SHOWN, finished.text().lines())
            .fail()
    }
}

/// `directory` is absolute.
pub fn prove(directory: &Path, tools: &ToolPaths) -> Vec<(Route, Result<(), Diagnostic>)> {
    let prove = |trial: Trial| {
        let outcome = trial.run().map_err(|error| {
            let route = trial.route.name();
            let mut problem =
                Diagnostic::new(format_args!("{route} does not link through offload-link"));
            for cause in error.diagnostics() {
                problem = problem.note(cause.message).notes(cause.notes);
            }
            problem
        });
        (trial.route, outcome)
    };
    trials(directory, tools).into_iter().map(prove).collect()
}
