//! Folds nvlink's warnings about stack sizes into one that names the cause.

use crate::backend::messages::PLACES_SHOWN;
use crate::base::error::{Diagnostic, list};
use crate::base::graph::{reachable, shortest_path};
use crate::format::cubin::{Cubin, Graph};
use crate::format::demangle;
use crate::resolve::Program;

pub fn explain(program: &Program, image: &[u8], kernels: &[&str]) -> Option<Diagnostic> {
    let mut kernels = kernels.to_vec();
    kernels.sort_unstable();
    let shown = list(
        kernels
            .iter()
            .take(PLACES_SHOWN)
            .map(|kernel| demangle(kernel.as_bytes())),
    );
    let subject = match kernels.len() {
        0 => return None,
        1..=PLACES_SHOWN => shown,
        count => format!("{shown} and {} more kernels", count - PLACES_SHOWN),
    };
    let mut causes = Vec::new();
    if let Ok(graph) = Cubin::parse(image).and_then(|cubin| cubin.graph()) {
        let starts = kernels
            .iter()
            .take(PLACES_SHOWN)
            .filter_map(|kernel| graph.find(kernel.as_bytes()));
        for cause in starts.filter_map(|start| cause(program, &graph, start)) {
            if !causes.contains(&cause) {
                causes.push(cause);
            }
        }
    }
    let warning = Diagnostic::new(format_args!(
        "cannot tell how much stack is needed by {subject}"
    ))
    .notes(causes);
    Some(warning.note("set the stack limit at run time; --suppress-stack-size-warning hides this"))
}

fn cause(program: &Program, graph: &Graph, kernel: usize) -> Option<String> {
    let calls = |node: &usize| graph.nodes[*node].calls.iter().copied();
    let is_recursive = |node: &usize| reachable(calls(node), calls).contains(node);
    let (path, fault) = match shortest_path(kernel, calls, is_recursive) {
        Some(path) => (path, "is recursive"),
        None => (
            shortest_path(kernel, calls, |node| graph.nodes[*node].calls_indirectly)?,
            "makes an indirect call",
        ),
    };
    let chain: Vec<String> = path
        .iter()
        .map(|node| demangle(graph.nodes[*node].name))
        .collect();
    let route = if chain.len() > 1 {
        format!(" ({})", chain.join(" -> "))
    } else {
        String::new()
    };
    Some(format!(
        "{} {fault}{route}",
        with_input(program, graph.nodes[*path.last()?].name)
    ))
}

/// "name in lib.a(member.o)", where the input is known.
fn with_input(program: &Program, name: &[u8]) -> String {
    match program.definer(crate::format::original_name(name)) {
        Some(module) => format!("{} in {}", demangle(name), module.name()),
        None => demangle(name),
    }
}
