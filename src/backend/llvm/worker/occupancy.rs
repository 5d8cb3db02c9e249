//! Generates AMDGPU code for OpenMP kernels, and wins back the LDS and waves that chance cost them.
//!
//! The runtime folds further in a slice than in the whole program, so its code is not ld.lld's.
//! Most kernels gain by that, but LLVM's layout of LDS and its allocation of registers may not.

use super::ir::{IrModule, c_string};
use super::lowering::LDS_SIZE;
use super::machine::Machine;
use super::survey::name_of;
use super::value::Value;
use crate::base::error::Result;
use crate::format::amdgpu::{self, KernelMetadata};
use crate::format::elf::Elf;

const WAVES: &str = "amdgpu-waves-per-eu";
/// The scheduler aims at a number of waves, and the allocator may need this many registers more.
const OVERSHOOT: u32 = 2;

/// The vector registers of a SIMD.
struct RegisterFile {
    size: u32,
    /// They are handed out this many at a time.
    block: u32,
    most_waves: u32,
}

impl RegisterFile {
    fn of(processor: &str) -> Option<Self> {
        let (size, block, most_waves) = match processor {
            "gfx90a" | "gfx942" | "gfx950" | "gfx9-4-generic" => (512, 8, 8),
            "gfx900" | "gfx906" | "gfx908" | "gfx9-generic" => (256, 4, 10),
            _ => return None,
        };
        Some(Self {
            size,
            block,
            most_waves,
        })
    }

    fn waves(&self, registers: u32) -> u32 {
        let taken = registers.max(1).next_multiple_of(self.block);
        self.most_waves.min(self.size / taken)
    }

    /// The waves that a kernel has only just missed.
    fn missed_waves(&self, registers: u32) -> Option<u32> {
        let within_reach = self.waves(registers.saturating_sub(OVERSHOOT));
        (within_reach > self.waves(registers)).then_some(within_reach)
    }
}

pub fn object(machine: &Machine, module: IrModule, processor: &str) -> Result<&'static [u8]> {
    let is_of_openmp = |function: &Value| function.attribute("kernel").is_some();
    let kernels: Vec<Value> = module.functions().filter(is_of_openmp).collect();
    for kernel in &kernels {
        trim_lds(module, *kernel);
    }
    let (Some(file), [_, ..]) = (RegisterFile::of(processor), &kernels[..]) else {
        return machine.object(module);
    };
    // Generating code changes a module.
    let copy = module.copy();
    let first = machine.object(module)?;
    Ok(with_more_waves(machine, copy, &file, first).unwrap_or(first))
}

/// LLVM rounds a kernel's block of variables up to its alignment, although nothing follows it.
fn trim_lds(module: IrModule, kernel: Value) -> Option<()> {
    // With dynamic LDS, whose address is already fixed, this is a range.
    let size: u64 = kernel.attribute(LDS_SIZE)?.parse().ok()?;
    let name = format!("llvm.amdgcn.kernel.{}.lds", name_of(kernel));
    let block = module.variable(&c_string(&name))?;
    let padding = module.tail_padding(block);
    if padding == 0 {
        return None;
    }
    let trimmed = module.replace_with_bytes(block, module.size_of(block) - padding);
    trimmed.rename(name.as_bytes());
    kernel.set_attribute(LDS_SIZE, &(size - padding).to_string());
    Some(())
}

/// Generates the code again under a bound, and gives it unless that cost any kernel something.
fn with_more_waves(
    machine: &Machine,
    module: IrModule,
    file: &RegisterFile,
    first: &[u8],
) -> Option<&'static [u8]> {
    let before = metadata(first)?;
    let mut is_bounded = false;
    for kernel in &before {
        let function = module.function(&kernel.name)?;
        if let Some(waves) = file.missed_waves(kernel.registers)
            && function.attribute(WAVES).is_none()
        {
            function.set_attribute(WAVES, &waves.to_string());
            is_bounded = true;
        }
    }
    if !is_bounded {
        return None;
    }
    // LLVM warns if it cannot keep a bound.
    let second = module.unless_llvm_objects(|| machine.object(module).ok())??;
    let costs = |kernel: &KernelMetadata| {
        [
            kernel.registers.into(),
            kernel.stack_size.into(),
            kernel.shared_size,
            kernel.vector_spills.into(),
            kernel.scalar_spills.into(),
        ]
    };
    let is_no_worse = |(after, before)| {
        let mut pairs = costs(after).into_iter().zip(costs(before));
        pairs.all(|(after, before)| after <= before)
    };
    let after = metadata(second)?;
    after.iter().zip(&before).all(is_no_worse).then_some(second)
}

fn metadata(object: &[u8]) -> Option<Vec<KernelMetadata>> {
    amdgpu::kernel_metadata(&Elf::parse(object).ok()?).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_near_miss_counts() {
        let file = super::RegisterFile::of("gfx90a").unwrap();
        let missed = [0, 58, 64, 66, 67, 90, 98, 130].map(|count| file.missed_waves(count));
        let expected = [None, None, None, Some(8), None, None, Some(5), Some(4)];
        assert_eq!(missed, expected);
    }
}
