//! Content hashes, for cache keys and stable names.

use sha2::{Digest as _, Sha256};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Short enough for a symbol's name.
    pub fn abbreviated(self) -> String {
        format!("{:012x}", self.number() >> 16)
    }

    pub fn number(self) -> u64 {
        self.0[24..]
            .iter()
            .fold(0, |number, byte| number << 8 | u64::from(*byte))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// Builds a digest out of values. Their `Hash` implementations delimit each field.
#[derive(Clone)]
pub struct Key(Sha256);

impl Key {
    /// `purpose` keeps different kinds of key apart.
    pub fn new(purpose: &str) -> Self {
        Self(Sha256::new()).with(purpose)
    }

    pub fn with(mut self, value: impl std::hash::Hash) -> Self {
        value.hash(&mut self);
        self
    }

    pub fn digest(&self) -> Digest {
        Digest(self.0.clone().finalize().into())
    }
}

impl std::hash::Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        self.digest().number()
    }
}
