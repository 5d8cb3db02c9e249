//! What can be told of a cubin without a GPU.

use crate::backend::{Findings, Image, Requirement, Settings};
use crate::base::error::{Diagnostic, InputContext, Result};
use crate::base::target::{Sm, Target};
use crate::exec::tools::ToolPaths;
use crate::exec::tools::cuda::Toolkit;
use crate::format::cubin::{Cubin, Graph, StackSize, is_driver_symbol};
use crate::format::nvcc::NamePattern;
use crate::format::{Format, SymbolKind, demangle};
use crate::resolve::Program;
use foldhash::HashSet;

/// CUDA's limit on the local memory of a thread.
const MAX_STACK: u32 = 512 << 10;

pub fn check<'a>(image: Image<'a>, sm: Sm, paths: &ToolPaths) -> Result<Findings<'a>> {
    let is_same_chip =
        |built_for: &Target| matches!(built_for, Target::Nvptx(built) if built.number == sm.number);
    image.check_kind(Format::Cubin, &Target::Nvptx(sm), is_same_chip)?;
    let graph = Cubin::parse(image.bytes)
        .and_then(|cubin| cubin.graph())
        .in_file(image.name)?;
    let mut problems = Vec::new();
    if !image.settings.relocatable {
        let open = open_callees(&graph, sm, paths);
        for index in 0..graph.nodes.len() {
            problems.extend(oversized_stack(&graph, index));
            problems.extend(undefined_calls(&graph, index, &open));
        }
    }
    let defined = graph.nodes.iter().filter(|node| node.defined);
    let defined = defined
        .filter_map(|node| Some((node.name, node.kind?)))
        .collect();
    Ok(Findings { defined, problems })
}

fn oversized_stack(graph: &Graph, index: usize) -> Option<Diagnostic> {
    let node = &graph.nodes[index];
    let stack = match node.stack_size {
        StackSize::Bytes(total) => total,
        StackSize::Unknown => node.frame_size,
    };
    if node.kind != Some(SymbolKind::Kernel) || stack <= MAX_STACK {
        return None;
    }
    let largest = graph
        .callees(index)
        .max_by_key(|callee| callee.frame_size)?;
    let problem = Diagnostic::new(format_args!(
        "kernel {} can never launch: it needs {stack} bytes of stack, and CUDA allows {MAX_STACK}",
        demangle(node.name)
    ));
    let (function, size) = (demangle(largest.name), largest.frame_size);
    let problem = problem.note(format_args!(
        "the largest frame is that of {function}, {size} bytes"
    ));
    Some(problem.note("move large arrays to global memory"))
}

/// The functions that are called, and that neither the image nor the driver has.
fn open_callees(graph: &Graph, sm: Sm, paths: &ToolPaths) -> HashSet<usize> {
    let is_left_to_driver = |name: &[u8]| {
        let ask = |toolkit: Toolkit| toolkit.leaves_to_driver(&String::from_utf8_lossy(name), sm);
        is_driver_symbol(name) || Toolkit::find(paths).is_ok_and(ask)
    };
    let callees = graph.nodes.iter().flat_map(|node| &node.calls).copied();
    let undefined = callees.filter(|callee| !graph.nodes[*callee].defined);
    let mut open: HashSet<usize> = undefined.collect();
    open.retain(|callee| !is_left_to_driver(graph.nodes[*callee].name));
    open
}

fn undefined_calls(
    graph: &Graph,
    index: usize,
    open: &HashSet<usize>,
) -> impl Iterator<Item = Diagnostic> {
    let caller = &graph.nodes[index];
    let callees = caller.calls.iter().filter(|callee| open.contains(callee));
    callees.map(|callee| &graph.nodes[*callee]).map(|callee| {
        Diagnostic::new(format_args!(
            "undefined symbol in the image: {}",
            demangle(callee.name)
        ))
        .note(format_args!("called by {}", demangle(caller.name)))
    })
}

/// nvlink drops the kernels and variables of nvcc objects that no host code uses.
pub fn requirements<'a>(
    program: &Program<'a>,
    settings: &Settings,
) -> Result<Vec<Requirement<'a>>> {
    let mut required = Vec::new();
    // The modules that `ld -r` has joined share their host code.
    let mut hosts = HashSet::default();
    for (_, module) in program.chosen() {
        if module.registration().is_none() {
            required.extend(Requirement::kernels(module, module.kernels()?));
        } else if !settings.nvcc.suppress_arch_warning && hosts.insert(module.entry.bytes.as_ptr())
        {
            required.extend(Requirement::kernels(module, module.launched_kernels()?));
        }
    }
    let listed = &settings.nvcc.kernels_used;
    if !listed.is_empty() {
        let patterns: Vec<Vec<u8>> = listed
            .iter()
            .map(|part| [b"*", &part[..], b"*"].concat())
            .collect();
        required.retain(|kernel| {
            patterns
                .iter()
                .any(|pattern| NamePattern(pattern).matches(kernel.name))
        });
    }
    let has_option = |name: &str| settings.forwarded.nvlink.iter().any(|word| word == name);
    if listed.is_empty() && !has_option("--variables-used") {
        let drops_any = has_option("--use-host-info") || settings.nvcc.device_lto;
        required.extend(Requirement::variables(
            program,
            |module, symbol| match module.nvcc() {
                Some(nvcc) => nvcc.host.names_variable(symbol.name),
                None => !drops_any,
            },
        ));
    }
    Ok(required)
}
