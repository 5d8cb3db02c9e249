//! Compiles a trunk and its leaves to what LLVM would have made of them as one module.
//!
//! All are optimised, and then lowered with an outline of the others: first the leaves, and last
//! the trunk, whose kernels take their registers and stack from the leaves' objects.

use super::call_graph::{CallGraph, FunctionId, TRUNK};
use super::compiler::{Compiled, Compiler};
use super::needs::Needs;
use super::outline::{self, Outliner};
use super::rules;
use crate::backend::llvm::worker::lowering::{Lowered, Lowering, Use};
use crate::backend::llvm::worker::survey::Survey;
use crate::backend::llvm::{LoweringSource, Stage};
use crate::base::error::{Error, Result};
use crate::format::amdgpu::{self, Counts};
use crate::format::demangle;
use crate::plan::slices::{Slice, Undivided};
use foldhash::HashMap;

/// What became of some slices, each after its place in the family.
type Stages = Vec<(usize, Stage<Lowered>)>;

struct Family<'a> {
    compiler: &'a Compiler<'a>,
    /// The trunk, then the leaves.
    slices: &'a [&'a Slice],
    /// Each slice's id and bitcode.
    surveyed: &'a [(String, Stage<Survey>)],
    graph: &'a CallGraph<'a>,
    outliner: Outliner<'a>,
}

/// An error that is the program's will come again when the family is compiled as one slice.
fn retreat(error: Error) -> Undivided {
    let mut problems = error.diagnostics().into_iter();
    Undivided(problems.next().map(|it| it.message).unwrap_or_default())
}

/// `slices` are a trunk and then its leaves.
pub fn compile(
    compiler: &Compiler,
    slices: &[&Slice],
) -> Result<(Vec<Compiled>, Needs), Undivided> {
    let slots = &compiler.context.executor.session.slots;
    let surveyed = slots.each(
        slices,
        |slice| slice.weight,
        |slice| survey(compiler, slice),
    );
    let surveyed = surveyed.map_err(retreat)?;
    let mut compiled: Vec<Compiled> = Vec::new();
    compiled.extend(surveyed.iter().map(|(_, stage)| Compiled {
        object: None,
        messages: stage.messages.clone(),
        was_run: stage.was_run,
    }));
    let surveys = surveyed.iter().map(|(_, stage)| stage.notes.as_ref());
    let Some(surveys) = surveys.collect() else {
        return Ok((compiled, Needs::default()));
    };
    let graph = &CallGraph::new(surveys);
    if rules::least_slices(compiler.context.settings).is_none() {
        check_nothing_is_lost(graph)?;
    }
    let family = Family {
        compiler,
        slices,
        surveyed: &surveyed,
        graph,
        outliner: Outliner::new(graph),
    };
    let (stages, needs) = family.lower_all()?;
    for (slice, stage) in stages {
        compiled[slice].object = Some(stage.output);
        compiled[slice].messages += &stage.messages;
        compiled[slice].was_run |= stage.was_run;
    }
    Ok((compiled, needs))
}

fn survey(compiler: &Compiler, slice: &Slice) -> Result<(String, Stage<Survey>)> {
    compiler.with_source(slice, |extracted, source| {
        let mut settings = compiler.settings(&extracted.id);
        settings.set_default("amdgpu-enable-lower-module-lds", "false");
        settings.set_default("amdgpu-attributor-enable", "false");
        let stage = compiler
            .library
            .survey(compiler.context, &settings, source)?;
        Ok((settings.id, stage))
    })
}

/// LLVM fits a function to its callers if it knows them all, unless it takes nothing and one of the
/// calls is marked as a tail call. Otherwise it would have had faster code, and less stack.
fn check_nothing_is_lost(graph: &CallGraph) -> Result<(), Undivided> {
    let roots = graph.leaves().flat_map(|leaf| graph.roots_of(leaf));
    for function in roots.filter_map(|root| graph.declaration(root)) {
        if !(function.is_address_taken || function.passes_nothing && function.is_tail_called) {
            let name = demangle(function.name.as_bytes());
            return Err(format!("{name} is better compiled with its callers").into());
        }
    }
    Ok(())
}

fn notes(stages: &Stages) -> Option<Vec<&Lowered>> {
    stages
        .iter()
        .map(|(_, stage)| stage.notes.as_ref())
        .collect()
}

impl Family<'_> {
    /// Leaves out the slices that are no longer needed. A dry run may stop short.
    fn lower_all(&self) -> Result<(Stages, Needs), Undivided> {
        let mut leaves: Vec<usize> = self.graph.leaves().collect();
        leaves.retain(|leaf| self.used_roots(*leaf).next().is_some());
        let slots = &self.compiler.context.executor.session.slots;
        let weight = |leaf: &usize| self.surveyed[*leaf].1.output.len();
        let stages = slots.each(&leaves, weight, |leaf| Ok((*leaf, self.lower_leaf(*leaf)?)));
        let mut stages = stages.map_err(retreat)?;
        let Some(lowered) = notes(&stages) else {
            return Ok((stages, Needs::default()));
        };
        let mut counts = HashMap::default();
        for (_, stage) in &stages {
            counts.extend(amdgpu::function_counts(&stage.output)?);
        }
        let trunk = self.lower_trunk(&leaves, &lowered, &counts)?;
        stages.insert(0, (TRUNK, trunk));
        let Some(lowered) = notes(&stages) else {
            return Ok((stages, Needs::default()));
        };
        let layout = &lowered[TRUNK].layout;
        if lowered.iter().any(|slice| slice.layout != *layout) {
            return Err("they would not agree on the layout of LDS".into());
        }
        let graph = CallGraph::new(lowered.iter().map(|slice| &slice.survey).collect());
        let needs = Needs::of_family(&graph, &counts, &layout.kernels);
        let object = &stages[TRUNK].1.output;
        needs
            .check("the trunk", object, self.compiler.id)
            .map_err(retreat)?;
        Ok((stages, needs))
    }

    fn lower_trunk(
        &self,
        leaves: &[usize],
        lowered: &[&Lowered],
        counts: &HashMap<String, Counts>,
    ) -> Result<Stage<Lowered>, Undivided> {
        let roots: Vec<FunctionId> = leaves
            .iter()
            .flat_map(|leaf| self.used_roots(*leaf))
            .collect();
        let mut counted = Vec::new();
        for root in &roots {
            let name = &self.graph.function(*root).name;
            counted.push((
                &name[..],
                counts
                    .get(name)
                    .ok_or("LLVM has not counted their registers")?,
            ));
        }
        let appendix = outline::give_counts(&counted, &self.surveyed[TRUNK].0);
        let (outline, helpers) = self.outliner.for_trunk(&roots);
        let interfaces = lowered.iter().flat_map(|leaf| leaf.roots.iter().cloned());
        let lowering = Lowering {
            stubs: interfaces.zip(helpers).collect(),
            ..Lowering::default()
        };
        self.lower(TRUNK, lowering, outline, appendix)
            .map_err(retreat)
    }

    fn used_roots(&self, leaf: usize) -> impl Iterator<Item = FunctionId> {
        let roots = self.graph.roots_of(leaf);
        roots.filter(|root| self.graph.use_of(*root) != Use::None)
    }

    fn lower_leaf(&self, leaf: usize) -> Result<Stage<Lowered>> {
        let graph = self.graph;
        let usage = |root| (graph.function(root).name.clone(), graph.use_of(root));
        let lowering = Lowering {
            roots: graph.roots_of(leaf).map(usage).collect(),
            ..Lowering::default()
        };
        let names = self.used_roots(leaf).map(|it| &graph.function(it).name[..]);
        let appendix = outline::ask_for_counts(names);
        self.lower(leaf, lowering, self.outliner.for_leaf(leaf), appendix)
    }

    fn lower(
        &self,
        slice: usize,
        lowering: Lowering,
        outline: String,
        appendix: String,
    ) -> Result<Stage<Lowered>> {
        let (compiler, (id, surveyed)) = (self.compiler, &self.surveyed[slice]);
        let source = LoweringSource {
            bitcode: &surveyed.output,
            lowering,
            outline,
            appendix,
            subject: &compiler.subject(self.slices[slice]),
        };
        compiler
            .library
            .lower(compiler.context, &compiler.settings(id), source)
    }
}
