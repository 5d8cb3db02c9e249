//! LLVM's offload binaries, as clang's offload driver embeds them in `.llvm.offloading`.

use super::bytes::Fields;
use super::identify::identify_image;
use super::joined::{self, Origin};
use super::{Build, Parsed, TranslationUnit, fatbin, malformed};
use crate::base::target::Target;

const MAGIC: &[u8] = b"\x10\xFF\x10\xAD";
const NEWEST_VERSION: u64 = 2;

// Where the header's fields lie.
const VERSION: u64 = 4;
const SIZE: u64 = 8;
const ENTRY_OFFSET: u64 = 16;
/// From version 2 on. Before, this is the size of the only entry.
const ENTRY_COUNT: u64 = 24;
const HEADER_SIZE: u64 = 32;

// Where the entry's fields lie.
const STRINGS_OFFSET: u64 = 8;
const STRING_COUNT: u64 = 16;
const IMAGE_OFFSET: u64 = 24;
const IMAGE_SIZE: u64 = 32;
const ENTRY_SIZE: u64 = 40;

// A string's entry has the offsets of a key and of its value, and from version 2 the value's size.
const VALUE_OFFSET: u64 = 8;
const VALUE_SIZE: u64 = 16;
const OLD_STRING_ENTRY_SIZE: u64 = 16;
const STRING_ENTRY_SIZE: u64 = 24;

pub fn is_offload_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// Reads offload binaries that lie back to back.
pub fn read(bytes: &[u8], origin: Origin) -> Parsed<Vec<TranslationUnit<'_>>> {
    let mut rest = Fields::new(bytes, "offload binary").after_padded(0)?;
    let mut images = Vec::new();
    while !rest.bytes.is_empty() {
        let (version, size) = (rest.u32(VERSION)?, rest.u64(SIZE)?);
        if !is_offload_binary(rest.bytes) || size < HEADER_SIZE {
            return malformed("damaged offload binary");
        }
        if !(1..=NEWEST_VERSION).contains(&version) {
            return malformed(format!(
                "offload binary of version {version}, where the newest known is {NEWEST_VERSION}"
            ));
        }
        let fields = rest.first(size)?;
        images.extend(Binary { fields, version }.images()?);
        rest = rest.after_padded(size)?;
    }
    joined::group(images, origin)
}

struct Binary<'a> {
    fields: Fields<'a>,
    version: u64,
}

impl<'a> Binary<'a> {
    fn images(&self) -> Parsed<Vec<TranslationUnit<'a>>> {
        let count = match self.version {
            1 => 1,
            _ => self.fields.u64(ENTRY_COUNT)?,
        };
        if count == 0 {
            return malformed("damaged offload binary: it has no entry");
        }
        let mut entry = self.fields.from(self.fields.u64(ENTRY_OFFSET)?)?;
        let mut images = Vec::new();
        for _ in 0..count {
            images.extend(self.read_image(entry)?);
            entry = entry.from(ENTRY_SIZE)?;
        }
        Ok(images)
    }

    fn read_image(&self, entry: Fields) -> Parsed<Vec<TranslationUnit<'a>>> {
        let (offset, size) = (entry.u64(IMAGE_OFFSET)?, entry.u64(IMAGE_SIZE)?);
        let image = self.fields.slice(offset, size)?;
        if fatbin::is_fatbin(image) {
            return fatbin::read(image);
        }
        let Some(format) = identify_image(image, &self.string(entry, "triple")?)? else {
            return Ok(Vec::new());
        };
        let label = Target::parse(&self.string(entry, "arch")?);
        let build = Build::stored(format, image, label);
        Ok(vec![TranslationUnit::of(build)])
    }

    /// The value of `key`; empty if there is none.
    fn string(&self, entry: Fields, key: &str) -> Parsed<String> {
        let mut strings = self.fields.from(entry.u64(STRINGS_OFFSET)?)?;
        for _ in 0..entry.u64(STRING_COUNT)? {
            if self.fields.c_string(strings.u64(0)?)? == key.as_bytes() {
                let offset = strings.u64(VALUE_OFFSET)?;
                let value = match self.version {
                    1 => self.fields.c_string(offset)?,
                    _ => self.fields.slice(offset, strings.u64(VALUE_SIZE)?)?,
                };
                return Ok(String::from_utf8_lossy(value).into_owned());
            }
            strings = strings.from(match self.version {
                1 => OLD_STRING_ENTRY_SIZE,
                _ => STRING_ENTRY_SIZE,
            })?;
        }
        Ok(String::new())
    }
}
