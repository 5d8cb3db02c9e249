//! Link-time optimisation, by the user's LLVM in processes of its own.
//!
//! The engine is LLVM's shared library, which a child of ours loads. A toolchain that has none
//! gets `llvm-lto2`, which refuses what it cannot do alike.

mod extract;
mod library;
mod lto2;
mod messages;
mod precautions;
mod settings;
pub mod worker;

pub use extract::{Extracted, Extractor};
pub use library::{Library, LoweringSource, Stage};
pub use precautions::Precautions;
pub use settings::{Isa, Settings, option_name};

use super::Context;
use crate::base::error::{Result, fail};
use crate::base::ids::ModuleId;
use crate::exec::Job;
use crate::exec::tools::llvm::Llvm;
use crate::exec::tools::{Tool, ToolPaths, tool_in};
use crate::format::llvm_ir::Listing;
use crate::plan::Roles;
use crate::plan::slices::{self, Slice, Undivided};
use lto2::Lto2;

/// Of bitcode, on average.
pub const BYTES_PER_INSTRUCTION: usize = 8;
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
                Kind::Library(Library::new(tool, Isa::Nvptx))
            }
            (Some(tool), _) => match program("opt") {
                None => {
                    return fail(format_args!(
                        "remarks need opt, which {} lacks",
                        llvm.bin.display()
                    ));
                }
                opt => Kind::Library(Library {
                    opt,
                    ..Library::new(tool, Isa::Nvptx)
                }),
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

    /// The text of each module of bitcode, unless the program is not to be divided.
    pub fn listings(
        &self,
        context: Context,
    ) -> Result<Result<Vec<(ModuleId, Listing<'static>)>, Undivided>> {
        let Kind::Library(library) = &self.kind else {
            return Ok(Err("this LLVM has no shared library".into()));
        };
        if let Err(reason) = check_options(context) {
            return Ok(Err(reason));
        }
        if context.settings.lto.partitions.is_none()
            && let Err(reason) = slices::check_worth(context.program, false)?
        {
            return Ok(Err(reason));
        }
        library.listings(context)
    }

    pub fn optimise_slice(
        &self,
        context: Context,
        settings: &Settings,
        source: SliceSource,
    ) -> Result<Optimised> {
        let Kind::Library(library) = &self.kind else {
            return fail("llvm-lto2 cannot optimise a slice");
        };
        library.optimise_slice(context, settings, source)
    }
}

/// What rules slices out, whatever the program.
pub fn check_options(context: Context) -> Result<(), Undivided> {
    let (settings, lto) = (context.settings, &context.settings.lto);
    let rules = [
        (lto.partitions == Some(1), "--lto-partitions is 1"),
        (settings.relocatable, "the output is one module"),
        (!lto.remarks.is_empty(), "remarks go into one file"),
        (lto.passes.is_some(), "its passes are the user's own"),
        (
            context.program.has_opaque_code(),
            "some of its code cannot be read",
        ),
    ];
    Undivided::if_any(rules)
}

#[derive(Clone, Copy)]
pub struct SliceSource<'a> {
    pub slice: &'a Slice,
    pub text: &'a [u8],
    /// Modules that hold only the settings of the program's modules.
    pub settings: &'a [Vec<u8>],
    pub subject: &'a str,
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

impl<'a> Work<'a> {
    /// For jobs that are given none of the link's modules.
    fn apart(context: Context<'a>, settings: &'a Settings, subject: &'a str) -> Self {
        Self {
            context,
            settings,
            modules: &[],
            subject,
        }
    }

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
