//! AMDGPU objects and code objects.

mod counts;
mod descriptor;

pub use counts::{Counts, function_counts};
pub use descriptor::{Resources, reservations};

use super::elf::Elf;
use super::elf_edit;
use super::{Parsed, Symbol, SymbolKind};
use crate::base::target::{Feature, TargetId};
use foldhash::HashSet;
use object::LittleEndian as Le;
use object::read::elf::{Note, SectionHeader};
use serde_json::Value;

pub const MACHINE: u16 = 224;
/// A kernel is a function with a descriptor of its name and this suffix.
pub const DESCRIPTOR_SUFFIX: &[u8] = b".kd";
pub const DESCRIPTOR_SIZE: u64 = 64;
const METADATA_NOTE: u32 = 32;
const METADATA_OWNER: &[u8] = b"AMDGPU";
const NOTE_ALIGNMENT: usize = 4;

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
    #[serde(rename = ".agpr_count", default)]
    agprs: u32,
    #[serde(rename = ".sgpr_count", default)]
    sgprs: u32,
    #[serde(rename = ".uses_dynamic_stack", default)]
    has_dynamic_stack: bool,
    #[serde(rename = ".private_segment_fixed_size", default)]
    pub stack_size: u32,
    #[serde(rename = ".group_segment_fixed_size", default)]
    pub shared_size: u64,
    #[serde(rename = ".vgpr_spill_count", default)]
    pub vector_spills: u32,
    #[serde(rename = ".sgpr_spill_count", default)]
    pub scalar_spills: u32,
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
            if is_metadata(&note) {
                kernels.extend(decode::<Metadata>(note.desc())?.kernels);
            }
        }
    }
    Ok(kernels)
}

fn is_metadata(note: &Note<super::elf::Header>) -> bool {
    note.name() == METADATA_OWNER && note.n_type(Le).0 == METADATA_NOTE
}

fn decode<T: serde::de::DeserializeOwned>(metadata: &[u8]) -> Parsed<T> {
    rmp_serde::from_slice(metadata).or_else(damaged)
}

fn damaged<T>(error: impl std::fmt::Display) -> Parsed<T> {
    super::malformed(format!("damaged kernel metadata: {error}"))
}

/// Gives each symbol of an object the name that `new_name` makes of its own, in the metadata too.
pub fn rename(object: &[u8], new_name: impl Fn(&str) -> String) -> Parsed<Vec<u8>> {
    let (file, mut patched) = (Elf::parse(object)?, elf_edit::rename(object, &new_name)?);
    for (_, section) in file.sections() {
        let Some(notes) = section.notes(Le, object)? else {
            continue;
        };
        let mut contents = Vec::new();
        for note in notes {
            let note = note?;
            let mut text = note.desc().to_vec();
            if is_metadata(&note) {
                let mut metadata = decode(&text)?;
                rename_in(&mut metadata, &new_name);
                text = rmp_serde::to_vec(&metadata).or_else(damaged)?;
            }
            let header = [note.n_namesz(Le), text.len() as u32, note.n_type(Le).0];
            contents.extend(header.map(u32::to_le_bytes).as_flattened());
            for field in [note.name_bytes(), &text] {
                contents.extend(field);
                contents.resize(contents.len().next_multiple_of(NOTE_ALIGNMENT), 0);
            }
        }
        elf_edit::replace_section(&mut patched, object, section, &contents);
    }
    Ok(patched)
}

fn rename_in(value: &mut Value, new_name: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = new_name(text),
        Value::Array(items) => items.iter_mut().for_each(|it| rename_in(it, new_name)),
        Value::Object(fields) => fields.values_mut().for_each(|it| rename_in(it, new_name)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
