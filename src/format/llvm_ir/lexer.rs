//! Finds the names in LLVM's text, and passes over all else.

use crate::format::kept::keep;
use memchr::{memchr, memchr2, memmem};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    /// `@name`
    Global,
    /// `%name`. Local values have numbers, or else [`VALUE_PREFIX`] and a number.
    Type,
    /// `#1`
    Attributes,
    /// `!1`
    Metadata,
    /// With its quotes.
    String,
    /// `%1` in front of a list of arguments.
    IndirectCallee,
}

/// LLVM spells a structure without a name like a local value, `%0`. A module that has one is printed
/// with its values named by this and a number.
pub const VALUE_PREFIX: u8 = b'-';

const STARTS_TOKEN: [bool; 256] = {
    let (mut table, mut at) = ([false; 256], 0);
    let starts = b"@%#!\";";
    while at < starts.len() {
        table[starts[at] as usize] = true;
        at += 1;
    }
    table
};

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-')
}

/// Where the name or string that begins at `start` ends. A string escapes its quotes as `\22`.
pub fn name_end(text: &[u8], start: usize) -> usize {
    match &text[start..] {
        [b'"', rest @ ..] => memchr(b'"', rest).map_or(text.len(), |at| start + at + 2),
        rest => start + rest.iter().take_while(|byte| is_name_byte(**byte)).count(),
    }
}

/// The number in `!12` or `#12`.
pub fn number_of(spelling: &[u8]) -> Option<usize> {
    str::from_utf8(spelling.get(1..)?).ok()?.parse().ok()
}

/// The symbol that `@name` or `@"name"` stands for.
pub fn symbol_name(spelling: &[u8]) -> &[u8] {
    let [_, b'"', quoted @ .., b'"'] = spelling else {
        return &spelling[1..];
    };
    let name = if quoted.contains(&b'\\') {
        keep(unescape(quoted))
    } else {
        quoted
    };
    // This byte tells LLVM not to mangle the name.
    name.strip_prefix(b"\x01").unwrap_or(name)
}

pub fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    let hex = |digits: &[u8]| u8::from_str_radix(str::from_utf8(digits.get(..2)?).ok()?, 16).ok();
    while let [first, rest @ ..] = text {
        let (byte, skipped) = match (*first, hex(rest)) {
            (b'\\', Some(byte)) => (byte, 2),
            (b'\\', None) => (b'\\', usize::from(rest.starts_with(b"\\"))),
            (other, _) => (other, 0),
        };
        bytes.push(byte);
        text = &rest[skipped..];
    }
    bytes
}

pub struct Lexer<'a> {
    text: &'a [u8],
    position: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, position: 0 }
    }
}

impl Iterator for Lexer<'_> {
    type Item = (Token, Range<usize>);

    fn next(&mut self) -> Option<Self::Item> {
        let text = self.text;
        loop {
            let rest = &text[self.position..];
            let start = self.position
                + rest
                    .iter()
                    .position(|byte| STARTS_TOKEN[usize::from(*byte)])?;
            let is_numbered = text.get(start + 1).is_some_and(u8::is_ascii_digit);
            self.position = match text[start] {
                b';' => memchr(b'\n', &text[start..]).map_or(text.len(), |at| start + at),
                b'"' => name_end(text, start),
                _ => name_end(text, start + 1),
            };
            let token = match text[start] {
                b'@' => Token::Global,
                b'"' => Token::String,
                b'%' if !is_numbered && text.get(start + 1) != Some(&VALUE_PREFIX) => Token::Type,
                b'%' if text.get(self.position) == Some(&b'(') => Token::IndirectCallee,
                b'#' if is_numbered => Token::Attributes,
                b'!' if is_numbered => Token::Metadata,
                _ => continue,
            };
            return Some((token, start..self.position));
        }
    }
}

/// Just past the bracket that closes the one at `start`.
pub fn bracket_end(text: &[u8], start: usize) -> Option<usize> {
    let (mut depth, mut at) = (0_usize, start);
    loop {
        match *text.get(at)? {
            b'"' => at = name_end(text, at) - 1,
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' | b'>' => depth = depth.checked_sub(1)?,
            _ => {}
        }
        at += 1;
        if depth == 0 {
            return Some(at);
        }
    }
}

pub fn has_nameless_types(text: &[u8]) -> bool {
    memmem::find(text, b"\n%0 = type ").is_some()
}

/// Turns each `%0` into a name. In `text`, all local values have names.
pub fn name_types(text: &[u8]) -> Vec<u8> {
    let (mut named, mut at) = (Vec::with_capacity(text.len()), 0);
    while let Some(found) = memchr2(b'%', b'"', &text[at..]) {
        let start = at + found;
        let end = if text[start] == b'"' {
            name_end(text, start)
        } else {
            start + 1
        };
        named.extend(&text[at..end]);
        if text[start] == b'%' && text.get(end).is_some_and(u8::is_ascii_digit) {
            named.extend(b"$nameless.");
        }
        at = end;
    }
    named.extend(&text[at..]);
    named
}
