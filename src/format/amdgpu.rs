//! AMDGPU objects and code objects.

use super::elf::Elf;
use super::{Parsed, Symbol, SymbolKind};
use crate::base::target::{Feature, TargetId};
use foldhash::HashSet;
use object::LittleEndian as Le;
use object::read::elf::SectionHeader;

pub const MACHINE: u16 = 224;
/// A kernel is a function with a descriptor of its name and this suffix.
pub const DESCRIPTOR_SUFFIX: &[u8] = b".kd";
pub const DESCRIPTOR_SIZE: u64 = 64;
const METADATA_NOTE: u32 = 32;

// The fields of `e_flags`. Each feature has two bits.
const PROCESSOR_MASK: u32 = 0xff;
const XNACK_SHIFT: u32 = 8;
const SRAMECC_SHIFT: u32 = 10;
const FEATURE_MASK: u32 = 3;
const FEATURE_OFF: u32 = 2;
const FEATURE_ON: u32 = 3;

const FIRST_PROCESSOR: u32 = 0x20;
/// The processors by their number, from [`FIRST_PROCESSOR`] on, without the leading `gfx`.
const PROCESSORS: &str = "600 601 700 701 702 703 704 _ 801 802 803 810 900 902 904 906 \
    908 909 90c 1010 1011 1012 1030 1031 1032 1033 602 705 805 1035 1034 90a \
    940 1100 1013 1150 1103 1036 1101 1102 1200 1250 1151 941 942 _ 1201 950 \
    1310 9-generic 10-1-generic 10-3-generic 11-generic 1152 _ 1154 1153 12-generic 1251 \
    12-5-generic 1172 1170 1171 9-4-generic _ _ 11-7-generic 13-generic";

/// `None` for a processor newer than this table (LLVM 23), which fits no target.
pub fn target_id(file: &Elf) -> Option<TargetId> {
    let flags = file.flags();
    let feature = |shift: u32| match flags >> shift & FEATURE_MASK {
        FEATURE_OFF => Feature::Off,
        FEATURE_ON => Feature::On,
        _ => Feature::Any,
    };
    let name = PROCESSORS
        .split(' ')
        .nth((flags & PROCESSOR_MASK).checked_sub(FIRST_PROCESSOR)? as usize)
        .filter(|name| *name != "_")?;
    Some(TargetId {
        processor: format!("gfx{name}"),
        xnack: feature(XNACK_SHIFT),
        sramecc: feature(SRAMECC_SHIFT),
    })
}

pub fn symbols<'a>(file: &Elf<'a>) -> Parsed<Vec<Symbol<'a>>> {
    let mut symbols = file.global_symbols(|_| false)?;
    let described: HashSet<&[u8]> = symbols
        .iter()
        .filter_map(|symbol| symbol.name.strip_suffix(DESCRIPTOR_SUFFIX))
        .collect();
    for symbol in symbols
        .iter_mut()
        .filter(|symbol| described.contains(symbol.name))
    {
        symbol.kind = SymbolKind::Kernel;
    }
    Ok(symbols)
}

/// What the runtime reads about a kernel before it launches it.
#[derive(Clone, Debug, serde::Deserialize)]
pub struct KernelMetadata {
    #[serde(rename = ".name")]
    pub name: String,
    #[serde(rename = ".symbol")]
    pub descriptor: String,
    #[serde(rename = ".vgpr_count", default)]
    pub registers: u32,
    #[serde(rename = ".private_segment_fixed_size", default)]
    pub stack_size: u32,
    #[serde(rename = ".group_segment_fixed_size", default)]
    pub shared_size: u64,
}

#[derive(serde::Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<KernelMetadata>,
}

/// A linked image has one note for each object that went into it.
pub fn kernel_metadata(file: &Elf) -> Parsed<Vec<KernelMetadata>> {
    let mut kernels = Vec::new();
    for (_, section) in file.sections() {
        for note in section.notes(Le, file.bytes)?.into_iter().flatten() {
            let note = note?;
            if note.name() == b"AMDGPU" && note.n_type(Le).0 == METADATA_NOTE {
                let metadata: Metadata = rmp_serde::from_slice(note.desc()).or_else(|error| {
                    super::malformed(format!("damaged kernel metadata: {error}"))
                })?;
                kernels.extend(metadata.kernels);
            }
        }
    }
    Ok(kernels)
}
