//! Finds CUDA toolkits.

use super::{
    Tool, ToolPaths, named_by, newest_first, on_path, real_directory, search_path, tool_in,
};
use crate::base::error::{Diagnostic, Result, list};
use crate::base::target::Sm;
use crate::exec::{Settings, variable};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

#[derive(Clone, Debug)]
pub struct Toolkit {
    /// The directory above `bin`.
    pub root: PathBuf,
    pub nvlink: Tool,
    pub(super) ptxas: Option<Tool>,
    /// Says whether its answers may be kept in the cache.
    pub(super) run: Settings,
    pub(super) newest_ptx: OnceLock<Option<u32>>,
}

/// Where toolkits may be, in order of preference. Later sources are searched only if needed.
fn bin_directories(tools: &ToolPaths) -> Box<dyn Iterator<Item = PathBuf> + '_> {
    let bin = |root: PathBuf| root.join("bin");
    // clang passes the root it guessed even when that holds no tools, as /usr/lib/cuda does on Debian.
    let named: Vec<PathBuf> = tools
        .cuda_paths
        .iter()
        .cloned()
        .map(bin)
        .filter(|bin| nvlink_in(bin).is_some())
        .collect();
    if !named.is_empty() {
        return Box::new(named.into_iter());
    }
    // In a shadow toolkit we stand in for the nvlink of the nvcc that called us.
    let is_nvlink = tools
        .invoked_as
        .file_name()
        .is_some_and(|name| name == "nvlink");
    let shadowed = is_nvlink
        .then(|| {
            which::which(&tools.invoked_as)
                .ok()?
                .parent()
                .map(Path::to_owned)
        })
        .flatten();
    let runtimes = tools
        .library_dirs
        .iter()
        .filter(|directory| directory.join("libcudadevrt.a").exists());
    let beside_runtimes =
        runtimes.flat_map(|directory| ["../bin", "../../../bin"].map(|bin| directory.join(bin)));
    let variables = ["CUDA_PATH", "CUDA_HOME", "CUDA_ROOT"]
        .into_iter()
        .filter_map(variable)
        .map(PathBuf::from)
        .map(bin);
    let installed = std::iter::once_with(installed_roots).flatten().map(bin);
    Box::new(
        shadowed
            .into_iter()
            .chain(beside_runtimes)
            .chain(variables)
            .chain(search_path())
            .chain(installed),
    )
}

fn installed_roots() -> Vec<PathBuf> {
    let mut roots = vec![PathBuf::from("/usr/local/cuda"), PathBuf::from("/opt/cuda")];
    roots.extend(newest_first(Path::new("/usr/local"), "cuda-*"));
    roots.extend(variable("CONDA_PREFIX").map(PathBuf::from));
    let pythons = ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(variable)
        .map(PathBuf::from);
    let user = variable("HOME").map(|home| Path::new(&home).join(".local"));
    let beside_python = on_path("python3").map(|python| python.with_file_name(".."));
    for prefix in pythons
        .chain(beside_python)
        .chain(user)
        .chain(["/usr/local".into(), "/usr".into()])
    {
        roots.extend(newest_first(
            &prefix,
            "lib/python3*/*-packages/nvidia/cu[0-9]*",
        ));
    }
    for directory in variable("PYTHONPATH")
        .iter()
        .flat_map(std::env::split_paths)
    {
        roots.extend(newest_first(&directory, "nvidia/cu[0-9]*"));
    }
    roots
}

/// A shadow toolkit's `nvlink` is ours, and its `ptxas` leads to the real directory.
fn nvlink_in(bin: &Path) -> Option<PathBuf> {
    tool_in(bin, "nvlink").or_else(|| tool_in(&real_directory(&bin.join("ptxas"))?, "nvlink"))
}

impl Toolkit {
    /// Every toolkit that a link may use, the preferred one first.
    pub fn all(tools: &ToolPaths) -> Result<impl Iterator<Item = Self> + '_> {
        if let Some(missing) = tools.cuda_paths.iter().find(|root| !root.is_dir()) {
            return crate::base::error::fail(format_args!(
                "--cuda-path: {} is not a directory",
                missing.display()
            ));
        }
        let explicit = |option, given: &Option<PathBuf>, name| {
            given
                .as_ref()
                .map_or(Ok(None), |given| named_by(option, given, name))
        };
        let (nvlink, ptxas) = (
            explicit("--nvlink-path", &tools.nvlink, "nvlink")?,
            explicit("--ptxas-path", &tools.ptxas, "ptxas")?,
        );
        let limit = if nvlink.is_some() { 1 } else { usize::MAX };
        let found = std::iter::once_with(|| bin_directories(tools))
            .flatten()
            .filter_map(|bin| nvlink_in(&bin));
        let mut seen = Vec::new();
        let toolkit = move |nvlink: PathBuf| {
            let bin = real_directory(&nvlink).filter(|bin| !seen.contains(bin))?;
            seen.push(bin.clone());
            let ptxas = (ptxas.clone().or_else(|| tool_in(&bin, "ptxas")))
                .or_else(|| bin_directories(tools).find_map(|bin| tool_in(&bin, "ptxas")));
            Some(Self {
                root: bin.parent().unwrap_or(&bin).to_owned(),
                nvlink: Tool::new(nvlink),
                ptxas: ptxas.map(Tool::new),
                run: tools.run.clone(),
                newest_ptx: OnceLock::new(),
            })
        };
        Ok(nvlink
            .into_iter()
            .chain(found)
            .take(limit)
            .filter_map(toolkit))
    }

    pub fn find(tools: &ToolPaths) -> Result<Self> {
        Self::all(tools)?.next().ok_or_else(|| {
            Diagnostic::new("cannot find NVIDIA's nvlink")
                .note("looked in --cuda-path, CUDA_PATH, PATH, /usr/local/cuda, conda and Python's packages")
                .note("install a CUDA toolkit; `pip install nvidia-cuda-nvcc` gives one without root or a GPU")
                .into()
        })
    }

    /// The first toolkit that knows `sm`. The inner error explains that none does.
    pub fn supporting(sm: Sm, tools: &ToolPaths) -> Result<Result<Self, Diagnostic>> {
        let mut refusal = Diagnostic::new(format_args!("no CUDA toolkit found supports {sm}"));
        for toolkit in Self::all(tools)? {
            let known = toolkit.architectures();
            if known.is_empty() || known.contains(&sm) {
                return Ok(Ok(toolkit));
            }
            refusal = refusal.note(format_args!("{} has {}", toolkit.describe(), list(known)));
        }
        if refusal.notes.is_empty() {
            Self::find(tools).map(Ok)
        } else {
            Ok(Err(refusal.note("name one that does with --cuda-path")))
        }
    }

    /// The library behind `-dlto`. nvlink looks only in `nvvm/lib64`, which NVIDIA's wheels and
    /// Debian's packages lack.
    pub fn libnvvm(&self, tools: &ToolPaths) -> Option<Tool> {
        let roots = tools.nvvm.iter().cloned().chain([self.root.join("nvvm")]);
        let patterns = ["lib64/libnvvm.so*", "../lib/libnvvm.so*"];
        let found = roots.flat_map(|root| patterns.map(|pattern| newest_first(&root, pattern)));
        let mut found = found.flatten();
        let found = found.next().or_else(|| self.library("libnvvm.so.4"));
        found.map(Tool::new)
    }

    /// The directory of libdevice's bitcode.
    pub fn libdevice(&self) -> PathBuf {
        let debian = self.root.join("lib/nvidia-cuda-toolkit/libdevice");
        if debian.exists() {
            return debian;
        }
        self.root.join("nvvm/libdevice")
    }

    pub fn ptxas(&self) -> Result<&Tool> {
        self.ptxas
            .as_ref()
            .ok_or_else(|| self.lacks("ptxas").note("name it with --ptxas-path").into())
    }

    /// Another program of this toolkit.
    pub fn tool(&self, name: &str) -> Result<PathBuf> {
        tool_in(&self.root.join("bin"), name)
            .or_else(|| on_path(name))
            .ok_or_else(|| self.lacks(name).into())
    }

    fn lacks(&self, name: &str) -> Diagnostic {
        Diagnostic::new(format_args!(
            "cannot find {name} in the CUDA toolkit at {}, nor in PATH",
            self.root.display()
        ))
    }

    /// Where NVIDIA's installer, conda, the wheels and Debian keep libraries.
    pub fn library(&self, name: &str) -> Option<PathBuf> {
        let debian = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
        let usual = ["lib64", "lib", &debian].map(|directory| self.root.join(directory));
        let per_target =
            std::iter::once_with(|| newest_first(&self.root, "targets/*/lib")).flatten();
        usual
            .into_iter()
            .chain(per_target)
            .map(|directory| directory.join(name))
            .find(|path| path.exists())
    }

    pub fn describe(&self) -> String {
        format!(
            "{} at {}",
            self.version()
                .map_or("the CUDA toolkit".to_owned(), version_name),
            self.root.display()
        )
    }
}

pub fn version_name(version: u32) -> String {
    format!("CUDA {}.{}", version / 10, version % 10)
}
