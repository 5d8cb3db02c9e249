//! LTO through `llvm-lto2`, for toolchains without a shared library.

use super::library::run;
use super::worker::module_name;
use super::{Optimised, Precautions, SPLIT_UNIT_FLAG, Work, scheduled};
use crate::backend::Emit;
use crate::base::error::{Diagnostic, Result, fail};
use crate::exec::Job;
use crate::exec::job::Contents;
use crate::exec::tools::Tool;
use crate::format::{Symbol, SymbolKind, demangle, response_file};
use crate::load::Module;
use crate::plan::{Role, Roles};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

const WAY_OUT: &str = "use an LLVM that has a shared library";

#[derive(Hash)]
pub struct Lto2 {
    pub tool: Tool,
    pub llvm_link: Option<Tool>,
}

impl Lto2 {
    pub(super) fn optimise_whole(&self, work: Work, roles: &Roles) -> Result<Optimised> {
        let settings = work.settings;
        let mut precautions = Precautions::new(work.context.program);
        precautions.explain(work.context);
        let usual = settings.pipeline();
        let pipeline = precautions.pipeline(&usual).unwrap_or(usual);
        let mut job = Job::new("llvm-lto2", &self.tool, work.subject)
            .args(["run", "@inputs", "-o", "output", "-filetype=asm"])
            .args([
                format!("-mcpu={}", settings.cpu),
                format!("-mattr={}", settings.features.join(",")),
            ])
            .args([
                format!("-O{}", settings.level),
                format!("-cg-opt-level={}", settings.codegen_level),
            ])
            .args([format!("-opt-pipeline={pipeline}")])
            .args(precautions.options())
            .args(settings.debug_pass_manager.then_some("-debug-pass-manager"))
            .args(&settings.arguments)
            .args(&work.context.settings.lto.remarks);
        let mut inputs: Vec<OsString> = Vec::new();
        for (number, (id, roles)) in roles.0.iter().enumerate() {
            let (module, name) = (work.context.program.module(*id), module_name(number));
            refuse_early_evaluation(work, module)?;
            for (symbol, role) in module.symbols.iter().zip(roles) {
                let flags = resolution_flags(module, symbol, *role)?;
                let parts = [
                    b"-r=",
                    name.as_bytes(),
                    b",",
                    symbol.name,
                    b",",
                    flags.as_bytes(),
                ];
                inputs.push(OsString::from_vec(parts.concat()));
            }
            inputs.push(name.clone().into());
            let mut contents = precautions.contents(*id, module);
            if module.description()?.thin {
                contents = self.without_summary(work, module, contents, &name)?.into();
            }
            job = job.input(name, contents);
        }
        job = job.input("inputs", response_file::join(inputs));
        job = match settings.emit {
            Some(Emit::Bitcode) => job
                .args(["-select-save-temps=opt"])
                .output("output.0.4.opt.bc", |_| true),
            _ => job.output("output.0", |_| true),
        };
        let mut completed = run(work, &scheduled(job, work.bitcode_size()))?;
        completed.outputs.retain(|output| !output.is_empty());
        Ok(Optimised {
            parts: completed.outputs,
            used: None,
            messages: completed.messages,
            was_run: !completed.was_cached,
        })
    }

    /// With a ThinLTO summary, a module would be compiled on its own.
    fn without_summary(
        &self,
        work: Work,
        module: &Module,
        contents: Contents,
        name: &str,
    ) -> Result<Vec<u8>> {
        let Some(tool) = &self.llvm_link else {
            return fail(format_args!(
                "{}: ThinLTO bitcode needs llvm-link beside llvm-lto2",
                module.name()
            ));
        };
        let job = || {
            Job::new("llvm-link", tool, module.name())
                .args([name, "-o", "output"])
                .output("output", |_| true)
        };
        let text = run(work, &job().args(["-S"]).input(name, contents))?.into_output();
        let flag = |value: u8| format!("!\"{SPLIT_UNIT_FLAG}\", i32 {value}");
        let text = String::from_utf8_lossy(&text).replace(&flag(0), &flag(1));
        Ok(run(work, &job().input(name, text.into_bytes()))?.into_output())
    }
}

/// `p` makes this the definition that prevails, and `x` makes it visible outside LTO.
fn resolution_flags(module: &Module, symbol: &Symbol, role: Role) -> Result<&'static str> {
    Ok(match role {
        Role::Export => "px",
        Role::Share | Role::Private => "p",
        Role::Null if symbol.kind == SymbolKind::Variable => {
            let (module, name) = (module.name(), demangle(symbol.name));
            let problem = format!("{module}: llvm-lto2 cannot make weak variable {name} null");
            return Diagnostic::new(problem)
                .note(format_args!("define it, or {WAY_OUT}"))
                .fail();
        }
        Role::Discard | Role::Import | Role::Null => "",
    })
}

fn refuse_early_evaluation(work: Work, module: &Module) -> Result<()> {
    let has_constructors = || memchr::memmem::find(module.bytes, b"llvm.global_ctors").is_some();
    if !work.settings.has_earlier_constructors || !has_constructors() {
        return Ok(());
    }
    let problem = format!(
        "{}: llvm-lto2 might run its constructors at link time, before those in compiled code",
        module.name()
    );
    Diagnostic::new(problem)
        .note(format_args!(
            "compile all constructors with -flto, or {WAY_OUT}"
        ))
        .fail()
}
