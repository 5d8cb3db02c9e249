//! Payloads of containers, which are unpacked only when chosen.

use super::bytes::Fields;
use super::{Malformed, Parsed, malformed};
use std::borrow::Cow;
use std::cell::RefCell;

/// The largest PTX on public record is under 1 GiB.
const MAX_UNPACKED_SIZE: u64 = 4 << 30;
/// Neither codec gets near this on real code, so a small file cannot claim much memory.
const MAX_RATIO: u64 = 4096;
const SIZE_FREE_OF_RATIO: u64 = 256 << 20;

thread_local! {
    /// Making one asks the CPU for its features, which in a virtual machine takes as long as a small payload.
    static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

#[derive(Clone, Copy, Debug)]
pub enum Codec {
    Lz4,
    Zlib,
    Zstd,
}

#[derive(Clone, Debug)]
pub enum Payload<'a> {
    Stored(&'a [u8]),
    Compressed {
        codec: Codec,
        bytes: &'a [u8],
        size: u64,
    },
    /// Some of a payload that several builds share.
    Part {
        whole: Box<Payload<'a>>,
        offset: u64,
        size: u64,
    },
    Unpacked(Vec<u8>),
}

impl<'a> Payload<'a> {
    pub fn bytes(&self) -> Parsed<Cow<'a, [u8]>> {
        match *self {
            Self::Stored(bytes) => Ok(Cow::Borrowed(bytes)),
            Self::Compressed { codec, bytes, size } => {
                decompress(codec, bytes, size).map(Cow::Owned)
            }
            Self::Part {
                ref whole,
                offset,
                size,
            } => {
                let whole = whole.bytes()?;
                let part = Fields::new(&whole, "fat binary").slice(offset, size)?;
                Ok(Cow::Owned(part.to_vec()))
            }
            Self::Unpacked(ref bytes) => Ok(Cow::Owned(bytes.clone())),
        }
    }
}

pub fn decompress(codec: Codec, bytes: &[u8], size: u64) -> Parsed<Vec<u8>> {
    let limit = (bytes.len() as u64 * MAX_RATIO).clamp(SIZE_FREE_OF_RATIO, MAX_UNPACKED_SIZE);
    if size > limit {
        return malformed(format!(
            "compressed code claims {size} bytes, beyond the limit of {limit}"
        ));
    }
    let Ok(mut unpacked) = crate::base::memory::buffer(size as usize) else {
        return malformed(format!(
            "compressed code claims {size} bytes, beyond free memory"
        ));
    };
    let damaged =
        |error: &dyn std::fmt::Display| Malformed(format!("damaged compressed code: {error}"));
    match codec {
        Codec::Zstd => {
            ZSTD.with_borrow_mut(|zstd| zstd.decompress_to_buffer(bytes, &mut unpacked))
                .map_err(|error| damaged(&error))?;
        }
        Codec::Lz4 => {
            unpacked.resize(size as usize, 0);
            let length = lz4_flex::block::decompress_into(bytes, &mut unpacked)
                .map_err(|error| damaged(&error))?;
            unpacked.truncate(length);
        }
        Codec::Zlib => {
            unpacked =
                miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(bytes, size as usize)
                    .map_err(|error| damaged(&error))?;
        }
    }
    if unpacked.len() as u64 != size {
        return Err(damaged(&"its size is not the one stated"));
    }
    Ok(unpacked)
}
