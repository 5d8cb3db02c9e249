//! Modules to a [`Program`]: one symbol table, and one graph of references.

pub mod covered;
mod fate;
mod graph;
mod program;
mod resolver;

pub use fate::{Fate, Rules};
pub use graph::{Graph, Node, Retention};
pub use program::{HostCode, Program};
pub use resolver::{Candidate, Definition, Inclusion, Reason, SymbolTable};
