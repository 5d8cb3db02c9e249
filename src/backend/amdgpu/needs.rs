//! Holds what a linked image reserves for each kernel against what the kernel's code uses.
//!
//! Too few registers, or too little stack or LDS, is a fault that no GPU reports.

use super::call_graph::{CallGraph, FunctionId, TRUNK};
use crate::backend::llvm::worker::survey::UnknownCall;
use crate::base::error::{Diagnostic, Error, InputContext, Result};
use crate::base::target::TargetId;
use crate::format::amdgpu::{self, Counts, Resources};
use crate::format::demangle;
use crate::format::elf::Elf;
use foldhash::HashMap;
use std::collections::BTreeMap;

/// For each kernel of a family, the least that the functions in its leaves need.
#[derive(Default)]
pub struct Needs(HashMap<String, Resources>);

impl Needs {
    /// `counts` are those of the leaves' roots, and `lds` is as the leaves have laid it out.
    pub fn of_family(
        graph: &CallGraph,
        counts: &HashMap<String, Counts>,
        lds: &BTreeMap<String, u64>,
    ) -> Self {
        let greatest = |functions: &[FunctionId]| {
            let mut most = Counts::default();
            let leaves = functions.iter().filter(|id| id.slice != TRUNK);
            let functions = leaves.map(|id| graph.function(*id));
            let roots = functions.filter(|function| !function.is_local);
            for own in roots.filter_map(|root| counts.get(&root.name)) {
                most.raise_to(own);
            }
            most
        };
        let pointed = greatest(&graph.reach(graph.address_taken()));
        let mut needs = Self::default();
        for kernel in graph.kernels() {
            let (name, called) = (&graph.function(kernel).name, graph.reach([kernel]));
            let mut most = greatest(&called);
            let stack = most.stack();
            let mut unknown = called.iter().map(|id| &graph.function(*id).unknown_calls);
            let calls_indirectly = unknown.any(|calls| calls.contains(&UnknownCall::Pointer));
            if calls_indirectly {
                most.raise_to(&pointed);
            }
            let resources = Resources {
                vgprs: most.vgprs(),
                agprs: most.agprs(),
                sgprs: most.sgprs(),
                stack,
                has_dynamic_stack: calls_indirectly || most.has_dynamic_stack(),
                lds: lds.get(name).copied().unwrap_or(0),
            };
            needs.0.insert(name.clone(), resources);
        }
        needs
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn check(&self, name: &str, image: &[u8], id: &TargetId) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let kernels = Elf::parse(image).and_then(|file| amdgpu::reservations(&file, id));
        let mut problems = Vec::new();
        for kernel in kernels.in_file(name)? {
            let Some(needed) = self.0.get(&kernel.name) else {
                continue;
            };
            let reserved = [
                ("metadata", &kernel.metadata),
                ("descriptor", &kernel.descriptor),
            ];
            for (place, reserved) in reserved {
                problems.extend(shortfalls(&kernel.name, place, reserved, needed));
            }
        }
        Error::unless_empty(problems)
    }
}

/// `place` is the part of the image that has `reserved`.
pub fn shortfalls(
    kernel: &str,
    place: &str,
    reserved: &Resources,
    needed: &Resources,
) -> Vec<Diagnostic> {
    let kernel = demangle(kernel.as_bytes());
    let amounts = [
        ("vector registers", reserved.vgprs, needed.vgprs),
        ("accumulation registers", reserved.agprs, needed.agprs),
        ("scalar registers", reserved.sgprs, needed.sgprs),
        ("bytes of stack", reserved.stack, needed.stack),
        ("bytes of LDS", reserved.lds, needed.lds),
    ];
    let mut problems = Vec::new();
    for (what, has, needs) in amounts {
        if has < needs {
            problems.push(Diagnostic::new(format_args!(
                "kernel {kernel} needs {needs} {what}, but its {place} reserves {has}"
            )));
        }
    }
    if needed.has_dynamic_stack && !reserved.has_dynamic_stack {
        problems.push(Diagnostic::new(format_args!(
            "kernel {kernel} needs a dynamic stack, but its {place} asks for none"
        )));
    }
    problems
}
