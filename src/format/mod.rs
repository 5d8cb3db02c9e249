//! File formats. Each is known by its content, and each reader borrows from the bytes it is given.

pub mod amdgpu;
pub mod bitcode;
mod bundle;
mod bytes;
mod compressed;
pub mod cubin;
pub mod definitions;
pub mod dynamic;
pub mod elf;
pub mod elf_edit;
pub mod fatbin;
pub mod gcc_lto;
pub mod host;
mod identify;
mod joined;
mod kept;
pub mod llvm_ir;
pub mod nvcc;
mod offload;
pub mod openmp;
pub mod ptx;
pub mod response_file;
pub mod spirv;
mod symbol;

pub use compressed::Payload;
pub use identify::identify;
pub use symbol::{
    Binding, Rebinding, SHARED_LOCAL_MARK, Symbol, SymbolKind, demangle, original_name,
};

use crate::base::target::{Target, Vendor};
use elf::Elf;

pub use crate::base::error::Malformed;

pub type Parsed<T> = Result<T, Malformed>;

pub(crate) fn malformed<T>(reason: impl Into<String>) -> Parsed<T> {
    Err(Malformed(reason.into()))
}

/// The forms that device code takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Cubin,
    Ptx,
    Bitcode(Vendor),
    /// What nvcc's `-dlto` writes. Only nvlink can read it.
    NvidiaLto,
    AmdgpuObject,
    Spirv,
}

impl Format {
    pub fn vendor(self) -> Vendor {
        match self {
            Self::Cubin | Self::Ptx | Self::NvidiaLto => Vendor::Nvidia,
            Self::Bitcode(vendor) => vendor,
            Self::AmdgpuObject => Vendor::Amd,
            Self::Spirv => Vendor::Spirv,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Cubin => "cubin",
            Self::Ptx => "PTX",
            Self::Bitcode(_) => "bitcode",
            Self::NvidiaLto => "LTO-IR",
            Self::AmdgpuObject => "AMDGPU object",
            Self::Spirv => "SPIR-V",
        }
    }

    pub fn is_machine_code(self) -> bool {
        matches!(self, Self::Cubin | Self::AmdgpuObject)
    }

    /// The symbols that other objects can see, and the ones wanted from them.
    pub fn symbols(self, bytes: &[u8]) -> Parsed<Vec<Symbol<'_>>> {
        match self {
            Self::Cubin => cubin::Cubin::parse(bytes)?.symbols(),
            Self::Ptx => Ok(ptx::Listing::parse(bytes)?.symbols()),
            Self::Bitcode(_) => bitcode::Bitcode::parse(bytes)?.symbols(),
            Self::NvidiaLto => Ok(Vec::new()),
            Self::AmdgpuObject => amdgpu::symbols(&Elf::parse(bytes)?),
            Self::Spirv => spirv::symbols(bytes),
        }
    }

    /// What an image defines, with sizes in bytes. For a cubin that includes local symbols.
    pub fn sizes(self, bytes: &[u8]) -> Parsed<Vec<(&[u8], SymbolKind, u64)>> {
        if self == Self::Cubin {
            let nodes = cubin::Cubin::parse(bytes)?.graph()?.nodes.into_iter();
            let defined = nodes.filter(|node| node.defined);
            return Ok(defined
                .filter_map(|node| Some((node.name, node.kind?, node.size)))
                .collect());
        }
        let defined = self.symbols(bytes)?.into_iter().filter(Symbol::is_defined);
        Ok(defined
            .map(|symbol| (symbol.name, symbol.kind, symbol.size))
            .collect())
    }

    /// The architecture that the code names, if any.
    pub fn built_for(self, bytes: &[u8]) -> Parsed<Option<Target>> {
        Ok(match self {
            Self::Cubin => Some(Target::Nvptx(cubin::Cubin::parse(bytes)?.sm())),
            Self::Ptx => Some(Target::Nvptx(ptx::Header::parse(bytes)?.target)),
            Self::Bitcode(_) => bitcode::Bitcode::parse(bytes)?.describe()?.target,
            Self::NvidiaLto => None,
            Self::AmdgpuObject => amdgpu::target_id(&Elf::parse(bytes)?).map(Target::Amdgpu),
            Self::Spirv => Some(Target::Spirv),
        })
    }

    /// Whether code of this format, built for `built_for`, can go into a link for `target`.
    pub fn fits(self, built_for: Option<&Target>, target: &Target) -> bool {
        match (self, built_for, target) {
            _ if self.vendor() != target.vendor() => false,
            (Self::Cubin, Some(Target::Nvptx(code)), Target::Nvptx(sm)) => sm.links_cubin(*code),
            (Self::Ptx | Self::NvidiaLto, Some(Target::Nvptx(code)), Target::Nvptx(sm)) => {
                sm.assembles_ptx(*code)
            }
            (_, Some(Target::Nvptx(code)), Target::Nvptx(sm)) => sm.number >= code.number,
            (Self::AmdgpuObject, Some(Target::Amdgpu(code)), Target::Amdgpu(id)) => {
                id.links_object(code)
            }
            // Its processor is newer than any that we know.
            (Self::AmdgpuObject, None, _) => false,
            (_, Some(Target::Amdgpu(code)), Target::Amdgpu(id)) => id.compiles_bitcode(code),
            _ => true,
        }
    }
}

/// One translation unit compiled one way.
#[derive(Clone, Debug)]
pub struct Build<'a> {
    pub format: Format,
    pub payload: Payload<'a>,
    /// The architecture that its container states.
    pub label: Option<Target>,
    /// Its entry in a fat binary, header and all; empty if it is from elsewhere. After
    /// `nvcc --concat` other builds share it: see [`Self::entry_for`].
    pub entry: &'a [u8],
    /// The options that nvcc recorded: ptxas's beside PTX, and libnvvm's beside LTO-IR.
    pub options: &'a [u8],
    /// Its own header within a shared entry; otherwise empty.
    part_header: &'a [u8],
}

impl<'a> Build<'a> {
    fn stored(format: Format, bytes: &'a [u8], label: Option<Target>) -> Self {
        Self {
            format,
            payload: Payload::Stored(bytes),
            label,
            entry: b"",
            options: b"",
            part_header: b"",
        }
    }

    pub fn built_for(&self) -> Parsed<Option<Target>> {
        match &self.label {
            Some(label) => Ok(Some(label.clone())),
            None => self.format.built_for(&self.payload.bytes()?),
        }
    }
}

/// One translation unit. A link takes one of its builds.
#[derive(Clone, Debug, Default)]
pub struct TranslationUnit<'a> {
    pub builds: Vec<Build<'a>>,
    pub nvcc: Option<Box<nvcc::NvccModule<'a>>>,
}

impl<'a> TranslationUnit<'a> {
    fn of(build: Build<'a>) -> Self {
        Self {
            builds: vec![build],
            nvcc: None,
        }
    }

    /// A copy that outlives the decoded bytes that it was read from. It leaves any fat binary behind.
    fn detached(self) -> Parsed<TranslationUnit<'static>> {
        let mut unit = TranslationUnit::default();
        for build in self.builds {
            unit.builds.push(Build {
                payload: Payload::Unpacked(build.payload.bytes()?.into_owned()),
                ..Build::stored(build.format, b"", build.label)
            });
        }
        Ok(unit)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Device,
    /// An object or bitcode for a CPU, which may carry device code.
    HostObject,
    /// A shared library or executable for a CPU.
    HostImage,
    Unrecognised,
}

#[derive(Clone, Debug)]
pub struct Contents<'a> {
    pub kind: FileKind,
    pub modules: Vec<TranslationUnit<'a>>,
}

/// Finds the device code in a file or archive member.
pub fn read(bytes: &[u8]) -> Parsed<Contents<'_>> {
    let contents = |kind, modules| Ok(Contents { kind, modules });
    if let Some(format) = identify(bytes)? {
        let unit = TranslationUnit::of(Build::stored(format, bytes, None));
        contents(FileKind::Device, vec![unit])
    } else if elf::is_linked(bytes) {
        contents(FileKind::HostImage, Vec::new())
    } else if host::is_object(bytes) {
        contents(FileKind::HostObject, host::embedded_modules(bytes)?)
    } else if fatbin::is_fatbin(bytes) {
        contents(FileKind::Device, fatbin::read(bytes)?)
    } else if offload::is_offload_binary(bytes) {
        contents(
            FileKind::Device,
            offload::read(bytes, joined::Origin::Unknown)?,
        )
    } else if bundle::is_bundle(bytes) {
        contents(FileKind::Device, bundle::read(bytes)?)
    } else {
        contents(FileKind::Unrecognised, Vec::new())
    }
}

/// Where in `bytes` a `field` lies that was borrowed from them.
fn offset_in<T>(bytes: &[u8], field: &T) -> usize {
    std::ptr::from_ref(field).addr() - bytes.as_ptr().addr()
}
