//! NVIDIA fat binaries.

use super::bytes::Fields;
use super::compressed::Codec;
use super::{Build, Format, Parsed, Payload, TranslationUnit, malformed};
use crate::base::target::{Sm, SmVariant, Target};

const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
const CONTAINER_HEADER: u16 = 16;
const MIN_ENTRY_HEADER: u64 = 64;

const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const ARCH_SPECIFIC: u64 = 0x10_0000;
const FAMILY_SPECIFIC: u64 = 0x20_0000;

pub fn is_fatbin(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC)
}

/// Each container's bytes, header included. `ld -r` leaves several back to back.
pub fn containers(bytes: &[u8]) -> Parsed<Vec<&[u8]>> {
    let mut rest = Fields {
        bytes,
        what: "fat binary",
    };
    let mut containers = Vec::new();
    while !rest.bytes.is_empty() {
        if !is_fatbin(rest.bytes) {
            return malformed("damaged fat binary: a container lacks its header");
        }
        let size = rest
            .u16(6)?
            .max(CONTAINER_HEADER.into())
            .saturating_add(rest.u64(8)?);
        containers.push(rest.slice(0, size)?);
        rest = rest.after_padded(size)?;
    }
    Ok(containers)
}

pub fn read(bytes: &[u8]) -> Parsed<Vec<TranslationUnit<'_>>> {
    containers(bytes)?.into_iter().map(read_container).collect()
}

/// A container without its header.
pub fn entries(container: &[u8]) -> Parsed<&[u8]> {
    let container = Fields {
        bytes: container,
        what: "fat binary",
    };
    Ok(container.from(container.u16(6)?)?.bytes)
}

pub(super) fn read_container(bytes: &[u8]) -> Parsed<TranslationUnit<'_>> {
    let mut entry = Fields {
        bytes: entries(bytes)?,
        what: "fat binary",
    };
    let mut module = TranslationUnit::default();
    while !entry.bytes.is_empty() {
        let header_size = entry.u32(4)?;
        if header_size < MIN_ENTRY_HEADER {
            return malformed("damaged fat binary: an entry's header is too short");
        }
        let stored = entry.slice(header_size, entry.u64(8)?)?;
        let size = header_size + stored.len() as u64;
        module.builds.extend(read_entry(
            Fields {
                bytes: entry.slice(0, size)?,
                ..entry
            },
            stored,
        )?);
        entry = entry.from(size)?;
    }
    Ok(module)
}

fn read_entry<'a>(entry: Fields<'a>, stored: &'a [u8]) -> Parsed<Option<Build<'a>>> {
    let format = match entry.u16(0)? {
        1 => Format::Ptx,
        2 => Format::Cubin,
        8 => Format::NvidiaLto,
        _ => return Ok(None),
    };
    let flags = entry.u64(40)?;
    // LTO-IR does not decode with the codec that its flags name.
    let payload = if flags & (LZ4 | ZSTD) == 0 || format == Format::NvidiaLto {
        Payload::Stored(stored)
    } else {
        let codec = if flags & LZ4 != 0 {
            Codec::Lz4
        } else {
            Codec::Zstd
        };
        let bytes = Fields {
            bytes: stored,
            ..entry
        }
        .slice(0, entry.u32(16)?)?;
        Payload::Compressed {
            codec,
            bytes,
            size: entry.u64(56)?,
        }
    };
    let variant = match (flags & ARCH_SPECIFIC, flags & FAMILY_SPECIFIC) {
        (0, 0) => SmVariant::Plain,
        (0, _) => SmVariant::Family,
        _ => SmVariant::Specific,
    };
    let ptxas_options = match entry.u32(20)? {
        pair if pair != 0 && format == Format::Ptx => {
            entry.slice(entry.u32(pair)?, entry.u32(pair + 4)?)?
        }
        _ => b"",
    };
    let label = Some(Target::Nvptx(Sm {
        number: entry.u32(28)? as u16,
        variant,
    }));
    Ok(Some(Build {
        format,
        payload,
        label,
        entry: entry.bytes,
        ptxas_options,
    }))
}

/// What stands before `size` bytes of entries.
pub(super) fn container_header(size: usize) -> Vec<u8> {
    const VERSION: u16 = 1;
    [
        &MAGIC[..],
        &VERSION.to_le_bytes(),
        &CONTAINER_HEADER.to_le_bytes(),
        &(size as u64).to_le_bytes(),
    ]
    .concat()
}
