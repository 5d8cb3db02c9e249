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

fn replayed(options: &Options) -> Vec<OsString> {
    let word = |word: &Word| match word {
        Word::Text(text) => text.clone(),
        Word::Path(path) => relocated(path).into(),
    };
    options.replay.iter().map(word).collect()
}

/// Several targets stay in one command, since each passes over the inputs of the others.
fn command_line(options: &Options, targets: &[(Target, Options)]) -> Vec<OsString> {
    let mut words = replayed(options);
    if targets.iter().any(|(_, own)| replayed(own) != words) {
        words.clear();
        for (target, own) in targets {
            for word in replayed(own) {
                words.extend([format!("-Xarch_{target}").into(), word]);
            }
        }
    }
    if options.registration.is_some() {
        words.push("--register-link-binaries=registration.c".into());
    }
    if options.backend.nvcc.only_registers {
        return words;
    }
    match targets {
        [(target, _)] => words.extend(["-arch".into(), target.to_string().into()]),
        _ => {
            let each = |(target, _): &(Target, _)| format!("--offload-arch={target}").into();
            words.extend(targets.iter().map(each));
        }
    }
    let output = options.output_path().file_name();
    words.extend(["-o".into(), output.unwrap_or("a.out".as_ref()).into()]);
    words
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
    let words = response_file::join(command_line(options, targets));
    contents.insert("response.txt".into(), words.into());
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
