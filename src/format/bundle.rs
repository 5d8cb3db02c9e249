//! clang's offload bundles, which HIP uses: bare, compressed, or as sections of a host object.

use super::bytes::Fields;
use super::compressed::{Codec, decompress};
use super::{Build, Parsed, Payload, TranslationUnit, identify, malformed};
use crate::base::target::Target;

pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";

pub fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(COMPRESSED_MAGIC)
}

pub fn read(bytes: &[u8]) -> Parsed<TranslationUnit<'_>> {
    let bundle = Fields {
        bytes,
        what: "offload bundle",
    };
    if !bytes.starts_with(COMPRESSED_MAGIC) {
        return read_entries(bundle);
    }
    let codec = if bundle.u16(6)? == 0 {
        Codec::Zlib
    } else {
        Codec::Zstd
    };
    let (start, end, size) = match bundle.u16(4)? {
        1 => (20, bytes.len() as u64, bundle.u32(8)?),
        2 => (24, bundle.u32(8)?, bundle.u32(12)?),
        3 => (32, bundle.u64(8)?, bundle.u64(16)?),
        version => {
            return malformed(format!(
                "compressed offload bundle of unknown version {version}"
            ));
        }
    };
    let unpacked = decompress(codec, bundle.slice(start, end.saturating_sub(start))?, size)?;
    let mut module = TranslationUnit::default();
    for build in read_entries(Fields {
        bytes: &unpacked,
        ..bundle
    })?
    .builds
    {
        let payload = Payload::Unpacked(build.payload.bytes()?.into_owned());
        module.builds.push(Build {
            format: build.format,
            payload,
            label: build.label,
            entry: b"",
            ptxas_options: b"",
        });
    }
    Ok(module)
}

fn read_entries(bundle: Fields<'_>) -> Parsed<TranslationUnit<'_>> {
    if !bundle.bytes.starts_with(MAGIC) {
        return malformed("damaged offload bundle");
    }
    let mut module = TranslationUnit::default();
    let mut entry = bundle.from(MAGIC.len() as u64 + 8)?;
    let mut total = 0;
    for _ in 0..bundle.u64(MAGIC.len() as u64)? {
        let (id, code) = (
            entry.slice(24, entry.u64(16)?)?,
            bundle.slice(entry.u64(0)?, entry.u64(8)?)?,
        );
        total += code.len();
        if total > bundle.bytes.len() {
            return malformed("damaged offload bundle: its entries overlap");
        }
        module.builds.extend(read_entry(id, code)?);
        entry = entry.from(24 + id.len() as u64)?;
    }
    Ok(module)
}

/// `id` is like `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+`.
pub fn read_entry<'a>(id: &[u8], code: &'a [u8]) -> Parsed<Option<Build<'a>>> {
    let id = String::from_utf8_lossy(id);
    let label = id
        .find("-gfx")
        .or_else(|| id.find("-sm_"))
        .and_then(|dash| Target::parse(&id[dash + 1..]));
    match identify(code)? {
        None if label.is_some() && !code.is_empty() => {
            malformed(format!("damaged offload bundle entry {id}"))
        }
        format => Ok(format.map(|format| Build::stored(format, code, label))),
    }
}
