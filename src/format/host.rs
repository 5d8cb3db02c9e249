//! Host objects, and the device code that nvcc and clang embed in them.

use super::bytes::c_strings;
use super::elf::{self, Elf};
use super::nvcc::{self, CODE_SECTION, NamePattern, REFERENCE_SECTIONS};
use super::{
    Contents, FileKind, Parsed, Symbol, TranslationUnit, bitcode, bundle, fatbin, offload,
};

pub(super) fn read(bytes: &[u8]) -> Parsed<Contents<'_>> {
    let kind = if elf::is_linked(bytes) {
        FileKind::HostImage
    } else {
        FileKind::HostObject
    };
    let has_code = kind == FileKind::HostObject && elf::is_64_bit_little_endian(bytes);
    Ok(Contents {
        kind,
        modules: if has_code {
            embedded_modules(bytes)?
        } else {
            Vec::new()
        },
    })
}

/// The relocatable device code in a host object or shared library.
pub fn embedded_modules(bytes: &[u8]) -> Parsed<Vec<TranslationUnit<'_>>> {
    let file = Elf::parse(bytes)?;
    let (mut modules, mut bundled) = (Vec::new(), TranslationUnit::default());
    for (name, section) in file.sections() {
        if name == CODE_SECTION.as_bytes() {
            modules.extend(nvcc::modules(&file, file.data(section)?)?);
        } else if name == b".llvm.offloading" {
            modules.extend(offload::read(file.data(section)?)?);
        } else if let Some(id) = name.strip_prefix(bundle::MAGIC) {
            bundled
                .builds
                .extend(bundle::read_entry(id, file.data(section)?)?);
        }
    }
    modules.extend(Some(bundled).filter(|module| !module.builds.is_empty()));
    Ok(modules)
}

/// The finished device code in a host file, which no link can use.
pub fn finished_modules(bytes: &[u8]) -> Parsed<Vec<TranslationUnit<'_>>> {
    fatbin::read(Elf::parse(bytes)?.section(".nv_fatbin")?)
}

/// Distributions install scripts such as `GROUP ( libc.so.6 ... )` under the names of libraries.
pub fn is_linker_script(bytes: &[u8]) -> bool {
    let first = super::ptx::Lexer::new(bytes).token();
    first.is_some_and(|word| matches!(word.text, b"GROUP" | b"INPUT" | b"OUTPUT_FORMAT"))
}

/// A quick check that reads only the names of sections.
pub fn has_nvcc_code(bytes: &[u8]) -> bool {
    !elf::is_linked(bytes)
        && Elf::parse(bytes)
            .and_then(|file| file.section(CODE_SECTION))
            .is_ok_and(|code| !code.is_empty())
}

/// The host's own symbols, from ELF or bitcode.
pub fn symbols(bytes: &[u8]) -> Parsed<Vec<Symbol<'_>>> {
    if bitcode::is_bitcode(bytes) {
        bitcode::Bitcode::parse(bytes)?.symbols()
    } else {
        Elf::parse(bytes)?.global_symbols(|_| false)
    }
}

/// The kernels and variables that a host object names.
pub fn device_references(bytes: &[u8]) -> Parsed<Vec<NamePattern<'_>>> {
    let file = Elf::parse(bytes)?;
    let mut patterns = Vec::new();
    for name in REFERENCE_SECTIONS
        .into_iter()
        .chain([".llvm.rodata.offloading"])
    {
        patterns.extend(c_strings(file.section(name)?).map(NamePattern));
    }
    Ok(patterns)
}
