//! A toolkit of links in which `nvlink` is ours. nvcc puts its own directory first in `PATH`, so
//! nothing less replaces its linker. clang and CMake get a usual layout out of it too, whether the
//! real one is the installer's, conda's or that of the wheels.

use super::Tree;
use crate::base::error::{IoContext, Result};
use crate::exec::tools::cuda::Toolkit;
use crate::exec::tools::newest_first;
use crate::load::DEVICE_RUNTIME;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const ROOT: &str = "cuda";
const PROFILE: &str = "nvcc.profile";

pub fn write(tree: &Tree, toolkit: &Toolkit, ourselves: &Path) -> Result<()> {
    let (root, real) = (Path::new(ROOT), &toolkit.root);
    // It holds only links, which this does not follow.
    let _ = std::fs::remove_dir_all(tree.0.join(ROOT));
    let children = |directory: &Path| {
        newest_first(directory, "*")
            .into_iter()
            .filter_map(|path| Some((path.file_name()?.to_owned(), path)))
    };
    for (name, path) in children(&real.join("bin")).filter(|(name, _)| name != PROFILE) {
        tree.link(
            root.join("bin").join(&name),
            if name == "nvlink" { ourselves } else { &path },
        )?;
    }
    let profile = real.join("bin").join(PROFILE);
    if profile.exists() {
        let text = std::fs::read(&profile).cannot("read", &profile)?;
        let text = adapt_profile(&text, toolkit);
        tree.write(&format!("{ROOT}/bin/{PROFILE}"), &text)?;
    }
    for name in ["targets", "nvvm", "extras", "version.json", "version.txt"]
        .into_iter()
        .filter(|name| real.join(name).exists())
    {
        tree.link(root.join(name), &real.join(name))?;
    }
    let Some(libraries) = library_directory(toolkit) else {
        return Ok(());
    };
    tree.link(root.join("include"), &libraries.with_file_name("include"))?;
    tree.link(root.join("lib"), Path::new("lib64"))?;
    for (name, path) in children(&libraries) {
        tree.link(root.join("lib64").join(&name), &path)?;
        if let Some(plain) = missing_link_name(&path) {
            tree.link(root.join("lib64").join(plain), &path)?;
        }
    }
    Ok(())
}

/// Build systems record the directories that nvcc reports, so those are the real toolkit's.
fn adapt_profile(profile: &[u8], toolkit: &Toolkit) -> Vec<u8> {
    const HERE: &[u8] = b"$(_HERE_)";
    let real_bin = toolkit.root.join("bin");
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
