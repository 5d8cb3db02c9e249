//! What nvcc puts in a host object beside the device code, for nvlink and the CUDA runtime.

use super::bytes::{c_strings, split};
use super::elf::{self, Elf};
use super::{Parsed, Symbol, SymbolKind, TranslationUnit, fatbin, malformed};
use foldhash::HashSet;

pub(super) const CODE_SECTION: &str = "__nv_relfatbin";
pub(super) const ID_SECTION: &str = "__nv_module_id";
/// nvlink ignores an object that lacks this section.
const WRAPPER_SECTION: &str = ".nvFatBinSegment";
/// What that section holds: a magic number, version 1, and two pointers.
const UNRELOCATED_WRAPPER: &[u8; 24] =
    b"\xB1\x43\x62\x46\x01\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";
/// nvcc lists what host code names: kernels, variables and constants, external and internal.
pub(super) const REFERENCE_SECTIONS: [&str; 6] = [
    ".nvHRKE", ".nvHRKI", ".nvHRDE", ".nvHRDI", ".nvHRCE", ".nvHRCI",
];
/// A device-link object lists the ids that it registers, each after this.
const LINKED_PREFIX: &[u8] = b"def ";
/// The id of an object compiled without `-dc`, which `ld -r` may have joined to others.
const FINISHED_ID: &[u8] = b"__NV_MODULE_ID";

/// Each nvcc object calls this, followed by its id; the device-link object defines it.
pub const REGISTER_PREFIX: &str = "__cudaRegisterLinkedBinary";
/// Each nvcc object defines this, followed by its id.
pub const WRAPPER_PREFIX: &str = "__fatbinwrap";

/// A module of an nvcc object.
#[derive(Clone, Debug)]
pub struct NvccModule<'a> {
    /// The name under which it registers itself with the CUDA runtime.
    pub id: &'a [u8],
    /// Its fat binary's entries, one for each build.
    pub entries: &'a [u8],
    pub host: HostSide<'a>,
}

/// All that nvlink reads of a module, but its code.
#[derive(Clone, Debug, Default, Hash)]
pub struct HostSide<'a> {
    machine: u16,
    /// Its own id, then those of the modules that it is a partial link of.
    pub ids: Vec<&'a [u8]>,
    wrapper: &'a [u8],
    references: [&'a [u8]; REFERENCE_SECTIONS.len()],
}

/// `code` is the file's [`CODE_SECTION`].
pub(super) fn modules<'a>(file: &Elf<'a>, code: &'a [u8]) -> Parsed<Vec<TranslationUnit<'a>>> {
    with_ids(code, file.section(ID_SECTION)?, &HostSide::read(file)?)
}

/// The same for host bitcode, which clang writes under `-flto`. It lists no references.
pub(super) fn modules_in_bitcode<'a>(
    machine: u16,
    code: &'a [u8],
    ids: &'a [u8],
) -> Parsed<Vec<TranslationUnit<'a>>> {
    let host = HostSide {
        machine,
        wrapper: UNRELOCATED_WRAPPER,
        ..HostSide::default()
    };
    with_ids(code, ids, &host)
}

fn with_ids<'a>(
    code: &'a [u8],
    ids: &'a [u8],
    host: &HostSide<'a>,
) -> Parsed<Vec<TranslationUnit<'a>>> {
    let mut ids = c_strings(ids);
    let module = |container| {
        let Some(id) = ids.find(|id| is_module_id(id)) else {
            return malformed("its device code lacks a module id");
        };
        let nvcc = NvccModule {
            id,
            entries: fatbin::entries(container)?,
            host: HostSide {
                ids: vec![id],
                ..host.clone()
            },
        };
        Ok(TranslationUnit {
            nvcc: Some(Box::new(nvcc)),
            ..fatbin::read_container(container, fatbin::Unknown::Refuse)?
        })
    };
    fatbin::containers(code)?.into_iter().map(module).collect()
}

fn section<'a>(file: &'a [u8], name: &str) -> &'a [u8] {
    Elf::parse(file)
        .and_then(|file| file.section(name))
        .unwrap_or_default()
}

fn is_module_id(id: &[u8]) -> bool {
    !id.starts_with(LINKED_PREFIX) && id != FINISHED_ID
}

/// The ids that a host file registers, if it holds the result of a device link.
pub fn linked_ids(file: &[u8]) -> Vec<&[u8]> {
    c_strings(section(file, ID_SECTION))
        .filter_map(|id| id.strip_prefix(LINKED_PREFIX))
        .collect()
}

/// The ids of the modules in a host file, linked or not.
pub fn module_ids(file: &[u8]) -> Vec<&[u8]> {
    c_strings(section(file, ID_SECTION))
        .filter(|id| is_module_id(id))
        .collect()
}

/// Whether some data holds an id as a module's own, and whether as one that a device link registers.
pub fn find_id(data: &[&[u8]], id: &[u8]) -> (bool, bool) {
    let string = [id, b"\0"].concat();
    let (mut is_module, mut is_linked) = (false, false);
    for bytes in data {
        for start in memchr::memmem::find_iter(bytes, &string) {
            if bytes[..start].ends_with(LINKED_PREFIX) {
                is_linked = true;
            } else {
                is_module = true;
            }
        }
    }
    (is_module, is_linked)
}

/// The [`NvccModule::entries`] of the modules in a host file, linked or not.
pub fn module_code(file: &[u8]) -> Vec<&[u8]> {
    let containers = fatbin::containers(section(file, CODE_SECTION)).unwrap_or_default();
    containers.into_iter().flat_map(fatbin::entries).collect()
}

pub fn register_symbol(id: &[u8]) -> Vec<u8> {
    [REGISTER_PREFIX.as_bytes(), id].concat()
}

pub fn wrapper_symbol(id: &[u8]) -> Vec<u8> {
    [WRAPPER_PREFIX.as_bytes(), id].concat()
}

/// For a message. An id has the name of its source in it, as in `_c1a13d91_9_kernel_cu_7225d745`.
pub fn describe_id(id: &[u8]) -> String {
    format!("the module {}", String::from_utf8_lossy(id))
}

pub fn is_device_runtime(id: impl AsRef<[u8]>) -> bool {
    memchr::memmem::find(id.as_ref(), b"cuda_device_runtime").is_some()
}

impl NvccModule<'_> {
    /// `nvcc -r` names its result after the output's path. A compiled module's id starts with a hash:
    /// `_1a2b3c4d_` or, from clang, `__nv_`.
    pub fn is_partial_link(&self) -> bool {
        let hash = self
            .id
            .split(|byte| *byte == b'_')
            .nth(1)
            .unwrap_or_default();
        let is_compiled =
            hash.is_empty() || (hash.len() == 8 && hash.iter().all(u8::is_ascii_hexdigit));
        !is_compiled
    }
}

impl<'a> HostSide<'a> {
    fn read(file: &Elf<'a>) -> Parsed<Self> {
        let mut host = Self {
            machine: elf::machine(file.bytes)?,
            ..Self::default()
        };
        for (name, section) in file.sections() {
            if name == WRAPPER_SECTION.as_bytes() {
                host.wrapper = file.data(section)?;
            } else if let Some(kind) = REFERENCE_SECTIONS
                .iter()
                .position(|known| name == known.as_bytes())
            {
                host.references[kind] = file.data(section)?;
            }
        }
        Ok(host)
    }

    /// The kernels that `object`, whose side this is, both registers with the runtime and launches.
    pub fn launched_kernels(&self, object: &'a [u8]) -> Parsed<Vec<&'a [u8]>> {
        let patterns = |list| c_strings(list).map(NamePattern).collect::<Vec<_>>();
        let (external, internal) = (patterns(self.references[0]), patterns(self.references[1]));
        if external.is_empty() && internal.is_empty() {
            return Ok(Vec::new());
        }
        let file = Elf::parse(object)?;
        // A kernel that it only launches has no stub here, and may belong to another image.
        let is_stub = |symbol: &Symbol| symbol.is_defined() && symbol.kind == SymbolKind::Function;
        let stubs: HashSet<&[u8]> = file
            .global_symbols(|_| false)?
            .into_iter()
            .filter(is_stub)
            .map(|symbol| symbol.name)
            .collect();
        let matches = |patterns: &[NamePattern], name: &[u8]| {
            patterns.iter().any(|pattern| pattern.matches(name))
        };
        let mut kernels = Vec::new();
        // Registration passes each kernel's name as a string.
        for (_, section) in file
            .sections()
            .filter(|(name, _)| name.starts_with(b".rodata"))
        {
            let is_launched = |name: &&[u8]| {
                (stubs.contains(name) && matches(&external, name))
                    || (name.starts_with(b"__nv_static_") && matches(&internal, name))
            };
            kernels.extend(c_strings(file.data(section)?).filter(is_launched));
        }
        Ok(kernels)
    }

    /// Whether the object says what its host code names, even if that is nothing.
    pub fn lists_references(&self) -> bool {
        self.references.iter().all(|list| !list.is_empty())
    }

    /// The kernels that host code names.
    pub fn kernels(&self) -> impl Iterator<Item = NamePattern<'a>> {
        self.references[..2]
            .iter()
            .flat_map(|list| c_strings(list))
            .map(NamePattern)
    }

    /// The variables that host code names.
    pub fn variables(&self) -> impl Iterator<Item = NamePattern<'a>> {
        self.references[2..]
            .iter()
            .flat_map(|list| c_strings(list))
            .map(NamePattern)
    }

    /// Whether host code names this variable, which makes nvlink keep it.
    pub fn names_variable(&self, name: &[u8]) -> bool {
        self.variables().any(|pattern| pattern.matches(name))
    }

    /// An object that nvlink takes for this module's, up to its fat binary's entries: `size` bytes
    /// that are left to the caller, to spare copying them.
    pub fn carrier_start(&self, size: usize) -> Parsed<Vec<u8>> {
        let list = |strings: &mut dyn Iterator<Item = &[u8]>| {
            strings.chain([&b"\0"[..]]).collect::<Vec<_>>().join(&0)
        };
        // `ld -r` leaves padding between the lists that it joins, which nvlink misreads.
        let tidy = self.references.map(|joined| list(&mut c_strings(joined)));
        let (ids, container) = (
            list(&mut self.ids.iter().copied()),
            fatbin::container_header(size),
        );
        let mut sections = vec![(ID_SECTION, &ids[..]), (WRAPPER_SECTION, self.wrapper)];
        let listed = (0..tidy.len()).filter(|kind| !self.references[*kind].is_empty());
        sections.extend(listed.map(|kind| (REFERENCE_SECTIONS[kind], &tidy[kind][..])));
        sections.push((CODE_SECTION, &container));
        elf::object_start(self.machine, &sections, size)
    }
}

/// A device name that host code uses. `*` stands for any text.
#[derive(Clone, Copy, Debug, Hash)]
pub struct NamePattern<'a>(pub &'a [u8]);

impl NamePattern<'_> {
    pub fn matches(&self, name: &[u8]) -> bool {
        let mut parts = split(self.0, b'*');
        let Some(mut rest) = parts.next().and_then(|prefix| name.strip_prefix(prefix)) else {
            return false;
        };
        let Some(mut part) = parts.next() else {
            return rest.is_empty();
        };
        for next in parts {
            // A part is most of a name, so a searcher would take longer to build than this.
            let mut starts = 0..=rest.len().saturating_sub(part.len());
            let Some(at) = starts.find(|at| rest[*at..].starts_with(part)) else {
                return false;
            };
            (rest, part) = (&rest[at + part.len()..], next);
        }
        rest.ends_with(part)
    }
}
