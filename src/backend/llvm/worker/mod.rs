//! The child process in which LLVM runs, so that its crashes are ours to report.
//!
//! It does one task and exits, and frees nothing: LLVM 19 keeps a cache keyed on module addresses.

mod api;
mod constructors;
pub mod function;
mod ir;
pub mod lowering;
mod machine;
mod merge;
mod nvptx;
mod occupancy;
mod openmp;
mod partition;
pub mod survey;
mod value;

pub use partition::Partition;

use super::{Isa, Settings};
use crate::backend::Emit;
use crate::base::error::{IoContext, Result, fail, say};
use crate::base::parts;
use crate::exec::Files;
use crate::plan::Role;
use ir::{Context, IrModule};
use lowering::{Lowered, Lowering};
use machine::Machine;
use serde::{Deserialize, Serialize};
use std::path::Path;
use survey::Survey;

pub const COMMAND: &str = "--internal-llvm";
/// Starts the line that says which module is about to be read, in case LLVM dies of it.
pub const READING: &str = "offload-link is reading: ";

// The files of the job's directory.
pub const REQUEST: &str = "request.json";
pub const OUTPUT: &str = "output";
pub const NOTES: &str = "notes.json";
pub const SLICE: &str = "slice.ll";
pub const OUTLINE: &str = "outline.ll";
pub const APPENDIX: &str = "appendix.ll";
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
    /// As `Slice`, for one of a family, and stop short of the passes that need all of that.
    Survey { settings: usize },
    /// Run those passes with an outline, add an appendix, and generate code.
    Lower(Lowering),
    /// Write a module again without its summary for ThinLTO.
    Rewrite,
    /// Only take LLVM's options.
    Start,
}

/// What comes back beside the output.
#[derive(Default, Serialize, Deserialize)]
pub struct Notes {
    /// If there are any, the output is bitcode, and each is a task still to do.
    pub partitions: Vec<Partition>,
    /// The local variables that are marked `used`, as the assembly spells them.
    pub used: Vec<Vec<u8>>,
    pub survey: Option<Survey>,
    pub lowered: Option<Lowered>,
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
    api::load(Path::new(library), request.settings.isa)?;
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
    fn load_whole(&self, number: usize) -> Result<IrModule> {
        let name = module_name(number);
        say(format_args!("{READING}{name}"));
        let module = Context::new().load(self.read(&name)?, &name)?;
        merge::normalise(module, self.request.settings.isa);
        Ok(module)
    }

    /// Reads text that is to be linked into `module`, and takes that one's target.
    fn parse_for(&self, module: IrModule, name: &str) -> Result<IrModule> {
        let addition = self.context.parse(self.read(name)?)?;
        addition.take_target_of(module);
        Ok(addition)
    }

    fn slice(&self, settings: usize) -> Result<IrModule> {
        let module = self.context.parse(self.read(SLICE)?)?;
        module.drop_names_of_parameters();
        for number in 0..settings {
            module.absorb(self.parse_for(module, &settings_name(number))?)?;
        }
        Ok(module)
    }

    fn work(&self) -> Result<(&'static [u8], Notes)> {
        match &self.request.task {
            Task::Whole { roles } => {
                let module = merge::merge(&self.context, roles, |number| self.load(number))?;
                say(READING);
                self.compile(module)
            }
            Task::Print { count } => {
                let texts = (0..*count)
                    .map(|number| Ok(self.load_whole(number)?.listing()))
                    .collect::<Result<Vec<_>>>()?;
                Ok((parts::join(&texts).leak(), Notes::default()))
            }
            Task::Slice { settings } => self.compile(self.slice(*settings)?),
            Task::Generate(partition) => {
                let (module, _) = self.load(0)?;
                say(READING);
                let machine = Machine::for_module(&self.request.settings, module)?;
                partition.narrow(&machine, module)?;
                Ok((machine.assembly(module)?, Notes::default()))
            }
            Task::Survey { settings } => self.survey(self.slice(*settings)?),
            Task::Lower(lowering) => self.lower(lowering),
            Task::Rewrite => Ok((self.load_whole(0)?.bitcode(), Notes::default())),
            Task::Start => Ok((b"", Notes::default())),
        }
    }

    fn optimise(&self, module: IrModule) -> Result<Machine> {
        let settings = &self.request.settings;
        let machine = Machine::for_module(settings, module)?;
        if settings.has_earlier_constructors {
            nvptx::forget_initial_values(module);
        }
        openmp::mend(module);
        let mut arrays = nvptx::SharedArrays::default();
        if settings.isa == Isa::Nvptx && matches!(self.request.task, Task::Slice { .. }) {
            arrays = nvptx::SharedArrays::disguise(module);
        }
        let pipeline = format!("verify,{}", settings.pipeline());
        machine.run_passes(module, &pipeline, settings.debug_pass_manager)?;
        arrays.restore(module);
        openmp::remove_guards(module);
        Ok(machine)
    }

    fn keep_bitcode(&self, module: IrModule) -> Result<()> {
        if self.request.keeps_bitcode {
            self.write(KEPT_BITCODE, module.bitcode())?;
        }
        Ok(())
    }

    fn compile(&self, module: IrModule) -> Result<(&'static [u8], Notes)> {
        let (settings, machine) = (&self.request.settings, self.optimise(module)?);
        if settings.emit == Some(Emit::Bitcode) {
            return Ok((module.bitcode(), Notes::default()));
        }
        self.keep_bitcode(module)?;
        match settings.isa {
            Isa::Nvptx => self.write_ptx(&machine, module),
            Isa::Amdgpu => Ok((self.object(&machine, module)?, Notes::default())),
        }
    }

    fn survey(&self, module: IrModule) -> Result<(&'static [u8], Notes)> {
        survey::prepare(module);
        self.optimise(module)?;
        survey::expose_lds(module, &self.request.settings.id);
        let notes = Notes {
            survey: Some(survey::survey(module)),
            ..Notes::default()
        };
        Ok((module.bitcode(), notes))
    }

    fn lower(&self, lowering: &Lowering) -> Result<(&'static [u8], Notes)> {
        let name = module_name(0);
        let module = self.context.load(self.read(&name)?, &name)?;
        let machine = Machine::for_module(&self.request.settings, module)?;
        let notes = Notes {
            lowered: Some(lowering.run(&machine, module, self.parse_for(module, OUTLINE)?)?),
            ..Notes::default()
        };
        module.absorb(self.parse_for(module, APPENDIX)?)?;
        self.keep_bitcode(module)?;
        Ok((self.object(&machine, module)?, notes))
    }

    fn write_ptx(&self, machine: &Machine, module: IrModule) -> Result<(&'static [u8], Notes)> {
        let settings = &self.request.settings;
        if nvptx::bypass_aliases_of_variables(module) {
            machine.run_passes(module, "globaldce", false)?;
        }
        nvptx::expose_aliased_functions(module, &settings.id);
        nvptx::call_math_library(module, settings);
        nvptx::break_variable_cycles(module, &settings.id);
        let mut notes = Notes {
            used: nvptx::used_locals(module),
            ..Notes::default()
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

    fn object(&self, machine: &Machine, module: IrModule) -> Result<&'static [u8]> {
        constructors::lower(machine, module)?;
        occupancy::object(machine, module, &self.request.settings.cpu)
    }
}
