//! Compiles bitcode in slices where that is sound and pays, and leaves the rest to ld.lld.

use super::compiler::{Compiled, Compiler};
use super::lld::{Input, Lld, Lto};
use super::needs::Needs;
use super::{family, rules};
use crate::backend::llvm::{Extractor, Isa, Library, Precautions};
use crate::backend::{Context, Linker, Outcome, explain, messages};
use crate::base::digest::Key;
use crate::base::error::{Diagnostic, Result};
use crate::base::target::TargetId;
use crate::base::timeline;
use crate::exec::tools::ToolPaths;
use crate::exec::tools::llvm::Llvm;
use crate::load::Module;
use crate::plan::slices::{Part, Slice, Undivided};
use crate::plan::{Exports, Listings, Plan, Rules, Step, Treatment};
use foldhash::HashMap;

pub struct CodeObjectLinker {
    id: TargetId,
    lld: Lld,
    /// The LLVM library that ld.lld itself uses.
    library: Option<Library>,
    version: Option<u32>,
}

/// Why slices have given no image.
enum Retreat {
    /// Kernels can still be divided, but not functions.
    Kernels(Undivided),
    Whole(Undivided),
}

impl CodeObjectLinker {
    pub fn find(id: &TargetId, context: Context, paths: &ToolPaths) -> Result<Self> {
        let (tool, llvm) = Llvm::lld(paths, context.program.newest_bitcode())?;
        let version = llvm.as_ref().and_then(|llvm| llvm.version);
        let library = llvm.and_then(|llvm| llvm.library);
        Ok(Self {
            id: id.clone(),
            lld: Lld::new(id, tool),
            library: library.map(|tool| Library::new(tool, Isa::Amdgpu)),
            version,
        })
    }

    fn link_divided(&self, context: Context) -> Result<Result<Outcome, Undivided>> {
        let Some(library) = &self.library else {
            return Ok(Err("this LLVM has no shared library".into()));
        };
        let mut divides_functions = rules::may_divide_functions(context, &self.id, self.version);
        let listings = match rules::listings(context, library, divides_functions)? {
            Ok(listings) => listings,
            Err(reason) => return Ok(Err(reason)),
        };
        loop {
            match self.link_slices(context, library, &listings, divides_functions)? {
                Ok(outcome) => return Ok(Ok(outcome)),
                Err(Retreat::Whole(reason)) => return Ok(Err(reason)),
                Err(Retreat::Kernels(reason)) => {
                    explain::undivided(context, "functions are", &reason)
                }
            }
            divides_functions = false;
        }
    }

    fn link_slices(
        &self,
        context: Context,
        library: &Library,
        listings: &Listings,
        divides_functions: bool,
    ) -> Result<Result<Outcome, Retreat>> {
        let plan = plan(
            context,
            listings,
            rules::exports(context.settings, self.version),
            divides_functions,
        )?;
        if let Err(reason) = rules::check_plan(context, &plan) {
            return Ok(Err(Retreat::Whole(reason)));
        }
        let slices: Vec<&Slice> = plan.slices().collect();
        let compiler = Compiler {
            context,
            id: &self.id,
            library,
            graph: &plan.graph,
            extractor: Extractor::new(&plan.graph, listings, &slices),
        };
        let (mut compiled, needs) = match compile(&compiler, &plan)? {
            Ok(compiled) => compiled,
            Err(reason) => return Ok(Err(Retreat::Kernels(reason))),
        };
        drop_if_unused(context, &plan, &mut compiled);
        let inputs = inputs(context, &plan, &compiled);
        let mut outcome = self.lld.link(context, inputs, Lto::Done(&plan))?;
        if let Outcome::Linked(product) = &mut outcome {
            explain::division(context, &plan, compiled.iter().map(|step| step.was_run));
            let messages: String = compiled.iter().map(|step| &step.messages[..]).collect();
            product.messages.insert_str(0, &messages);
            if !context.executor.is_dry_run() {
                needs.check(context.name, &product.image, &self.id)?;
            }
        }
        Ok(Ok(outcome))
    }

    /// ld.lld writes a file for each thin module, so for one file they are made full ones.
    fn link_whole(&self, context: Context) -> Result<Outcome> {
        let program = context.program;
        let mut precautions = Precautions::new(program);
        precautions.explain(context);
        let mut inputs = Vec::new();
        // In this order ld.lld comes to the symbol table's choices.
        for id in program.symbols.chosen.iter().copied() {
            let module = program.module(id);
            let emits = context.settings.lto.emit.is_some() && module.is_bitcode();
            let mut contents = precautions.contents(id, module);
            if emits && module.description()?.thin {
                let Some(library) = &self.library else {
                    return thin_without_library(module).fail();
                };
                contents = library.rewrite(context, id, contents)?.into();
            }
            inputs.push((messages::file_name(program, &[id], 0, "o"), contents));
        }
        self.lld.link(context, inputs, Lto::Own(&precautions))
    }
}

impl Linker for CodeObjectLinker {
    fn identify(&self, _: Context, key: Key) -> Key {
        key.with(&self.lld.tool).with(&self.library)
    }

    fn link(&self, context: Context) -> Result<Outcome> {
        if context.program.bitcode().next().is_some() {
            match self.link_divided(context)? {
                Ok(outcome) => return Ok(outcome),
                Err(reason) => explain::undivided(context, "the bitcode is", &reason),
            }
        }
        self.link_whole(context)
    }
}

fn thin_without_library(module: &Module) -> Diagnostic {
    let name = module.name();
    Diagnostic::new(format_args!(
        "{name} is for ThinLTO, of which ld.lld cannot write one file"
    ))
    .note("compile it with -flto=full, or use an LLVM that has a shared library")
}

fn plan<'a>(
    context: Context,
    listings: &Listings<'a>,
    exports: Exports,
    divides_functions: bool,
) -> Result<Plan<'a>> {
    let treatment = |module: &Module| {
        if module.is_bitcode() {
            Treatment::Optimise
        } else {
            Treatment::Forward
        }
    };
    let rules = Rules {
        treatment: &treatment,
        exports,
        keeps_dead_code: true,
        least_slices: rules::least_slices(context.settings),
        divides_functions,
        prefers_small_slices: true,
    };
    let slots = &context.executor.session.slots;
    timeline::time("plan", || {
        Plan::new(context.program, &rules, Ok(listings), slots)
    })
}

/// Gives something for each step. The inner error says why a family could not be compiled.
fn compile(compiler: &Compiler, plan: &Plan) -> Result<Result<(Vec<Compiled>, Needs), Undivided>> {
    // A slice by itself, or a trunk and then its leaves, each after its place among the steps.
    let mut units: Vec<Vec<(usize, &Slice)>> = Vec::new();
    let mut leaves: HashMap<_, Vec<_>> = HashMap::default();
    for (at, step) in plan.steps.iter().enumerate() {
        match step {
            Step::Slice(slice) => match slice.part {
                Part::Leaf { trunk } => leaves.entry(trunk).or_default().push((at, slice)),
                Part::Whole | Part::Trunk => units.push(vec![(at, slice)]),
            },
            _ => continue,
        }
    }
    for unit in &mut units {
        unit.extend(leaves.remove(&unit[0].1.roots[0]).unwrap_or_default());
    }
    let weight = |unit: &Vec<(usize, &Slice)>| unit.iter().map(|(_, slice)| slice.weight).sum();
    let run = |unit: &Vec<(usize, &Slice)>| match unit[..] {
        [(_, slice)] => Ok(Ok((vec![compiler.compile(slice)?], Needs::default()))),
        _ => Ok(family::compile(
            compiler,
            &Vec::from_iter(unit.iter().map(|it| it.1)),
        )),
    };
    let results = compiler
        .context
        .executor
        .session
        .slots
        .each(&units, weight, run)?;
    let mut compiled = vec![Compiled::default(); plan.steps.len()];
    let mut all_needs = Needs::default();
    for (unit, result) in units.iter().zip(results) {
        let (outputs, needs) = match result {
            Ok(result) => result,
            Err(reason) => return Ok(Err(reason)),
        };
        for ((at, _), output) in unit.iter().zip(outputs) {
            compiled[*at] = output;
        }
        all_needs.extend(needs);
    }
    Ok(Ok((compiled, all_needs)))
}

/// Leaves out the slice of the dispensable variable, unless other code or the user names that.
fn drop_if_unused(context: Context, plan: &Plan, compiled: &mut [Compiled]) {
    let code = compiled.iter().enumerate();
    let code = code.filter_map(|(at, step)| Some((at, &step.object.as_ref()?[..])));
    if let Some(unused) = plan.dispensable_step(context.program, code) {
        compiled[unused].object = None;
    }
}

/// The objects, in the order in which ld.lld comes to the symbol table's choices, then the slices.
fn inputs<'a>(context: Context<'a>, plan: &Plan, compiled: &'a [Compiled]) -> Vec<Input<'a>> {
    let program = context.program;
    let mut inputs = Vec::new();
    for id in program.symbols.chosen.iter().copied() {
        let module = program.module(id);
        if !module.is_bitcode() {
            inputs.push((
                messages::file_name(program, &[id], 0, "o"),
                module.contents(),
            ));
        }
    }
    for (number, (step, compiled)) in plan.steps.iter().zip(compiled).enumerate() {
        if let Some(object) = &compiled.object {
            let name = messages::file_name(program, step.modules(), number, "o");
            inputs.push((name, object[..].into()));
        }
    }
    inputs
}
