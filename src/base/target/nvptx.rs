//! NVIDIA architectures.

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

    /// Whether nvlink takes a cubin built for `code` into a link for this architecture.
    pub fn links_cubin(self, code: Self) -> bool {
        let shares_code = !EMBEDDED.contains(&self.number) && !EMBEDDED.contains(&code.number);
        self.number == code.number
            || (code.variant != SmVariant::Specific && shares_code && self.follows_in_family(code))
    }

    /// Whether every nvlink takes code that otherwise fits. From 13.1 on, it takes an `a` build
    /// only for that very architecture.
    pub fn always_takes(self, code: Self) -> bool {
        code.variant != SmVariant::Specific || self == code
    }

    /// Whether ptxas assembles PTX with this `.target` for this architecture.
    pub fn assembles_ptx(self, code: Self) -> bool {
        match code.variant {
            SmVariant::Plain => self.number >= code.number,
            SmVariant::Family => self.follows_in_family(code),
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
            _ => 90,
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
