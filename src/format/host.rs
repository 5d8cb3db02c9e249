//! Host objects, and the device code that nvcc and clang embed in them.

use super::bitcode::{self, Bitcode};
use super::bytes::c_strings;
use super::cubin::Cubin;
use super::elf::{self, Elf};
use super::joined::Origin;
use super::kept::keep;
use super::nvcc::{self, CODE_SECTION, ID_SECTION, NamePattern, REFERENCE_SECTIONS};
use super::{
    Format, Parsed, Symbol, SymbolKind, TranslationUnit, bundle, fatbin, gcc_lto, malformed,
    offload,
};
use foldhash::HashSet;
use memchr::memmem;
use object::LittleEndian as Le;
use object::elf::{EM_AARCH64, EM_PPC64, EM_X86_64, SHF_ALLOC, SHT_PROGBITS, STT_FILE};
use object::read::elf::SectionHeader;

const OFFLOAD_SECTION: &str = ".llvm.offloading";
/// clang lists here the kernels and variables that host code registers.
const OFFLOAD_NAMES_SECTION: &str = ".llvm.rodata.offloading";
const FINISHED_SECTION: &str = ".nv_fatbin";

/// Whether these bytes, which are not device code, are code for some CPU.
pub(super) fn is_object(bytes: &[u8]) -> bool {
    elf::is_elf(bytes) || bitcode::is_bitcode(bytes)
}

/// The relocatable device code in a host object, host bitcode or a shared library.
pub fn embedded_modules(bytes: &[u8]) -> Parsed<Vec<TranslationUnit<'_>>> {
    if bitcode::is_bitcode(bytes) {
        modules_in_bitcode(&Bitcode::parse(bytes)?)
    } else if elf::is_64_bit_little_endian(bytes) {
        modules_in_elf(&Elf::parse(bytes)?)
    } else if names_a_device_section(bytes) {
        malformed("it has device code, but is not a 64-bit little-endian object")
    } else {
        Ok(Vec::new())
    }
}

fn names_a_device_section(bytes: &[u8]) -> bool {
    [
        CODE_SECTION.as_bytes(),
        OFFLOAD_SECTION.as_bytes(),
        bundle::MAGIC,
    ]
    .iter()
    .any(|name| memmem::find(bytes, name).is_some())
}

fn modules_in_elf<'a>(file: &Elf<'a>) -> Parsed<Vec<TranslationUnit<'a>>> {
    let (mut modules, mut bundled) = (Vec::new(), Vec::new());
    // The first section is a placeholder. Any other might hold code, so its name must be legible.
    for section in file.table.iter().skip(1) {
        let name = file.table.section_name(Le, section)?;
        if name == CODE_SECTION.as_bytes() {
            modules.extend(nvcc::modules(file, file.data(section)?)?);
        } else if name == OFFLOAD_SECTION.as_bytes() {
            modules.extend(offload::read(file.data(section)?, origin(file)?)?);
        } else if let Some(id) = name.strip_prefix(bundle::MAGIC) {
            bundled.push((id, file.data(section)?));
        }
    }
    modules.extend(bundle::read_sections(&bundled)?);
    Ok(modules)
}

/// A compiler writes one file symbol, and `ld -r` keeps that of each input.
fn origin(file: &Elf) -> Parsed<Origin> {
    let symbols = file.symbol_table()?;
    let sources = symbols.iter().filter(|symbol| symbol.st_type() == STT_FILE);
    Ok(if sources.count() == 1 {
        Origin::OneCompilation
    } else {
        Origin::Unknown
    })
}

fn modules_in_bitcode(file: &Bitcode) -> Parsed<Vec<TranslationUnit<'static>>> {
    let (mut modules, mut code, mut ids) = (Vec::new(), Vec::new(), Vec::new());
    for data in file.section_data(&[OFFLOAD_SECTION, CODE_SECTION, ID_SECTION])? {
        match data.section {
            CODE_SECTION => code.extend(data.bytes),
            ID_SECTION => ids.extend(data.bytes),
            _ => {
                for unit in offload::read(&data.bytes, Origin::OneCompilation)? {
                    modules.push(unit.detached()?);
                }
            }
        }
    }
    if !code.is_empty() {
        let machine = machine(&file.triple()?)?;
        modules.extend(nvcc::modules_in_bitcode(machine, keep(code), keep(ids))?);
    }
    Ok(modules)
}

/// The ELF machine of a host that CUDA runs on.
fn machine(triple: &str) -> Parsed<u16> {
    match triple.split('-').next() {
        Some("x86_64") => Ok(EM_X86_64.0),
        Some("aarch64" | "arm64") => Ok(EM_AARCH64.0),
        Some("powerpc64le" | "ppc64le") => Ok(EM_PPC64.0),
        _ => malformed(format!("it has CUDA code, but is for the host {triple}")),
    }
}

/// The finished device code in a host file, which no link can use.
pub fn finished_modules(bytes: &[u8]) -> Parsed<Vec<TranslationUnit<'_>>> {
    let code = if bitcode::is_bitcode(bytes) {
        bitcode_section(bytes, FINISHED_SECTION)?
    } else {
        Elf::parse(bytes)?.section(FINISHED_SECTION)?
    };
    fatbin::read_all(code, fatbin::Unknown::Skip)
}

/// What a section will hold once this bitcode is compiled.
fn bitcode_section(bytes: &[u8], name: &'static str) -> Parsed<&'static [u8]> {
    let variables = Bitcode::parse(bytes)?.section_data(&[name])?;
    Ok(keep(
        variables.into_iter().flat_map(|data| data.bytes).collect(),
    ))
}

/// The kernels in any image of a device-link object. `None` if it has no image, and leaves the link
/// to the driver.
pub fn finished_kernels(bytes: &[u8]) -> Option<HashSet<Vec<u8>>> {
    let units = finished_modules(bytes).ok()?;
    let builds = units.iter().flat_map(|unit| &unit.builds);
    let mut images = builds
        .filter(|build| build.format == Format::Cubin)
        .peekable();
    images.peek()?;
    let mut kernels = HashSet::default();
    for image in images {
        let bytes = image.payload.bytes().ok()?;
        let graph = Cubin::parse(&bytes).ok()?.graph().ok()?;
        kernels.extend(
            graph
                .defined(SymbolKind::Kernel)
                .map(|node| node.name.to_vec()),
        );
    }
    Some(kernels)
}

/// Distributions install scripts such as `GROUP ( libc.so.6 ... )` under the names of libraries.
pub fn is_linker_script(bytes: &[u8]) -> bool {
    let first = super::ptx::Lexer::new(bytes).token();
    first.is_some_and(|word| matches!(word.text, b"GROUP" | b"INPUT" | b"OUTPUT_FORMAT"))
}

/// A quick check that reads only the names of sections.
pub fn has_nvcc_code(bytes: &[u8]) -> bool {
    if bitcode::is_bitcode(bytes) {
        return Bitcode::parse(bytes).and_then(|file| file.has_section(CODE_SECTION)) == Ok(true);
    }
    !elf::is_linked(bytes)
        && Elf::parse(bytes)
            .and_then(|file| file.section(CODE_SECTION))
            .is_ok_and(|code| !code.is_empty())
}

/// Whether this is an object of clang's offloading driver, by the names of its sections.
pub fn has_offloading_code(bytes: &[u8]) -> bool {
    if bitcode::is_bitcode(bytes) {
        return Bitcode::parse(bytes).and_then(|file| file.has_section(OFFLOAD_SECTION))
            == Ok(true);
    }
    let code = Elf::parse(bytes).and_then(|file| file.section(OFFLOAD_SECTION));
    !elf::is_linked(bytes) && code.is_ok_and(|code| !code.is_empty())
}

/// Whether a section lists what clang's offloading objects want registered. Its name depends on the
/// release and the language.
pub fn is_offload_table(name: &[u8]) -> bool {
    name == b"llvm_offload_entries" || name.ends_with(b"_offloading_entries")
}

/// Whether a symbol names an entry of that table.
pub fn is_offload_entry(name: &[u8]) -> bool {
    name.starts_with(b".offloading.entry.") || name.starts_with(b".omp_offloading.entry.")
}

/// The contents of a linked file's sections that are loaded, but for the loader's own tables.
pub fn loaded_data(bytes: &[u8]) -> Vec<&[u8]> {
    let Ok(file) = Elf::parse(bytes) else {
        return Vec::new();
    };
    let sections = file.table.iter().filter(|section| {
        section.sh_type(Le) == SHT_PROGBITS && section.sh_flags(Le).contains(SHF_ALLOC)
    });
    sections.flat_map(|section| file.data(section)).collect()
}

/// The size of a host object's fat binaries, finished or not.
pub fn fat_binary_size(bytes: &[u8]) -> usize {
    let size = |name| {
        Elf::parse(bytes)
            .and_then(|file| file.section(name))
            .map_or(0, <[u8]>::len)
    };
    size(CODE_SECTION) + size(FINISHED_SECTION)
}

/// Whether an nvcc object does something in a program that never refers to it: it has more
/// constructors than one for each module, or adds to a section that code can find by its name.
pub fn acts_unreferenced(bytes: &[u8], modules: usize) -> bool {
    const TABLES: [&str; 5] = [
        ".init_array",
        ".fini_array",
        ".preinit_array",
        ".ctors",
        ".dtors",
    ];
    let Ok(file) = Elf::parse(bytes) else {
        // Bitcode has no such sections yet.
        return true;
    };
    let mut functions = 0;
    for (name, section) in file.sections() {
        if TABLES
            .iter()
            .any(|table| name.starts_with(table.as_bytes()))
        {
            functions += file.data(section).map_or(0, <[u8]>::len) / size_of::<u64>();
        } else if !name.is_empty() && !name.starts_with(b".") && !name.starts_with(b"__nv") {
            return true;
        }
    }
    functions > modules
}

/// The host's own symbols, from ELF, bitcode or GCC's IR.
pub fn symbols(bytes: &[u8]) -> Parsed<Vec<Symbol<'_>>> {
    if bitcode::is_bitcode(bytes) {
        return Bitcode::parse(bytes)?.symbols();
    }
    let file = Elf::parse(bytes)?;
    let symbols = file.global_symbols(|_| false)?;
    if symbols
        .iter()
        .any(|symbol| symbol.name == gcc_lto::SLIM_MARKER)
    {
        return gcc_lto::symbols(&file);
    }
    Ok(symbols)
}

/// The kernels and variables that a host object names.
pub fn device_references(bytes: &[u8]) -> Parsed<Vec<NamePattern<'_>>> {
    if bitcode::is_bitcode(bytes) {
        let names = bitcode_section(bytes, OFFLOAD_NAMES_SECTION)?;
        return Ok(c_strings(names).map(NamePattern).collect());
    }
    let file = Elf::parse(bytes)?;
    let mut patterns = Vec::new();
    for name in REFERENCE_SECTIONS
        .into_iter()
        .chain([OFFLOAD_NAMES_SECTION])
    {
        patterns.extend(c_strings(file.section(name)?).map(NamePattern));
    }
    Ok(patterns)
}
