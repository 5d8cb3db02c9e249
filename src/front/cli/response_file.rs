//! Expands `@file` and every form of `--options-file`.

use crate::base::error::{IoContext, Result, fail};
use crate::format::response_file::{Quoting, split};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const MAX_DEPTH: usize = 32;
const MAX_FILES: usize = 10_000;

#[derive(Debug, Default)]
pub struct Expanded {
    pub words: Vec<OsString>,
    pub files: Vec<PathBuf>,
}

pub fn expand(arguments: &[OsString]) -> Result<Expanded> {
    let mut expanded = Expanded::default();
    expanded.add(arguments.to_vec(), 0)?;
    Ok(expanded)
}

/// For a command line that may not be ours to judge. A pipe can be read only once, so it is left alone.
pub fn expand_at_files(arguments: &[OsString]) -> Option<Vec<OsString>> {
    let is_at_file = |word: &OsString| {
        word.as_bytes()
            .strip_prefix(b"@")
            .is_some_and(|path| Path::new(OsStr::from_bytes(path)).is_file())
    };
    let words = |word: &OsString| {
        if is_at_file(word) {
            expand(std::slice::from_ref(word)).ok().map(|all| all.words)
        } else {
            Some(vec![word.clone()])
        }
    };
    Some(
        arguments
            .iter()
            .map(words)
            .collect::<Option<Vec<_>>>()?
            .concat(),
    )
}

impl Expanded {
    fn add(&mut self, arguments: Vec<OsString>, depth: usize) -> Result<()> {
        let mut arguments = arguments.into_iter();
        while let Some(argument) = arguments.next() {
            let bytes = argument.as_bytes();
            let glued = ["--options-file", "-options-file", "-optf"]
                .iter()
                .find_map(|name| bytes.strip_prefix(name.as_bytes()));
            if let Some(path) = bytes.strip_prefix(b"@") {
                self.read(Path::new(OsStr::from_bytes(path)), Quoting::Gnu, depth)?;
            } else if let Some(glued) = glued {
                // clang puts no separator at all before the path.
                let value = match glued {
                    [] => arguments
                        .next()
                        .map_or_else(|| fail("--options-file needs a value"), Ok)?,
                    [b'=', value @ ..] | value => OsStr::from_bytes(value).to_owned(),
                };
                for path in super::path_list(&value) {
                    self.read(&path, Quoting::Nvlink, depth)?;
                }
            } else {
                self.words.push(argument);
            }
        }
        Ok(())
    }

    fn read(&mut self, path: &Path, quoting: Quoting, depth: usize) -> Result<()> {
        if depth == MAX_DEPTH || self.files.len() == MAX_FILES {
            return fail(format_args!(
                "response file {} includes itself, or is nested too deeply",
                path.display()
            ));
        }
        self.files.push(path.to_owned());
        let text = std::fs::read(path).cannot("read response file", path)?;
        let words = split(&text, quoting)
            .or_else(|reason| fail(format_args!("response file {}: {reason}", path.display())))?;
        self.add(words, depth + 1)
    }
}
