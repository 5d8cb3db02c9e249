//! Divides a program's bitcode into slices, each of which is optimised and compiled by itself.
//!
//! A slice is some roots, with private copies of what they call. The optimiser takes it for the
//! whole program, so every fact about the whole is settled here. Where one is unknown, slices merge.

mod batches;
mod cuts;
mod groups;
mod homes;
#[cfg(test)]
mod tests;
mod whole;

pub use groups::{Cause, Merge};
pub use homes::dispensable_variable;
pub use whole::{Undivided, check_graph, check_listings, check_worth};

use crate::base::ids::{ModuleId, NodeId};
use crate::format::llvm_ir::Form;
use crate::resolve::Graph;
use foldhash::HashSet;

pub struct Slice {
    /// What it is compiled for: kernels, or else functions or variables that are needed outside.
    pub roots: Vec<NodeId>,
    /// All that it defines or declares, in an order that depends on their code alone.
    pub members: Vec<Member>,
    /// For each name that the members mention, by its node in their module, its place among them.
    pub bindings: Vec<(NodeId, usize)>,
    /// Those that its definitions are from, the first root's first.
    pub modules: Vec<ModuleId>,
    /// Why its roots have to be together. Without any, they share it only because they are small.
    pub merges: Vec<Merge>,
    /// About how many instructions it has.
    pub weight: usize,
    pub part: Part,
}

/// How a slice stands to the kernels that run its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// It has all that its kernels can run.
    Whole,
    /// Some of the functions that its kernels call are in leaves.
    Trunk,
    /// Its roots are functions of the trunk that has this first root.
    Leaf { trunk: NodeId },
}

impl Slice {
    /// The first root of its trunk, which may be the slice itself.
    pub fn family(&self) -> Option<NodeId> {
        match self.part {
            Part::Whole => None,
            Part::Trunk => Some(self.roots[0]),
            Part::Leaf { trunk } => Some(trunk),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member {
    pub node: NodeId,
    pub form: Form,
}

/// How finely to divide.
#[derive(Clone, Copy, Default)]
pub struct Grain {
    /// The user wants at least this many slices, whatever they cost.
    pub at_least: Option<usize>,
    /// Each slice repeats the descriptions of its types, and has to be larger to pay.
    pub has_debug_information: bool,
    /// Functions may be compiled apart from the kernels that call them.
    pub divides_functions: bool,
    pub prefers_small_slices: bool,
}

/// `null` are the weak references that nothing defines.
pub fn divide(graph: &Graph, grain: Grain, null: &HashSet<&[u8]>) -> Vec<Slice> {
    let mut groups = groups::form(graph, grain);
    if grain.divides_functions {
        cuts::cut(graph, &mut groups, grain);
    }
    homes::fill(graph, groups, null)
}
