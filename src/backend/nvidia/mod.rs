//! NVIDIA: bitcode and PTX become cubins, and nvlink links those.

mod archives;
mod assemble;
mod check;
pub mod device;
mod driver_calls;
pub mod fatbinary;
mod linker;
mod lto;
mod lto_ir;
mod nvlink;
mod nvlink_errors;
mod pieces;
pub mod ptx;
mod ptxas;
pub mod registration;
mod stack;

use super::messages::{PLACES_SHOWN, quoted};
use super::{
    Backend, Context, Findings, Image, Linker, Loader, Product, Remarks, Requirement, Settings,
};
use crate::base::error::{Diagnostic, Result};
use crate::base::target::Sm;
use crate::exec::Executor;
use crate::exec::tools::ToolPaths;
use crate::exec::tools::cuda::Toolkit;
use crate::format::Format;
use crate::format::cubin::Cubin;
use crate::load::Module;
use crate::resolve::Program;
use std::time::Duration;

pub struct Nvidia(pub Sm);

impl Backend for Nvidia {
    fn linker(&self, context: Context, paths: &ToolPaths) -> Result<Box<dyn Linker>> {
        super::reject_unknown_options(context.settings)?;
        linker::find(self.0, context, paths)
    }

    /// Asking a toolkit what it supports takes as long as a small link. So the preferred one is
    /// simply tried, and asked only if the link fails.
    fn other_tools(
        &self,
        settings: &Settings,
        paths: &ToolPaths,
    ) -> Option<Result<ToolPaths, Diagnostic>> {
        if settings.lto.emit.is_some() {
            return None;
        }
        let tried = Toolkit::find(paths).ok()?;
        match Toolkit::supporting(self.0, paths).ok()? {
            Ok(toolkit) if toolkit.nvlink.path == tried.nvlink.path => None,
            Ok(toolkit) => Some(Ok(ToolPaths {
                nvlink: Some(toolkit.nvlink.path),
                ..paths.clone()
            })),
            Err(refusal) => Some(Err(refusal)),
        }
    }

    fn requirements<'a>(&self, context: Context<'a>) -> Result<Vec<Requirement<'a>>> {
        check::requirements(context.program, context.settings)
    }

    fn check<'a>(&self, image: Image<'a>, paths: &ToolPaths, _: &Executor) -> Result<Findings<'a>> {
        check::check(image, self.0, paths)
    }

    fn loader(&self, insist: bool, limit: Option<Duration>) -> Option<Box<dyn Loader>> {
        if !insist && !device::may_be_present() {
            return None;
        }
        Some(Box::new(device::Client::new(self.0, insist, limit)))
    }

    fn remarks(&self, program: &Program, product: &Product) -> Remarks {
        let (stack_warnings, others): (Vec<&str>, Vec<&str>) = product
            .messages
            .lines()
            .partition(|line| line.contains(": Stack size for entry function"));
        let kernels: Vec<&str> = stack_warnings
            .iter()
            .filter_map(|line| quoted(line).next())
            .collect();
        let mut remarks = Remarks::read(program, others);
        remarks
            .warnings
            .extend(stack::explain(program, &product.image, &kernels));
        remarks.advice.extend(lowered_architecture(program));
        remarks
    }

    fn can_be_bundled(&self) -> bool {
        true
    }
}

/// nvlink gives the image the oldest virtual architecture of its inputs, and libraries such as CUB
/// then choose their tuning by that.
fn lowered_architecture(program: &Program) -> Option<Diagnostic> {
    let virtual_sm = |module: &Module| {
        if module.format != Format::Cubin || module.registration().is_none() {
            return None;
        }
        Some(Cubin::parse(module.bytes).ok()?.provenance()?.virtual_sm)
    };
    let cubins = program
        .chosen()
        .filter_map(|(_, module)| Some((virtual_sm(module)?, module)));
    let cubins: Vec<(u16, &Module)> = cubins.collect();
    let newest = cubins.iter().map(|(sm, _)| *sm).max()?;
    let older = cubins.iter().filter(|(sm, _)| *sm < newest);
    let oldest = older.clone().map(|(sm, _)| *sm).min()?;
    let warning = Diagnostic::new(format_args!(
        "the image's virtual architecture drops from compute_{newest} to compute_{oldest}"
    ));
    let notes =
        older.map(|(sm, module)| format!("{} was compiled for compute_{sm}", module.name()));
    Some(warning.some_notes(PLACES_SHOWN, notes))
}
