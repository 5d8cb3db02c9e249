//! The files that a command writes. None may replace an input, or another of them.

use super::options::Options;
use crate::backend;
use crate::base::error::{Result, fail};
use crate::base::target::Target;
use crate::exec::{Files, Stamp, output, with_suffix};
use crate::load::Location;
use foldhash::HashSet;
use std::path::{Path, PathBuf};

/// Whether this target's image goes into the one fat binary.
pub fn is_bundled(options: &Options, target: &Target) -> bool {
    options.targets.fatbin && backend::for_target(target).can_be_bundled()
}

/// Where one of `count` targets' images goes.
pub fn image(options: &Options, target: &Target, count: usize) -> PathBuf {
    if count == 1 || is_bundled(options, target) {
        options.output_path().to_owned()
    } else {
        for_target(options.output_path(), target)
    }
}

/// Where one target's report goes.
pub fn report(options: &Options, target: &Target, path: &Path) -> PathBuf {
    if options.targets.several.len() > 1 && path != Path::new("-") {
        for_target(path, target)
    } else {
        path.to_owned()
    }
}

fn for_target(path: &Path, target: &Target) -> PathBuf {
    with_suffix(path, &format!(".{}", target.file_name()))
}

pub fn time_trace(options: &Options) -> Option<PathBuf> {
    let path = options.reports.time_trace.as_ref()?;
    if path.as_os_str().is_empty() {
        return Some(with_suffix(options.output_path(), ".time-trace"));
    }
    Some(path.clone())
}

/// `requests` are the targets, each with its own options. Targets may share a fat binary, a
/// registration file and what their tools write.
fn all(options: &Options, requests: &[(Target, Options)]) -> Vec<PathBuf> {
    let (mut images, mut shared, mut paths) = (Vec::new(), Vec::new(), Vec::new());
    for (target, own) in requests {
        if !own.backend.nvcc.only_registers {
            images.push(own.output_path().to_owned());
        }
        shared.push((&own.registration, &own.backend.forwarded.outputs));
        let reports = own.reports.map.iter().chain(&own.reports.why_extract);
        paths.extend(reports.map(|path| report(own, target, path)));
    }
    images.sort();
    images.dedup();
    shared.dedup();
    for (registration, of_tools) in shared {
        paths.extend(registration.iter().chain(of_tools).cloned());
    }
    let reports = &options.reports;
    paths.extend(
        reports
            .dependency_file
            .iter()
            .chain(&reports.reproduce)
            .cloned(),
    );
    paths.extend(time_trace(options));
    paths.extend(images);
    paths
}

pub fn refuse_clashes(
    options: &Options,
    requests: &[(Target, Options)],
    files: &Files,
) -> Result<()> {
    let mut places = HashSet::default();
    for path in all(options, requests)
        .iter()
        .filter(|path| !output::is_special(path))
    {
        if is_input(options, files, path) {
            return fail(format_args!(
                "{} is an input, and would be overwritten",
                path.display()
            ));
        }
        if !places.insert(place(path)) {
            return fail(format_args!(
                "two outputs would both be written to {}",
                path.display()
            ));
        }
    }
    Ok(())
}

/// The same for every spelling of a path. A file is replaced by renaming, which follows no last link.
fn place(path: &Path) -> PathBuf {
    let directory = Path::new(".").join(path.parent().unwrap_or(path));
    let directory = directory.canonicalize().unwrap_or(directory);
    directory.join(path.file_name().unwrap_or_default())
}

/// Looks at the command line too, since an error may have come before the inputs were opened.
fn is_input(options: &Options, files: &Files, path: &Path) -> bool {
    let Some(stamp) = Stamp::of(path) else {
        return false;
    };
    let named = options
        .inputs
        .iter()
        .filter_map(|spec| match &spec.location {
            Location::Path(path) => Some(path),
            Location::Library(_) => None,
        });
    let unopened = named
        .filter(|input| !files.is_open(input))
        .chain(&options.response_files);
    let mut stamps = unopened.filter_map(|input| Stamp::of(input));
    files.includes(path) || stamps.any(|input| input.is_same_file(stamp))
}

/// Removes what an earlier link left where this one should have written.
pub fn remove_stale(options: &Options, files: &Files, path: &Path) {
    let writes_image = !options.run.dry_run && !options.backend.nvcc.only_registers;
    if writes_image && !is_input(options, files, path) {
        output::remove_stale(path);
    }
}
