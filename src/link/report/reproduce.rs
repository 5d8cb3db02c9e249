//! `--reproduce`: the inputs and the command line in one archive.

use crate::base::error::{IoContext, Result, fail};
use crate::base::target::Target;
use crate::exec::{Files, output};
use crate::format::response_file;
use crate::link::options::{Options, Word};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

/// An absolute path without its root and its dots, which is where the archive keeps a file.
fn relocated(path: &Path) -> PathBuf {
    let mut relocated = PathBuf::new();
    for component in std::path::absolute(path).unwrap_or_default().components() {
        match component {
            Component::Normal(name) => relocated.push(name),
            Component::ParentDir => drop(relocated.pop()),
            _ => {}
        }
    }
    Path::new("root").join(relocated)
}

/// `targets` are those of the link, each with its own options.
pub fn reproduce(options: &Options, targets: &[(Target, Options)], files: &Files) -> Result<()> {
    let Some(destination) = &options.reports.reproduce else {
        return Ok(());
    };
    let Some(name) = destination.file_stem().map(Path::new) else {
        return fail("--reproduce needs a file name");
    };
    let mut contents: BTreeMap<PathBuf, std::borrow::Cow<[u8]>> = files
        .all()
        .iter()
        .map(|file| (relocated(file.path), file.bytes.into()))
        .collect();
    for (target, options) in targets {
        let word = |word: &Word| match word {
            Word::Text(text) => text.clone(),
            Word::Path(path) => relocated(path).into(),
        };
        let mut words: Vec<OsString> = options.replay.iter().map(word).collect();
        let output = options
            .output_path()
            .file_name()
            .unwrap_or("a.out".as_ref());
        words.extend(match options.backend.nvcc.only_registers {
            true => vec!["--register-link-binaries=registration.c".into()],
            false => vec![
                "-arch".into(),
                target.to_string().into(),
                "-o".into(),
                output.into(),
            ],
        });
        words.extend(
            options
                .registration
                .as_ref()
                .map(|_| "--register-link-binaries=registration.c".into()),
        );
        let file = if targets.len() == 1 {
            "response.txt".to_owned()
        } else {
            format!("response.{}.txt", target.file_name())
        };
        contents.insert(file.into(), response_file::join(words).into());
    }
    contents.insert(
        "version.txt".into(),
        crate::base::version().into_bytes().into(),
    );
    let mut archive = tar::Builder::new(Vec::new());
    for (path, bytes) in &contents {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        archive
            .append_data(&mut header, name.join(path), &bytes[..])
            .cannot("write", destination)?;
    }
    output::write(
        destination,
        output::PLAIN,
        &archive.into_inner().cannot("write", destination)?,
    )
}
