//! Names the objects behind device code that a host link cannot take, and the way out.

use super::inputs::{Input, Inputs};
use crate::base::error::Diagnostic;
use crate::format::{self, bitcode, gcc_lto, host, nvcc};
use memchr::memmem;

const NAMES_SHOWN: usize = 10;
const NO_HOST_LTO: &str = "compile CUDA sources without host LTO: give nvcc -Xcompiler -fno-lto";

/// The linker has taken a module that we have not found in any input.
pub fn unknown_module(inputs: &Inputs, id: &[u8]) -> Diagnostic {
    let problem = Diagnostic::new(format_args!(
        "the device code of {} was not linked",
        nvcc::describe_id(id)
    ));
    let wrapper = nvcc::wrapper_symbol(id);
    let mut objects = inputs.all.iter().filter(|input| !input.is_shared());
    let Some(holder) = objects.find(|input| memmem::find(input.entry.bytes, &wrapper).is_some())
    else {
        return problem
            .note("the linker has read it from a file that we cannot find, or cannot read twice")
            .note("name its object or archive on the command line");
    };
    match format::read(holder.entry.bytes) {
        Err(damage) => problem.note(format_args!("{}: {damage}", holder.entry.name)),
        Ok(_) => host_lto(inputs).unwrap_or(problem.note(format_args!(
            "{} has it in an unknown form",
            holder.entry.name
        ))),
    }
}

/// The nvcc objects whose device code is inside the host compiler's IR.
pub fn host_lto(inputs: &Inputs) -> Option<Diagnostic> {
    let is_culprit = |input: &&Input| {
        let bytes = input.entry.bytes;
        (bitcode::is_bitcode(bytes) || gcc_lto::has_ir(bytes))
            && memmem::find(bytes, nvcc::WRAPPER_PREFIX.as_bytes()).is_some()
    };
    let mut names = inputs
        .all
        .iter()
        .filter(is_culprit)
        .map(|input| input.entry.name)
        .peekable();
    names.peek()?;
    let problem =
        Diagnostic::new("the device code of nvcc objects compiled with -flto was not linked");
    Some(problem.some_notes(NAMES_SHOWN, names).note(NO_HOST_LTO))
}

/// clang's offloading objects refer to nothing that would make a plain link fail. clang's own link
/// adds an object that registers them, which refers to their table.
pub fn registers_offloading_objects(input: &Input) -> bool {
    let mut tables = input
        .host_symbols()
        .iter()
        .filter_map(|symbol| symbol.name.strip_prefix(b"__start_"));
    !input.is_shared() && tables.any(host::is_offload_table)
}

pub fn unregistered_offloading(inputs: &Inputs) -> Diagnostic {
    let objects = inputs
        .all
        .iter()
        .filter(|input| host::has_offloading_code(input.entry.bytes));
    Diagnostic::new("the device code of clang's offloading objects was not linked")
        .some_notes(NAMES_SHOWN, objects.map(|input| input.entry.name))
        .note(
            "link with clang --offload-link, or compile CUDA sources with --no-offload-new-driver",
        )
}
