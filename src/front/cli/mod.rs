//! The link command line. clap cannot parse it: long options take one dash, and order matters.

pub mod help;
mod nvlink_options;
mod parser;
pub mod response_file;
mod table;
mod tool_options;
mod values;

use crate::backend::Emit;
pub use crate::base::size::parse;
use crate::exec::cache::CacheMode;
use crate::link::options::{Options, Query, Word};
use crate::load::{InputSpec, Location};
pub use parser::{CommandLine, split_own_options};

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

fn comma_list(value: &OsStr) -> impl Iterator<Item = &OsStr> {
    value
        .as_bytes()
        .split(|byte| *byte == b',')
        .filter(|part| !part.is_empty())
        .map(OsStr::from_bytes)
}

/// The options in the value of `-Xnvlink` and the like, which nvcc parts at commas and spaces.
fn word_list(value: &OsStr) -> impl Iterator<Item = std::ffi::OsString> {
    let words = value.as_bytes().split(|byte| b", ".contains(byte));
    words
        .filter(|word| !word.is_empty())
        .map(|word| OsStr::from_bytes(word).into())
}

/// nvlink takes lists of paths, but a path that exists keeps its commas.
fn path_list(value: &OsStr) -> Vec<PathBuf> {
    if value.as_bytes().contains(&b',') && !Path::new(value).exists() {
        comma_list(value).map(PathBuf::from).collect()
    } else {
        vec![value.into()]
    }
}
