//! Turns what tools say into messages about the user's own files and names.

mod compilers;
mod nvlink;
mod stack;
mod undefined;

pub use compilers::{READING, SUBJECT, llvm_failure, llvm_messages, module_name, ptxas_failure};
pub use nvlink::nvlink_failure;
pub use undefined::undefined;

use crate::backend::Product;
use crate::base::error::Diagnostic;
use crate::format::demangle;
use crate::resolve::Selection;

/// A message names this many places, then counts the rest.
pub const PLACES_SHOWN: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Input,
    /// Several modules, optimised together.
    Unit,
}

impl Origin {
    fn prefix(self) -> &'static str {
        match self {
            Self::Input => "offload_input_",
            Self::Unit => "offload_unit_",
        }
    }
}

/// The name of a temporary file. It tells which member of the link the file came from, so that a
/// message from the cache can be shown with the names that the inputs have now.
pub fn piece_name(origin: Origin, position: usize, shard: usize, suffix: &str) -> String {
    format!("{}{position}_{shard}.{suffix}", origin.prefix())
}

const ARCHIVE_PREFIX: &str = "offload_archive_";

/// The name of a temporary archive of pieces.
pub fn archive_name(number: usize) -> String {
    format!("{ARCHIVE_PREFIX}{number}.a")
}

/// nvlink calls a member `archive:member`.
fn without_archives(line: &str) -> String {
    let mut parts = line.split(ARCHIVE_PREFIX);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        text + part.split_once(".a:").map_or(part, |(_, member)| member)
    })
}

fn rewrite_words(text: &str, rewrite: impl Fn(&str) -> Option<String>) -> String {
    let is_part = |character: char| character.is_ascii_alphanumeric() || "_$.".contains(character);
    let word = |piece: &str| {
        let word = piece
            .trim_end_matches(|character| !is_part(character))
            .trim_end_matches('.');
        rewrite(word).map_or_else(|| piece.to_owned(), |new| new + &piece[word.len()..])
    };
    text.split_inclusive(|character| !is_part(character))
        .map(word)
        .collect()
}

pub fn demangle_words(text: &str) -> String {
    rewrite_words(text, |word| Some(demangle(word.as_bytes())))
}

/// A tool's line, with inputs and symbols as the user knows them.
pub fn readable(selection: &Selection, line: &str) -> String {
    let input = |word: &str, origin: Origin| {
        let position: usize = word
            .strip_prefix(origin.prefix())?
            .split('_')
            .next()?
            .parse()
            .ok()?;
        let name = selection.objects[*selection.members.get(position)?].name();
        Some(if origin == Origin::Unit {
            format!("the bitcode optimised with {name}")
        } else {
            name.to_string()
        })
    };
    rewrite_words(&without_archives(line), |word| {
        input(word, Origin::Input)
            .or_else(|| input(word, Origin::Unit))
            .or_else(|| Some(demangle(word.as_bytes())))
    })
}

pub fn readable_lines(selection: &Selection, text: &str) -> Vec<String> {
    text.lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| readable(selection, line.trim_start_matches(">>> ")))
        .collect()
}

/// What the tools said in a link that worked.
#[derive(Default)]
pub struct Remarks {
    pub warnings: Vec<Diagnostic>,
    /// Such as the statistics that `-Xptxas -v` asks for.
    pub information: Vec<String>,
}

pub fn remarks(selection: &Selection, product: &Product) -> Remarks {
    let (mut remarks, mut unbounded_stacks) = (Remarks::default(), Vec::new());
    for line in product
        .messages
        .lines()
        .filter(|line| !line.trim().is_empty())
    {
        let warning = line.split_once("warning").and_then(|(before, after)| {
            Some((before, after.trim_start().strip_prefix(':')?.trim_start()))
        });
        match warning {
            Some((_, text)) if text.starts_with("Stack size for entry function") => {
                unbounded_stacks.extend(quoted(text).next())
            }
            Some((before, text)) => {
                let place = before
                    .strip_prefix("ptxas ")
                    .unwrap_or_default()
                    .replace(';', ":");
                let warning = Diagnostic::new(readable(selection, &format!("{place}{text}")));
                remarks
                    .warnings
                    .extend((!remarks.warnings.contains(&warning)).then_some(warning));
            }
            None => remarks.information.push(readable(selection, line)),
        }
    }
    remarks
        .warnings
        .extend(stack::explain(selection, &product.image, &unbounded_stacks));
    remarks
}

/// The parts of a line that stand in single quotes.
fn quoted(line: &str) -> impl Iterator<Item = &str> {
    line.split(" '")
        .skip(1)
        .filter_map(|rest| rest.split('\'').next())
}

/// "name, in lib.a(member.o)", where the input is known.
fn with_input(selection: &Selection, name: &[u8]) -> String {
    selection
        .definer(crate::format::ptx::original_name(name))
        .map_or_else(
            || demangle(name),
            |object| format!("{} in {}", demangle(name), object.name()),
        )
}
