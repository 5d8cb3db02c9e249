//! Writes the pieces where nvlink will read them: nvcc's objects in archives, the rest as files.

use super::Piece;
use crate::backend::diagnose;
use crate::base::error::Result;
use crate::exec::{Directory, Slots};
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};

/// Archives are written in parallel, and nvlink holds each in memory whole.
const ARCHIVE_SIZE: usize = 512 << 10;
const BUFFER_SIZE: usize = 64 << 10;

/// Returns the files' names, in order.
pub fn write(directory: &Directory, jobs: &Slots, mut pieces: &[Piece]) -> Result<Vec<String>> {
    let copied = pieces
        .iter()
        .filter(|piece| piece.original.is_none())
        .map(|piece| piece.bytes.len())
        .sum();
    let mut files = Vec::new();
    while let [piece, ..] = pieces {
        let members = archivable(pieces);
        files.push(match members {
            [] => (piece.file_name.clone(), Contents::Single(piece)),
            _ => (
                diagnose::archive_name(files.len()),
                Contents::Archive(members),
            ),
        });
        pieces = &pieces[members.len().max(1)..];
    }
    jobs.compute(&files, copied, |(name, contents)| {
        contents.write(directory, name)
    })
    .into_iter()
    .collect::<Result<()>>()?;
    Ok(files.into_iter().map(|(name, _)| name).collect())
}

enum Contents<'a> {
    Single(&'a Piece),
    Archive(&'a [Piece]),
}

impl Contents<'_> {
    fn write(&self, directory: &Directory, name: &str) -> Result<()> {
        match *self {
            Self::Archive(members) => {
                directory.write_with(name, |file| write_archive(file, members))
            }
            Self::Single(Piece {
                original: Some(file),
                ..
            }) => directory.symlink(name, file.path),
            Self::Single(Piece {
                host: None, bytes, ..
            }) => directory.write(name, bytes).map(drop),
            Self::Single(piece) => directory.write_with(name, |mut file| {
                file.write_all(&start_of(piece)?)
                    .and_then(|()| file.write_all(&piece.bytes))
            }),
        }
    }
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
    piece
        .host
        .as_ref()
        .map_or(Ok(Vec::new()), |host| host.carrier_start(piece.bytes.len()))
        .map_err(io::Error::other)
}

fn write_archive(file: File, members: &[Piece]) -> io::Result<()> {
    let name = |member: &Piece| member.file_name.clone().into_bytes();
    let mut archive = ar::GnuBuilder::new(
        BufWriter::with_capacity(BUFFER_SIZE, file),
        members.iter().map(name).collect(),
    );
    for member in members {
        let start = start_of(member)?;
        let header = ar::Header::new(name(member), (start.len() + member.bytes.len()) as u64);
        archive.append(&header, start.chain(&*member.bytes))?;
    }
    archive.into_inner()?.flush()
}
