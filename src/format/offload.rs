//! LLVM's offload binaries, as clang's offload driver embeds them in `.llvm.offloading`.

use super::bytes::Fields;
use super::{Build, Parsed, TranslationUnit, fatbin, identify, malformed};
use crate::base::target::Target;

const HEADER_SIZE: u64 = 32;

pub fn is_offload_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x10\xFF\x10\xAD")
}

pub fn read(bytes: &[u8]) -> Parsed<Vec<TranslationUnit<'_>>> {
    let mut rest = Fields {
        bytes,
        what: "offload binary",
    };
    let mut modules: Vec<TranslationUnit> = Vec::new();
    while !rest.bytes.is_empty() {
        let (version, size) = (rest.u32(4)?, rest.u64(8)?);
        if !is_offload_binary(rest.bytes) || size < HEADER_SIZE {
            return malformed("damaged offload binary");
        } else if version != 1 {
            return malformed(format!(
                "offload binary of version {version}, where only version 1 is known"
            ));
        }
        let builds = read_binary(Fields {
            bytes: rest.slice(0, size)?,
            ..rest
        })?;
        // Nothing marks where `ld -r` joined two translation units, except that a target repeats.
        let repeats = |module: &TranslationUnit| {
            module
                .builds
                .iter()
                .any(|old| builds.iter().any(|new| new.label == old.label))
        };
        match modules.last_mut() {
            Some(module) if !repeats(module) => module.builds.extend(builds),
            _ => modules.push(TranslationUnit { builds, nvcc: None }),
        }
        rest = rest.after_padded(size)?;
    }
    modules.retain(|module| !module.builds.is_empty());
    Ok(modules)
}

fn read_binary(binary: Fields<'_>) -> Parsed<Vec<Build<'_>>> {
    let entry = binary.from(binary.u64(16)?)?;
    let image = binary.slice(entry.u64(24)?, entry.u64(32)?)?;
    if fatbin::is_fatbin(image) {
        return Ok(fatbin::read(image)?
            .into_iter()
            .flat_map(|module| module.builds)
            .collect());
    }
    let strings = binary.from(entry.u64(8)?)?;
    let mut label = None;
    for index in 0..entry.u64(16)? {
        if binary.c_string(strings.u64(index * 16)?)? == b"arch" {
            label = Target::parse(&String::from_utf8_lossy(
                binary.c_string(strings.u64(index * 16 + 8)?)?,
            ));
        }
    }
    // OpenMP can also offload to a CPU, whose image has no device format.
    match identify(image)? {
        None if label.is_some() => {
            malformed("damaged offload binary: its image is not device code")
        }
        format => Ok(format
            .map(|format| Build::stored(format, image, label))
            .into_iter()
            .collect()),
    }
}
