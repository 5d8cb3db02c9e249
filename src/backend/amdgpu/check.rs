//! What the AMDGPU runtime needs of a code object.

use crate::base::error::Diagnostic;
use crate::format::amdgpu::{self, DESCRIPTOR_SIZE};
use crate::format::elf::Elf;
use crate::format::{Binding, Parsed, Symbol, demangle};
use crate::link::options::Options;
use crate::link::validate::Findings;
use foldhash::{HashMap, HashSet};

pub fn check<'a>(image: &'a [u8], options: &Options) -> Parsed<Findings<'a>> {
    let file = Elf::parse(image)?;
    let symbols = amdgpu::symbols(&file)?;
    let kernels = crate::link::validate::kernels_among(&symbols);
    let by_name: HashMap<&[u8], &Symbol> =
        symbols.iter().map(|symbol| (symbol.name, symbol)).collect();
    let metadata = amdgpu::kernel_metadata(&file)?;
    let described: HashSet<&[u8]> = metadata
        .iter()
        .map(|kernel| kernel.name.as_bytes())
        .collect();
    let mut problems = Vec::new();
    for symbol in &symbols {
        if symbol.binding == Binding::Undefined && !options.relocatable && !options.allow_undefined
        {
            problems.push(Diagnostic::new(format_args!(
                "undefined symbol in the image: {}",
                demangle(symbol.name)
            )));
        } else if kernels.contains(symbol.name) && !described.contains(symbol.name) {
            problems.push(Diagnostic::new(format_args!(
                "kernel {} has no metadata, so it cannot be launched",
                demangle(symbol.name)
            )));
        }
    }
    // A local kernel has metadata, but no symbol that the runtime could look up.
    for kernel in metadata
        .iter()
        .filter(|kernel| by_name.contains_key(kernel.name.as_bytes()))
    {
        if by_name
            .get(kernel.descriptor.as_bytes())
            .is_none_or(|descriptor| descriptor.size != DESCRIPTOR_SIZE)
        {
            problems.push(Diagnostic::new(format_args!(
                "kernel {} has no descriptor, so it cannot be launched",
                demangle(kernel.name.as_bytes())
            )));
        }
    }
    Ok((kernels, problems))
}
