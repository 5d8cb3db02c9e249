//! What a slice has to know of metadata. All other nodes are copied as they are.

use super::lexer::{Lexer, Token, name_end, number_of};
use crate::format::openmp;
use memchr::memmem;
use std::ops::Range;

pub const COMPILE_UNITS: &[u8] = b"llvm.dbg.cu";

/// Named metadata that lists something for each function or kernel, and so is no setting of the
/// module as a whole. Only the host's compiler reads the last.
pub const LISTS: [&[u8]; 3] = [COMPILE_UNITS, super::ANNOTATIONS, b"omp_offload.info"];

/// A compile unit's lists of what no function need mention.
pub const UNIT_LISTS: [&str; 4] = ["enums", "retainedTypes", "imports", "macros"];

pub fn is_compile_unit(node: &[u8]) -> bool {
    node.starts_with(b"distinct !DICompileUnit(")
}

/// Whether an entry among a unit's `globals` gives a value, instead of describing a variable.
pub fn is_folded_constant(node: &[u8]) -> bool {
    memmem::find(node, b"DW_OP_stack_value").is_some()
}

/// The numbers of the nodes that a tuple lists.
pub fn elements(tuple: &[u8]) -> impl Iterator<Item = usize> {
    let nodes = Lexer::new(tuple).filter(|(token, _)| *token == Token::Metadata);
    nodes.filter_map(|(_, range)| number_of(&tuple[range]))
}

/// Where a node has `, name: !N`, and that number.
pub fn field(node: &[u8], name: &str) -> Option<(Range<usize>, usize)> {
    let label = format!(", {name}: ");
    let mut nodes = Lexer::new(node).filter(|(token, _)| *token == Token::Metadata);
    let (_, value) = nodes.find(|(_, value)| node[..value.start].ends_with(label.as_bytes()))?;
    let end = name_end(node, value.start + 1);
    Some((value.start - label.len()..end, number_of(&node[value])?))
}

/// An alias scope or domain up to its label, if that is made of an OpenMP kernel's name. Such a node
/// is told from others by being itself; the label would tie a slice to the kernel's line.
pub fn before_kernel_label(node: &[u8]) -> Option<&[u8]> {
    if !node.starts_with(b"distinct !{!") {
        return None;
    }
    let at = memmem::find(node, b", !\"")?;
    let label = node[at + 4..].strip_suffix(b"\"}")?;
    (openmp::is_kernel_name(label) && !label.contains(&b'"')).then(|| &node[..at])
}
