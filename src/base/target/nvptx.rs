//! NVIDIA architectures. The rules here hold for CUDA 11.8 to 13.5, and `tests/oracles.rs` checks
//! them against each.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sm {
    pub number: u16,
    pub variant: SmVariant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SmVariant {
    Plain,
    /// The `f` suffix: features of one family.
    Family,
    /// The `a` suffix: features of one chip.
    Specific,
}

/// Embedded chips share machine code with no other.
const EMBEDDED: [u16; 6] = [53, 62, 72, 87, 88, 101];

impl Sm {
    pub const fn plain(number: u16) -> Self {
        Self {
            number,
            variant: SmVariant::Plain,
        }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let rest = ["sm_", "compute_"]
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix))?;
        let (digits, variant) = match (rest.strip_suffix('a'), rest.strip_suffix('f')) {
            (Some(digits), _) => (digits, SmVariant::Specific),
            (_, Some(digits)) => (digits, SmVariant::Family),
            _ => (rest, SmVariant::Plain),
        };
        Some(Self {
            number: digits.parse().ok()?,
            variant,
        })
    }

    fn follows_in_family(self, older: Self) -> bool {
        self.number / 10 == older.number / 10 && self.number >= older.number
    }

    fn shares_code_of(self, older: Self) -> bool {
        let is_embedded = EMBEDDED.contains(&self.number) || EMBEDDED.contains(&older.number);
        self.number == older.number || (self.follows_in_family(older) && !is_embedded)
    }

    /// CUDA 13 renamed sm_101 to sm_110, and its tools take code under the old name.
    fn under_current_name(self, mut code: Self) -> Self {
        if (self.number, code.number) == (110, 101) {
            code.number = self.number;
        }
        code
    }

    /// Whether a GPU of this architecture runs a cubin built for `code`.
    pub fn runs(self, code: Self) -> bool {
        match code.variant {
            SmVariant::Specific => self.number == code.number,
            SmVariant::Plain | SmVariant::Family => self.shares_code_of(code),
        }
    }

    /// Whether nvlink takes a cubin built for `code` into a link for this architecture. Where that
    /// [depends on the release](Self::depends_on_release), this is the answer of 13.0.
    pub fn links_cubin(self, code: Self) -> bool {
        self.runs(self.under_current_name(code))
    }

    /// Releases differ on the older members of a family: 13.5 links sm_80 into sm_87, and 13.0 not.
    pub fn depends_on_release(self, code: Self) -> bool {
        code.variant != SmVariant::Specific
            && self.number != code.number
            && self.follows_in_family(code)
    }

    /// Whether every nvlink takes code that otherwise fits. From 13.1 on, it takes an `a` build
    /// only for that very architecture.
    pub fn always_takes(self, code: Self) -> bool {
        code.variant != SmVariant::Specific || self == self.under_current_name(code)
    }

    /// Whether ptxas assembles PTX with this `.target` for this architecture.
    pub fn assembles_ptx(self, code: Self) -> bool {
        let code = self.under_current_name(code);
        match code.variant {
            SmVariant::Plain => self.number >= code.number,
            SmVariant::Family => self.shares_code_of(code),
            SmVariant::Specific => self == code,
        }
    }

    /// The oldest PTX version (88 is 8.8) that can name this architecture.
    pub fn minimum_ptx(self) -> u32 {
        let plain = match self.number {
            ..=75 => 63,
            76..=80 => 70,
            81..=86 => 71,
            87 => 74,
            89 | 90 => 78,
            100 | 101 => 86,
            120 => 87,
            103 | 121 => 88,
            88 | 110 => 90,
            _ => 94,
        };
        match self.variant {
            SmVariant::Plain => plain,
            SmVariant::Specific => plain.max(80),
            SmVariant::Family => plain.max(88),
        }
    }
}

impl fmt::Display for Sm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let suffix = match self.variant {
            SmVariant::Plain => "",
            SmVariant::Family => "f",
            SmVariant::Specific => "a",
        };
        write!(f, "sm_{}{suffix}", self.number)
    }
}
