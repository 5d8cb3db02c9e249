//! Lists the members of static archives.
//!
//! The index is never read: it may be missing or stale, and no archiver indexes PTX.

use super::{Entry, Files, Name};
use crate::base::error::{Diagnostic, InputContext, Result, fail};
use crate::format::Malformed;
use object::archive::{MAGIC, THIN_MAGIC};
use object::read::archive::ArchiveFile;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const MAX_NESTING: usize = 8;

pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC) || bytes.starts_with(&THIN_MAGIC)
}

/// Adds `entry`, or its members if it is an archive.
pub fn expand(entry: Entry, files: &Files, entries: &mut Vec<Entry>) -> Result<()> {
    expand_nested(entry, files, entries, &mut Vec::new())
}

fn expand_nested(
    entry: Entry,
    files: &Files,
    entries: &mut Vec<Entry>,
    enclosing: &mut Vec<*const u8>,
) -> Result<()> {
    if !is_archive(entry.bytes) {
        entries.push(entry);
        return Ok(());
    } else if enclosing.len() == MAX_NESTING || enclosing.contains(&entry.bytes.as_ptr()) {
        return fail(format_args!(
            "{}: archives are nested more than {MAX_NESTING} deep",
            entry.name
        ));
    }
    enclosing.push(entry.bytes.as_ptr());
    let archive = ArchiveFile::parse(entry.bytes)
        .map_err(Malformed::from)
        .in_file(entry.name)?;
    for member in archive.members() {
        let member = member.map_err(Malformed::from).in_file(entry.name)?;
        let name = Name {
            member: Some(member.name()),
            ..entry.name
        };
        let (bytes, file) = if member.is_thin() {
            let directory = entry
                .file
                .map_or(entry.name.path, |file| file.path)
                .parent()
                .unwrap_or(Path::new(""));
            let file = files.open(&directory.join(OsStr::from_bytes(member.name())));
            let file = file.map_err(|error| Diagnostic::new(format_args!("{name}: {error}")))?;
            (file.bytes, Some(file))
        } else {
            (
                member
                    .data(entry.bytes)
                    .map_err(Malformed::from)
                    .in_file(name)?,
                None,
            )
        };
        expand_nested(
            Entry {
                name,
                bytes,
                file,
                ..entry
            },
            files,
            entries,
            enclosing,
        )?;
    }
    enclosing.pop();
    Ok(())
}
