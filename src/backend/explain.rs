//! Tells the user how the bitcode was divided, and so why a link takes the time that it does.

use super::Context;
use crate::base::error::say;
use crate::base::ids::NodeId;
use crate::format::{SymbolKind, demangle};
use crate::plan::slices::{Cause, Merge, Part, Slice, Undivided};
use crate::plan::{Plan, Step};
use crate::resolve::{Graph, Program};
use foldhash::HashSet;

const LONGEST_NAME: usize = 100;
const MERGES_SHOWN: usize = 20;

fn name(graph: &Graph, node: NodeId) -> String {
    let name = demangle(graph.nodes[node].global.name);
    match name.char_indices().nth(LONGEST_NAME) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name,
    }
}

fn is_wanted(context: Context) -> bool {
    let settings = &context.executor.session.settings;
    settings.time || settings.dry_run
}

/// `what` is a subject with its verb.
pub fn undivided(context: Context, what: &str, reason: &Undivided) {
    if is_wanted(context) {
        say(format_args!("{what} not divided: {}", reason.0));
    }
}

/// `were_compiled` has a word for each of the plan's steps.
pub fn division(context: Context, plan: &Plan, were_compiled: impl Iterator<Item = bool>) {
    if !is_wanted(context) {
        return;
    }
    for (step, was_compiled) in plan.steps.iter().zip(were_compiled) {
        match step {
            Step::Whole(_, reason) => undivided(context, "the bitcode is", reason),
            Step::Slice(slice) => say(describe(context.program, &plan.graph, slice, was_compiled)),
            Step::Forward(_) | Step::Assemble(_) => {}
        }
    }
}

/// For slices that are no steps of a plan. Each comes with whether it was compiled.
pub fn slices<'a>(
    context: Context,
    graph: &Graph,
    slices: impl Iterator<Item = (&'a Slice, bool)>,
) {
    if is_wanted(context) {
        for (slice, was_compiled) in slices {
            say(describe(context.program, graph, slice, was_compiled));
        }
    }
}

/// Such as "kernel k and 2 more in a.o".
pub fn subject(program: &Program, graph: &Graph, slice: &Slice) -> String {
    let first = &graph.nodes[slice.roots[0]];
    let more = match slice.roots.len() {
        1 => String::new(),
        count => format!(" and {} more", count - 1),
    };
    let kind = match slice.part {
        Part::Leaf { .. } => "leaf",
        Part::Whole | Part::Trunk => first.global.kind.name(),
    };
    let module = program.module(first.module).name();
    format!("{kind} {}{more} in {module}", name(graph, slice.roots[0]))
}

/// A line for the slice, and one for each of the first merges.
fn describe(program: &Program, graph: &Graph, slice: &Slice, was_compiled: bool) -> String {
    let state = if was_compiled { "compiled" } else { "cached" };
    let mut text = format!(
        "slice {state:8} {:>7} instructions  {}",
        slice.weight,
        subject(program, graph, slice)
    );
    let is_kernel = |root: &NodeId| graph.nodes[*root].global.kind == SymbolKind::Kernel;
    if slice.roots.len() > 1 && slice.roots.iter().any(is_kernel) {
        let mut reasons: Vec<String> = slice.merges.iter().map(|it| reason(graph, *it)).collect();
        let mut seen = HashSet::default();
        reasons.retain(|reason| seen.insert(reason.clone()));
        for reason in reasons.iter().take(MERGES_SHOWN) {
            text += &format!("\n  merged: {reason}");
        }
        if let Some(rest @ 1..) = reasons.len().checked_sub(MERGES_SHOWN) {
            text += &format!("\n  and {rest} more merges");
        }
    }
    text
}

fn reason(graph: &Graph, merge: Merge) -> String {
    let name = name(graph, merge.node);
    match merge.cause {
        Cause::CallsIndirectly => format!("{name} calls through a pointer"),
        Cause::AddressTaken => format!("the address of {name} is taken"),
        Cause::Exported => format!("{name} is needed outside the bitcode"),
        Cause::CallsBack => format!("{name} is compiled already, and calls bitcode"),
        Cause::Unique => format!("{name} has to keep its name"),
        Cause::Costly => format!("{name} is too large to compile for each kernel"),
    }
}
