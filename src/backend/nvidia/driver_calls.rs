//! Refuses an image in which a call meant for the driver would corrupt registers.
//!
//! ptxas assembles a call of `vprintf`, `malloc` and the like for the driver's convention, under
//! which the callee keeps every register from R16 up. An ordinary function may overwrite R32 and
//! beyond. nvlink binds such a call to a user's function of that name without a word (CUDA 13.0).

use crate::base::error::{Diagnostic, InputContext, Result};
use crate::format::cubin::{Cubin, is_driver_symbol};
use crate::format::{Binding, Format, demangle};
use crate::resolve::Program;

/// The count that ptxas reports for a function that stays within R0 to R31.
const SAFE_REGISTER_COUNT: u32 = 34;

/// Whether the link has its own function in place of one of the driver's.
pub fn overrides_driver(program: &Program, name: &[u8]) -> bool {
    is_driver_symbol(name) && program.symbols.definition(name).is_some()
}

pub fn check(program: &Program, image: &[u8]) -> Result<()> {
    for (_, module) in program
        .chosen()
        .filter(|(_, module)| module.format == Format::Cubin)
    {
        let calls = module.symbols.iter().filter(|symbol| {
            symbol.binding == Binding::Undefined && overrides_driver(program, symbol.name)
        });
        for name in calls.map(|symbol| symbol.name) {
            let linked = Cubin::parse(image)
                .and_then(|cubin| cubin.graph())
                .in_file("nvlink's output")?;
            let is_wide = |callee| {
                linked
                    .callees(callee)
                    .any(|node| node.registers > SAFE_REGISTER_COUNT || node.calls_indirectly)
            };
            if !linked.find(name).is_some_and(is_wide) {
                continue;
            }
            let own = Cubin::parse(module.bytes)
                .and_then(|cubin| cubin.graph())
                .in_file(module.name())?;
            let has_convention = own.find(name).filter(|callee| {
                own.nodes[*callee]
                    .prototype
                    .is_some_and(|prototype| prototype.contains(&b'|'))
            });
            let at_risk = own.nodes.iter().find(|caller| {
                has_convention.is_some_and(|callee| caller.calls.contains(&callee))
                    && caller.registers > SAFE_REGISTER_COUNT
                    && linked.find(caller.name).is_some()
            });
            if let (Some(caller), Some(definer)) = (at_risk, program.definer(name)) {
                let name = demangle(name);
                return Diagnostic::new(format_args!(
                    "{name} replaces the driver's routine, and would corrupt the registers of {}",
                    demangle(caller.name)
                ))
                .note(format_args!("{} defines {name}", definer.name()))
                .note(format_args!(
                    "{} was assembled to call the driver's {name}, which saves more registers",
                    module.name()
                ))
                .note(format_args!(
                    "compile {} to PTX or with -flto, or rename {name}",
                    module.name()
                ))
                .fail();
            }
        }
    }
    Ok(())
}
