//! The parameters of a kernel.

use super::{Cubin, attributes};
use crate::format::Parsed;
use crate::format::bytes::Fields;

const PARAMETER: u8 = 0x17;
/// Takes the place of the other in a kernel with more than 4 KiB of parameters.
const LARGE_PARAMETER: u8 = 0x45;

// Where their fields lie.
const ORDINAL: u64 = 4;
const SIZE: u64 = 8;
const SIZE_SHIFT: u32 = 18;

impl Cubin<'_> {
    /// In bytes. A driver before CUDA 12.4 cannot tell.
    pub fn parameter_sizes(&self, kernel: &[u8]) -> Parsed<Vec<usize>> {
        let name = format!(".nv.info.{}", String::from_utf8_lossy(kernel));
        let mut parameters = Vec::new();
        for (attribute, value) in attributes(self.elf.section(&name)?) {
            let record = Fields::new(value, "kernel parameter");
            let size = match attribute {
                PARAMETER => record.u32(SIZE)? >> SIZE_SHIFT,
                LARGE_PARAMETER => record.u16(SIZE)?,
                _ => continue,
            };
            parameters.push((record.u16(ORDINAL)?, size as usize));
        }
        parameters.sort_unstable();
        Ok(parameters.into_iter().map(|(_, size)| size).collect())
    }
}
