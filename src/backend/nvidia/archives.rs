//! Gives nvlink many small nvcc objects as archives, which are far quicker to write and to read.

use super::pieces::Piece;
use crate::exec::job::{Contents, Parts};

const FEWEST_MEMBERS: usize = 16;
const LARGEST_MEMBER: usize = 64 << 10;
const PREFIX: &str = "offload_archive_";

/// nvlink's inputs in order, each with its name.
pub fn files(pieces: &[Piece]) -> Vec<(String, Contents<'_>)> {
    let mut files = Vec::new();
    for run in pieces.chunk_by(|one, other| member(one).is_some() && member(other).is_some()) {
        if run.len() < FEWEST_MEMBERS {
            files.extend(run.iter().map(|it| (it.file_name.clone(), it.contents())));
        } else {
            let archive = Contents::Archive(run.iter().filter_map(member).collect());
            files.push((format!("{PREFIX}{}.a", files.len()), archive));
        }
    }
    files
}

/// nvlink ignores a raw cubin in an archive, and does not say if a member has no code for the target.
fn member(piece: &Piece) -> Option<(&str, Parts<'_>)> {
    let [start, rest] = piece.carrier()?;
    let suits = !piece.code.is_empty() && start.len() + rest.len() <= LARGEST_MEMBER;
    suits.then_some((&piece.file_name, [start, rest]))
}

/// nvlink calls a member `ARCHIVE:MEMBER`. This leaves the member.
pub fn without_archive_names(messages: &str) -> String {
    let mut parts = messages.split(PREFIX);
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.split_once(".a:").map_or(part, |(_, rest)| rest));
    [first].into_iter().chain(rest).collect()
}
