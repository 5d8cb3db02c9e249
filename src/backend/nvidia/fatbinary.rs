//! Packs cubins with NVIDIA's `fatbinary`.

use crate::backend::Settings;
use crate::base::error::{Result, list};
use crate::base::target::{Sm, Target};
use crate::exec::job::Caching;
use crate::exec::tools::cuda::Toolkit;
use crate::exec::tools::{Tool, ToolPaths};
use crate::exec::{Executor, Job};
use crate::format::fatbin;
use std::ffi::OsString;

const OUTPUT: &str = "packed.fatbin";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// For the driver to load.
    Image,
    /// For a host object that nvlink will read.
    Relocatable,
    /// For the object that registers a device link's result.
    DeviceLink,
}

pub fn find(toolkit: &Toolkit) -> Result<Tool> {
    toolkit.tool("fatbinary").map(Tool::new)
}

pub fn pack(
    executor: &Executor,
    tool: &Tool,
    cubins: &[(Sm, &[u8])],
    purpose: Purpose,
    more_options: &[OsString],
) -> Result<Vec<u8>> {
    let options: &[&str] = match purpose {
        Purpose::Image => &[],
        Purpose::Relocatable => &["--cmdline=--compile-only", "--device-c", "--compress=false"],
        Purpose::DeviceLink => &["-link"],
    };
    let mut job = Job::new("fatbinary", tool, list(cubins.iter().map(|(sm, _)| sm)))
        .args(["-64", "--create", OUTPUT])
        .args(options)
        .args(more_options)
        .output(OUTPUT, |packed| {
            fatbin::read(packed).is_ok_and(|units| units.len() == 1)
        });
    let names_file = |word: &OsString| {
        ["file", "optf"]
            .iter()
            .any(|part| word.to_string_lossy().contains(part))
    };
    if more_options.iter().any(names_file) {
        job = job.caching(Caching::Never);
    }
    for (sm, cubin) in cubins {
        let name = sm.to_string();
        let image = format!("--image3=kind=elf,sm={},file={name}", &name["sm_".len()..]);
        job = job.args([image]).input(name, *cubin);
    }
    Ok(executor.run(&job)?.into_output())
}

/// The cubins among some images.
pub fn cubins<'a>(images: &[(&Target, &'a [u8])]) -> Vec<(Sm, &'a [u8])> {
    let cubin = |(target, image): &(&Target, &'a [u8])| match target {
        Target::Nvptx(sm) => Some((*sm, *image)),
        _ => None,
    };
    images.iter().filter_map(cubin).collect()
}

/// The images of several targets as one fat binary.
pub fn bundle(
    executor: &Executor,
    paths: &ToolPaths,
    settings: &Settings,
    images: &[(&Target, &[u8])],
) -> Result<Vec<u8>> {
    let cubins = cubins(images);
    let toolkit = match cubins.iter().map(|(sm, _)| *sm).max() {
        Some(newest) => Toolkit::supporting(newest, paths)??,
        None => Toolkit::find(paths)?,
    };
    let purpose = if settings.relocatable {
        Purpose::Relocatable
    } else {
        Purpose::Image
    };
    pack(
        executor,
        &find(&toolkit)?,
        &cubins,
        purpose,
        &settings.forwarded.fatbinary,
    )
}
