//! The child process in which LLVM runs, so that its crashes are ours to report.
//!
//! It does one task and exits, and frees nothing: LLVM 19 keeps a cache keyed on module addresses.

mod api;
mod ir;
mod machine;
mod mend;
mod merge;
mod partition;

pub use partition::Partition;

use super::Settings;
use crate::backend::Emit;
use crate::base::error::{IoContext, Result, fail, say};
use crate::base::parts;
use crate::exec::Files;
use crate::plan::Role;
use ir::{Context, IrModule};
use machine::Machine;
use serde::{Deserialize, Serialize};
use std::path::Path;

pub const COMMAND: &str = "--internal-llvm";
/// Starts the line that says which module is about to be read, in case LLVM dies of it.
pub const READING: &str = "offload-link is reading: ";

// The files of the job's directory.
pub const REQUEST: &str = "request.json";
pub const OUTPUT: &str = "output";
pub const NOTES: &str = "notes.json";
pub const SLICE: &str = "slice.ll";
const KEPT_BITCODE: &str = "optimised.bc";

pub fn module_name(number: usize) -> String {
    format!("offload_module_{number}.bc")
}

pub fn settings_name(number: usize) -> String {
    format!("settings_{number}.ll")
}

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub settings: Settings,
    pub task: Task,
    /// Leave the optimised module in the directory, for `--save-temps`.
    pub keeps_bitcode: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Link and optimise modules, given the role of each symbol of each.
    Whole { roles: Vec<Vec<Role>> },
    /// Print this many modules.
    Print { count: usize },
    /// Optimise a slice, with the settings of this many other modules.
    Slice { settings: usize },
    /// Generate code for a part of an optimised module.
    Generate(Partition),
}

/// What comes back beside the output.
#[derive(Default, Serialize, Deserialize)]
pub struct Notes {
    /// If there are any, the output is bitcode, and each is a task still to do.
    pub partitions: Vec<Partition>,
    /// The local variables that are marked `used`, as the assembly spells them.
    pub used: Vec<Vec<u8>>,
}

impl Request {
    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }
}

impl Notes {
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }
}

struct Worker<'a> {
    request: Request,
    directory: &'a Path,
    context: Context,
}

pub fn serve(arguments: &[std::ffi::OsString]) -> Result<()> {
    let [library, path] = arguments else {
        return fail(format_args!("{COMMAND} is not for direct use"));
    };
    let path = Path::new(path);
    let request: Request =
        serde_json::from_slice(&std::fs::read(path).cannot("read", path)?).or_else(fail)?;
    api::load(Path::new(library))?;
    machine::start(&request.settings.arguments);
    let directory = path.parent().unwrap_or(path);
    let worker = Worker {
        request,
        directory,
        context: Context::new(),
    };
    let (output, notes) = worker.work()?;
    worker.write(OUTPUT, output)?;
    worker.write(NOTES, &serde_json::to_vec(&notes).or_else(fail)?)?;
    // LLVM's destructors would only cost time.
    signal_hook::low_level::exit(0)
}

impl Worker<'_> {
    fn read(&self, name: &str) -> Result<&'static [u8]> {
        Ok(Files::default().open(&self.directory.join(name))?.bytes)
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let written = std::fs::write(self.directory.join(name), bytes);
        written.or_else(|error| fail(format_args!("cannot write a temporary file: {error}")))
    }

    /// Reads a module's declarations, and gives its bytes as well.
    fn load(&self, number: usize) -> Result<(IrModule, &'static [u8])> {
        let name = module_name(number);
        say(format_args!("{READING}{name}"));
        let bitcode = self.read(&name)?;
        Ok((self.context.load_lazily(bitcode, &name)?, bitcode))
    }

    /// Each module has a context of its own, or its types would be renamed after the others'.
    fn print(&self, number: usize) -> Result<&'static [u8]> {
        let name = module_name(number);
        say(format_args!("{READING}{name}"));
        let module = Context::new().load(self.read(&name)?, &name)?;
        merge::normalise(module);
        Ok(module.text())
    }

    fn work(&self) -> Result<(&'static [u8], Notes)> {
        match &self.request.task {
            Task::Whole { roles } => {
                let module = merge::merge(&self.context, roles, |number| self.load(number))?;
                say(READING);
                self.optimise(module)
            }
            Task::Print { count } => {
                let texts = (0..*count)
                    .map(|number| self.print(number))
                    .collect::<Result<Vec<_>>>()?;
                Ok((parts::join(&texts).leak(), Notes::default()))
            }
            Task::Slice { settings } => {
                let module = self.context.parse(self.read(SLICE)?)?;
                for number in 0..*settings {
                    module.absorb(self.context.parse(self.read(&settings_name(number))?)?)?;
                }
                self.optimise(module)
            }
            Task::Generate(partition) => {
                let (module, _) = self.load(0)?;
                say(READING);
                let machine = Machine::for_module(&self.request.settings, module)?;
                partition.narrow(&machine, module)?;
                Ok((machine.assembly(module)?, Notes::default()))
            }
        }
    }

    fn optimise(&self, module: IrModule) -> Result<(&'static [u8], Notes)> {
        let settings = &self.request.settings;
        let machine = Machine::for_module(settings, module)?;
        if settings.has_earlier_constructors {
            mend::forget_initial_values(module);
        }
        mend::admit_nested_regions(module);
        let pipeline = format!("verify,{}", settings.pipeline());
        machine.run_passes(module, &pipeline, settings.debug_pass_manager)?;
        if settings.emit == Some(Emit::Bitcode) {
            return Ok((module.bitcode(), Notes::default()));
        }
        if self.request.keeps_bitcode {
            self.write(KEPT_BITCODE, module.bitcode())?;
        }
        if mend::bypass_aliases_of_variables(module) {
            machine.run_passes(module, "globaldce", false)?;
        }
        mend::expose_aliased_functions(module, &settings.id);
        mend::call_math_library(module, settings);
        mend::break_variable_cycles(module, &settings.id);
        let mut notes = Notes {
            used: mend::used_locals(module),
            partitions: Vec::new(),
        };
        if settings.emit.is_none() {
            notes.partitions = partition::plan(module, settings.most_parts);
        }
        let output = if notes.partitions.is_empty() {
            machine.assembly(module)?
        } else {
            module.bitcode()
        };
        Ok((output, notes))
    }
}
