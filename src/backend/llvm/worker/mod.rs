//! The child process in which LLVM runs, so that its crashes are ours to report.
//!
//! It does one task and exits, and frees nothing: LLVM 19 keeps a cache keyed on module addresses.

mod api;
mod ir;
mod mend;
mod merge;
mod partition;

pub use partition::Partition;

use super::LtoSettings;
use crate::base::error::{IoContext, Result, fail};
use crate::base::parts;
use crate::link::options::Emit;
use crate::plan::Role;
use ir::{Machine, Module};
use serde::{Deserialize, Serialize};
use std::path::Path;

pub const COMMAND: &str = "--internal-llvm";

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub settings: LtoSettings,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Link and optimise modules, given the role of each symbol of each.
    Optimise { roles: Vec<Vec<Role>> },
    /// Generate code for a part of an optimised module.
    Generate(Partition),
}

pub struct Reply {
    /// If there are any, `output` is bitcode, and each is a task still to do.
    pub partitions: Vec<Partition>,
    pub output: Vec<u8>,
}

impl Request {
    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }
}

impl Reply {
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let [partitions, output] = parts::split(bytes)?[..] else {
            return None;
        };
        Some(Self {
            partitions: serde_json::from_slice(partitions).ok()?,
            output: output.to_vec(),
        })
    }
}

pub fn serve(arguments: &[std::ffi::OsString]) -> Result<()> {
    let [library, request, input, output] = arguments else {
        return fail(format_args!("{COMMAND} is not for direct use"));
    };
    let request = std::fs::read(request).cannot("read", request.as_ref())?;
    let Request { settings, task } = serde_json::from_slice(&request).or_else(fail)?;
    let input = crate::load::Files::default().open(input.as_ref())?.bytes;
    api::load(Path::new(library))?;
    let machine = Machine::new(&settings)?;
    let (partitions, result) = match task {
        Task::Optimise { roles } => optimise(
            &machine,
            &settings,
            &parts::split(input).unwrap_or_default(),
            &roles,
        )?,
        Task::Generate(partition) => (
            Vec::new(),
            machine.assembly(partition.load(&machine, input)?)?,
        ),
    };
    let reply = parts::join(&[&serde_json::to_vec(&partitions).or_else(fail)?[..], result]);
    std::fs::write(output, reply)
        .or_else(|error| fail(format_args!("cannot write a temporary file: {error}")))?;
    // LLVM's destructors would only cost time.
    signal_hook::low_level::exit(0)
}

fn optimise(
    machine: &Machine,
    settings: &LtoSettings,
    modules: &[&'static [u8]],
    roles: &[Vec<Role>],
) -> Result<(Vec<Partition>, &'static [u8])> {
    let module: Module = merge::merge(machine, modules, roles)?;
    machine.run_passes(
        module,
        &format!("verify,{}", settings.pipeline()),
        settings.debug_pass_manager,
    )?;
    if settings.emit == Some(Emit::Bitcode) {
        return Ok((Vec::new(), module.bitcode()));
    }
    mend::call_math_library(module, settings);
    mend::break_variable_cycles(module, &settings.id);
    let partitions = if settings.emit.is_some() {
        Vec::new()
    } else {
        partition::plan(module, settings.most_parts)
    };
    let output = if partitions.is_empty() {
        machine.assembly(module)?
    } else {
        module.bitcode()
    };
    Ok((partitions, output))
}
