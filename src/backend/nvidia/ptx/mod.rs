//! Rewrites PTX for ptxas.

mod bind;
mod edits;
mod emit;
mod group;
mod limits;
mod merge;
mod padding;
mod split;
#[cfg(test)]
mod tests;
mod tidy;

pub use bind::{Bindings, Bound};
pub use edits::Edits;
pub use emit::Prologue;
pub use split::{Exported, Shard, Shards, Splitting, is_source_name};
pub use tidy::{FORWARD_SUFFIX, tidy_llvm_output};
