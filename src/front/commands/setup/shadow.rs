//! A toolkit of links in which `nvlink` is ours. nvcc puts its own directory first in `PATH`, so
//! nothing less replaces its linker. clang and CMake get a usual layout out of it too, whether the
//! real one is the installer's, conda's, Debian's or that of the wheels.

use super::Tree;
use crate::base::error::{Diagnostic, IoContext, Result};
use crate::exec::Invocation;
use crate::exec::tools::cuda::Toolkit;
use crate::exec::tools::{map_file, newest_first, real_directory};
use crate::load::DEVICE_RUNTIME;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

const ROOT: &str = "cuda";
const PROFILE: &str = "nvcc.profile";

/// What to take from a `bin` that the toolkit shares with the whole system.
const PROGRAMS: [&str; 10] = [
    "__nvcc_device_query",
    "bin2c",
    "cu++filt",
    "cudafe++",
    "cuobjdump",
    "fatbinary",
    "nvdisasm",
    "nvlink",
    "nvprune",
    "ptxas",
];

/// The same for its libraries.
const LIBRARY_PREFIXES: [&str; 4] = ["libcu", "libnpp", "libnv", "stubs"];

pub fn write(tree: &Tree, toolkit: &Toolkit, ourselves: &Path) -> Result<()> {
    // It holds only links, which this does not follow.
    let _ = std::fs::remove_dir_all(tree.0.join(ROOT));
    let nvcc_bin = nvcc_directory(toolkit);
    write_programs(tree, toolkit, &nvcc_bin, ourselves)?;
    let root = Path::new(ROOT);
    for name in ["targets", "nvvm", "extras", "version.json", "version.txt"] {
        let places = [toolkit.root.join(name), nvcc_bin.with_file_name(name)];
        if let Some(original) = places.iter().find(|place| place.exists()) {
            tree.link(root.join(name), original)?;
        }
    }
    if !tree.0.join(ROOT).join("nvvm").exists() && toolkit.libdevice().exists() {
        tree.link(root.join("nvvm/libdevice"), &toolkit.libdevice())?;
    }
    if let Some(headers) = header_directory(toolkit) {
        tree.link(root.join("include"), &headers)?;
    }
    write_libraries(tree, toolkit)
}

fn children(directory: &Path) -> impl Iterator<Item = (OsString, PathBuf)> + use<> {
    let paths = newest_first(directory, "*").into_iter();
    paths.filter_map(|path| Some((path.file_name()?.to_owned(), path)))
}

fn write_programs(tree: &Tree, toolkit: &Toolkit, nvcc_bin: &Path, ourselves: &Path) -> Result<()> {
    let (bin, real_bin) = (Path::new(ROOT).join("bin"), toolkit.root.join("bin"));
    let mut programs: BTreeMap<OsString, PathBuf> = children(nvcc_bin).collect();
    let is_the_toolkits = |name: &OsString| PROGRAMS.iter().any(|program| name == program);
    programs.extend(children(&real_bin).filter(|(name, _)| is_the_toolkits(name)));
    programs.insert("nvlink".into(), ourselves.to_owned());
    if let Some(profile) = programs.remove(OsStr::new(PROFILE)) {
        let text = std::fs::read(&profile).cannot("read", &profile)?;
        let text = adapt_profile(&text, nvcc_bin, toolkit);
        tree.write(&format!("{ROOT}/bin/{PROFILE}"), &text)?;
    }
    let mut programs = programs.iter();
    programs.try_for_each(|(name, path)| tree.link(bin.join(name), path))
}

/// In Debian's and Ubuntu's toolkit `nvcc` is a script, which runs the real one from elsewhere.
/// That would never read our profile, so we ask where it lies.
fn nvcc_directory(toolkit: &Toolkit) -> PathBuf {
    const PATIENCE: Duration = Duration::from_secs(10);
    let bin = toolkit.root.join("bin");
    let nvcc = bin.join("nvcc");
    let Some(script) = map_file(&nvcc).filter(|program| program.starts_with(b"#!")) else {
        return bin;
    };
    let question = Invocation::new("nvcc", &nvcc).args(["--dryrun", "-E", "nothing.cu"]);
    let answer = question.capture(Some(PATIENCE), Vec::new());
    let answer = answer.map(|finished| finished.stderr).unwrap_or_default();
    let mut lines = answer.split(|byte| *byte == b'\n');
    let Some(directory) = lines.find_map(|line| line.strip_prefix(b"#$ _HERE_=")) else {
        return bin;
    };
    let directory = PathBuf::from(OsStr::from_bytes(directory));
    if !only_passes_on(&String::from_utf8_lossy(&script)) {
        let (script, real) = (nvcc.display(), directory.join("nvcc"));
        Diagnostic::new(format_args!(
            "{script} does more than run {}",
            real.display()
        ))
        .note("our nvcc runs that directly: put the script's options in NVCC_PREPEND_FLAGS")
        .warn();
    }
    directory
}

fn only_passes_on(script: &str) -> bool {
    let commands = script
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    let words: Vec<&str> = commands.flat_map(str::split_whitespace).collect();
    matches!(words[..], ["exec", _, "\"$@\""])
}

fn write_libraries(tree: &Tree, toolkit: &Toolkit) -> Result<()> {
    let Some(libraries) = library_directory(toolkit) else {
        return Ok(());
    };
    let own = Path::new(ROOT).join("lib64");
    tree.link(own.with_file_name("lib"), Path::new("lib64"))?;
    let is_shared = libraries.as_os_str().as_bytes().ends_with(b"-linux-gnu");
    for (name, path) in children(&libraries) {
        let starts_with = |prefix: &&str| name.as_bytes().starts_with(prefix.as_bytes());
        if is_shared && !LIBRARY_PREFIXES.iter().any(starts_with) {
            continue;
        }
        tree.link(own.join(&name), &path)?;
        if let Some(plain) = missing_link_name(&path) {
            tree.link(own.join(plain), &path)?;
        }
    }
    Ok(())
}

/// conda has links to the libraries in `lib`, but the headers only beside the libraries themselves.
fn header_directory(toolkit: &Toolkit) -> Option<PathBuf> {
    let libraries = toolkit.library(DEVICE_RUNTIME);
    let libraries = libraries.and_then(|runtime| real_directory(&runtime));
    let beside_libraries = libraries.map(|directory| directory.with_file_name("include"));
    let mut places = [toolkit.root.join("include")]
        .into_iter()
        .chain(beside_libraries);
    places.find(|directory| directory.join("cuda_runtime.h").exists())
}

/// Build systems record the directories that nvcc reports, so those are the real toolkit's.
fn adapt_profile(profile: &[u8], real_bin: &Path, toolkit: &Toolkit) -> Vec<u8> {
    const HERE: &[u8] = b"$(_HERE_)";
    let mut text = Vec::new();
    let mut copied = 0;
    for start in memchr::memmem::find_iter(profile, HERE) {
        text.extend(&profile[copied..start]);
        text.extend(real_bin.as_os_str().as_bytes());
        copied = start + HERE.len();
    }
    text.extend(&profile[copied..]);
    // `+=` puts a value in front, and `=+` behind.
    text.extend(b"\nPATH += $(_HERE_):\n");
    if !versioned_libraries(toolkit).is_empty() {
        text.extend(b"LIBRARIES =+ $(_SPACE_) \"-L$(TOP)/lib\" \"-L$(_HERE_)/../lib64\"\n");
    }
    text
}

fn library_directory(toolkit: &Toolkit) -> Option<PathBuf> {
    Some(toolkit.library(DEVICE_RUNTIME)?.parent()?.to_owned())
}

/// The wheels have `libcudart.so.13`, but not the name that `-lcudart` looks for.
fn missing_link_name(library: &Path) -> Option<String> {
    let (stem, _) = library.file_name()?.to_str()?.split_once(".so.")?;
    let plain = format!("{stem}.so");
    if library.with_file_name(&plain).exists() {
        return None;
    }
    Some(plain)
}

/// The libraries of a toolkit from the wheels, which `-l` cannot find there.
pub fn versioned_libraries(toolkit: &Toolkit) -> Vec<PathBuf> {
    let Some(directory) = library_directory(toolkit) else {
        return Vec::new();
    };
    if directory.join("libcudart.so").exists() {
        return Vec::new();
    }
    let mut libraries = newest_first(&directory, "lib*.so.*");
    libraries.retain(|library| missing_link_name(library).is_some());
    libraries
}
