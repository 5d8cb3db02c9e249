//! Finds what a global names, and how it uses each.

use super::Listing;
use super::lexer::{Lexer, Token, unescape};
use crate::base::ids::GlobalId;
use crate::format::Parsed;
use crate::format::kept::keep;
use foldhash::HashSet;
use memchr::{memmem, memrchr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mention {
    Callee,
    /// It is read from, or only debug information points to it.
    Loaded,
    /// It is among the arguments of a direct call of this function.
    ArgumentOf(GlobalId),
    Other,
}

pub(super) fn scan<'a>(listing: &mut Listing<'a>, id: GlobalId) -> Parsed<()> {
    let global = &listing.globals[id];
    let (mut mentions, mut seen) = (Vec::new(), HashSet::default());
    let (mut calls_indirectly, mut words) = (false, Vec::new());
    for (text, is_code) in [(global.properties, false), (global.body, true)] {
        // The latest direct call, with where its line starts.
        let mut call: Option<(usize, GlobalId)> = None;
        for (token, range) in Lexer::new(text) {
            let line_start = || memrchr(b'\n', &text[..range.start]).map_or(0, |at| at + 1);
            match token {
                Token::Global => {
                    let named = listing.id_of(&text[range.clone()])?;
                    let mut mention = Mention::Other;
                    if is_code {
                        let start = line_start();
                        if text.get(range.end) == Some(&b'(') {
                            (mention, call) = (Mention::Callee, Some((start, named)));
                        } else if let Some((_, callee)) = call.filter(|(line, _)| *line == start) {
                            mention = Mention::ArgumentOf(callee);
                        } else if only_reads(&text[start..range.start]) {
                            mention = Mention::Loaded;
                        }
                    }
                    if seen.insert((named, mention)) {
                        mentions.push((named, mention));
                    }
                }
                Token::IndirectCallee => calls_indirectly = true,
                Token::String if is_code && is_assembly(&text[line_start()..range.start]) => {
                    words.extend(symbols_in_assembly(&text[range]));
                }
                _ => {}
            }
        }
    }
    words.sort_unstable();
    words.dedup();
    let global = &mut listing.globals[id];
    (
        global.mentions,
        global.calls_indirectly,
        global.assembly_words,
    ) = (mentions, calls_indirectly, words);
    Ok(())
}

/// `start` is a line up to a name.
fn only_reads(start: &[u8]) -> bool {
    let mut words = start.trim_ascii_start().split(|byte| *byte == b' ');
    match [words.next(), words.next(), words.next(), words.next()] {
        [_, Some(b"="), Some(b"load"), Some(kind)] => kind != b"volatile" && kind != b"atomic",
        [Some(first), ..] => first.starts_with(b"#dbg_"),
        _ => false,
    }
}

/// The first string after `asm` is its text, and the second its constraints.
fn is_assembly(start: &[u8]) -> bool {
    memmem::find(start, b" asm ").is_some() && !start.ends_with(b", ")
}

/// A word with a dot on either side is part of an opcode, and one after `%` is a register.
fn symbols_in_assembly(string: &[u8]) -> impl Iterator<Item = &[u8]> {
    let text = if string.contains(&b'\\') {
        keep(unescape(string))
    } else {
        string
    };
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$.%".contains(byte);
    text.split(move |byte| !is_part(byte)).filter(|word| {
        let starts_well = word
            .first()
            .is_some_and(|first| first.is_ascii_alphabetic() || *first == b'_');
        starts_well && !word.contains(&b'.')
    })
}
