//! clang's offload bundles, which HIP uses: bare, compressed, or as sections of a host object.

use super::bytes::Fields;
use super::compressed::{Codec, decompress};
use super::elf::{self, Elf};
use super::identify::identify_image;
use super::{Build, Parsed, TranslationUnit, bitcode, joined, malformed, spirv};
use crate::base::target::Target;
use object::LittleEndian as Le;
use object::read::elf::{FileHeader, SectionHeader};

pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COUNT: u64 = MAGIC.len() as u64;
const FIRST_ENTRY: u64 = COUNT + 8;

// Where an entry's fields lie.
const CODE_OFFSET: u64 = 0;
const CODE_SIZE: u64 = 8;
const ID_SIZE: u64 = 16;
const ID: u64 = 24;

const COMPRESSED_MAGIC: &[u8] = b"CCOB";
const VERSION: u64 = 4;
const METHOD: u64 = 6;
const SIZES: u64 = 8;
const HASH_SIZE: u64 = 8;
const ZLIB: u64 = 0;

const HOST_ID: &[u8] = b"host-";

pub fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(COMPRESSED_MAGIC)
}

/// Reads bundles that lie back to back. Each is one translation unit.
pub fn read(bytes: &[u8]) -> Parsed<Vec<TranslationUnit<'_>>> {
    let mut rest = Fields::new(bytes, "offload bundle");
    let mut units = Vec::new();
    while !rest.bytes.is_empty() {
        let (unit, size) = if rest.bytes.starts_with(COMPRESSED_MAGIC) {
            read_compressed(rest)?
        } else {
            read_plain(rest)?
        };
        units.push(unit);
        rest = rest.after_padded(size)?;
    }
    Ok(units)
}

/// The first bundle, and its size.
fn read_compressed(bundle: Fields) -> Parsed<(TranslationUnit<'static>, u64)> {
    let codec = if bundle.u16(METHOD)? == ZLIB {
        Codec::Zlib
    } else {
        Codec::Zstd
    };
    let sizes = bundle.from(SIZES)?;
    let (size, unpacked_size, sizes_length) = match bundle.u16(VERSION)? {
        1 => (bundle.bytes.len() as u64, sizes.u32(0)?, 4),
        2 => (sizes.u32(0)?, sizes.u32(4)?, 8),
        3 => (sizes.u64(0)?, sizes.u64(8)?, 16),
        version => {
            return malformed(format!(
                "compressed offload bundle of unknown version {version}"
            ));
        }
    };
    let packed = bundle.first(size)?.from(SIZES + sizes_length + HASH_SIZE)?;
    let unpacked = decompress(codec, packed.bytes, unpacked_size)?;
    let (unit, _) = read_plain(Fields::new(&unpacked, bundle.what))?;
    Ok((unit.detached()?, size))
}

/// The first bundle, and its size.
fn read_plain(bundle: Fields<'_>) -> Parsed<(TranslationUnit<'_>, u64)> {
    if !bundle.bytes.starts_with(MAGIC) {
        return malformed("damaged offload bundle");
    }
    let mut unit = TranslationUnit::default();
    let (mut position, mut code_end, mut total) = (FIRST_ENTRY, 0, 0);
    for _ in 0..bundle.u64(COUNT)? {
        let entry = bundle.from(position)?;
        let id = entry.slice(ID, entry.u64(ID_SIZE)?)?;
        let (offset, size) = (entry.u64(CODE_OFFSET)?, entry.u64(CODE_SIZE)?);
        let code = bundle.slice(offset, size)?;
        total += code.len();
        if total > bundle.bytes.len() {
            return malformed("damaged offload bundle: its entries overlap");
        }
        unit.builds.extend(read_entry(id, code)?);
        position += ID + id.len() as u64;
        code_end = code_end.max(offset + size);
    }
    Ok((unit, position.max(code_end)))
}

/// `id` is like `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+`.
fn read_entry<'a>(id: &[u8], code: &'a [u8]) -> Parsed<Option<Build<'a>>> {
    if id.starts_with(HOST_ID) || code.is_empty() {
        return Ok(None);
    }
    let id = String::from_utf8_lossy(id);
    let (_language, triple) = id.split_once('-').unwrap_or_default();
    let dash = triple.find("-gfx").or_else(|| triple.find("-sm_"));
    let label = dash.and_then(|dash| Target::parse(&triple[dash + 1..]));
    let format = identify_image(code, triple)?;
    Ok(format.map(|format| Build::stored(format, code, label)))
}

/// Reads a host object's bundle, given the id and the contents of each of its sections. After
/// `ld -r`, a section holds the code of every unit that was built for its target.
pub fn read_sections<'a>(sections: &[(&[u8], &'a [u8])]) -> Parsed<Vec<TranslationUnit<'a>>> {
    let (mut unit_count, mut lists) = (0, Vec::new());
    for (id, contents) in sections {
        if id.starts_with(HOST_ID) {
            // Each unit puts one byte here.
            unit_count += contents.len();
            continue;
        }
        let mut images = Vec::new();
        for code in split(contents)? {
            images.extend(read_entry(id, code)?.map(TranslationUnit::of));
        }
        if !images.is_empty() {
            lists.push(images);
        }
    }
    if lists.is_empty() || lists.iter().any(|images| images.len() != unit_count) {
        return joined::group_by_definitions(lists);
    }
    let mut units = vec![TranslationUnit::default(); unit_count];
    for images in lists {
        for (unit, image) in units.iter_mut().zip(images) {
            unit.builds.extend(image.builds);
        }
    }
    Ok(units)
}

/// The files that lie back to back in a section.
fn split(contents: &[u8]) -> Parsed<Vec<&[u8]>> {
    let mut rest = Fields::new(contents, "offload bundle").after_padded(0)?;
    let mut files = Vec::new();
    while !rest.bytes.is_empty() {
        let size = if bitcode::is_bitcode(rest.bytes) {
            bitcode::size_of_first(rest.bytes)? as u64
        } else if elf::is_elf(rest.bytes) {
            elf_size(&Elf::parse(rest.bytes)?)
        } else if spirv::is_spirv(rest.bytes) {
            spirv::size_of_first(rest.bytes) as u64
        } else {
            // Several PTX files are refused later, for the second `.version`.
            rest.bytes.len() as u64
        };
        files.push(rest.slice(0, size)?);
        rest = rest.after_padded(size)?;
    }
    Ok(files)
}

/// Where the last of an ELF file's parts ends.
fn elf_size(file: &Elf) -> u64 {
    let header = file.header;
    let section_headers = file.table.len() as u64 * u64::from(header.e_shentsize(Le));
    let program_headers = u64::from(header.e_phnum(Le)) * u64::from(header.e_phentsize(Le));
    let mut parts = vec![
        (0, size_of_val(header) as u64),
        (header.e_shoff(Le), section_headers),
        (header.e_phoff(Le), program_headers),
    ];
    // A cubin's own section types can have a size without having contents.
    for section in file.table.iter() {
        if section.sh_type(Le).0 < object::elf::SHT_LOPROC {
            parts.extend(section.file_range(Le));
        }
    }
    let ends = parts
        .iter()
        .map(|(offset, size)| offset.saturating_add(*size));
    ends.max().unwrap_or_default()
}
