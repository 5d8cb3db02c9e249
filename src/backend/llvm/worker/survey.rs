//! The first half of compiling a slice of an AMDGPU family: optimising it, and noting what the
//! others have to know of the result.

use super::function::{Attributes, Callee};
use super::ir::IrModule;
use super::value::{Linkage, SHARED_SPACE, Value};
use crate::base::graph::reachable;
use crate::format::SHARED_LOCAL_MARK;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// An optimised slice, as far as LDS and calls go.
#[derive(Default, Serialize, Deserialize)]
pub struct Survey {
    /// All that it defines or uses, but for intrinsics.
    pub functions: Vec<Function>,
    pub lds: Vec<LdsVariable>,
}

#[derive(Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub is_kernel: bool,
    pub is_defined: bool,
    pub is_local: bool,
    pub is_address_taken: bool,
    pub is_tail_called: bool,
    pub passes_nothing: bool,
    pub attributes: Attributes,
    /// Positions among the slice's functions.
    pub callees: BTreeSet<usize>,
    pub unknown_calls: BTreeSet<UnknownCall>,
    pub lds: BTreeSet<String>,
}

/// After any of these, LLVM's call graph lets every function run whose address is taken.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum UnknownCall {
    Pointer,
    Assembly,
    Declaration,
}

#[derive(Serialize, Deserialize)]
pub struct LdsVariable {
    pub name: String,
    pub size: u64,
    pub alignment: u32,
}

pub(super) fn name_of(global: Value) -> String {
    String::from_utf8_lossy(&global.name()).into()
}

pub(super) fn lds_variables(module: IrModule) -> impl Iterator<Item = Value> {
    let variables = module.variables();
    variables.filter(|variable| variable.address_space() == SHARED_SPACE)
}

/// Takes away what does not hold for a part of a program, and adds what LLVM finds only in a whole.
pub(super) fn prepare(module: IrModule) {
    for function in module.functions() {
        // This lists what a pointer may lead to, of which the slice has only some.
        for instruction in function.instructions() {
            if let Some(Callee::Pointer) = instruction.callee() {
                instruction.remove_metadata(c"callees");
            }
        }
        if function.is_defined() && !function.is_local() && cannot_recurse(function) {
            function.set_flag(c"norecurse", true);
        }
    }
}

fn cannot_recurse(function: Value) -> bool {
    let mut is_unknown = false;
    let mut callees = |caller: &Value| {
        let mut callees = Vec::new();
        for callee in caller.instructions().filter_map(Value::callee) {
            match callee {
                Callee::Function(callee) if callee.is_defined() => callees.push(callee),
                Callee::Function(callee) => is_unknown |= !callee.is_reserved(),
                Callee::Pointer => is_unknown = true,
                Callee::Assembly => {}
            }
        }
        callees
    };
    let reached = reachable(callees(&function), callees);
    !is_unknown && !reached.contains(&function)
}

/// Each slice will lay out the LDS of all. So each variable becomes plain bytes, as it is in the
/// others' outlines, and one of the slice's own gets a name with `id`, which is unique.
pub(super) fn expose_lds(module: IrModule, id: &str) {
    let defined = lds_variables(module).filter(|variable| variable.is_defined());
    for variable in defined.collect::<Vec<_>>() {
        let mut name = variable.name();
        if variable.is_local() {
            name.extend(format!("{SHARED_LOCAL_MARK}{id}").bytes());
        }
        let bytes = module.replace_with_bytes(variable, module.size_of(variable));
        bytes.rename(&name);
        bytes.make_hidden();
    }
}

pub(super) fn survey(module: IrModule) -> Survey {
    let mut functions: Vec<Value> = module.functions().collect();
    functions.retain(|function| !function.is_reserved());
    functions.retain(|function| function.is_defined() || !function.users().is_empty());
    let positions: HashMap<Value, usize> = functions.iter().copied().zip(0..).collect();
    let describe = |function: &Value| describe(*function, &positions);
    let mut survey = Survey {
        functions: functions.iter().map(describe).collect(),
        lds: Vec::new(),
    };
    for variable in lds_variables(module) {
        let name = name_of(variable);
        for user in using_functions(variable) {
            survey.functions[positions[&user]].lds.insert(name.clone());
        }
        survey.lds.push(LdsVariable {
            name,
            size: module.size_of(variable),
            alignment: module.alignment_of(variable),
        });
    }
    survey
}

/// Those whose instructions have it, also within a constant.
fn using_functions(global: Value) -> impl Iterator<Item = Value> {
    let users = |user: &Value| {
        if user.is_global() || user.enclosing_function().is_some() {
            return Vec::new();
        }
        user.users()
    };
    let found = reachable(global.users(), users).into_iter();
    found.filter_map(Value::enclosing_function)
}

fn describe(function: Value, positions: &HashMap<Value, usize>) -> Function {
    let (mut callees, mut unknown_calls) = (BTreeSet::new(), BTreeSet::new());
    for callee in function.instructions().filter_map(Value::callee) {
        match callee {
            Callee::Function(callee) if !callee.is_reserved() => callees.insert(positions[&callee]),
            Callee::Function(intrinsic) if intrinsic.has_flag(c"nocallback") => continue,
            Callee::Function(_) => unknown_calls.insert(UnknownCall::Declaration),
            Callee::Assembly => unknown_calls.insert(UnknownCall::Assembly),
            Callee::Pointer => unknown_calls.insert(UnknownCall::Pointer),
        };
    }
    Function {
        name: name_of(function),
        is_kernel: function.is_amdgpu_kernel(),
        is_defined: function.is_defined() && function.linkage() != Linkage::AVAILABLE_EXTERNALLY,
        is_local: function.is_local(),
        is_address_taken: function.is_address_taken(),
        is_tail_called: function.users().into_iter().any(Value::is_tail_call),
        passes_nothing: function.passes_nothing(),
        attributes: function.attributes(),
        callees,
        unknown_calls,
        lds: BTreeSet::new(),
    }
}
