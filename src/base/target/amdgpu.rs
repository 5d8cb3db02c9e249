//! AMDGPU target IDs, such as `gfx90a:xnack+`.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TargetId {
    pub processor: String,
    pub sramecc: Feature,
    pub xnack: Feature,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    Any,
    Off,
    On,
}

impl Feature {
    fn agrees_with(self, other: Self) -> bool {
        self == other || self == Self::Any || other == Self::Any
    }
}

/// Each generic processor, and the processors that run its code (LLVM 23).
const GENERIC: [(&str, &[&str]); 9] = [
    (
        "gfx9-generic",
        &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"],
    ),
    ("gfx9-4-generic", &["gfx942", "gfx950"]),
    ("gfx10-1-generic", &["gfx101"]),
    ("gfx10-3-generic", &["gfx103"]),
    ("gfx11-generic", &["gfx110", "gfx115"]),
    ("gfx11-7-generic", &["gfx117"]),
    ("gfx12-generic", &["gfx120"]),
    ("gfx12-5-generic", &["gfx125"]),
    ("gfx13-generic", &["gfx131"]),
];

impl TargetId {
    pub fn new(processor: &str) -> Self {
        Self {
            processor: processor.to_owned(),
            sramecc: Feature::Any,
            xnack: Feature::Any,
        }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let mut parts = name.split(':');
        let processor = parts.next()?;
        let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
        if !processor.starts_with("gfx") || !processor.bytes().all(is_name_byte) {
            return None;
        }
        let mut id = Self::new(processor);
        for part in parts {
            let (feature, sign) = part.split_at_checked(part.len().checked_sub(1)?)?;
            id.set(feature, sign)?;
        }
        Some(id)
    }

    /// From LLVM 23 on, a triple can name the processor: `amdgpu9.0a` is gfx90a, and `amdgpu10.3`
    /// is gfx10-3-generic.
    pub fn from_triple(triple: &str) -> Option<Self> {
        let version = triple.split('-').next()?.strip_prefix("amdgpu")?;
        let name = match version.split_once('.') {
            Some((major, rest)) if rest.len() == 2 => format!("gfx{major}{rest}"),
            Some((major, minor)) => format!("gfx{major}-{minor}-generic"),
            // These have no generic processor.
            None if matches!(version, "" | "6" | "7" | "8") => return None,
            None => format!("gfx{version}-generic"),
        };
        Self::parse(&name)
    }

    pub fn is_generic(&self) -> bool {
        self.processor.ends_with("-generic")
    }

    /// Applies an LLVM feature list such as `+xnack,-sramecc`.
    pub fn with_features(mut self, features: &str) -> Self {
        for (sign, feature) in features
            .split(',')
            .filter_map(|entry| entry.split_at_checked(1))
        {
            self.set(feature, sign);
        }
        self
    }

    fn set(&mut self, feature: &str, sign: &str) -> Option<()> {
        let value = match sign {
            "+" => Feature::On,
            "-" => Feature::Off,
            _ => return None,
        };
        match feature {
            "sramecc" => self.sramecc = value,
            "xnack" => self.xnack = value,
            _ => return None,
        }
        Some(())
    }

    /// The features that are fixed, each with its sign.
    fn fixed_features(&self) -> impl Iterator<Item = (&'static str, char)> {
        [("sramecc", self.sramecc), ("xnack", self.xnack)]
            .into_iter()
            .filter_map(|(name, value)| match value {
                Feature::Any => None,
                Feature::Off => Some((name, '-')),
                Feature::On => Some((name, '+')),
            })
    }

    /// The same as LLVM's `-mattr` has them, such as `+xnack`.
    pub fn llvm_features(&self) -> impl Iterator<Item = String> {
        let fixed = self.fixed_features();
        fixed.map(|(name, sign)| format!("{sign}{name}"))
    }

    fn features_agree(&self, code: &Self) -> bool {
        self.sramecc.agrees_with(code.sramecc) && self.xnack.agrees_with(code.xnack)
    }

    /// ld.lld refuses to mix processors, generic or not.
    pub fn links_object(&self, code: &Self) -> bool {
        self.processor == code.processor && self.features_agree(code)
    }

    /// Bitcode for a generic processor can still be compiled for a member of its family.
    pub fn compiles_bitcode(&self, code: &Self) -> bool {
        let in_family = GENERIC.iter().any(|(generic, members)| {
            *generic == code.processor
                && members
                    .iter()
                    .any(|member| self.processor.starts_with(member))
        });
        (self.processor == code.processor || in_family) && self.features_agree(code)
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.processor)?;
        self.fixed_features()
            .try_for_each(|(name, sign)| write!(f, ":{name}{sign}"))
    }
}
