//! The quoting of response files.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    /// LLVM's GNU rules: both kinds of quote, and backslash escapes everywhere.
    Gnu,
    /// nvlink's: a single quote is an ordinary character.
    Nvlink,
}

pub fn split(text: &[u8], quoting: Quoting) -> Result<Vec<OsString>, &'static str> {
    if text.contains(&0) {
        return Err("it holds NUL bytes, as UTF-16 does; save it as UTF-8");
    }
    let mut bytes = text
        .strip_prefix(b"\xEF\xBB\xBF")
        .unwrap_or(text)
        .iter()
        .copied()
        .peekable();
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => {
                bytes.next_if_eq(&b'\r');
                if let Some(escaped) = bytes
                    .next()
                    .filter(|escaped| *escaped != b'\n' || quote.is_some())
                {
                    word.get_or_insert_default().push(escaped);
                }
            }
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() && (byte == b'"' || quoting == Quoting::Gnu) => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            _ if quote.is_none() && byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    if quote.is_some() {
        return Err("a quotation mark is never closed");
    }
    Ok(words
        .into_iter()
        .chain(word)
        .map(OsString::from_vec)
        .collect())
}

/// The text of a response file that [`split`] turns back into these words.
pub fn join(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<u8> {
    let mut text = Vec::new();
    for word in words {
        text.push(b'"');
        for byte in word.as_ref().as_bytes() {
            text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
            text.push(*byte);
        }
        text.extend(b"\"\n");
    }
    text
}
