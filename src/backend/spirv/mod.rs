//! SPIR-V: spirv-link links the chosen modules.

pub mod check;

use super::{Backend, Image, Outcome, Product};
use crate::backend::diagnose::{self, Origin};
use crate::backend::nvidia::assemble::Context;
use crate::base::digest::Key;
use crate::base::error::{Diagnostic, Error, Result, fail};
use crate::exec::Invocation;
use crate::exec::tools::{Tool, spirv_tool};
use crate::format::{Binding, Format};
use crate::resolve::Selection;

const IMAGE: &str = "image.spv";

pub struct Spirv {
    linker: Tool,
}

impl Spirv {
    pub fn new(selection: &Selection) -> Result<Self> {
        super::reject_unknown_options(selection)?;
        if let Some((_, object)) = selection
            .chosen()
            .find(|(_, object)| object.format != Format::Spirv)
        {
            return fail(format_args!(
                "{} is bitcode, which spirv-link cannot read; compile it without -flto",
                object.name()
            ));
        }
        Ok(Self {
            linker: Tool::new(spirv_tool(&selection.options.tools, "spirv-link")?),
        })
    }

    fn invocation(&self, selection: &Selection) -> Invocation {
        let (options, given) = (selection.options, &selection.options.forwarded.spirv_link);
        let partial = ["--create-library", "--allow-partial-linkage"]
            .into_iter()
            .filter(|word| options.relocatable && !given.iter().any(|given| given == word));
        Invocation::new("spirv-link", &self.linker.path)
            .args(partial)
            .args(given)
            .args(["-o", IMAGE])
            .about(options.output_path().display())
    }
}

/// A module with nothing in it, since spirv-link wants at least one input.
fn empty_module() -> Vec<u8> {
    use rspirv::binary::Assemble;
    use rspirv::spirv::{AddressingModel, Capability, MemoryModel};
    let mut builder = rspirv::dr::Builder::new();
    builder.set_version(1, 0);
    [
        Capability::Addresses,
        Capability::Linkage,
        Capability::Kernel,
    ]
    .into_iter()
    .for_each(|capability| builder.capability(capability));
    builder.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
    builder
        .module()
        .assemble()
        .into_iter()
        .flat_map(u32::to_le_bytes)
        .collect()
}

impl Backend for Spirv {
    fn identify(&self, _: &Selection, key: Key) -> Key {
        key.with(self.linker.identity())
    }

    fn describe(&self, context: Context) -> Result<Vec<String>> {
        let names = context
            .selection
            .chosen()
            .map(|(_, object)| object.name().to_string());
        Ok(vec![
            self.invocation(context.selection)
                .args(names)
                .about("")
                .to_string(),
        ])
    }

    fn link(&self, context: Context) -> Result<Outcome> {
        let (selection, options) = (context.selection, context.selection.options);
        if selection.members.is_empty() {
            return Ok(Outcome::Linked(Product {
                image: Image::Owned(empty_module()),
                ..Product::default()
            }));
        }
        let directory = context.session.scratch.directory("spirv-link")?;
        let mut invocation = self.invocation(selection).within(directory.path());
        for (index, object) in selection.chosen() {
            let name = diagnose::piece_name(Origin::Input, selection.position(index), 0, "spv");
            directory.write(&name, object.bytes)?;
            invocation = invocation.args([name]);
        }
        let finished = context.session.run(&invocation)?;
        let messages = finished.text();
        if let Some(image) = directory
            .read(IMAGE)
            .filter(|image| finished.status.success() && Format::Spirv.symbols(image).is_ok())
        {
            return Ok(Outcome::Linked(Product {
                image: Image::Owned(image),
                messages,
                ..Product::default()
            }));
        }
        // spirv-link stops at the first import that it cannot resolve.
        let references = selection
            .chosen()
            .flat_map(|(_, object)| &object.symbols)
            .filter(|symbol| symbol.binding == Binding::Undefined);
        let mut undefined: Vec<&[u8]> = references
            .map(|symbol| symbol.name)
            .filter(|name| selection.definer(name).is_none())
            .collect();
        undefined.sort_unstable();
        undefined.dedup();
        let problems: Vec<Diagnostic> =
            if messages.contains("Unresolved external") && !options.relocatable {
                undefined
                    .into_iter()
                    .map(|name| diagnose::undefined(selection, name))
                    .collect()
            } else {
                Vec::new()
            };
        Error::unless_empty(problems)?;
        finished
            .failure(&invocation, diagnose::readable_lines(selection, &messages))
            .fail()
    }
}
