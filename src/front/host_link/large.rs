//! Fat binaries of over 2 GiB.
//!
//! Linkers put them between a program's code and its data, which the code then cannot reach. Only
//! 64-bit pointers lead to them, so they can as well come last.

use super::inputs::{Input, Inputs};
use crate::base::error::Diagnostic;
use crate::format::host;

/// For GNU ld and ld.lld. gold and mold have no `INSERT`.
pub const SCRIPT: &str = "SECTIONS {
  .nv_fatbin : { *(.nv_fatbin) }
  __nv_relfatbin : { *(__nv_relfatbin) }
} INSERT AFTER .bss;
";

/// Whether a linker's messages say that something is out of reach.
pub fn is_out_of_reach(messages: &str) -> bool {
    [
        "relocation truncated",
        "relocation overflow",
        "out of range",
        "offset overflow",
    ]
    .iter()
    .any(|words| messages.contains(words))
}

/// The explanation, if fat binaries are large enough to be the cause.
pub fn blame(inputs: &Inputs) -> Option<Diagnostic> {
    const SUSPICIOUS: usize = 1 << 30;
    let size = |input: &Input| (host::fat_binary_size(input.entry.bytes), input.entry.name);
    let mut sizes: Vec<_> = inputs
        .all
        .iter()
        .filter(|input| !input.is_shared())
        .map(size)
        .collect();
    let total: usize = sizes.iter().map(|(size, _)| size).sum();
    if total < SUSPICIOUS {
        return None;
    }
    sizes.retain(|(size, _)| *size > 0);
    sizes.sort_by_key(|(size, _)| std::cmp::Reverse(*size));
    let largest = sizes
        .iter()
        .map(|(size, name)| format!("{name} has {} MiB", size >> 20));
    let problem = Diagnostic::new(format_args!(
        "{} MiB of fat binaries put the data over 2 GiB from the code",
        total >> 20
    ));
    let problem = problem.some_notes(5, largest);
    Some(problem.note("link with -fuse-ld=bfd or lld, for which we move them; or compile with -Xfatbin -compress-all, or for fewer architectures"))
}
