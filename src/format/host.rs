//! Host objects, and the device code that nvcc and clang embed in them.

use super::bytes::c_strings;
use super::elf::{self, Elf};
use super::{Contents, FileKind, Module, Parsed, Symbol, bitcode, bundle, fatbin, malformed, offload};
use object::write::Object as Writer;
use object::{Architecture, BinaryFormat, Endianness, SectionKind};

const CODE_SECTION: &str = "__nv_relfatbin";
const ID_SECTION: &str = "__nv_module_id";
/// nvlink ignores an object that lacks this section.
const WRAPPER_SECTION: &str = ".nvFatBinSegment";
/// nvcc lists what host code names: kernels, variables and constants, external and internal.
const REFERENCE_SECTIONS: [&str; 6] = [".nvHRKE", ".nvHRKI", ".nvHRDE", ".nvHRDI", ".nvHRCE", ".nvHRCI"];

/// Each nvcc object calls this, followed by its id; the device-link object defines it.
pub const REGISTER_PREFIX: &str = "__cudaRegisterLinkedBinary";
/// Each nvcc object defines this, followed by its id.
pub const WRAPPER_PREFIX: &str = "__fatbinwrap";

pub(super) fn read(bytes: &[u8]) -> Parsed<Contents<'_>> {
    let kind = if elf::is_linked(bytes) { FileKind::HostImage } else { FileKind::HostObject };
    let has_code = kind == FileKind::HostObject && elf::is_64_bit_little_endian(bytes);
    Ok(Contents { kind, modules: if has_code { embedded_modules(bytes)? } else { Vec::new() } })
}

/// The relocatable device code in a host object or shared library.
pub fn embedded_modules(bytes: &[u8]) -> Parsed<Vec<Module<'_>>> {
    let file = Elf::parse(bytes)?;
    let (mut modules, mut bundled) = (Vec::new(), Module::default());
    for (name, section) in file.sections() {
        if name == CODE_SECTION.as_bytes() {
            let mut ids = module_ids(&file)?;
            for module in fatbin::read(file.data(section)?)? {
                let Some(id) = ids.next() else { return malformed("its device code lacks a module id") };
                modules.push(Module { registration: Some(id), ..module });
                if modules.len() == 1 && is_partial_link(id) {
                    break;
                }
            }
        } else if name == b".llvm.offloading" {
            modules.extend(offload::read(file.data(section)?)?);
        } else if let Some(id) = name.strip_prefix(bundle::MAGIC) {
            bundled.builds.extend(bundle::read_entry(id, file.data(section)?)?);
        }
    }
    modules.extend(Some(bundled).filter(|module| !module.builds.is_empty()));
    Ok(modules)
}

/// `nvcc -r` puts its partial link in front of the modules that went into it, and names it after the
/// output's path. A compiled module's id starts with a hash: `_1a2b3c4d_` or, from clang, `__nv_`.
fn is_partial_link(id: &[u8]) -> bool {
    let hash = id.split(|byte| *byte == b'_').nth(1).unwrap_or_default();
    let is_compiled = hash.is_empty() || (hash.len() == 8 && hash.iter().all(u8::is_ascii_hexdigit));
    !is_compiled
}

/// Every id under which an object registers.
pub fn registered_ids(bytes: &[u8]) -> Vec<&[u8]> {
    Elf::parse(bytes).and_then(|file| module_ids(&file)).map(Iterator::collect).unwrap_or_default()
}

/// A device-link object's ids start with `def `; they are not its own.
fn module_ids<'a>(file: &Elf<'a>) -> Parsed<impl Iterator<Item = &'a [u8]> + use<'a>> {
    Ok(c_strings(file.section(ID_SECTION)?).filter(|id| !id.starts_with(b"def ")))
}

/// The finished device code in a host file, which no link can use.
pub fn finished_modules(bytes: &[u8]) -> Parsed<Vec<Module<'_>>> {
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
        && Elf::parse(bytes).and_then(|file| file.section(CODE_SECTION)).is_ok_and(|code| !code.is_empty())
}

/// The host's own symbols, from ELF or bitcode.
pub fn symbols(bytes: &[u8]) -> Parsed<Vec<Symbol<'_>>> {
    if bitcode::is_bitcode(bytes) {
        bitcode::Bitcode::parse(bytes)?.symbols()
    } else {
        Elf::parse(bytes)?.global_symbols(|_| false)
    }
}

/// A device name that host code uses. `*` stands for any text.
#[derive(Clone, Copy, Debug, Hash)]
pub struct NamePattern<'a>(pub &'a [u8]);

impl NamePattern<'_> {
    pub fn matches(&self, name: &[u8]) -> bool {
        let mut parts = self.0.split(|byte| *byte == b'*');
        let Some(mut rest) = parts.next().and_then(|prefix| name.strip_prefix(prefix)) else { return false };
        let Some(last) = parts.next_back() else { return rest.is_empty() };
        for part in parts {
            let Some(at) = memchr::memmem::find(rest, part) else { return false };
            rest = &rest[at + part.len()..];
        }
        rest.ends_with(last)
    }
}

/// The kernels and variables that a host object names.
pub fn device_references(bytes: &[u8]) -> Parsed<Vec<NamePattern<'_>>> {
    let file = Elf::parse(bytes)?;
    let mut patterns = Vec::new();
    for name in REFERENCE_SECTIONS.into_iter().chain([".llvm.rodata.offloading"]) {
        patterns.extend(c_strings(file.section(name)?).map(NamePattern));
    }
    Ok(patterns)
}

/// The kernels that an nvcc object both registers with the runtime and launches.
pub fn launched_kernels(bytes: &[u8]) -> Parsed<Vec<&[u8]>> {
    let file = Elf::parse(bytes)?;
    let patterns = |name| Ok::<Vec<_>, super::Malformed>(c_strings(file.section(name)?).map(NamePattern).collect());
    let (external, internal) = (patterns(REFERENCE_SECTIONS[0])?, patterns(REFERENCE_SECTIONS[1])?);
    if external.is_empty() && internal.is_empty() {
        return Ok(Vec::new());
    }
    // A kernel that it only launches has no stub here, and may belong to another image.
    let is_stub = |symbol: &Symbol| symbol.is_defined() && symbol.kind == super::SymbolKind::Function;
    let stubs: foldhash::HashSet<&[u8]> =
        symbols(bytes)?.into_iter().filter(is_stub).map(|symbol| symbol.name).collect();
    let matches = |patterns: &[NamePattern], name: &[u8]| patterns.iter().any(|pattern| pattern.matches(name));
    let mut kernels = Vec::new();
    // Registration passes each kernel's name as a string.
    for (_, section) in file.sections().filter(|(name, _)| name.starts_with(b".rodata")) {
        let is_launched = |name: &&[u8]| {
            (stubs.contains(name) && matches(&external, name))
                || (name.starts_with(b"__nv_static_") && matches(&internal, name))
        };
        kernels.extend(c_strings(file.data(section)?).filter(is_launched));
    }
    Ok(kernels)
}

/// The container of the module with this id.
pub fn container<'a>(object: &'a [u8], id: &[u8]) -> Parsed<&'a [u8]> {
    let file = Elf::parse(object)?;
    let found =
        fatbin::containers(file.section(CODE_SECTION)?)?.into_iter().zip(module_ids(&file)?).find(|pair| pair.1 == id);
    found.map_or_else(|| malformed("its device code lacks a module id"), |(container, _)| Ok(container))
}

/// Writes an object that nvlink takes for `original`, but with one given container of code.
pub fn carrier(original: &[u8], id: &[u8], container: &[u8]) -> Parsed<Vec<u8>> {
    let file = Elf::parse(original)?;
    let is_arm = elf::machine(original)? == object::elf::EM_AARCH64.0;
    let architecture = if is_arm { Architecture::Aarch64 } else { Architecture::X86_64 };
    let mut writer = Writer::new(BinaryFormat::Elf, architecture, Endianness::Little);
    let mut add = |name: &str, data: &[u8]| {
        let section = writer.add_section(Vec::new(), name.into(), SectionKind::ReadOnlyData);
        writer.append_section_data(section, data, 8);
    };
    add(ID_SECTION, &[id, b"\0"].concat());
    add(CODE_SECTION, container);
    add(WRAPPER_SECTION, file.section(WRAPPER_SECTION)?);
    for name in REFERENCE_SECTIONS {
        // `ld -r` leaves padding between the lists that it joins, which nvlink misreads.
        let (list, mut tidy) = (file.section(name)?, Vec::new());
        c_strings(list).for_each(|pattern| tidy.extend([pattern, b"\0"].concat()));
        if !list.is_empty() {
            add(name, &[&tidy[..], b"\0"].concat());
        }
    }
    writer.write().or_else(|error| malformed(error.to_string()))
}
