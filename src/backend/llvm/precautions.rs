//! Keeps llvm-lto2 and ld.lld from miscompiling OpenMP. `worker/openmp.rs` describes the three faults,
//! and mends them more exactly where the optimiser runs in our own process.

use crate::backend::Context;
use crate::base::error::{Result, say};
use crate::base::ids::ModuleId;
use crate::exec::Job;
use crate::exec::job::{Caching, Contents};
use crate::exec::tools::llvm::Llvm;
use crate::exec::tools::{Tool, tool_in};
use crate::format::{Symbol, openmp};
use crate::load::Module;
use crate::resolve::Program;
use foldhash::HashMap;
use memchr::memmem;

/// The programs that turn bitcode into text and back.
#[derive(Hash)]
pub struct TextTools {
    llvm_dis: Tool,
    llvm_as: Tool,
}

#[derive(Default)]
pub struct Precautions {
    /// A pass that has to run before the others.
    first_pass: Option<&'static str>,
    /// For LLVM.
    pub options: Vec<&'static str>,
    rewritten: HashMap<ModuleId, Vec<u8>>,
}

impl TextTools {
    /// Only OpenMP needs them.
    pub fn find(llvm: &Llvm, program: &Program) -> Option<Self> {
        program.definer(openmp::KERNEL_START)?;
        Some(Self {
            llvm_dis: Tool::new(tool_in(&llvm.bin, "llvm-dis")?),
            llvm_as: Tool::new(tool_in(&llvm.bin, "llvm-as")?),
        })
    }
}

impl Precautions {
    pub fn new(context: Context, tools: Option<&TextTools>) -> Result<Self> {
        let mut precautions = Self::default();
        let mut modules = context.program.bitcode();
        if modules.any(|(_, module)| mentions(module, openmp::starts_region)) {
            // The mark comes off every function. LLVM puts it back where it can prove it.
            precautions.first_pass = Some("forceattrs");
            let option = "-force-remove-attribute=norecurse";
            precautions.options.push(option);
        }
        if context.program.definer(openmp::KERNEL_START).is_none() {
            return Ok(precautions);
        }
        let reason = match tools {
            Some(tools) => precautions.rewrite(context, tools)?,
            None => Some("this LLVM lacks llvm-dis or llvm-as".into()),
        };
        if let Some(reason) = reason {
            precautions.options.push("-openmp-opt-disable");
            if context.executor.session.settings.explains() {
                say(format_args!("LLVM's OpenMP pass is off: {reason}"));
            }
        }
        Ok(precautions)
    }

    /// `None` if the usual passes will do.
    pub fn pipeline(&self, usual: &str) -> Option<String> {
        self.first_pass.map(|first| format!("{first},{usual}"))
    }

    /// What the optimiser is to get for a module.
    pub fn contents<'a>(&mut self, id: ModuleId, module: &'a Module) -> Contents<'a> {
        let rewritten = self.rewritten.remove(&id);
        rewritten.map_or_else(|| module.contents(), Contents::from)
    }

    /// Gives the reason, if that is not enough.
    fn rewrite(&mut self, context: Context, tools: &TextTools) -> Result<Option<String>> {
        let is_start = |symbol: &Symbol| symbol.name == openmp::KERNEL_START;
        let mut modules: Vec<_> = context.program.bitcode().collect();
        // The runtime's own calls through pointers are known to LLVM.
        modules.retain(|(_, module)| !module.definitions().any(is_start));
        let examine = |(_, module): &(ModuleId, &Module)| {
            let convert = |name, tool, input: Contents| -> Result<_> {
                let job = Job::new(name, tool, module.name())
                    .args(["input", "-o", "output"])
                    .input("input", input)
                    .output("output", |_| true)
                    .caching(Caching::Question);
                Ok(context.executor.run(&job)?.into_output())
            };
            let text = convert("llvm-dis", &tools.llvm_dis, module.contents())?;
            let mut rewritten = None;
            if mentions(module, |name| openmp::MOVABLE_ALLOCATORS.contains(&name)) {
                let mended = without_tail_marks(&text).into();
                rewritten = Some(convert("llvm-as", &tools.llvm_as, mended)?);
            }
            Ok((calls_through_pointer(&text), rewritten))
        };
        let slots = &context.executor.session.slots;
        let examined = slots.each(&modules, |(_, module)| module.bytes.len(), examine)?;
        for ((id, module), (is_at_risk, rewritten)) in modules.into_iter().zip(examined) {
            if is_at_risk {
                return Ok(Some(format!("{} calls through a pointer", module.name())));
            }
            self.rewritten.extend(rewritten.map(|bytes| (id, bytes)));
        }
        Ok(None)
    }
}

fn mentions(module: &Module, is_wanted: impl Fn(&[u8]) -> bool) -> bool {
    module.symbols.iter().any(|symbol| is_wanted(symbol.name))
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

/// Only instructions are indented.
fn is_instruction(line: &[u8]) -> bool {
    line.starts_with(b"  ")
}

fn without_tail_marks(text: &[u8]) -> Vec<u8> {
    const MARK: &[u8] = b" tail";
    let mut mended = Vec::with_capacity(text.len());
    for line in lines(text) {
        match memmem::find(line, b" tail call ") {
            Some(at) if is_instruction(line) && !line[..at].contains(&b'"') => {
                mended.extend([&line[..at], &line[at + MARK.len()..]].concat())
            }
            _ => mended.extend(line),
        }
    }
    mended
}

/// Only such a call has a parenthesis right after a local value's name.
fn calls_through_pointer(text: &[u8]) -> bool {
    let is_called = |rest: &[u8]| {
        let is_of_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"._-$".contains(byte);
        rest.iter().find(|byte| !is_of_name(byte)) == Some(&b'(')
    };
    let mut instructions = lines(text).filter(|line| is_instruction(line));
    instructions.any(|line| line.split(|byte| *byte == b'%').skip(1).any(is_called))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_instructions_lose_their_tail_marks() {
        let text = |mark| {
            format!(
                "@s = constant [11 x i8] c\" tail call \"\n  %1 ={mark} call i32 @f()\n {mark} call void @g()\n  \
                 musttail call void @h()\n  call void asm \" tail call \", \"\"()\n"
            )
        };
        let mended = without_tail_marks(text(" tail").as_bytes());
        assert_eq!(String::from_utf8(mended).unwrap(), text(""));
    }

    #[test]
    fn types_are_not_taken_for_callees() {
        let direct = "  %2 = call %struct.S (ptr, ...) @f(ptr byval(%\"class.(anonymous)\") %1)\n";
        assert!(!calls_through_pointer(direct.as_bytes()));
        assert!(calls_through_pointer(b"  %3 = call i32 %fn.addr(i32 %2)\n"));
    }
}
