//! Turns `-l` into a file.

use crate::base::target::Target;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Each `-L` directory, after its subdirectories that are named for the target.
pub fn directories(library_dirs: &[PathBuf], target: Option<&Target>) -> Vec<PathBuf> {
    let mut names: Vec<String> = target
        .iter()
        .flat_map(|target| [target.to_string(), target.file_name()])
        .collect();
    if let Some(Target::Amdgpu(id)) = target {
        names.push(id.processor.clone());
    }
    names.dedup();
    library_dirs
        .iter()
        .flat_map(|directory| {
            names
                .iter()
                .map(|name| directory.join(name))
                .chain([directory.clone()])
        })
        .collect()
}

/// The files that `-lNAME` could mean, in the order of `directories`, then of `suffixes`.
pub fn matches<'a>(
    name: &OsStr,
    directories: &'a [PathBuf],
    suffixes: &[&str],
) -> impl Iterator<Item = PathBuf> + use<'a> {
    let file_names: Vec<OsString> = match name.as_bytes().strip_prefix(b":") {
        Some(exact) => vec![OsStr::from_bytes(exact).to_owned()],
        None => suffixes
            .iter()
            .map(|suffix| {
                [OsStr::new("lib"), name, OsStr::new(suffix)]
                    .into_iter()
                    .collect()
            })
            .collect(),
    };
    directories
        .iter()
        .flat_map(move |directory| {
            file_names
                .iter()
                .map(|name| directory.join(name))
                .collect::<Vec<_>>()
        })
        .filter(|path| path.is_file())
}

/// What `-lNAME` could mean in a device link, the chosen file first. No code comes out of a shared
/// library, so one never hides an archive.
pub fn device_libraries<'a>(
    name: &'a OsStr,
    directories: &'a [PathBuf],
    static_only: bool,
) -> impl Iterator<Item = PathBuf> {
    [".a"]
        .into_iter()
        .chain((!static_only).then_some(".so"))
        .flat_map(|suffix| matches(name, directories, &[suffix]))
}
