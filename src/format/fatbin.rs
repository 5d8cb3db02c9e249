//! NVIDIA fat binaries.

use super::bytes::Fields;
use super::compressed::Codec;
use super::{Build, Format, Parsed, Payload, TranslationUnit, malformed};
use crate::base::target::{Sm, SmVariant, Target};
use std::borrow::Cow;

const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
const CONTAINER_HEADER: u16 = 16;
const CONTAINER_HEADER_SIZE: u64 = 6;
const CONTAINER_ENTRIES_SIZE: u64 = 8;

/// Where the fields of an entry's header lie.
mod field {
    pub const KIND: u64 = 0;
    pub const HEADER_SIZE: u64 = 4;
    /// In a part's header, this takes the place of the header's size.
    pub const PART_OFFSET: u64 = 4;
    pub const PAYLOAD_SIZE: u64 = 8;
    pub const COMPRESSED_SIZE: u64 = 16;
    /// The offset of a range that holds options or, in a concatenation, of its table of parts.
    pub const EXTRA: u64 = 20;
    pub const SM: u64 = 28;
    pub const SOURCE_NAME: u64 = 32;
    pub const FLAGS: u64 = 40;
    pub const UNPACKED_SIZE: u64 = 56;
    pub const END: u64 = 64;
}

const PTX: u64 = 1;
const CUBIN: u64 = 2;
const LTO_IR: u64 = 8;
/// `nvcc --concat` (13.5) compresses several builds as one payload. They are its parts.
const CONCATENATION: u64 = 0x100;

const DEBUG: u64 = 0x2;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const ARCH_SPECIFIC: u64 = 0x10_0000;
const FAMILY_SPECIFIC: u64 = 0x20_0000;

/// A range, and the start of a table of parts, are two 32-bit numbers.
const SECOND: u64 = 4;
const PAIR_SIZE: u64 = 8;
const ALIGNMENT: u64 = 8;

/// What to do about an entry of a kind that is not known here.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unknown {
    /// It may hold code that a link needs.
    Refuse,
    /// Only for finished code, which no link takes.
    Skip,
}

pub fn is_fatbin(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC)
}

/// Each container's bytes, header included. `ld -r` leaves several back to back.
pub fn containers(bytes: &[u8]) -> Parsed<Vec<&[u8]>> {
    let mut rest = Fields::new(bytes, "fat binary");
    let mut containers = Vec::new();
    while !rest.bytes.is_empty() {
        if !is_fatbin(rest.bytes) {
            return malformed("damaged fat binary: a container lacks its header");
        }
        let size = rest
            .u16(CONTAINER_HEADER_SIZE)?
            .max(CONTAINER_HEADER.into())
            .saturating_add(rest.u64(CONTAINER_ENTRIES_SIZE)?);
        containers.push(rest.slice(0, size)?);
        rest = rest.after_padded(size)?;
    }
    Ok(containers)
}

pub fn read(bytes: &[u8]) -> Parsed<Vec<TranslationUnit<'_>>> {
    read_all(bytes, Unknown::Refuse)
}

pub(super) fn read_all(bytes: &[u8], unknown: Unknown) -> Parsed<Vec<TranslationUnit<'_>>> {
    let read = |container| read_container(container, unknown);
    containers(bytes)?.into_iter().map(read).collect()
}

/// A container without its header.
pub fn entries(container: &[u8]) -> Parsed<&[u8]> {
    let container = Fields::new(container, "fat binary");
    Ok(container.from(container.u16(CONTAINER_HEADER_SIZE)?)?.bytes)
}

pub(super) fn read_container(bytes: &[u8], unknown: Unknown) -> Parsed<TranslationUnit<'_>> {
    let mut rest = Fields::new(entries(bytes)?, "fat binary");
    let mut unit = TranslationUnit::default();
    while !rest.bytes.is_empty() {
        let header_size = rest.u32(field::HEADER_SIZE)?;
        if header_size < field::END {
            return malformed("damaged fat binary: an entry's header is too short");
        }
        let entry = rest.first(header_size.saturating_add(rest.u64(field::PAYLOAD_SIZE)?))?;
        match entry.u16(field::KIND)? {
            CONCATENATION => read_parts(entry, unknown, &mut unit.builds)?,
            kind => {
                if let Some(format) = format_of(kind, unknown)? {
                    unit.builds.push(build(format, entry, payload(entry)?)?);
                }
            }
        }
        rest = rest.from(entry.bytes.len() as u64)?;
    }
    Ok(unit)
}

fn format_of(kind: u64, unknown: Unknown) -> Parsed<Option<Format>> {
    match kind {
        PTX => Ok(Some(Format::Ptx)),
        CUBIN => Ok(Some(Format::Cubin)),
        LTO_IR => Ok(Some(Format::NvidiaLto)),
        _ if unknown == Unknown::Skip => Ok(None),
        _ => malformed(format!(
            "its fat binary has an entry of unknown kind {kind:#x}, whose code would be lost"
        )),
    }
}

fn payload(entry: Fields<'_>) -> Parsed<Payload<'_>> {
    let stored = entry.from(entry.u32(field::HEADER_SIZE)?)?;
    let flags = entry.u64(field::FLAGS)?;
    // LTO-IR does not decode with the codec that its flags name.
    if flags & (LZ4 | ZSTD) == 0 || entry.u16(field::KIND)? == LTO_IR {
        return Ok(Payload::Stored(stored.bytes));
    }
    Ok(Payload::Compressed {
        codec: if flags & LZ4 != 0 {
            Codec::Lz4
        } else {
            Codec::Zstd
        },
        bytes: stored.slice(0, entry.u32(field::COMPRESSED_SIZE)?)?,
        size: entry.u64(field::UNPACKED_SIZE)?,
    })
}

/// `entry` is a whole entry, or the header of a part.
fn build<'a>(format: Format, entry: Fields<'a>, payload: Payload<'a>) -> Parsed<Build<'a>> {
    let flags = entry.u64(field::FLAGS)?;
    let variant = if flags & ARCH_SPECIFIC != 0 {
        SmVariant::Specific
    } else if flags & FAMILY_SPECIFIC != 0 {
        SmVariant::Family
    } else {
        SmVariant::Plain
    };
    let number = entry.u32(field::SM)? as u16;
    let range = entry.u32(field::EXTRA)?;
    let options = if range != 0 && format != Format::Cubin {
        entry.slice(entry.u32(range)?, entry.u32(range + SECOND)?)?
    } else {
        b""
    };
    Ok(Build {
        format,
        payload,
        label: Some(Target::Nvptx(Sm { number, variant })),
        entry: entry.bytes,
        options,
        part_header: b"",
    })
}

/// The table has the number of parts and its own size, then a header for each part.
fn read_parts<'a>(entry: Fields<'a>, unknown: Unknown, builds: &mut Vec<Build<'a>>) -> Parsed<()> {
    let whole = payload(entry)?;
    let table = entry.from(entry.u32(field::EXTRA)?)?;
    let mut rest = table.first(table.u32(SECOND)?)?.from(PAIR_SIZE)?;
    for _ in 0..table.u32(0)? {
        let header = rest.first(part_header_size(rest)?)?;
        rest = rest.from(header.bytes.len() as u64)?;
        let Some(format) = format_of(header.u16(field::KIND)?, unknown)? else {
            continue;
        };
        let payload = Payload::Part {
            whole: Box::new(whole.clone()),
            offset: header.u32(field::PART_OFFSET)?,
            size: header.u64(field::PAYLOAD_SIZE)?,
        };
        builds.push(Build {
            entry: entry.bytes,
            part_header: header.bytes,
            ..build(format, header, payload)?
        });
    }
    if !rest.bytes.is_empty() {
        return malformed("damaged fat binary: a concatenated entry has more than it lists");
    }
    Ok(())
}

/// A part's header does not state its size. It ends after the last of its strings.
fn part_header_size(header: Fields) -> Parsed<u64> {
    let mut size = field::END;
    for range in [field::SOURCE_NAME, header.u32(field::EXTRA)?] {
        if range != 0 {
            let terminator = header.u32(range)? + header.u32(range + SECOND)?;
            size = size.max(terminator + 1);
        }
    }
    Ok(size.next_multiple_of(ALIGNMENT))
}

impl<'a> Build<'a> {
    /// Whether nvcc compiled it with `-G`.
    pub fn is_for_debugging(&self) -> bool {
        let header = if self.part_header.is_empty() {
            self.entry
        } else {
            self.part_header
        };
        Fields::new(header, "fat binary")
            .u64(field::FLAGS)
            .is_ok_and(|flags| flags & DEBUG != 0)
    }

    /// An entry that holds only this build, and that no nvlink passes over in a link for `sm`.
    pub fn entry_for(&self, sm: Sm) -> Parsed<Cow<'a, [u8]>> {
        let mut entry = Cow::Borrowed(self.entry);
        if !self.part_header.is_empty() {
            entry = [self.part_header, &self.payload.bytes()?].concat().into();
            let header_size = (self.part_header.len() as u32).to_le_bytes();
            overwrite(entry.to_mut(), field::HEADER_SIZE, &header_size);
        }
        // Without the mark, an nvlink that cannot use an `a` build says so.
        if let Some(Target::Nvptx(code)) = self.label
            && !sm.always_takes(code)
        {
            let flags = Fields::new(&entry, "fat binary").u64(field::FLAGS)? & !ARCH_SPECIFIC;
            overwrite(entry.to_mut(), field::FLAGS, &flags.to_le_bytes());
        }
        Ok(entry)
    }
}

fn overwrite(entry: &mut [u8], field: u64, value: &[u8]) {
    entry[field as usize..][..value.len()].copy_from_slice(value);
}

/// What stands before `size` bytes of entries.
pub fn container_header(size: usize) -> Vec<u8> {
    const VERSION: u16 = 1;
    [
        &MAGIC[..],
        &VERSION.to_le_bytes(),
        &CONTAINER_HEADER.to_le_bytes(),
        &(size as u64).to_le_bytes(),
    ]
    .concat()
}

/// An entry like this one, holding other code, and that uncompressed.
pub fn with_payload(entry: &[u8], code: &[u8]) -> Parsed<Vec<u8>> {
    let old = Fields::new(entry, "fat binary");
    let mut new = old
        .slice(0, old.u32(field::HEADER_SIZE)?.max(field::END))?
        .to_vec();
    let size = (code.len() as u64).next_multiple_of(ALIGNMENT);
    let flags = old.u64(field::FLAGS)? & !(LZ4 | ZSTD);
    overwrite(&mut new, field::PAYLOAD_SIZE, &size.to_le_bytes());
    overwrite(&mut new, field::FLAGS, &flags.to_le_bytes());
    overwrite(&mut new, field::COMPRESSED_SIZE, &0_u32.to_le_bytes());
    overwrite(&mut new, field::UNPACKED_SIZE, &0_u64.to_le_bytes());
    let padding = vec![0; size as usize - code.len()];
    Ok(crate::base::memory::join(&[&new, code, &padding]))
}
