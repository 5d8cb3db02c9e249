//! Writes the LLVM IR that stands for the rest of a family while one of its slices is lowered.
//!
//! It is condensed to what LDS each kernel reaches and who calls the slice. So it stays the same
//! under most edits to the others, and the slice is found in the cache.

use super::call_graph::{CallGraph, Effects, FunctionId, TRUNK};
use crate::backend::llvm::worker::function::Attributes;
use crate::backend::llvm::worker::lowering::Use;
use crate::backend::llvm::worker::survey::UnknownCall;
use crate::base::graph::reachable;
use crate::format::amdgpu::Counts;
use crate::format::llvm_ir::quoted;
use foldhash::HashMap;
use std::collections::BTreeMap;

const PREFIX: &str = "offload.outline";

/// What the outlines of one family have in common.
pub struct Outliner<'a> {
    graph: &'a CallGraph<'a>,
    declarations: String,
    /// The functions that use each kernel's LDS for it, and that of all whose address is taken.
    helpers: String,
    /// The trunk's functions that call each function.
    callers: HashMap<FunctionId, Vec<FunctionId>>,
}

impl<'a> Outliner<'a> {
    pub fn new(graph: &'a CallGraph<'a>) -> Self {
        let mut helpers = String::new();
        for (number, kernel) in graph.kernels().enumerate() {
            let mut effects = graph.effects(graph.callees(kernel));
            effects
                .unknown_calls
                .extend(&graph.function(kernel).unknown_calls);
            helpers += &helper(&format!("{PREFIX}.reach{number}"), &effects);
        }
        let pointed = format!("{PREFIX}.pointed");
        helpers += &helper(&pointed, &graph.effects(graph.address_taken()));
        helpers += &format!("@{PREFIX}.table = addrspace(1) global ptr @{pointed}\n");
        let mut callers: HashMap<_, Vec<_>> = HashMap::default();
        for caller in graph.definitions(TRUNK) {
            for callee in graph.callees(caller) {
                callers.entry(callee).or_default().push(caller);
            }
        }
        Self {
            graph,
            declarations: declarations(graph),
            helpers,
            callers,
        }
    }

    /// The kernels, and the functions between them and the leaf, with the attributes that they pass on.
    pub fn for_leaf(&self, leaf: usize) -> String {
        let graph = self.graph;
        let mut roots: Vec<FunctionId> = graph.roots_of(leaf).collect();
        roots.retain(|root| graph.use_of(*root) == Use::Outlined);
        let callers = |id: &FunctionId| self.callers.get(id).into_iter().flatten().copied();
        let line = reachable(roots.iter().copied(), callers);
        let numbers: HashMap<FunctionId, usize> = line.iter().copied().zip(0..).collect();
        let name = |id: FunctionId| match graph.function(id) {
            function if function.is_kernel || id.slice == leaf => global(&function.name),
            _ => format!("@{PREFIX}.caller{}", numbers[&id]),
        };
        let calls = |caller: FunctionId| {
            let mut callees: Vec<FunctionId> = graph.callees(caller).collect();
            callees.retain(|callee| numbers.contains_key(callee));
            String::from_iter(callees.into_iter().map(|callee| call(&name(callee))))
        };
        let mut text = [&self.declarations[..], &self.helpers].concat();
        for id in line.iter().copied() {
            let function = graph.function(id);
            if id.slice == leaf {
                text += &format!("declare void {}()\n", name(id));
            } else if !function.is_kernel {
                let has_other_callers = function.is_address_taken || !function.is_local;
                let linkage = if has_other_callers { "" } else { "internal " };
                text += &define(linkage, &name(id), &function.attributes, &calls(id));
            }
        }
        for (number, id) in graph.kernels().enumerate() {
            let kernel = graph.function(id);
            let mut body: String = kernel.lds.iter().map(|name| use_of(name)).collect();
            body += &call(&format!("@{PREFIX}.reach{number}"));
            body += &calls(id);
            text += &define("amdgpu_kernel ", &name(id), &kernel.attributes, &body);
        }
        text
    }

    /// A function for each of some roots that has its effects, and the names of those functions.
    pub fn for_trunk(&self, roots: &[FunctionId]) -> (String, Vec<String>) {
        let (mut text, mut known) = (self.declarations.clone(), HashMap::default());
        let mut names = Vec::new();
        for root in roots {
            let fresh = format!("{PREFIX}.leaf{}", known.len());
            let entry = known.entry(self.graph.effects([*root]));
            let name = entry.or_insert_with_key(|effects| {
                text += &helper(&fresh, effects);
                fresh
            });
            names.push(name.clone());
        }
        (text, names)
    }
}

fn global(name: &str) -> String {
    format!("@{}", quoted(name.as_bytes()))
}

/// All the family's LDS, each variable with the greatest alignment that any slice counts on.
fn declarations(graph: &CallGraph) -> String {
    let mut variables: BTreeMap<&str, (u64, u32)> = BTreeMap::new();
    for variable in graph.surveys.iter().flat_map(|survey| &survey.lds) {
        let (size, alignment) = variables.entry(&variable.name).or_default();
        *size = variable.size.max(*size);
        *alignment = variable.alignment.max(*alignment);
    }
    let mut text = format!("@{PREFIX}.sink = external addrspace(1) global ptr\n");
    text += &format!("declare void @{PREFIX}.unknown()\n");
    for (name, (size, alignment)) in variables {
        // LLVM aligns a definition by its size. Dynamic LDS is only ever declared.
        let kind = match size {
            0 => "external addrspace(3) global [0 x i8]".to_owned(),
            _ => format!("weak addrspace(3) global [{size} x i8] poison"),
        };
        text += &format!("{} = {kind}, align {alignment}\n", global(name));
    }
    text
}

/// The address escapes, so that LLVM does not take a slice's stores to it for the only ones.
fn use_of(variable: &str) -> String {
    let variable = global(variable);
    format!("  store volatile ptr addrspace(3) {variable}, ptr addrspace(1) @{PREFIX}.sink\n")
}

fn call(function: &str) -> String {
    format!("  call void {function}()\n")
}

fn helper(name: &str, effects: &Effects) -> String {
    let mut body: String = effects.lds.iter().map(|name| use_of(name)).collect();
    for unknown in &effects.unknown_calls {
        body += &match unknown {
            UnknownCall::Pointer => {
                format!("  %to = load volatile ptr, ptr addrspace(1) @{PREFIX}.sink\n")
                    + &call("%to")
            }
            UnknownCall::Assembly => call("asm sideeffect \"\", \"\""),
            UnknownCall::Declaration => call(&format!("@{PREFIX}.unknown")),
        };
    }
    define("", &format!("@{name}"), &Attributes::new(), &body)
}

fn define(kind: &str, name: &str, attributes: &Attributes, body: &str) -> String {
    let mut text = format!("define {kind}void {name}()");
    for (key, value) in attributes {
        text += &format!(" {}={}", quoted(key.as_bytes()), quoted(value.as_bytes()));
    }
    text + &format!(" {{\n{body}  ret void\n}}\n")
}

fn assembly(line: &str) -> String {
    format!("module asm {}\n", quoted(line.as_bytes()))
}

/// Has a leaf's assembler put the counts of its roots into the table of symbols.
pub fn ask_for_counts<'a>(roots: impl Iterator<Item = &'a str>) -> String {
    let mut text = String::new();
    for name in roots {
        for (count, _) in Counts::default().each() {
            text += &assembly(&format!(".local \"{name}.{count}\""));
        }
    }
    text
}

/// Gives the trunk's assembler the counts of its leaves' roots, as if it had compiled them.
///
/// For a call through a pointer LLVM reserves the registers of the module's greediest function. So
/// a function is added, never to be called, that has as many as the leaves' greediest.
pub fn give_counts(roots: &[(&str, &Counts)], id: &str) -> String {
    let (mut text, mut most) = (String::new(), Counts::default());
    for (name, counts) in roots {
        most.raise_to(counts);
        for (count, value) in counts.each() {
            let value = match Counts::maximum_of(count) {
                Some(maximum) if counts.calls_indirectly() => format!("max({value}, {maximum})"),
                _ => value.to_string(),
            };
            text += &assembly(&format!(".set \"{name}.{count}\", {value}"));
        }
    }
    let mut body = String::new();
    for (file, count) in [
        ('v', most.vgprs()),
        ('a', most.agprs()),
        ('s', most.sgprs()),
    ] {
        if let Some(last) = count.checked_sub(1) {
            body += &format!("  call i32 asm sideeffect \"\", \"={{{file}{last}}}\"()\n");
        }
    }
    // The smallest work group leaves a function every register.
    let attributes =
        r#"naked norecurse "amdgpu-flat-work-group-size"="1,1" "amdgpu-waves-per-eu"="1""#;
    let name = global(&format!("__offload_registers_{id}"));
    text + &format!("define hidden void {name}() {attributes} {{\n{body}  unreachable\n}}\n")
}
