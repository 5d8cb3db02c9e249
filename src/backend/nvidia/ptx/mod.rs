//! Rewrites PTX for ptxas.

mod bind;
mod emit;
mod split;
mod ties;

pub use bind::{Bindings, Bound, FORWARD_SUFFIX, bind_forward_declarations};
pub use split::{Shard, Splitting};
