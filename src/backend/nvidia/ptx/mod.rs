//! Rewrites PTX for ptxas.

mod bind;
mod emit;
mod split;
mod ties;

pub use bind::{Bindings, Bound, FORWARD_SUFFIX, tidy_llvm_output};
pub use split::{Shard, Shards, Splitting, is_source_name};
