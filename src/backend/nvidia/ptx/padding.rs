//! Takes back the shared memory that LLVM spends on padding.
//!
//! When it splits an aligned array into scalars, each keeps the alignment that its offset had, and
//! ptxas pads each to that.

use super::edits::Edits;
use crate::format::ptx::Lexer;
use foldhash::HashMap;
use memchr::memmem;

/// A private scalar in shared memory that is aligned to more than its size.
struct Padded<'a> {
    alignment: &'a [u8],
    size: u32,
    /// How often it is named other than as the whole address of an access.
    other_mentions: usize,
}

/// Nothing can depend on the alignment of a scalar whose address is never taken.
pub fn align_shared_scalars_naturally(edits: &mut Edits, text: &[u8]) {
    let lines = memmem::find_iter(text, "\t.shared .align ").map(|at| &text[at + 1..]);
    let mut padded: HashMap<&[u8], Padded> = lines.filter_map(declaration).collect();
    if padded.is_empty() {
        return;
    }
    let mut lexer = Lexer::new(text);
    while let Some(token) = lexer.token() {
        if let Some(variable) = padded.get_mut(token.text) {
            let is_accessed =
                text[..token.start].ends_with(b"[") && text[token.end()..].starts_with(b"]");
            variable.other_mentions += usize::from(!is_accessed);
        }
    }
    // Its declaration is the one.
    for variable in padded.values().filter(|it| it.other_mentions == 1) {
        edits.replace(variable.alignment, variable.size.to_string().into_bytes());
    }
}

/// Reads `.shared .align 16 .f64 name;`.
fn declaration(text: &[u8]) -> Option<(&[u8], Padded<'_>)> {
    let statement = &text[..memchr::memchr(b';', text)?];
    let words: Vec<&[u8]> = statement.split(|byte| *byte == b' ').collect();
    let [_, _, alignment, kind, name] = words[..] else {
        return None;
    };
    let number = |digits| str::from_utf8(digits).ok()?.parse::<u32>().ok();
    let size = number(kind.get(2..)?)? / 8;
    let is_padded = size > 0 && number(alignment)? > size && !name.ends_with(b"]");
    let padded = Padded {
        alignment,
        size,
        other_mentions: 0,
    };
    is_padded.then_some((name, padded))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_scalars_that_are_merely_accessed_lose_alignment() {
        let kernel = |piece: u32| {
            format!(
                "\t.shared .align {piece} .f64 piece;\n\t.shared .align 16 .f64 taken;\n\
                 \t.shared .align 16 .b8 array[4];\n\tst.shared.b64 [piece], 0;\n\
                 \tmov.b64 %rd1, taken;\n\tst.shared.b32 [array], 0;\n"
            )
        };
        let text = kernel(16);
        let mut edits = Edits::new(text.as_bytes());
        align_shared_scalars_naturally(&mut edits, text.as_bytes());
        assert_eq!(edits.finish(), kernel(8).as_bytes());
    }
}
