//! Bounds-checked little-endian fields.

use super::{Malformed, Parsed};

/// Some bytes, with the name that errors about them use.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub bytes: &'a [u8],
    pub what: &'static str,
}

impl<'a> Fields<'a> {
    pub fn new(bytes: &'a [u8], what: &'static str) -> Self {
        Self { bytes, what }
    }

    fn truncated(self) -> Malformed {
        Malformed(format!("truncated or damaged {}", self.what))
    }

    pub fn slice(self, offset: u64, length: u64) -> Parsed<&'a [u8]> {
        self.from(offset)?
            .bytes
            .get(..length as usize)
            .ok_or_else(|| self.truncated())
    }

    pub fn from(self, offset: u64) -> Parsed<Self> {
        let bytes = self
            .bytes
            .get(offset as usize..)
            .ok_or_else(|| self.truncated())?;
        Ok(Self { bytes, ..self })
    }

    /// The first `length` bytes.
    pub fn first(self, length: u64) -> Parsed<Self> {
        Ok(Self::new(self.slice(0, length)?, self.what))
    }

    fn integer(self, offset: u64, width: u64) -> Parsed<u64> {
        Ok(self
            .slice(offset, width)?
            .iter()
            .rev()
            .fold(0, |value, byte| value << 8 | u64::from(*byte)))
    }

    pub fn u16(self, offset: u64) -> Parsed<u64> {
        self.integer(offset, 2)
    }

    pub fn u32(self, offset: u64) -> Parsed<u64> {
        self.integer(offset, 4)
    }

    pub fn u64(self, offset: u64) -> Parsed<u64> {
        self.integer(offset, 8)
    }

    pub fn c_string(self, offset: u64) -> Parsed<&'a [u8]> {
        let rest = self.from(offset)?.bytes;
        memchr::memchr(0, rest)
            .map(|end| &rest[..end])
            .ok_or_else(|| self.truncated())
    }

    /// Steps over a record and the zeros with which `ld -r` aligns the next.
    pub fn after_padded(self, length: u64) -> Parsed<Self> {
        let rest = self.from(length)?;
        rest.from(rest.bytes.iter().take_while(|byte| **byte == 0).count() as u64)
    }
}

/// As `<[u8]>::split`, but many bytes at a time.
pub fn split(bytes: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr::memchr_iter(separator, bytes).chain([bytes.len()]);
    ends.map(move |end| &bytes[std::mem::replace(&mut start, end + 1)..end])
}

/// The strings of a NUL-separated list.
pub fn c_strings(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    split(bytes, 0).filter(|string| !string.is_empty())
}
