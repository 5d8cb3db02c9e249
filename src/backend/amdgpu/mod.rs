//! AMDGPU: bitcode is compiled in slices, or else by ld.lld, which links the code object.

mod call_graph;
mod check;
mod compiler;
mod family;
mod linker;
mod lld;
mod needs;
mod outline;
mod rules;

use super::{Backend, Context, Findings, Image, Linker, Requirement};
use crate::base::error::Result;
use crate::base::target::TargetId;
use crate::exec::Executor;
use crate::exec::tools::ToolPaths;

pub struct Amdgpu(pub TargetId);

impl Backend for Amdgpu {
    fn linker(&self, context: Context, paths: &ToolPaths) -> Result<Box<dyn Linker>> {
        Ok(Box::new(linker::CodeObjectLinker::find(
            &self.0, context, paths,
        )?))
    }

    fn requirements<'a>(&self, context: Context<'a>) -> Result<Vec<Requirement<'a>>> {
        let settings = context.settings;
        let mut required = Requirement::all_kernels(context.program)?;
        // An option that we do not know may hide or rename any variable.
        if settings.forwarded.unknown.is_empty() {
            let drops_unused = rules::internalises(settings);
            required.extend(Requirement::variables(context.program, |module, _| {
                !(drops_unused && module.is_bitcode())
            }));
        }
        Ok(required)
    }

    fn check<'a>(&self, image: Image<'a>, _: &ToolPaths, _: &Executor) -> Result<Findings<'a>> {
        check::check(image, &self.0)
    }
}
