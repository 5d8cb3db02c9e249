//! Finds the user's LLVM.

use super::{Tool, map_file, named_by, newest_first, real_directory, search_path, tool_in};
use crate::base::error::{Diagnostic, Result};
use crate::exec::tools::ToolPaths;
use crate::exec::variable;
use crate::format::elf::Elf;
use std::path::{Path, PathBuf};

const OLDEST_SUPPORTED: u32 = 19;
/// Any of these marks a directory as LLVM's.
const PROGRAMS: [&str; 3] = ["llvm-lto2", "clang", "ld.lld"];

#[derive(Clone, Debug)]
pub struct Llvm {
    pub bin: PathBuf,
    /// The major version, if the installation shows it without being run.
    pub version: Option<u32>,
    /// The shared library, where the tools use one.
    pub library: Option<Tool>,
    pub lto2: Option<Tool>,
}

/// The input that the newest LLVM wrote, and that LLVM's major version.
pub type Requirement<'a> = Option<(u32, &'a dyn std::fmt::Display)>;

/// The directory of the clang that runs us, if one does.
fn beside_caller() -> Option<PathBuf> {
    let caller =
        std::fs::read_link(format!("/proc/{}/exe", std::os::unix::process::parent_id())).ok()?;
    caller
        .file_name()?
        .to_str()?
        .contains("clang")
        .then(|| caller.parent().map(Path::to_owned))?
}

/// Where LLVM's programs may be, in order of preference. Later sources are searched only if needed.
fn bin_directories(options: &ToolPaths) -> Box<dyn Iterator<Item = PathBuf>> {
    if let Some(named) = &options.llvm {
        return Box::new(
            [named.join("bin"), named.clone()]
                .into_iter()
                .filter_map(|bin| std::path::absolute(bin).ok()),
        );
    }
    let real = |path: PathBuf| real_directory(&path);
    let plain = search_path().into_iter().flat_map(|directory| {
        PROGRAMS
            .into_iter()
            .filter_map(move |name| tool_in(&directory, name))
    });
    let versioned = search_path().into_iter().flat_map(|directory| {
        PROGRAMS
            .into_iter()
            .flat_map(move |name| newest_first(&directory, &format!("{name}-[0-9]*")))
    });
    let installed = [
        "usr/lib/llvm-*/bin",
        "usr/lib*/llvm[0-9]*/bin",
        "opt/rocm*/llvm/bin",
    ];
    let installed = installed
        .into_iter()
        .flat_map(|pattern| newest_first(Path::new("/."), pattern));
    Box::new(
        beside_caller()
            .into_iter()
            .chain(plain.chain(versioned).filter_map(real))
            .chain(installed),
    )
}

fn first_number(text: &str) -> Option<u32> {
    text.split(|character: char| !character.is_ascii_digit())
        .find_map(|digits| digits.parse().ok())
}

/// The file name of the LLVM library that a program loads.
fn library_name(program: &Path) -> Option<String> {
    let bytes = map_file(program)?;
    let name = Elf::parse(&bytes)
        .ok()?
        .needed_libraries()
        .ok()?
        .into_iter()
        .find(|name| name.starts_with(b"libLLVM.") || name.starts_with(b"libLLVM-"))?;
    Some(String::from_utf8_lossy(name).into_owned())
}

impl Llvm {
    fn at(bin: PathBuf) -> Option<Self> {
        let name = library_name(&PROGRAMS.into_iter().find_map(|name| tool_in(&bin, name))?);
        let library = name.as_ref().and_then(|name| {
            let own = ["../lib", "../lib64"].map(|directory| bin.join(directory));
            let loader: Vec<PathBuf> = variable("LD_LIBRARY_PATH")
                .iter()
                .flat_map(std::env::split_paths)
                .collect();
            let system = [
                format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH),
                "/usr/lib64".into(),
                "/usr/lib".into(),
            ];
            let directories = own
                .into_iter()
                .chain(loader)
                .chain(system.map(PathBuf::from));
            directories
                .map(|directory| directory.join(name))
                .find(|path| path.exists())
                .and_then(|path| std::path::absolute(path).ok())
        });
        let resources = || {
            first_number(
                newest_first(&bin, "../lib/clang/[0-9]*")
                    .first()?
                    .file_name()?
                    .to_str()?,
            )
        };
        Some(Self {
            version: name.as_deref().and_then(first_number).or_else(resources),
            library: library.map(Tool::new),
            lto2: tool_in(&bin, "llvm-lto2").map(Tool::new),
            bin,
        })
    }

    /// The first LLVM that reads the inputs and has what `pick` wants.
    fn search<T>(
        options: &ToolPaths,
        wanted: &str,
        requirement: Requirement,
        pick: impl Fn(&Self) -> Option<T>,
    ) -> Result<T> {
        let mut too_old = None;
        for llvm in bin_directories(options).filter_map(Self::at) {
            match (pick(&llvm), llvm.version, requirement) {
                (Some(_), Some(version), Some((needed, _))) if version < needed => {
                    too_old = too_old.or(Some((version, llvm.bin)))
                }
                (Some(picked), ..) => return Ok(picked),
                (None, ..) => {}
            }
        }
        let problem = match (too_old, requirement, &options.llvm) {
            (Some((version, bin)), Some((needed, input)), _) => Diagnostic::new(format_args!(
                "{input} is bitcode from LLVM {needed}, newer than the LLVM found"
            ))
            .note(format_args!("{} is LLVM {version}", bin.display())),
            (.., Some(named)) => Diagnostic::new(format_args!(
                "--llvm-path: cannot find {wanted} in {}",
                named.display()
            )),
            _ => Diagnostic::new(format_args!("cannot find {wanted}"))
                .note("looked beside the calling clang, in PATH and in /usr/lib"),
        };
        let needed = requirement
            .map_or(0, |(needed, _)| needed)
            .max(OLDEST_SUPPORTED);
        problem
            .note(format_args!(
                "install LLVM {needed} or later, or name it with --llvm-path"
            ))
            .fail()
    }

    pub fn for_lto(options: &ToolPaths, requirement: Requirement) -> Result<Self> {
        Self::search(
            options,
            "an LLVM with libLLVM or llvm-lto2",
            requirement,
            |llvm| {
                let can_link = llvm.library.is_some() || llvm.lto2.is_some();
                (can_link
                    && llvm
                        .version
                        .is_none_or(|version| version >= OLDEST_SUPPORTED))
                .then(|| llvm.clone())
            },
        )
    }

    /// ld.lld, and the installation that it belongs to.
    pub fn lld(options: &ToolPaths, requirement: Requirement) -> Result<(Tool, Option<Self>)> {
        if let Some(named) = options
            .lld
            .as_ref()
            .map(|given| named_by("--lld-path", given, "ld.lld"))
            .transpose()?
            .flatten()
        {
            let llvm = real_directory(&named).and_then(Self::at);
            return Ok((Tool::new(named), llvm));
        }
        Self::search(options, "ld.lld", requirement, |llvm| {
            Some((Tool::new(tool_in(&llvm.bin, "ld.lld")?), Some(llvm.clone())))
        })
    }

    /// A clang that is new enough for us to do its LTO.
    pub fn clang(options: &ToolPaths) -> Option<PathBuf> {
        Self::search(options, "clang", Some((OLDEST_SUPPORTED, &"")), |llvm| {
            tool_in(&llvm.bin, "clang")
        })
        .ok()
    }

    /// Another of LLVM's programs, from any installation that has it.
    pub fn program(options: &ToolPaths, name: &str) -> Option<PathBuf> {
        bin_directories(options).find_map(|bin| tool_in(&bin, name))
    }
}
