//! SPIR-V: spirv-link links the chosen modules, and spirv-val checks the result.

pub mod device;
pub mod opencl;

use super::undefined::all_undefined;
use super::{
    Backend, Context, Findings, Image, Linker, Loader, Outcome, Product, Requirement, messages,
};
use crate::base::digest::Key;
use crate::base::error::{Error, InputContext, Result, fail};
use crate::base::target::Target;
use crate::exec::job::{Argument, Caching};
use crate::exec::tools::{Tool, ToolPaths, spirv_tool};
use crate::exec::{Executor, Failed, Job};
use crate::format::{Binding, Format};
use std::collections::BTreeSet;
use std::time::Duration;

const IMAGE: &str = "image.spv";

pub struct Spirv;

impl Backend for Spirv {
    fn linker(&self, context: Context, paths: &ToolPaths) -> Result<Box<dyn Linker>> {
        super::reject_unknown_options(context.settings)?;
        if let Some((_, module)) = context.program.bitcode().next() {
            return fail(format_args!(
                "{} is bitcode, which spirv-link cannot read; compile it without -flto",
                module.name()
            ));
        }
        Ok(Box::new(SpirvLink(Tool::new(spirv_tool(
            paths,
            "spirv-link",
        )?))))
    }

    /// A linked module names only its entry points.
    fn requirements<'a>(&self, context: Context<'a>) -> Result<Vec<Requirement<'a>>> {
        Requirement::all_kernels(context.program)
    }

    fn check<'a>(
        &self,
        image: Image<'a>,
        paths: &ToolPaths,
        executor: &Executor,
    ) -> Result<Findings<'a>> {
        image.check_kind(Format::Spirv, &Target::Spirv, |_| true)?;
        let symbols = Format::Spirv.symbols(image.bytes).in_file(image.name)?;
        let given = image.settings.forwarded.spirv_link.iter();
        let environment = given.skip_while(|word| *word != "--target-env").take(2);
        let validator = Tool::new(spirv_tool(paths, "spirv-val")?);
        let job = Job::new("spirv-val", &validator, image.name)
            .args(environment)
            .args([IMAGE])
            .input(IMAGE, image.bytes);
        let failed = executor.attempt(&job)?.err();
        let problems = failed.map(|failed| failed.report(failed.messages.lines()));
        Ok(Findings::new(&symbols, Vec::from_iter(problems)))
    }

    /// A driver compiles the whole module to load it, which takes far longer than the link.
    fn loader(&self, insist: bool, _: Option<Duration>) -> Option<Box<dyn Loader>> {
        insist.then(|| Box::new(device::OpenCl) as _)
    }
}

struct SpirvLink(Tool);

impl SpirvLink {
    fn job(&self, context: Context) -> Job<'_> {
        let (program, given) = (context.program, &context.settings.forwarded.spirv_link);
        let mut job = Job::new("spirv-link", &self.0, context.name).caching(Caching::Never);
        if context.settings.relocatable {
            let partial = ["--create-library", "--allow-partial-linkage"].into_iter();
            job = job.args(partial.filter(|word| !given.iter().any(|given| given == word)));
        }
        let mut names = Vec::new();
        for id in program.symbols.chosen.iter().copied() {
            let name = messages::file_name(program, &[id], 0, "spv");
            job = job.input(&name, program.module(id).contents());
            names.push(name);
        }
        job.args(given)
            .args(["-o", IMAGE])
            .arg(Argument::Files {
                names,
                option: None,
            })
            .output(IMAGE, |image| Format::Spirv.symbols(image).is_ok())
    }
}

impl Linker for SpirvLink {
    fn identify(&self, _: Context, key: Key) -> Key {
        key.with(&self.0)
    }

    fn link(&self, context: Context) -> Result<Outcome> {
        let mut product = Product::default();
        if context.program.members.is_empty() {
            product.image = empty_module();
        } else {
            let attempt = context.executor.attempt(&self.job(context))?;
            let completed = attempt.map_err(|failed| explain(context, &failed))?;
            product.messages.clone_from(&completed.messages);
            product.image = completed.into_output();
        }
        Ok(Outcome::Linked(product))
    }
}

/// spirv-link stops at the first import that it cannot resolve; this names them all.
fn explain(context: Context, failed: &Failed) -> Error {
    let program = context.program;
    let symbols = program.chosen().flat_map(|(_, module)| &module.symbols);
    let references = symbols.filter(|symbol| symbol.binding == Binding::Undefined);
    let names = references.map(|symbol| symbol.name);
    let missing: BTreeSet<&[u8]> = names
        .filter(|name| program.definer(name).is_none())
        .collect();
    if missing.is_empty() || !failed.messages.contains("Unresolved external") {
        return failed
            .report(messages::readable_lines(program, &failed.messages))
            .into();
    }
    Error::Reported(all_undefined(program, missing))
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
