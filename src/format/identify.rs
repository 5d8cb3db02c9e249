//! Tells device code by its content, and refuses GPU code that no link can take.

use super::bitcode::{self, Bitcode};
use super::{Format, Parsed, amdgpu, cubin, elf, host, malformed, ptx, spirv};
use crate::base::target::Vendor;

const LTO_IR_MAGIC: &[u8] = b"\xED\x43\x4E\x7F";

/// The format of bare device code. Containers and host code have none.
pub fn identify(bytes: &[u8]) -> Parsed<Option<Format>> {
    if elf::is_elf(bytes) {
        identify_elf(bytes)
    } else if bitcode::is_bitcode(bytes) {
        identify_bitcode(&Bitcode::parse(bytes)?)
    } else if spirv::is_spirv(bytes) {
        Ok(Some(Format::Spirv))
    } else if bytes.starts_with(LTO_IR_MAGIC) {
        Ok(Some(Format::NvidiaLto))
    } else if ptx::is_ptx(bytes) {
        if has_narrow_addresses(bytes) {
            return refuse_32_bit("PTX");
        }
        Ok(Some(Format::Ptx))
    } else {
        Ok(None)
    }
}

/// The format of an image that a container says is for `triple`. OpenMP can also offload to a
/// CPU, whose code has none.
pub(super) fn identify_image(image: &[u8], triple: &str) -> Parsed<Option<Format>> {
    let format = identify(image)?;
    let is_for_gpu = Vendor::from_triple(triple).is_some() || is_unsupported_gpu(triple);
    if format.is_none() && (is_for_gpu || !host::is_object(image)) {
        return malformed(format!(
            "its image for {triple} is damaged, or of a kind that cannot be linked"
        ));
    }
    Ok(format)
}

fn refuse_32_bit<T>(what: &str) -> Parsed<T> {
    malformed(format!(
        "32-bit {what}; only 64-bit device code can be linked"
    ))
}

fn identify_elf(bytes: &[u8]) -> Parsed<Option<Format>> {
    const CLASS: usize = 4;
    let format = match elf::machine(bytes)? {
        cubin::MACHINE => Format::Cubin,
        amdgpu::MACHINE => Format::AmdgpuObject,
        _ => return Ok(None),
    };
    if bytes[CLASS] == object::elf::ELFCLASS32.0 {
        return refuse_32_bit(format.name());
    }
    Ok(Some(format))
}

fn identify_bitcode(file: &Bitcode) -> Parsed<Option<Format>> {
    let triple = file.triple()?;
    match Vendor::from_triple(&triple) {
        Some(_) if file.has_several_modules() => {
            malformed("bitcode with several modules; compile it without -fsplit-lto-unit")
        }
        Some(vendor) => Ok(Some(Format::Bitcode(vendor))),
        // Taken for host code, each of these would be left out without a word.
        None if triple.is_empty() => malformed("bitcode that names no target triple"),
        None if architecture(&triple) == "nvptx" => {
            refuse_32_bit(&format!("bitcode, for {triple}"))
        }
        None if is_unsupported_gpu(&triple) => {
            malformed(format!("bitcode for {triple}, which cannot be linked"))
        }
        None => Ok(None),
    }
}

fn architecture(triple: &str) -> &str {
    triple.split('-').next().unwrap_or_default()
}

fn is_unsupported_gpu(triple: &str) -> bool {
    matches!(architecture(triple), "nvptx" | "r600" | "spir" | "spir64")
}

fn has_narrow_addresses(text: &[u8]) -> bool {
    /// More than `.version` and `.target` can have with all their values.
    const HEADER_TOKENS: usize = 16;
    let mut lexer = ptx::Lexer::new(ptx::trim(text));
    let mut words = std::iter::from_fn(|| Some(lexer.token()?.text)).take(HEADER_TOKENS);
    words.any(|word| word == b".address_size") && words.next() == Some(b"32")
}
