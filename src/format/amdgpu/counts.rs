//! What LLVM has counted for each function of an object, with all that the function calls.
//!
//! Since LLVM 20 each count is an absolute symbol, such as `f.num_vgpr`. An object has those that
//! its assembly mentions.

use crate::format::Parsed;
use crate::format::elf::Elf;
use foldhash::HashMap;
use object::LittleEndian as Le;
use object::read::elf::Sym;

const VGPRS: &str = "num_vgpr";
const AGPRS: &str = "num_agpr";
const SGPRS: &str = "numbered_sgpr";
const STACK: &str = "private_seg_size";
const DYNAMIC_STACK: &str = "has_dyn_sized_stack";
const RECURSION: &str = "has_recursion";
const INDIRECT_CALL: &str = "has_indirect_call";
const NAMES: [&str; 10] = [
    VGPRS,
    AGPRS,
    SGPRS,
    "num_named_barrier",
    STACK,
    "uses_vcc",
    "uses_flat_scratch",
    DYNAMIC_STACK,
    RECURSION,
    INDIRECT_CALL,
];

#[derive(Clone, Default)]
pub struct Counts([u64; NAMES.len()]);

fn position(name: &str) -> Option<usize> {
    NAMES.iter().position(|known| *known == name)
}

impl Counts {
    fn get(&self, name: &str) -> u64 {
        position(name).map_or(0, |at| self.0[at])
    }

    pub fn vgprs(&self) -> u64 {
        self.get(VGPRS)
    }

    pub fn agprs(&self) -> u64 {
        self.get(AGPRS)
    }

    pub fn sgprs(&self) -> u64 {
        self.get(SGPRS)
    }

    pub fn stack(&self) -> u64 {
        self.get(STACK)
    }

    pub fn has_dynamic_stack(&self) -> bool {
        self.get(DYNAMIC_STACK) != 0 || self.get(RECURSION) != 0
    }

    pub fn calls_indirectly(&self) -> bool {
        self.get(INDIRECT_CALL) != 0
    }

    pub fn each(&self) -> impl Iterator<Item = (&'static str, u64)> {
        NAMES.into_iter().zip(self.0)
    }

    pub fn raise_to(&mut self, other: &Self) {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            *own = other.max(*own);
        }
    }

    /// The symbol that has the greatest of a count among a module's functions.
    pub fn maximum_of(name: &str) -> Option<&'static str> {
        match name {
            VGPRS => Some("amdgpu.max_num_vgpr"),
            AGPRS => Some("amdgpu.max_num_agpr"),
            SGPRS => Some("amdgpu.max_num_sgpr"),
            _ => None,
        }
    }
}

/// By the function's name. One that lacks a count is left out.
pub fn function_counts(object: &[u8]) -> Parsed<HashMap<String, Counts>> {
    let table = Elf::parse(object)?.symbol_table()?;
    let mut found: HashMap<String, (Counts, usize)> = HashMap::default();
    for symbol in table.iter().filter(|symbol| symbol.is_absolute(Le)) {
        let name = String::from_utf8_lossy(table.symbol_name(Le, symbol)?);
        if let Some((function, count)) = name.rsplit_once('.')
            && let Some(at) = position(count)
        {
            let (counts, seen) = found.entry(function.to_owned()).or_default();
            counts.0[at] = symbol.st_value(Le);
            *seen += 1;
        }
    }
    found.retain(|_, (_, seen)| *seen == NAMES.len());
    Ok(found
        .into_iter()
        .map(|(name, (counts, _))| (name, counts))
        .collect())
}
