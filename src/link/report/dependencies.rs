//! `--dependency-file`: the files that a link read, as a rule for make and ninja.

use crate::base::error::Result;
use crate::exec::{Files, output};
use crate::link::options::Options;
use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Each input also gets an empty rule, so that removing it breaks nothing.
pub fn dependencies(options: &Options, outputs: &[PathBuf], files: &Files) -> Result<()> {
    let Some(destination) = &options.reports.dependency_file else {
        return Ok(());
    };
    let opened = files.all().into_iter().map(|file| file.path);
    let response_files = options.response_files.iter().map(PathBuf::as_path);
    let inputs: BTreeSet<&Path> = opened
        .chain(response_files)
        .filter(|path| path.is_file())
        .collect();
    let targets: Vec<Vec<u8>> = outputs.iter().map(|output| target(output)).collect();
    let mut text = targets.join(&b' ');
    text.push(b':');
    for input in &inputs {
        text.extend([b" \\\n ", &prerequisite(input)[..]].concat());
    }
    text.push(b'\n');
    for input in &inputs {
        text.extend([b"\n", &target(input)[..], b":\n"].concat());
    }
    output::write(destination, output::PLAIN, &text)
}

/// Make has no escape for some characters, or none that works on both sides of a rule. It does
/// expand wildcards there, so `?` stands for those.
fn prerequisite(path: &Path) -> Vec<u8> {
    let name = path.as_os_str().as_bytes();
    let mut word = Vec::with_capacity(name.len());
    for (at, byte) in name.iter().enumerate() {
        match byte {
            b'~' if at == 0 => word.push(b'?'),
            b' ' | b'&' if at + 1 == name.len() => word.push(b'?'),
            b'\t'..=b'\r' | b'\\' | b';' | b'=' | b'|' | b'*' | b'[' => word.push(b'?'),
            b' ' | b'#' | b':' => word.extend([b'\\', *byte]),
            b'$' => word.extend(b"$$"),
            _ => word.push(*byte),
        }
    }
    word
}

/// A `%` would make the rule a pattern.
fn target(path: &Path) -> Vec<u8> {
    let word = prerequisite(path);
    let parts: Vec<&[u8]> = word.split(|byte| *byte == b'%').collect();
    parts.join(&b"\\%"[..])
}
