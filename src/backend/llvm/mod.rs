//! Link-time optimisation, by the user's LLVM in processes of its own.
//!
//! The engine is LLVM's shared library, which a child of ours loads. A toolchain that has none
//! gets `llvm-lto2`, which refuses what it cannot do alike.

mod library;
mod lto2;
mod messages;
mod settings;
pub mod worker;

pub use settings::Settings;

use super::Context;
use crate::base::error::{Result, fail};
use crate::base::ids::ModuleId;
use crate::exec::Job;
use crate::exec::tools::llvm::Llvm;
use crate::exec::tools::{Tool, ToolPaths, tool_in};
use crate::plan::Roles;
use library::Library;
use lto2::Lto2;

/// A module flag that thin and full bitcode set differently, and that must agree for them to link.
const SPLIT_UNIT_FLAG: &str = "EnableSplitLTOUnit";

#[derive(Hash)]
pub struct Engine {
    /// The major version, if the installation shows it.
    pub version: Option<u32>,
    kind: Kind,
}

#[derive(Hash)]
enum Kind {
    Library(Library),
    Lto2(Lto2),
}

#[derive(Default)]
pub struct Optimised {
    /// Assembly, in parts that merge into one module; or bitcode if that was asked for. A dry run
    /// may have none.
    pub parts: Vec<Vec<u8>>,
    /// The local variables that are marked `used`, where the engine can tell.
    pub used: Option<Vec<Vec<u8>>>,
    pub messages: String,
    pub was_run: bool,
}

impl Engine {
    pub fn find(context: Context, paths: &ToolPaths) -> Result<Self> {
        let llvm = Llvm::for_lto(paths, context.program.newest_bitcode())?;
        let program = |name| tool_in(&llvm.bin, name).map(Tool::new);
        let kind = match (llvm.library.clone(), llvm.lto2.clone()) {
            (Some(tool), _) if context.settings.lto.remarks.is_empty() => {
                Kind::Library(Library { tool, opt: None })
            }
            (Some(tool), _) => match program("opt") {
                None => {
                    return fail(format_args!(
                        "remarks need opt, which {} lacks",
                        llvm.bin.display()
                    ));
                }
                opt => Kind::Library(Library { tool, opt }),
            },
            (None, Some(tool)) => Kind::Lto2(Lto2 {
                tool,
                llvm_link: program("llvm-link"),
            }),
            (None, None) => return fail(format_args!("{} cannot do LTO", llvm.bin.display())),
        };
        Ok(Self {
            version: llvm.version,
            kind,
        })
    }

    /// Links and optimises all the bitcode as one module.
    pub fn optimise_whole(
        &self,
        context: Context,
        settings: &Settings,
        roles: &Roles,
    ) -> Result<Optimised> {
        let modules: Vec<ModuleId> = roles.0.iter().map(|(id, _)| *id).collect();
        let subject = super::messages::subject(context.program, &modules);
        let work = Work {
            context,
            settings,
            modules: &modules,
            subject: &subject,
        };
        let mut optimised = match &self.kind {
            Kind::Library(library) => library.optimise_whole(work, roles)?,
            Kind::Lto2(lto2) => lto2.optimise_whole(work, roles)?,
        };
        optimised.messages = messages::for_the_link(work, &optimised.messages);
        Ok(optimised)
    }
}

/// What the jobs for some bitcode have in common.
#[derive(Clone, Copy)]
struct Work<'a> {
    context: Context<'a>,
    settings: &'a Settings,
    /// Those that it is from.
    modules: &'a [ModuleId],
    subject: &'a str,
}

impl Work<'_> {
    fn bitcode_size(&self) -> usize {
        self.modules
            .iter()
            .map(|id| self.context.program.module(*id).bytes.len())
            .sum()
    }
}

/// Optimising has the longest way still to go, so it goes before any assembling.
fn scheduled(mut job: Job<'_>, bitcode_size: usize) -> Job<'_> {
    job.hints.weight = (1 << 40) + bitcode_size as u64;
    job.hints.memory = (60 << 20) + 30 * bitcode_size as u64;
    job
}
