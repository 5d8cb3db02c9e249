//! Writes the pieces where nvlink will read them, in as few files as it takes them from.

use super::Piece;
use crate::diagnose;
use crate::error::Result;
use crate::system::Directory;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};

/// nvlink holds a whole archive in memory.
const ARCHIVE_SIZE: usize = 64 << 20;
const BUFFER_SIZE: usize = 64 << 10;

/// Returns the files' names, in order.
pub fn write(directory: &Directory, mut pieces: &[Piece]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    while let [piece, ..] = pieces {
        let members = archivable(pieces);
        let name = if members.is_empty() { piece.file_name.clone() } else { diagnose::archive_name(names.len()) };
        match (members, &piece.host, piece.original) {
            ([_, ..], ..) => directory.write_with(&name, |file| write_archive(file, members))?,
            (_, Some(_), _) => directory.write_with(&name, |mut file| {
                file.write_all(&start_of(piece)?).and_then(|()| file.write_all(&piece.bytes))
            })?,
            (.., Some(file)) => directory.symlink(&name, file.path)?,
            _ => drop(directory.write(&name, &piece.bytes)?),
        }
        names.push(name);
        pieces = &pieces[members.len().max(1)..];
    }
    Ok(names)
}

/// The leading pieces that can share an archive, which is far quicker to write and to read than its
/// members. nvlink ignores a raw cubin in one, and does not say if a member has no code for the target.
fn archivable(pieces: &[Piece]) -> &[Piece] {
    let mut size = 0;
    let joins = |piece: &&Piece| {
        let has_room = size < ARCHIVE_SIZE;
        size += piece.bytes.len();
        has_room && piece.embedded.is_some()
    };
    &pieces[..pieces.iter().take_while(joins).count()]
}

/// What stands before a piece's bytes in its file.
fn start_of(piece: &Piece) -> io::Result<Vec<u8>> {
    piece.host.as_ref().map_or(Ok(Vec::new()), |host| host.carrier_start(piece.bytes.len())).map_err(io::Error::other)
}

fn write_archive(file: File, members: &[Piece]) -> io::Result<()> {
    let name = |member: &Piece| member.file_name.clone().into_bytes();
    let mut archive =
        ar::GnuBuilder::new(BufWriter::with_capacity(BUFFER_SIZE, file), members.iter().map(name).collect());
    for member in members {
        let start = start_of(member)?;
        let header = ar::Header::new(name(member), (start.len() + member.bytes.len()) as u64);
        archive.append(&header, start.chain(&*member.bytes))?;
    }
    archive.into_inner()?.flush()
}
