//! What the command line asks of a back end. All of it is in the link's cache key.

use crate::base::error::Diagnostic;
use std::ffi::OsString;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;

#[derive(Clone, Debug, Default, Hash)]
pub struct Settings {
    pub relocatable: bool,
    pub allow_undefined: bool,
    pub debug: bool,
    pub lto: LtoSettings,
    pub nvcc: NvccSettings,
    pub forwarded: Forwarded,
}

impl Settings {
    /// Whether the link gives machine code, relocatable or not, rather than a step towards it.
    pub fn makes_image(&self) -> bool {
        self.lto.emit.is_none() && !self.nvcc.emits_ptx && !self.nvcc.only_registers
    }

    /// Whether a GPU could load the result.
    pub fn makes_finished_image(&self) -> bool {
        self.makes_image() && !self.relocatable
    }
}

#[derive(Clone, Debug, Default, Hash)]
pub struct LtoSettings {
    /// From `-plugin-opt=O`: 0 to 3.
    pub level: Option<u8>,
    /// From `-O`, which build flags also use to tune ELF linkers, so `level` wins.
    pub linker_level: Option<u8>,
    pub codegen_level: Option<u8>,
    pub features: Vec<String>,
    pub llvm_arguments: Vec<String>,
    pub passes: Option<String>,
    pub debug_pass_manager: bool,
    pub partitions: Option<usize>,
    pub emit: Option<Emit>,
    /// rustc says exactly what to export.
    pub exports_only_roots: bool,
    /// As LLVM's `opt` spells them.
    pub remarks: Vec<OsString>,
}

impl LtoSettings {
    pub fn level(&self) -> u8 {
        self.level.or(self.linker_level).unwrap_or(2)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Emit {
    Bitcode,
    Assembly,
}

#[derive(Clone, Debug, Default, Hash)]
pub struct NvccSettings {
    /// The caller treats us as nvlink, so host objects and libraries are to be expected.
    pub is_caller: bool,
    /// The list of the objects that the host registers is wanted.
    pub registers: bool,
    /// For a `compute_` architecture, nvcc wants that list and no code.
    pub only_registers: bool,
    pub suppress_arch_warning: bool,
    pub kernels_used: Vec<Vec<u8>>,
    pub device_lto: bool,
    /// nvlink stops after LTO, and writes neither an image nor a registration.
    pub emits_ptx: bool,
    /// nvlink prints each kernel's resources.
    pub verbose: bool,
}

#[derive(Clone, Debug, Default, Hash)]
pub struct Forwarded {
    pub nvlink: Vec<OsString>,
    pub ptxas: Vec<OsString>,
    pub fatbinary: Vec<OsString>,
    pub lld: Vec<OsString>,
    pub spirv_link: Vec<OsString>,
    /// Options that the table lacks. Only ld.lld gets to judge them.
    pub unknown: Vec<UnknownOption>,
    /// An option with which a tool may read or write a file that we cannot see.
    pub unseen_files: Option<String>,
    /// The files that such options are known to make a tool write.
    pub outputs: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct UnknownOption {
    pub word: OsString,
    /// What to say if the tool does not know it either.
    pub problem: Diagnostic,
}

impl Hash for UnknownOption {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.word.hash(state);
    }
}
