//! What every layer needs: ids, diagnostics, digests, graphs, targets and timing.

pub mod digest;
pub mod error;
pub mod graph;
pub mod ids;
pub mod memory;
pub mod parts;
pub mod size;
pub mod target;
pub mod timeline;

/// What `--version` prints. Build systems look for "GNU linkers" to choose their flags.
pub fn version() -> String {
    format!(
        "offload-link {} (compatible with GNU linkers)\n",
        env!("CARGO_PKG_VERSION")
    )
}
