//! The processor and the features that a module's functions were compiled for.

use super::Description;
use super::stream::{Block, text};
use crate::base::target::{Target, TargetId};
use crate::format::Parsed;

pub fn read(mut block: Block, description: &mut Description) -> Parsed<()> {
    while block.next_record()?.is_some() {
        let features = string_attribute(&block.operands, "target-features").unwrap_or_default();
        let versions = features
            .split(',')
            .filter_map(|feature| feature.strip_prefix("+ptx")?.parse().ok());
        description.ptx_version = description.ptx_version.max(versions.max());
        let processor = string_attribute(&block.operands, "target-cpu").unwrap_or_default();
        let of_triple = || TargetId::from_triple(&description.triple).map(Target::Amdgpu);
        let target = match Target::parse(&processor).or_else(of_triple) {
            Some(Target::Amdgpu(id)) => Some(Target::Amdgpu(id.with_features(&features))),
            other => other,
        };
        if rank(&target) > rank(&description.target) {
            description.target = target;
        }
    }
    Ok(())
}

/// A function for one processor makes its module unfit for the rest of the family.
fn rank(target: &Option<Target>) -> (bool, &Option<Target>) {
    let is_particular = matches!(target, Some(Target::Amdgpu(id)) if !id.is_generic());
    (is_particular, target)
}

/// A string attribute is its kind, then key and value, each ended by zero.
fn string_attribute(operands: &[u64], key: &str) -> Option<String> {
    const KEY_AND_VALUE: u64 = 4;
    let mut pattern = vec![KEY_AND_VALUE];
    pattern.extend(key.bytes().map(u64::from));
    pattern.push(0);
    let start = operands
        .windows(pattern.len())
        .position(|window| window[0] == KEY_AND_VALUE && window == pattern)?;
    operands[start + pattern.len()..]
        .split(|operand| *operand == 0)
        .next()
        .map(text)
}
