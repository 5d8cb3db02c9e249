//! Carries out the plan's steps, and gives what they make to nvlink.

use super::assemble::{Assembler, Source};
use super::fatbinary::{self, Purpose};
use super::lto::{Emitter, Lto};
use super::nvlink::Nvlink;
use super::pieces::{self, Piece};
use super::ptxas::{self, Assembled, Ptxas};
use super::{driver_calls, lto_ir, ptx};
use crate::backend::llvm::{self, Extractor};
use crate::backend::{Context, Linker, Outcome, Product, Settings, explain, messages};
use crate::base::digest::Key;
use crate::base::error::{InputContext, Result};
use crate::base::ids::ModuleId;
use crate::base::target::Sm;
use crate::base::timeline;
use crate::exec::tools::{Tool, ToolPaths};
use crate::format::ptx::Graph;
use crate::format::{Format, Rebinding, fatbin};
use crate::load::Module;
use crate::plan::slices::{Slice, Undivided};
use crate::plan::{Exports, Listings, Plan, Rules, Step, Treatment, stable_id};
use crate::resolve::Program;

/// Work is divided for this many cores. The machine must not decide it, or the image would depend
/// on the machine.
pub const CORES_PLANNED_FOR: usize = 16;

/// nvlink links cubins with this many definitions about as quickly as the cache could answer.
const QUICK_DEFINITIONS: usize = 1_000;

/// An nvcc object's PTX is divided for one core for each of this many bytes.
const REGISTERED_BYTES_PER_CORE: usize = 64 << 10;

pub fn find(sm: Sm, context: Context, paths: &ToolPaths) -> Result<Box<dyn Linker>> {
    if context.settings.lto.emit.is_some() {
        return Ok(Box::new(Emitter::find(sm, context, paths)?));
    }
    let nvlink = Nvlink::find(sm, context, paths)?;
    let needs = |wanted: Treatment| {
        let mut modules = context.program.member_modules();
        modules.any(|module| treatment(module, context.settings) == wanted)
    };
    let mut linker = CubinLinker {
        sm,
        nvlink,
        lto: None,
        fatbinary: None,
    };
    if needs(Treatment::Optimise) {
        linker.lto = Some(Lto::find(sm, context, paths)?);
    }
    if needs(Treatment::Assemble) {
        linker.fatbinary = Some(fatbinary::find(&linker.nvlink.toolkit)?);
    }
    Ok(Box::new(linker))
}

fn treatment(module: &Module, settings: &Settings) -> Treatment {
    let nvcc = &settings.nvcc;
    if module.registration().is_some() {
        // Under -dlto, nvlink compiles PTX along with the LTO-IR.
        let is_ours = module.fits() && !nvcc.device_lto && !nvcc.only_registers;
        let assembles = is_ours && module.format == Format::Ptx;
        return if assembles {
            Treatment::Assemble
        } else {
            Treatment::Forward
        };
    }
    match module.format {
        _ if nvcc.only_registers => Treatment::Omit,
        Format::Bitcode(_) => Treatment::Optimise,
        Format::Ptx => Treatment::AssembleLive,
        _ => Treatment::Forward,
    }
}

pub fn plan<'a>(context: Context, listings: Result<&Listings<'a>, Undivided>) -> Result<Plan<'a>> {
    let settings = context.settings;
    let exports = if settings.relocatable {
        Exports::Everything
    } else if settings.lto.exports_only_roots {
        Exports::Roots
    } else if settings.lto.emit.is_some() {
        Exports::Visible
    } else {
        Exports::Variables
    };
    let rules = Rules {
        treatment: &|module| treatment(module, settings),
        exports,
        keeps_dead_code: settings.debug,
        least_slices: settings.lto.partitions,
        divides_functions: false,
        prefers_small_slices: false,
    };
    timeline::time("plan", || {
        Plan::new(
            context.program,
            &rules,
            listings,
            &context.executor.session.slots,
        )
    })
}

struct CubinLinker {
    sm: Sm,
    nvlink: Nvlink,
    /// If there is bitcode.
    lto: Option<Lto>,
    /// If nvcc's objects have to be assembled, and packed again.
    fatbinary: Option<Tool>,
}

/// What one step gives.
#[derive(Default)]
pub struct StepOutput {
    pub pieces: Vec<Piece>,
    pub messages: String,
    pub late_symbols: Vec<Vec<u8>>,
    /// Not all of it came from the cache.
    pub was_compiled: bool,
}

impl StepOutput {
    pub fn assembled(
        context: Context,
        plan: &Plan,
        modules: &[ModuleId],
        assembled: Assembled,
    ) -> Result<Self> {
        let program = context.program;
        let rebindings = plan.rebindings.of(modules);
        let piece = |cubin| Piece::cubin(cubin, modules, &rebindings);
        let pieces = assembled
            .cubins
            .into_iter()
            .map(piece)
            .collect::<Result<_, _>>();
        let name = messages::file_name(program, modules, 0, "ptx");
        Ok(Self {
            pieces: pieces.in_file(messages::subject(program, modules))?,
            messages: assembled.messages.replace(ptxas::INPUT, &name),
            late_symbols: Vec::new(),
            was_compiled: assembled.was_run,
        })
    }
}

impl Linker for CubinLinker {
    fn identify(&self, context: Context, key: Key) -> Key {
        let mut key = self.nvlink.identify(context, key).with(&self.fatbinary);
        if context
            .program
            .chosen()
            .any(|(_, module)| module.format != Format::Cubin)
        {
            key = key.with(self.nvlink.toolkit.ptxas().ok());
        }
        key.with(self.lto.as_ref().map(|lto| &lto.engine))
    }

    fn is_worth_caching(&self, program: &Program) -> bool {
        let mut modules = program.member_modules();
        modules.any(|module| module.format != Format::Cubin)
            || program.definitions().nth(QUICK_DEFINITIONS).is_some()
    }

    fn link(&self, context: Context) -> Result<Outcome> {
        let listings = match &self.lto {
            Some(lto) => lto.listings(context)?,
            None => Err("there is none".into()),
        };
        let plan = plan(context, listings.as_deref().map_err(Undivided::clone))?;
        let slices: Vec<&Slice> = plan.slices().collect();
        let extractor = Extractor::new(
            &plan.graph,
            listings.as_deref().unwrap_or_default(),
            &slices,
        );
        let mut outputs = self.run_steps(context, &plan, &extractor)?;
        drop_if_unused(context, &plan, &mut outputs);
        if outputs.iter().all(|output| output.late_symbols.is_empty()) {
            explain::division(
                context,
                &plan,
                outputs.iter().map(|output| output.was_compiled),
            );
        }
        let mut all = StepOutput::default();
        for output in outputs {
            all.pieces.extend(output.pieces);
            all.messages += &output.messages;
            all.late_symbols.extend(output.late_symbols);
        }
        if !all.late_symbols.is_empty() {
            return Ok(Outcome::Needs(all.late_symbols));
        }
        pieces::name(context.program, &mut all.pieces);
        // Freeing them would only cost time.
        let mut product = self.link_pieces(context, all.pieces.leak())?;
        product.messages.insert_str(0, &all.messages);
        if context.executor.is_dry_run() || !context.settings.makes_image() {
            return Ok(Outcome::Linked(product));
        }
        if context.settings.relocatable {
            // A later link may still override what won this one.
            let weak = plan
                .rebindings
                .strengthened()
                .map(|name| (name, Rebinding::Weak))
                .collect();
            product.image = pieces::rebound(product.image.into(), &weak)
                .in_file(context.name)?
                .into();
        } else {
            driver_calls::check(context.program, &product.image)?;
        }
        Ok(Outcome::Linked(product))
    }
}

impl CubinLinker {
    fn link_pieces(&self, context: Context, pieces: &[Piece]) -> Result<Product> {
        if context.settings.nvcc.device_lto && context.program.has_opaque_code() {
            match lto_ir::link(self.sm, context, &self.nvlink, pieces) {
                Ok(product) => return Ok(product),
                Err(reason) => explain::undivided(context, "the LTO-IR is", &reason),
            }
        }
        self.nvlink.link(context, pieces, Default::default())
    }

    fn run_steps(
        &self,
        context: Context,
        plan: &Plan,
        extractor: &Extractor,
    ) -> Result<Vec<StepOutput>> {
        let run = |step: &Step| self.run_step(context, plan, extractor, step);
        if plan
            .steps
            .iter()
            .all(|step| matches!(step, Step::Forward(_)))
        {
            return plan.steps.iter().map(run).collect();
        }
        let size = |id: &ModuleId| context.program.module(*id).bytes.len();
        let weight = |step: &Step| match step {
            Step::Slice(slice) => slice.weight * llvm::BYTES_PER_INSTRUCTION,
            _ => step.modules().iter().map(size).sum(),
        };
        context
            .executor
            .session
            .slots
            .each(&plan.steps, weight, run)
    }

    fn run_step(
        &self,
        context: Context,
        plan: &Plan,
        extractor: &Extractor,
        step: &Step,
    ) -> Result<StepOutput> {
        let (first, module) = (step.modules()[0], context.program.module(step.modules()[0]));
        if let Step::Forward(_) = step {
            let piece = Piece::forwarded(self.sm, first, module, &plan.rebindings.of(&[first]))?;
            return Ok(StepOutput {
                pieces: vec![piece],
                ..StepOutput::default()
            });
        }
        let subject = match step {
            Step::Slice(slice) => explain::subject(context.program, &plan.graph, slice),
            _ => messages::subject(context.program, step.modules()),
        };
        let assembler = Assembler {
            context,
            ptxas: self.ptxas(context, module),
            subject: &subject,
        };
        match (step, &self.lto) {
            (Step::Whole(modules, _), Some(lto)) => lto.compile_whole(&assembler, plan, modules),
            (Step::Slice(slice), Some(lto)) => {
                lto.compile_slice(&assembler, plan, extractor, slice)
            }
            _ if module.registration().is_some() => {
                self.assemble_registered(&assembler, plan, first)
            }
            _ => assemble_live(&assembler, plan, first),
        }
    }

    fn ptxas(&self, context: Context, module: &Module) -> Ptxas<'_> {
        let level = if module.is_bitcode() {
            context.settings.lto.level
        } else {
            None
        };
        let recorded = module.recorded_options();
        Ptxas {
            toolkit: &self.nvlink.toolkit,
            options: ptxas::Options::new(self.sm, context.settings, level, recorded),
        }
    }

    /// An nvcc object's PTX gets the code that nvlink would give it. Each shard goes into an object
    /// with the module's host side, by which nvlink drops the kernels that nothing launches.
    fn assemble_registered(
        &self,
        assembler: &Assembler,
        plan: &Plan,
        id: ModuleId,
    ) -> Result<StepOutput> {
        let (context, module) = (assembler.context, assembler.context.program.module(id));
        let worth = module.bytes.len() / REGISTERED_BYTES_PER_CORE;
        let assembled = if worth > 0 || context.settings.lto.partitions > Some(1) {
            let graph = Graph::parse(&[module.bytes]).in_file(module.name())?;
            let shard_id = stable_id(context.program, &[id]);
            let whole = source(context.program, id, &graph, &shard_id);
            assembler.in_shards(&Source {
                cores: whole.cores.min(worth.next_power_of_two()),
                ..whole
            })?
        } else {
            assembler.whole(module.bytes)?
        };
        let mut output = StepOutput::assembled(context, plan, &[id], assembled)?;
        let cubins = std::mem::take(&mut output.pieces);
        let (Some(first), Some(nvcc), Some(tool)) =
            (cubins.first(), module.nvcc(), &self.fatbinary)
        else {
            return Ok(output);
        };
        let first = [(self.sm, &first.code[..])];
        let packed = fatbinary::pack(context.executor, tool, &first, Purpose::Relocatable, &[])?;
        if !context.executor.is_dry_run() {
            let carry = |cubin: Piece| {
                let entry = fatbin::with_payload(fatbin::entries(&packed)?, &cubin.code)?;
                Piece::registered(id, nvcc, entry.into(), cubin.code)
            };
            let carried: Result<_, _> = cubins.into_iter().map(carry).collect();
            output.pieces = carried.in_file(module.name())?;
        }
        Ok(output)
    }
}

/// Leaves out the slice of the dispensable variable, unless other code or the user names that.
fn drop_if_unused(context: Context, plan: &Plan, outputs: &mut [StepOutput]) {
    let code = outputs.iter().enumerate().flat_map(|(step, output)| {
        let pieces = output.pieces.iter();
        pieces.map(move |piece| (step, &piece.code[..]))
    });
    if let Some(unused) = plan.dispensable_step(context.program, code) {
        outputs[unused].pieces.clear();
    }
}

fn assemble_live(assembler: &Assembler, plan: &Plan, id: ModuleId) -> Result<StepOutput> {
    let (context, program) = (assembler.context, assembler.context.program);
    let module = program.module(id);
    let graph = Graph::parse(&[module.bytes]).in_file(module.name())?;
    let shard_id = shard_id(context, plan, &[id]);
    let source = Source {
        is_needed: &|name| plan.graph.is_live(id, name),
        is_superseded: &|name| !program.symbols.prevails(id, name),
        ..source(program, id, &graph, &shard_id)
    };
    StepOutput::assembled(context, plan, &[id], assembler.in_shards(&source)?)
}

/// A module of PTX, with every visible definition needed.
fn source<'a>(program: &Program, id: ModuleId, graph: &'a Graph, shard_id: &'a str) -> Source<'a> {
    let text = program.module(id).bytes;
    let modules = program.member_modules();
    let all_ptx = modules.filter(|module| module.format == Format::Ptx);
    let total: usize = all_ptx.map(|module| module.bytes.len()).sum();
    let duplicates = &program.symbols.duplicates;
    Source {
        graph,
        users_text: Some(text),
        id: shard_id,
        is_needed: &|_| true,
        is_superseded: &|_| false,
        keeps_name: &ptx::is_source_name,
        // A duplicate definition is made local, which only the callers in its own cubin can follow.
        may_split: duplicates.iter().all(|(_, loser)| *loser != id),
        // Its share of the cores, as a power of two, which stays the same under most edits.
        cores: (CORES_PLANNED_FOR * text.len())
            .div_ceil(total)
            .next_power_of_two(),
    }
}

/// One fixed id for the first step lets the programs of a test suite share shards.
pub fn shard_id(context: Context, plan: &Plan, modules: &[ModuleId]) -> String {
    let first = plan
        .steps
        .iter()
        .find(|step| !matches!(step, Step::Forward(_)));
    if first.is_some_and(|step| step.modules() == modules) && !context.settings.relocatable {
        return "0".to_owned();
    }
    stable_id(context.program, modules)
}
