//! What the AMDGPU runtime needs of a code object.

use super::needs::shortfalls;
use crate::backend::{Findings, Image};
use crate::base::error::{Diagnostic, InputContext, Result};
use crate::base::target::{Target, TargetId};
use crate::format::amdgpu::{self, DESCRIPTOR_SIZE};
use crate::format::elf::Elf;
use crate::format::{Binding, Format, Parsed, Symbol, SymbolKind, demangle};
use foldhash::{HashMap, HashSet};

pub fn check<'a>(image: Image<'a>, id: &TargetId) -> Result<Findings<'a>> {
    let target = Target::Amdgpu(id.clone());
    image.check_kind(Format::AmdgpuObject, &target, |built_for| {
        Format::AmdgpuObject.fits(Some(built_for), &target)
    })?;
    check_symbols(image, id).in_file(image.name)
}

fn check_symbols<'a>(image: Image<'a>, id: &TargetId) -> Parsed<Findings<'a>> {
    let file = Elf::parse(image.bytes)?;
    let symbols = amdgpu::symbols(&file)?;
    let by_name: HashMap<&[u8], &Symbol> =
        symbols.iter().map(|symbol| (symbol.name, symbol)).collect();
    let metadata = amdgpu::kernel_metadata(&file)?;
    let described: HashSet<&[u8]> = metadata
        .iter()
        .map(|kernel| kernel.name.as_bytes())
        .collect();
    let may_be_open = image.settings.relocatable || image.settings.allow_undefined;
    let cannot_launch = |kernel: &[u8], lack: &str| {
        let kernel = demangle(kernel);
        Diagnostic::new(format_args!(
            "kernel {kernel} has no {lack}, so it cannot be launched"
        ))
    };
    let mut problems = Vec::new();
    for symbol in &symbols {
        if symbol.binding == Binding::Undefined && !may_be_open {
            let name = demangle(symbol.name);
            problems.push(Diagnostic::new(format_args!(
                "undefined symbol in the image: {name}"
            )));
        }
        let is_kernel = symbol.kind == SymbolKind::Kernel && symbol.is_defined();
        if is_kernel && !described.contains(symbol.name) {
            problems.push(cannot_launch(symbol.name, "metadata"));
        }
    }
    for kernel in &metadata {
        // A local kernel has metadata, but no symbol that the runtime could look up.
        let is_global = by_name.contains_key(kernel.name.as_bytes());
        let descriptor = by_name.get(kernel.descriptor.as_bytes());
        if is_global && descriptor.is_none_or(|descriptor| descriptor.size != DESCRIPTOR_SIZE) {
            problems.push(cannot_launch(kernel.name.as_bytes(), "descriptor"));
        }
    }
    for kernel in amdgpu::reservations(&file, id)? {
        let (reserved, needed) = (&kernel.descriptor, &kernel.metadata);
        problems.extend(shortfalls(&kernel.name, "descriptor", reserved, needed));
    }
    Ok(Findings::new(&symbols, problems))
}
