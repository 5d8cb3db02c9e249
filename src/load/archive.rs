//! Lists the members of static archives.
//!
//! The index is never read: it may be missing or stale, and no archiver indexes PTX.

use super::{Entry, Name};
use crate::base::error::{Error, InputContext, Result, fail};
use crate::exec::Files;
use crate::format::Malformed;
use object::archive::{MAGIC, THIN_MAGIC};
use object::read::archive::{ArchiveFile, ArchiveMember};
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
    // Every member of a thin archive is an input, also after one that is missing.
    let mut problems = Vec::new();
    for member in archive.members() {
        let member = member.map_err(Malformed::from).in_file(entry.name)?;
        let expanded = open_member(entry, &member, files)
            .and_then(|member| expand_nested(member, files, entries, enclosing));
        if let Err(error) = expanded {
            problems.extend(error.diagnostics());
        }
    }
    enclosing.pop();
    Error::unless_empty(problems)
}

fn open_member(archive: Entry, member: &ArchiveMember<'static>, files: &Files) -> Result<Entry> {
    let name = Name {
        member: Some(member.name()),
        ..archive.name
    };
    if !member.is_thin() {
        let bytes = member
            .data(archive.bytes)
            .map_err(Malformed::from)
            .in_file(name)?;
        return Ok(Entry {
            name,
            bytes,
            ..archive
        });
    }
    let directory = archive.file.path.parent().unwrap_or(Path::new(""));
    match files.open(&directory.join(OsStr::from_bytes(member.name()))) {
        Ok(file) => Ok(Entry {
            name,
            bytes: file.bytes,
            file,
            ..archive
        }),
        Err(error) => fail(format_args!("{name}: {error}")),
    }
}
