//! What a code object reserves for each kernel. The runtime reads that in the metadata, and the
//! hardware in the descriptor.

use super::{DESCRIPTOR_SIZE, KernelMetadata, kernel_metadata};
use crate::base::target::TargetId;
use crate::format::Parsed;
use crate::format::bytes::Fields;
use crate::format::elf::Elf;
use foldhash::HashMap;
use object::read::elf::{SectionHeader, Sym};
use object::{LittleEndian as Le, elf};

// The fields of a descriptor.
const LDS_SIZE: u64 = 0;
const STACK_SIZE: u64 = 4;
const RSRC3: u64 = 44;
const RSRC1: u64 = 48;
const PROPERTIES: u64 = 56;

const VGPR_BLOCKS_MASK: u64 = 0x3f;
const SGPR_BLOCKS_SHIFT: u32 = 6;
const SGPR_BLOCKS_MASK: u64 = 0xf;
const SGPRS_IN_A_BLOCK: u64 = 8;
const AGPR_START_MASK: u64 = 0x3f;
const AGPR_START_UNIT: u64 = 4;
const WAVE32: u64 = 1 << 10;
const DYNAMIC_STACK: u64 = 1 << 11;

/// Code object version 5, which is the first whose descriptors say that a stack is dynamic.
const FIRST_ABI_WITH_DYNAMIC_STACK: u8 = 3;
/// From gfx10 on, every wave has all of these.
const ALL_SGPRS: u64 = 128;
/// On these, accumulation registers follow the vector registers in one file.
const UNIFIED_FILES: [&str; 4] = ["gfx90a", "gfx94", "gfx95", "gfx9-4-generic"];

#[derive(Clone, Copy, Default)]
pub struct Resources {
    pub vgprs: u64,
    pub agprs: u64,
    pub sgprs: u64,
    pub stack: u64,
    pub has_dynamic_stack: bool,
    pub lds: u64,
}

pub struct Reservation {
    pub name: String,
    pub metadata: Resources,
    pub descriptor: Resources,
}

/// Of each kernel that has both.
pub fn reservations(file: &Elf, id: &TargetId) -> Parsed<Vec<Reservation>> {
    let descriptors = descriptors(file)?;
    let is_unified = UNIFIED_FILES.iter().any(|it| id.processor.starts_with(it));
    let mut kernels = Vec::new();
    for kernel in kernel_metadata(file)? {
        let Some(fields) = descriptors.get(kernel.descriptor.as_bytes()) else {
            continue;
        };
        let mut metadata = of_metadata(&kernel, is_unified);
        let mut descriptor = of_descriptor(*fields, id, is_unified)?;
        if file.abi_version() < FIRST_ABI_WITH_DYNAMIC_STACK {
            (metadata.has_dynamic_stack, descriptor.has_dynamic_stack) = (true, true);
        }
        kernels.push(Reservation {
            name: kernel.name,
            metadata,
            descriptor,
        });
    }
    Ok(kernels)
}

/// The bytes of each global variable that is of a descriptor's size.
fn descriptors<'a>(file: &Elf<'a>) -> Parsed<HashMap<&'a [u8], Fields<'a>>> {
    let (table, mut found) = (file.symbol_table()?, HashMap::default());
    for (index, symbol) in table.enumerate() {
        let is_like_one =
            symbol.st_type() == elf::STT_OBJECT && symbol.st_size(Le) == DESCRIPTOR_SIZE;
        if is_like_one
            && !symbol.is_local()
            && let Some(section) = table.symbol_section(Le, symbol, index)?
        {
            let section = file.table.section(section)?;
            let offset = symbol.st_value(Le).wrapping_sub(section.sh_addr(Le));
            let bytes = file
                .data(section)?
                .get(offset as usize..)
                .unwrap_or_default();
            found.insert(
                table.symbol_name(Le, symbol)?,
                Fields::new(bytes, "kernel descriptor"),
            );
        }
    }
    Ok(found)
}

fn of_metadata(kernel: &KernelMetadata, is_unified: bool) -> Resources {
    let (all, agprs) = (u64::from(kernel.registers), u64::from(kernel.agprs));
    Resources {
        vgprs: if is_unified {
            all.saturating_sub(agprs)
        } else {
            all
        },
        agprs,
        sgprs: kernel.sgprs.into(),
        stack: kernel.stack_size.into(),
        has_dynamic_stack: kernel.has_dynamic_stack,
        lds: kernel.shared_size,
    }
}

fn of_descriptor(fields: Fields, id: &TargetId, is_unified: bool) -> Parsed<Resources> {
    let (rsrc1, properties) = (fields.u32(RSRC1)?, fields.u32(PROPERTIES)?);
    let is_from_gfx10 = id.processor.starts_with("gfx1");
    let has_1024_vgprs = ["gfx125", "gfx12-5", "gfx13"]
        .iter()
        .any(|it| id.processor.starts_with(it));
    let vgprs_in_a_block = if has_1024_vgprs {
        16
    } else if is_unified || (is_from_gfx10 && properties & WAVE32 != 0) {
        8
    } else {
        4
    };
    let all = ((rsrc1 & VGPR_BLOCKS_MASK) + 1) * vgprs_in_a_block;
    let mut resources = Resources {
        vgprs: all,
        agprs: all,
        sgprs: ALL_SGPRS,
        stack: fields.u32(STACK_SIZE)?,
        has_dynamic_stack: properties & DYNAMIC_STACK != 0,
        lds: fields.u32(LDS_SIZE)?,
    };
    if is_unified {
        let start = ((fields.u32(RSRC3)? & AGPR_START_MASK) + 1) * AGPR_START_UNIT;
        (resources.vgprs, resources.agprs) = (start.min(all), all.saturating_sub(start));
    }
    if !is_from_gfx10 {
        let blocks = (rsrc1 >> SGPR_BLOCKS_SHIFT & SGPR_BLOCKS_MASK) + 1;
        resources.sgprs = blocks * SGPRS_IN_A_BLOCK;
    }
    Ok(resources)
}
