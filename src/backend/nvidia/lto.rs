//! Bitcode to PTX: what LLVM has to be told for NVPTX, and what becomes of its output.

use super::assemble::{Assembler, Source};
use super::linker::{self, CORES_PLANNED_FOR, StepOutput, shard_id};
use super::ptx::{is_source_name, tidy_llvm_output};
use super::ptxas::Assembled;
use crate::backend::llvm::{self, Engine, Extractor, Optimised, SliceSource};
use crate::backend::undefined::all_undefined;
use crate::backend::{Context, Emit, Linker, Outcome, Product, messages};
use crate::base::digest::Key;
use crate::base::error::{ERRORS_SHOWN, Error, InputContext, Result, fail};
use crate::base::ids::ModuleId;
use crate::base::target::Sm;
use crate::base::timeline;
use crate::exec::tools::ToolPaths;
use crate::exec::tools::cuda::Toolkit;
use crate::format::cubin::is_driver_symbol;
use crate::format::elf_edit;
use crate::format::llvm_ir::Listing;
use crate::format::ptx::{Graph, Linkage};
use crate::load::Module;
use crate::plan::slices::{Slice, Undivided};
use crate::plan::{Plan, stable_id};
use crate::resolve::Program;
use std::borrow::Cow;
use std::ops::Range;

/// Each constructor is listed by a variable: this, its name, an id, and its priority.
const CONSTRUCTOR_PREFIX: &[u8] = b"__init_array_object_";
const DEFAULT_PRIORITY: &[u8] = b"_65535";

pub struct Lto {
    sm: Sm,
    pub engine: Engine,
    /// The newest PTX version that the link's ptxas takes, if there is one and it says.
    newest_ptx: Option<u32>,
}

impl Lto {
    pub fn find(sm: Sm, context: Context, paths: &ToolPaths) -> Result<Self> {
        let mut newest_ptx = None;
        if context.settings.lto.emit.is_none() {
            newest_ptx = Toolkit::find(paths)?.newest_ptx();
        }
        Ok(Self {
            sm,
            engine: Engine::find(context, paths)?,
            newest_ptx,
        })
    }

    /// What slices are cut from, or the reason why there are to be none.
    pub fn listings(
        &self,
        context: Context,
    ) -> Result<Result<Vec<(ModuleId, Listing<'static>)>, Undivided>> {
        /// The ptxas of CUDA 12.9 fails on a compile unit that has variables and no function, as
        /// slices often do. Those of 12.4 and 13.0 do not.
        const DOUBTED_PTX: Range<u32> = 85..90;
        let listings = self.engine.listings(context)?;
        let is_doubted = self
            .newest_ptx
            .is_some_and(|newest| DOUBTED_PTX.contains(&newest));
        let mut modules = listings.iter().flatten();
        if is_doubted && modules.any(|(_, listing)| listing.has_full_debug_information()) {
            return Ok(Err(
                "this ptxas cannot take the debug information of slices".into(),
            ));
        }
        Ok(listings)
    }

    /// `id` sets the names that LLVM generates apart from those of other jobs.
    fn settings(&self, context: Context, id: &str) -> Result<llvm::Settings> {
        let mut settings = llvm::Settings::new(&context.settings.lto, self.sm.to_string(), id);
        let version = self.ptx_version(context)?;
        settings
            .features
            .retain(|feature| !feature.starts_with("+ptx"));
        settings.features.push(format!("+ptx{version}"));
        // Only LLVM's tools know this option; the back end has one of its own to that effect.
        settings
            .arguments
            .retain(|word| !matches!(word.trim_start_matches('-'), "fp-contract=on"));
        for word in &mut settings.arguments {
            if word.trim_start_matches('-') == "fp-contract=fast" {
                *word = "-nvptx-fma-level=2".into();
            }
        }
        settings.set_default("nvptx-lower-global-ctor-dtor-id", id);
        if self.engine.version == Some(19) {
            settings.set_default("nvptx-lower-global-ctor-dtor", "true");
        }
        settings.has_earlier_constructors = has_prioritised_constructors(context.program);
        Ok(settings)
    }

    /// clang asks for PTX 4.2 when it finds no toolkit, which no current architecture allows.
    fn ptx_version(&self, context: Context) -> Result<u32> {
        const NEWEST_OF_LLVM_19: u32 = 85;
        let features = context.settings.lto.features.iter();
        let asked = features.filter_map(|feature| feature.strip_prefix("+ptx")?.parse().ok());
        let mut version = asked.fold(self.sm.minimum_ptx(), u32::max);
        for (_, module) in context.program.bitcode() {
            version = version.max(module.description()?.ptx_version.unwrap_or(0));
        }
        // A library states the version of the toolkit that it was built beside, needed or not.
        if let Some(newest) = self.newest_ptx {
            version = version.min(newest).max(self.sm.minimum_ptx());
        }
        // LLVM ignores a version that it does not know, and then writes one far too old.
        if self.engine.version == Some(19) {
            version = version.min(NEWEST_OF_LLVM_19);
        }
        Ok(version)
    }

    fn optimise_whole(
        &self,
        context: Context,
        plan: &Plan,
        modules: &[ModuleId],
    ) -> Result<Optimised> {
        let mut settings = self.settings(context, &stable_id(context.program, modules))?;
        settings.most_parts = CORES_PLANNED_FOR;
        tidied(
            self.engine
                .optimise_whole(context, &settings, &plan.roles)?,
            &settings,
        )
    }

    pub fn compile_whole(
        &self,
        assembler: &Assembler,
        plan: &Plan,
        modules: &[ModuleId],
    ) -> Result<StepOutput> {
        let context = assembler.context;
        let optimised = self.optimise_whole(context, plan, modules)?;
        let id = shard_id(context, plan, modules);
        let late_symbols = |imports: Vec<&[u8]>| plan.late_symbols(context.program, imports);
        let compiled = assemble(assembler, &optimised, Some(&id), late_symbols)?;
        compiled.into_output(context, plan, modules)
    }

    /// The slice is compiled under its placeholders, and its kernels then get their names back.
    pub fn compile_slice(
        &self,
        assembler: &Assembler,
        plan: &Plan,
        extractor: &Extractor,
        slice: &Slice,
    ) -> Result<StepOutput> {
        let (context, subject) = (assembler.context, assembler.subject);
        let extracted = timeline::time("extract slice", || extractor.extract(slice));
        let restore = |text: &str| extracted.restore_names(text);
        // Only where roots had to merge is there more to divide.
        let is_divisible = !slice.merges.is_empty();
        let mut settings = self.settings(context, &extracted.id)?;
        if is_divisible {
            settings.most_parts = CORES_PLANNED_FOR;
        }
        let source = SliceSource {
            slice,
            text: &extracted.text,
            settings: &extractor.settings,
            subject,
        };
        let late_symbols = |mut imports: Vec<&[u8]>| {
            imports.retain(|name| !extracted.imports.contains(*name));
            plan.late_symbols(context.program, imports)
        };
        let compile = || {
            let optimised = tidied(
                self.engine.optimise_slice(context, &settings, source)?,
                &settings,
            )?;
            assemble(
                assembler,
                &optimised,
                is_divisible.then_some(&extracted.id),
                late_symbols,
            )
        };
        let mut compiled = compile().map_err(|error| error.map_text(restore))?;
        if let Compiled::Code(assembled) = &mut compiled
            && extracted.has_placeholders()
        {
            assembled.messages = restore(&assembled.messages);
            for code in &mut assembled.cubins {
                *code = elf_edit::rename(code, restore).in_file(subject)?;
            }
        }
        compiled.into_output(context, plan, &slice.modules)
    }
}

enum Compiled {
    Code(Assembled),
    /// It was not assembled, since these symbols may change it.
    Needs(Vec<Vec<u8>>),
}

impl Compiled {
    fn into_output(
        self,
        context: Context,
        plan: &Plan,
        modules: &[ModuleId],
    ) -> Result<StepOutput> {
        match self {
            Self::Code(assembled) => StepOutput::assembled(context, plan, modules, assembled),
            Self::Needs(late_symbols) => Ok(StepOutput {
                late_symbols,
                ..StepOutput::default()
            }),
        }
    }
}

fn tidied(mut optimised: Optimised, settings: &llvm::Settings) -> Result<Optimised> {
    if settings.emit != Some(Emit::Bitcode) {
        for part in &mut optimised.parts {
            if let Cow::Owned(tidy) = tidy_llvm_output(part).in_file("LLVM's output")? {
                *part = tidy;
            }
        }
    }
    Ok(optimised)
}

/// With a `shard_id`, the code is assembled in shards. `late_symbols` picks those among its imports.
fn assemble(
    assembler: &Assembler,
    optimised: &Optimised,
    shard_id: Option<&str>,
    late_symbols: impl Fn(Vec<&[u8]>) -> Vec<Vec<u8>>,
) -> Result<Compiled> {
    let parts: Vec<&[u8]> = optimised.parts.iter().map(Vec::as_slice).collect();
    let Some(first) = parts.first() else {
        return assembler.unknown().map(Compiled::Code);
    };
    let graph =
        Graph::parse(&parts).in_file(format_args!("LLVM's output for {}", assembler.subject))?;
    let late = late_symbols(imports(&graph).collect());
    if !late.is_empty() {
        return Ok(Compiled::Needs(late));
    }
    refuse_if_hopeless(assembler.context, &graph)?;
    let used: Option<foldhash::HashSet<&[u8]>> = optimised
        .used
        .as_ref()
        .map(|names| names.iter().map(Vec::as_slice).collect());
    let mut assembled = match shard_id {
        None => assembler.whole(first)?,
        Some(id) => assembler.in_shards(&Source {
            graph: &graph,
            users_text: None,
            id,
            is_needed: &|_| true,
            is_superseded: &|_| false,
            keeps_name: &|name| match &used {
                Some(used) => used.contains(name),
                None => is_source_name(name),
            },
            may_split: true,
            cores: CORES_PLANNED_FOR,
        })?,
    };
    assembled.messages.insert_str(0, &optimised.messages);
    assembled.was_run |= optimised.was_run;
    Ok(Compiled::Code(assembled))
}

/// ptxas may fold a call away, so nvlink is the judge of a few undefined functions. With more than a
/// report can show, ptxas would only keep the user waiting.
fn refuse_if_hopeless(context: Context, graph: &Graph) -> Result<()> {
    let (program, settings) = (context.program, context.settings);
    let functions = graph.entities.iter().filter(|entity| entity.is_function());
    let items = functions.map(|entity| &entity.item);
    let declared = items.filter(|item| item.linkage == Linkage::Extern);
    // These may be the driver's, or libcudadevrt's.
    let is_reserved = |name: &[u8]| {
        name.starts_with(b"__") || name.starts_with(b"cuda") || is_driver_symbol(name)
    };
    let is_missing = |name: &&[u8]| !is_reserved(name) && program.definer(name).is_none();
    let missing: Vec<&[u8]> = declared.map(|item| item.name).filter(is_missing).collect();
    if missing.len() <= ERRORS_SHOWN || !settings.makes_finished_image() {
        return Ok(());
    }
    // An option or nvcc's host code may have nvlink drop the callers.
    let is_nvccs = |module: &Module| module.registration().is_some() || module.is_opaque();
    if !settings.forwarded.nvlink.is_empty() || program.member_modules().any(is_nvccs) {
        return Ok(());
    }
    Error::unless_empty(all_undefined(program, missing))
}

fn imports<'a>(graph: &Graph<'a>) -> impl Iterator<Item = &'a [u8]> {
    let items = graph.entities.iter().map(|entity| &entity.item);
    items.filter(|item| !item.defined).map(|item| item.name)
}

/// Whether compiled code has a constructor that must run before some of the bitcode's.
fn has_prioritised_constructors(program: &Program) -> bool {
    let compiled = program.chosen().filter(|(_, module)| !module.is_bitcode());
    let mut names = compiled
        .flat_map(|(_, module)| module.definitions())
        .map(|symbol| symbol.name);
    names.any(|name| name.starts_with(CONSTRUCTOR_PREFIX) && !name.ends_with(DEFAULT_PRIORITY))
}

/// `--lto-emit-llvm`, `--lto-emit-asm` and rustc end the link after LTO, which needs no CUDA.
pub struct Emitter(Lto);

impl Emitter {
    pub fn find(sm: Sm, context: Context, paths: &ToolPaths) -> Result<Self> {
        let program = context.program;
        if program.bitcode().next().is_none() {
            return fail("there is no bitcode to write out: compile with -flto");
        }
        if context.settings.lto.exports_only_roots
            && let Some((_, module)) = program.chosen().find(|(_, module)| !module.is_bitcode())
        {
            return fail(format_args!(
                "{} is {}, but rustc's PTX output can be made only from bitcode",
                module.name(),
                module.format.name()
            ));
        }
        Lto::find(sm, context, paths).map(Self)
    }
}

impl Linker for Emitter {
    fn identify(&self, _: Context, key: Key) -> Key {
        key.with(&self.0.engine)
    }

    fn link(&self, context: Context) -> Result<Outcome> {
        let (program, plan) = (
            context.program,
            linker::plan(context, Err("the output is one module".into()))?,
        );
        let modules: Vec<ModuleId> = program.bitcode().map(|(id, _)| id).collect();
        let optimised = self.0.optimise_whole(context, &plan, &modules)?;
        let image = optimised.parts.concat();
        if context.settings.lto.emit == Some(Emit::Assembly) && !image.is_empty() {
            let subject = format!("LLVM's output for {}", messages::subject(program, &modules));
            let late =
                plan.late_symbols(program, imports(&Graph::parse(&[&image]).in_file(subject)?));
            if !late.is_empty() {
                return Ok(Outcome::Needs(late));
            }
        }
        Ok(Outcome::Linked(Product {
            image,
            messages: optimised.messages,
            ..Product::default()
        }))
    }
}
