//! The second half of compiling a slice of an AMDGPU family: the passes that need the whole family.
//!
//! LLVM lays out LDS for all that a kernel reaches, and passes facts up and down its calls. So the
//! slice is joined with an outline of the rest, which is deleted again before code is generated.

use super::function::Attributes;
use super::ir::IrModule;
use super::machine::Machine;
use super::survey::{Survey, lds_variables, name_of, survey};
use super::value::{Linkage, Value};
use crate::base::error::{Result, fail};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What ends LLVM's own pipeline for LTO.
const LOWER_LDS: &str = "amdgpu-lower-module-lds";
const PROPAGATE: &str = "function(infer-address-spaces),amdgpu-attributor";
/// What the lowering of LDS makes.
const LAYOUT_PREFIX: &str = "llvm.amdgcn.";
pub(super) const LDS_SIZE: &str = "amdgpu-lds-size";

#[derive(Default, Serialize, Deserialize)]
pub struct Lowering {
    /// A leaf's roots, each with how the trunk uses it.
    pub roots: Vec<(String, Use)>,
    /// For a trunk, the roots of its leaves, each with the function that outlines it.
    pub stubs: Vec<(Interface, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Use {
    None,
    /// The outline has all its calls.
    Outlined,
    Unknown,
}

/// What the callers of a compiled function rely on, beyond its type.
#[derive(Clone, Serialize, Deserialize)]
pub struct Interface {
    pub name: String,
    attributes: Attributes,
    may_recurse: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Lowered {
    pub layout: Layout,
    pub roots: Vec<Interface>,
    /// Some calls through pointers have become direct.
    pub survey: Survey,
}

/// All the slices of a family have to come to the same.
#[derive(Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The bytes of LDS of each kernel that has any.
    pub kernels: BTreeMap<String, u64>,
    /// The size, alignment and offsets of each block of variables and each table of addresses.
    blocks: BTreeMap<String, (u64, u32, Vec<u64>)>,
}

impl Lowering {
    pub(super) fn run(
        &self,
        machine: &Machine,
        module: IrModule,
        outline: IrModule,
    ) -> Result<Lowered> {
        let roots = self.keep_roots(machine, module)?;
        for function in module.functions() {
            // Older bitcode has this. The lowering takes it back only along the calls that it sees.
            function.remove_attribute("amdgpu-no-lds-kernel-id");
        }
        let outlined = join(module, outline)?;
        let calls = self.define_stubs(module)?;
        for (root, _) in roots.iter().filter(|(_, usage)| *usage == Use::Outlined) {
            root.set_linkage(Linkage::INTERNAL);
        }
        machine.run_passes(module, LOWER_LDS, false)?;
        let layout = layout(module);
        machine.run_passes(module, PROPAGATE, false)?;

        calls.into_iter().for_each(Value::delete_instruction);
        for (root, _) in &roots {
            root.make_hidden();
        }
        let unlowered = lds_variables(module).filter(|variable| !variable.is_reserved());
        for global in outlined.into_iter().chain(unlowered) {
            if global.is_defined() {
                global.set_linkage(Linkage::INTERNAL);
            }
        }
        machine.run_passes(module, "globaldce", false)?;
        let interface = |(root, _): &(Value, Use)| Interface {
            name: name_of(*root),
            attributes: root.attributes(),
            may_recurse: !root.has_flag(c"norecurse"),
        };
        let roots = roots.iter().map(interface).collect();
        Ok(Lowered {
            layout,
            roots,
            survey: survey(module),
        })
    }

    /// Deletes the roots that optimisation has left without a use, and gives the others.
    fn keep_roots(&self, machine: &Machine, module: IrModule) -> Result<Vec<(Value, Use)>> {
        let mut kept = Vec::new();
        for (name, usage) in &self.roots {
            let root = function(module, name)?;
            if *usage == Use::None {
                root.set_linkage(Linkage::INTERNAL);
            } else {
                kept.push((root, *usage));
            }
        }
        machine.run_passes(module, "globaldce", false)?;
        Ok(kept)
    }

    /// LLVM guesses at the registers and stack of a function that is only declared. For one that is
    /// available externally it emits nothing, and refers to the symbols that hold its counts.
    fn define_stubs(&self, module: IrModule) -> Result<Vec<Value>> {
        let mut calls = Vec::new();
        for (interface, outline) in &self.stubs {
            let stub = function(module, &interface.name)?;
            calls.push(stub.define_as_call_of(function(module, outline)?));
            stub.make_hidden();
            stub.set_linkage_alone(Linkage::AVAILABLE_EXTERNALLY);
            stub.set_attributes(&interface.attributes);
            stub.set_flag(c"norecurse", !interface.may_recurse);
            stub.set_flag(c"alwaysinline", false);
            stub.set_flag(c"noinline", true);
        }
        Ok(calls)
    }
}

fn function(module: IrModule, name: &str) -> Result<Value> {
    let found = module.function(name);
    found.map_or_else(|| fail(format_args!("the slice lacks {name}")), Ok)
}

/// Gives what the outline has added, but for LDS, which the lowering replaces.
fn join(module: IrModule, outline: IrModule) -> Result<Vec<Value>> {
    // Optimisation may have raised a variable's alignment in any one slice.
    let alignments: BTreeMap<Vec<u8>, u32> = lds_variables(outline)
        .map(|variable| (variable.name(), outline.alignment_of(variable)))
        .collect();
    let added = outline.globals().into_iter().filter(|it| it.is_defined());
    let mut added: HashSet<Vec<u8>> = added.map(Value::name).collect();
    added.retain(|name| !alignments.contains_key(name));
    module.absorb(outline)?;
    for variable in lds_variables(module) {
        if let Some(alignment) = alignments.get(&variable.name()) {
            variable.set_alignment(*alignment);
        }
    }
    let mut globals = module.globals();
    globals.retain(|global| added.contains(&global.name()));
    Ok(globals)
}

fn layout(module: IrModule) -> Layout {
    let mut layout = Layout::default();
    for kernel in module.functions().filter(|it| it.is_amdgpu_kernel()) {
        let range = kernel.attribute(LDS_SIZE);
        let size = range.and_then(|range| range.split(',').next()?.parse().ok());
        layout.kernels.extend(size.map(|it| (name_of(kernel), it)));
    }
    for block in module.variables() {
        if name_of(block).starts_with(LAYOUT_PREFIX) {
            let (size, alignment) = (module.size_of(block), module.alignment_of(block));
            let shape = (size, alignment, module.field_offsets(block));
            layout.blocks.insert(name_of(block), shape);
        }
    }
    layout
}
