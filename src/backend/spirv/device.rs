//! Builds a module through OpenCL. A child process does that, since a driver's compiler may crash.

use super::IMAGE;
use super::opencl::{Context, Device, Failure, Program};
use crate::backend::{self, Loader, Refusal, Verdict};
use crate::base::error::{InputContext, IoContext, Result};
use crate::exec::job::Caching;
use crate::exec::tools::Tool;
use crate::exec::{Executor, Job};
use crate::format::{demangle, spirv};
use std::path::Path;

pub const COMMAND: &str = "--internal-opencl";
const VERDICT: &str = "verdict.json";

pub struct OpenCl;

impl Loader for OpenCl {
    fn check(&mut self, image: &[u8], executor: &Executor) -> Result<Verdict> {
        let mut job = Job::new("OpenCL", Tool::ourselves(), "the image")
            .caching(Caching::Never)
            .args([COMMAND])
            .input(IMAGE, image)
            .output(VERDICT, |text| {
                serde_json::from_slice::<Verdict>(text).is_ok()
            });
        job.command.alias = Some("offload-link");
        Ok(match executor.attempt(&job)? {
            Ok(completed) => serde_json::from_slice(&completed.into_output())
                .expect("a job's output is checked to be whole"),
            Err(failed) => {
                let report = failed.report(failed.messages.lines());
                Err(Refusal::Faulty {
                    reason: report.message,
                    notes: report.notes,
                })
            }
        })
    }
}

/// The child's side.
pub fn serve() -> Result<()> {
    let image = std::fs::read(IMAGE).cannot("read", Path::new(IMAGE))?;
    let version = spirv::version(&image).in_file(IMAGE)?;
    let kernels = spirv::kernels(&image).in_file(IMAGE)?;
    let devices = Device::taking(version).map_err(Refusal::Unavailable);
    let verdict: Verdict =
        devices.and_then(|devices| Ok(build_on_any(&devices, &image, &kernels)?.device));
    let text = serde_json::to_vec(&verdict).expect("a verdict is plain data");
    std::fs::write(VERDICT, text).cannot("write", Path::new(VERDICT))
}

pub struct Built<'a> {
    pub device: backend::Device,
    pub context: Context<'a>,
    pub program: Program<'a>,
}

/// Devices differ in what they support, so the module is at fault only if none builds it.
pub fn build_on_any<'a>(
    devices: &'a [Device],
    image: &[u8],
    kernels: &[&[u8]],
) -> Result<Built<'a>, Refusal> {
    let mut worst = Refusal::Unavailable(String::new());
    for (position, device) in devices.iter().enumerate() {
        match build(device, position, image, kernels) {
            Ok(built) => return Ok(built),
            Err(_) if matches!(worst, Refusal::Faulty { .. }) => {}
            Err(refusal) => worst = refusal,
        }
    }
    Err(worst)
}

fn build<'a>(
    device: &'a Device,
    position: usize,
    image: &[u8],
    kernels: &[&[u8]],
) -> Result<Built<'a>, Refusal> {
    let name = device.name.clone();
    let unusable = |failure| Refusal::Unavailable(format!("cannot use {name}: {failure}"));
    let blame = |step: &str, failure: Failure, log: String| {
        if !failure.is_about_image() {
            return unusable(failure);
        }
        let lines = log.lines().filter(|line| !line.trim().is_empty());
        Refusal::Faulty {
            reason: format!("{step} on {name} fails with {failure}"),
            notes: lines.map(str::to_owned).collect(),
        }
    };
    let context = Context::new(device).map_err(unusable)?;
    let program = context.program(image);
    let program = program.map_err(|failure| blame("reading the module", failure, String::new()))?;
    if let Err(failure) = program.build() {
        return Err(blame("building the module", failure, program.log()));
    }
    for kernel in kernels {
        if let Err(failure) = program.kernel(kernel) {
            let step = format!("creating kernel {}", demangle(kernel));
            return Err(blame(&step, failure, String::new()));
        }
    }
    let device = backend::Device {
        name,
        position,
        free_memory: None,
    };
    Ok(Built {
        device,
        context,
        program,
    })
}
