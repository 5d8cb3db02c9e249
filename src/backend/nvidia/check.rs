//! What can be told of a cubin without a GPU. Each rule names something that can never launch.

use crate::base::error::Diagnostic;
use crate::format::cubin::{Cubin, StackSize, is_driver_symbol};
use crate::format::{Parsed, SymbolKind, demangle};
use crate::link::options::Options;
use crate::link::validate::Findings;

/// CUDA's limit on the local memory of a thread.
const MAX_STACK: u32 = 512 << 10;

pub fn check<'a>(image: &'a [u8], options: &Options) -> Parsed<Findings<'a>> {
    let graph = Cubin::parse(image)?.graph()?;
    let mut problems = Vec::new();
    for (index, node) in graph
        .nodes
        .iter()
        .enumerate()
        .filter(|_| !options.relocatable)
    {
        let stack = if let StackSize::Bytes(total) = node.stack_size {
            total
        } else {
            node.frame_size
        };
        if node.kind == Some(SymbolKind::Kernel) && stack > MAX_STACK {
            let largest = graph
                .callees(index)
                .max_by_key(|callee| callee.frame_size)
                .unwrap_or(node);
            problems.push(
                Diagnostic::new(format_args!(
                    "kernel {} can never launch: it needs {stack} bytes of stack, and CUDA allows {MAX_STACK}",
                    demangle(node.name)
                ))
                .note(format_args!(
                    "the largest frame is that of {}, {} bytes",
                    demangle(largest.name),
                    largest.frame_size
                ))
                .note("move large arrays to global memory"),
            );
        }
        for callee in node
            .calls
            .iter()
            .map(|callee| &graph.nodes[*callee])
            .filter(|callee| !callee.defined && !is_driver_symbol(callee.name))
        {
            problems.push(
                Diagnostic::new(format_args!(
                    "undefined symbol in the image: {}",
                    demangle(callee.name)
                ))
                .note(format_args!("called by {}", demangle(node.name))),
            );
        }
    }
    Ok((
        graph
            .defined(SymbolKind::Kernel)
            .map(|kernel| kernel.name)
            .collect(),
        problems,
    ))
}
