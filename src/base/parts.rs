//! A list of byte strings in one: each has its length in front. Cache entries and LLVM jobs use it.

use std::io::{self, Write};

pub fn write(output: &mut dyn Write, parts: &[impl AsRef<[u8]>]) -> io::Result<()> {
    parts.iter().map(AsRef::as_ref).try_for_each(|part| {
        output.write_all(&(part.len() as u64).to_le_bytes())?;
        output.write_all(part)
    })
}

pub fn joined_size(parts: &[impl AsRef<[u8]>]) -> usize {
    parts
        .iter()
        .map(|part| size_of::<u64>() + part.as_ref().len())
        .sum()
}

pub fn join(parts: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut joined = Vec::with_capacity(joined_size(parts));
    // Writing to memory cannot fail.
    let _ = write(&mut joined, parts);
    joined
}

pub fn split(mut bytes: &[u8]) -> Option<Vec<&[u8]>> {
    let mut parts = Vec::new();
    while !bytes.is_empty() {
        let (length, rest) = bytes.split_first_chunk()?;
        let (part, rest) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)?;
        parts.push(part);
        bytes = rest;
    }
    Some(parts)
}
