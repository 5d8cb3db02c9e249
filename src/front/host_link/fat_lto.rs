//! nvcc objects compiled with GCC's `-flto -ffat-lto-objects`.
//!
//! Each defines its fat binary in top-level assembly under the same label, so GCC's LTO fails on any
//! two of them. They hold machine code too, and the linker gets copies in which it sees only that.

use super::inputs::{Input, Inputs};
use crate::format::gcc_lto;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

/// What GCC's assembler says when two meet all the same.
pub const CLASH: &str = "fatbinData";

pub struct Copy {
    /// The words that name the original.
    pub words: Range<usize>,
    pub original: &'static Path,
    pub bytes: Vec<u8>,
}

pub fn copies_without_ir(inputs: &Inputs) -> Vec<Copy> {
    let is_fat = |input: &&Input| input.has_modules() && gcc_lto::has_ir(input.entry.bytes);
    let objects: Vec<&Input> = inputs.all.iter().filter(is_fat).collect();
    if objects.len() < 2 {
        return Vec::new();
    }
    let mut copies = BTreeMap::new();
    for object in objects {
        let file = object.entry.file;
        // A thin archive's members are elsewhere.
        if file.path != object.entry.name.path {
            continue;
        }
        let start = file.bytes.element_offset(&object.entry.bytes[0]);
        let Some((words, start)) = object.words.clone().zip(start) else {
            continue;
        };
        let original = file.path;
        let copy = copies.entry(words.start).or_insert_with(|| Copy {
            words,
            original,
            bytes: file.bytes.to_vec(),
        });
        gcc_lto::hide_ir(&mut copy.bytes[start..start + object.entry.bytes.len()]);
    }
    copies.into_values().collect()
}
