//! LLVM's offload binaries, as clang's offload driver embeds them in `.llvm.offloading`.

use super::bytes::Fields;
use super::identify::identify_image;
use super::joined::{self, Origin};
use super::{Build, Parsed, TranslationUnit, fatbin, malformed};
use crate::base::target::Target;

const MAGIC: &[u8] = b"\x10\xFF\x10\xAD";
const KNOWN_VERSION: u64 = 1;

// Where the header's fields lie.
const VERSION: u64 = 4;
const SIZE: u64 = 8;
const ENTRY_OFFSET: u64 = 16;
const HEADER_SIZE: u64 = 32;

// Where the entry's fields lie.
const STRINGS_OFFSET: u64 = 8;
const STRING_COUNT: u64 = 16;
const IMAGE_OFFSET: u64 = 24;
const IMAGE_SIZE: u64 = 32;

// A string's entry has the offsets of a key and of its value.
const VALUE_OFFSET: u64 = 8;
const STRING_ENTRY_SIZE: u64 = 16;

pub fn is_offload_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// Reads offload binaries that lie back to back. Each holds one image.
pub fn read(bytes: &[u8], origin: Origin) -> Parsed<Vec<TranslationUnit<'_>>> {
    let mut rest = Fields::new(bytes, "offload binary").after_padded(0)?;
    let mut images = Vec::new();
    while !rest.bytes.is_empty() {
        let (version, size) = (rest.u32(VERSION)?, rest.u64(SIZE)?);
        if !is_offload_binary(rest.bytes) || size < HEADER_SIZE {
            return malformed("damaged offload binary");
        }
        if version != KNOWN_VERSION {
            return malformed(format!(
                "offload binary of version {version}, where only version {KNOWN_VERSION} is known"
            ));
        }
        images.extend(read_image(rest.first(size)?)?);
        rest = rest.after_padded(size)?;
    }
    joined::group(images, origin)
}

fn read_image(binary: Fields<'_>) -> Parsed<Vec<TranslationUnit<'_>>> {
    let entry = binary.from(binary.u64(ENTRY_OFFSET)?)?;
    let image = binary.slice(entry.u64(IMAGE_OFFSET)?, entry.u64(IMAGE_SIZE)?)?;
    if fatbin::is_fatbin(image) {
        return fatbin::read(image);
    }
    let Some(format) = identify_image(image, &string(binary, entry, "triple")?)? else {
        return Ok(Vec::new());
    };
    let label = Target::parse(&string(binary, entry, "arch")?);
    Ok(vec![TranslationUnit::of(Build::stored(
        format, image, label,
    ))])
}

/// The value of `key`; empty if there is none.
fn string(binary: Fields, entry: Fields, key: &str) -> Parsed<String> {
    let mut strings = binary.from(entry.u64(STRINGS_OFFSET)?)?;
    for _ in 0..entry.u64(STRING_COUNT)? {
        if binary.c_string(strings.u64(0)?)? == key.as_bytes() {
            let value = binary.c_string(strings.u64(VALUE_OFFSET)?)?;
            return Ok(String::from_utf8_lossy(value).into_owned());
        }
        strings = strings.from(STRING_ENTRY_SIZE)?;
    }
    Ok(String::new())
}
