//! What a link is for, and which code can go into it.

mod amdgpu;
mod nvptx;

pub use amdgpu::{Feature, TargetId};
pub use nvptx::{Sm, SmVariant};

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vendor {
    Nvidia,
    Amd,
    Spirv,
}

impl Vendor {
    /// Takes a whole triple or its first part. Host triples have no vendor.
    pub fn from_triple(triple: &str) -> Option<Self> {
        match triple.split('-').next()? {
            "nvptx64" => Some(Self::Nvidia),
            "amdgcn" => Some(Self::Amd),
            // LLVM 23 has a second spelling, with the processor in it: `amdgpu9.0a`.
            arch if arch.starts_with("amdgpu") => Some(Self::Amd),
            arch if arch.starts_with("spirv") => Some(Self::Spirv),
            _ => None,
        }
    }
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Nvidia => "nvptx64",
            Self::Amd => "amdgcn",
            Self::Spirv => "spirv",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Nvptx(Sm),
    Amdgpu(TargetId),
    Spirv,
}

impl Target {
    pub fn parse(name: &str) -> Option<Self> {
        if Vendor::from_triple(name) == Some(Vendor::Spirv) {
            return Some(Self::Spirv);
        }
        let amdgpu = || TargetId::parse(name).or_else(|| TargetId::from_triple(name));
        Sm::parse(name)
            .map(Self::Nvptx)
            .or_else(|| amdgpu().map(Self::Amdgpu))
    }

    pub fn vendor(&self) -> Vendor {
        match self {
            Self::Nvptx(_) => Vendor::Nvidia,
            Self::Amdgpu(_) => Vendor::Amd,
            Self::Spirv => Vendor::Spirv,
        }
    }

    /// Applies an LLVM feature list such as `+xnack`, as far as that is part of a target's name.
    pub fn with_features(self, features: &str) -> Self {
        match self {
            Self::Amdgpu(id) => Self::Amdgpu(id.with_features(features)),
            other => other,
        }
    }

    /// The name that this target's output suffix and library subdirectory have.
    pub fn file_name(&self) -> String {
        self.to_string().replace(':', "_")
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Nvptx(sm) => sm.fmt(f),
            Self::Amdgpu(id) => id.fmt(f),
            Self::Spirv => f.write_str("spirv"),
        }
    }
}
