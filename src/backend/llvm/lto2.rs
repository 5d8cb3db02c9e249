//! LTO through `llvm-lto2`, which every LLVM has.

use super::{Job, Optimised, SPLIT_UNIT_FLAG};
use crate::backend::diagnose;
use crate::base::error::{Diagnostic, Result};
use crate::exec::tools::llvm::Llvm;
use crate::exec::{Directory, Invocation};
use crate::format::{SymbolKind, demangle};
use crate::front::cli::response_file;
use crate::link::options::Emit;
use crate::plan::Role;
use foldhash::HashSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

pub fn optimise(job: &Job, tool: &Path) -> Result<Optimised> {
    let (settings, directory) = (
        &job.settings,
        job.context.session.scratch.directory("llvm-lto2")?,
    );
    let mut arguments: Vec<OsString> = Vec::new();
    let roles = job
        .objects
        .iter()
        .zip(&job.unit.modules)
        .flat_map(|(object, module)| object.symbols.iter().zip(&module.roles));
    let mut supplied: HashSet<&[u8]> = roles
        .filter(|(_, role)| **role == Role::Export)
        .map(|(symbol, _)| symbol.name)
        .collect();
    for (number, (object, module)) in job.objects.iter().zip(&job.unit.modules).enumerate() {
        let name = diagnose::module_name(number);
        directory.write(&name, object.bytes)?;
        if object.description()?.thin {
            drop_summary(job, &directory, &name)?;
        }
        for (symbol, role) in object.symbols.iter().zip(&module.roles) {
            // `p` makes this the definition that prevails, and `x` makes it visible outside LTO.
            let flags = match role {
                Role::Export => "px",
                Role::Share | Role::Private => "p",
                Role::Copy if supplied.insert(symbol.name) => "p",
                Role::Null if symbol.kind == SymbolKind::Variable => {
                    let problem = Diagnostic::new(format_args!(
                        "{}: llvm-lto2 cannot make weak variable {} null",
                        object.name(),
                        demangle(symbol.name)
                    ));
                    return problem
                        .note("define it, or use an LLVM that has a shared library")
                        .fail();
                }
                Role::Copy | Role::Discard | Role::Import | Role::Null => "",
            };
            arguments.push(OsString::from_vec(
                [
                    b"-r=",
                    name.as_bytes(),
                    b",",
                    symbol.name,
                    b",",
                    flags.as_bytes(),
                ]
                .concat(),
            ));
        }
        arguments.push(name.into());
    }
    directory.write("inputs", &response_file::join(arguments))?;
    let emits_bitcode = settings.emit == Some(Emit::Bitcode);
    let invocation = Invocation::new("llvm-lto2", tool)
        .args(["run", "@inputs", "-o", "output", "-filetype=asm"])
        .args([
            format!("-mcpu={}", settings.cpu),
            format!("-mattr={}", settings.features),
        ])
        .args([
            format!("-O{}", settings.level),
            format!("-cg-opt-level={}", settings.codegen_level),
        ])
        .args([format!("-opt-pipeline={}", settings.pipeline())])
        .args(settings.debug_pass_manager.then_some("-debug-pass-manager"))
        .args(emits_bitcode.then_some("-select-save-temps=opt"))
        .args(&settings.arguments)
        .args(&job.context.selection.options.lto.remarks);
    let invocation = job.scheduled(invocation.within(directory.path()));
    let finished = job.context.session.run(&invocation)?;
    match directory
        .read(if emits_bitcode {
            "output.0.4.opt.bc"
        } else {
            "output.0"
        })
        .filter(|_| finished.status.success())
    {
        Some(output) => Ok(Optimised::whole(
            output,
            diagnose::llvm_messages(&finished.text()),
        )),
        None => diagnose::llvm_failure(&invocation, &finished, &job.objects).fail(),
    }
}

/// With a ThinLTO summary, a module would be compiled on its own.
fn drop_summary(job: &Job, directory: &Directory, name: &str) -> Result<()> {
    let Some(tool) = Llvm::program(&job.context.selection.options.tools, "llvm-link") else {
        return crate::base::error::fail(format_args!(
            "{}: ThinLTO bitcode needs llvm-link beside llvm-lto2",
            job.subject
        ));
    };
    let convert = |arguments: &[&str]| {
        let invocation = job.scheduled(
            Invocation::new("llvm-link", &tool)
                .args(arguments)
                .within(directory.path()),
        );
        let finished = job.context.session.run(&invocation)?;
        if finished.status.success() {
            Ok(())
        } else {
            diagnose::llvm_failure(&invocation, &finished, &job.objects).fail()
        }
    };
    convert(&[name, "-S", "-o", "module.ll"])?;
    let text =
        String::from_utf8_lossy(&directory.read("module.ll").unwrap_or_default()).into_owned();
    let flag = |value: u8| format!("!\"{SPLIT_UNIT_FLAG}\", i32 {value}");
    directory.write("module.ll", text.replace(&flag(0), &flag(1)).as_bytes())?;
    convert(&["module.ll", "-o", name])
}
