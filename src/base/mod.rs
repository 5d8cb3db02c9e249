//! What every layer needs: ids, diagnostics, digests, graphs, targets and timing.

pub mod digest;
pub mod error;
pub mod graph;
pub mod memory;
pub mod parts;
pub mod target;
pub mod timeline;
