//! Decides what goes into a link.

mod covered;
mod resolver;
mod selection;

pub use resolver::{Candidate, Definition, Inclusion, Reason, Resolution};
pub use selection::Selection;
