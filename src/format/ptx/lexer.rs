//! Just enough of PTX's syntax to find names. No instruction is known here, so none can break it.

use memchr::{memchr, memchr3, memmem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Name,
    /// A word with a leading dot.
    Directive,
    Number,
    String,
    Comment,
    /// A line from its `#` on.
    Preprocessor,
    Punctuation(u8),
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a [u8],
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Its value, if it is an integer in decimal or hexadecimal.
    pub fn integer(&self) -> Option<u64> {
        let text = std::str::from_utf8(self.text).ok()?;
        match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => text.parse().ok(),
        }
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

#[derive(Clone)]
pub struct Lexer<'a> {
    pub text: &'a [u8],
    pub position: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, position: 0 }
    }

    /// The next token that is not a comment or a preprocessor line.
    pub fn token(&mut self) -> Option<Token<'a>> {
        self.find(|token| !matches!(token.kind, Kind::Comment | Kind::Preprocessor))
    }

    pub fn peek(&self) -> Option<Token<'a>> {
        self.clone().token()
    }

    /// Takes the next token if it is of this kind.
    pub fn accept(&mut self, kind: Kind) -> Option<Token<'a>> {
        let token = self.peek()?;
        if token.kind != kind {
            return None;
        }
        self.position = token.end();
        Some(token)
    }

    /// After a name, takes the `<N>` that makes it stand for `name0` to `nameN-1`.
    pub fn range_count(&mut self) -> Option<u64> {
        self.accept(Kind::Punctuation(b'<'))?;
        let count = self.accept(Kind::Number)?.integer();
        self.accept(Kind::Punctuation(b'>'))?;
        Some(count.unwrap_or(u64::MAX))
    }

    pub fn skip_line(&mut self) {
        self.position +=
            memchr(b'\n', &self.text[self.position..]).unwrap_or(self.text.len() - self.position);
    }

    /// Moves just past the next of two bytes that is outside comments and strings.
    pub fn skip_past(&mut self, one: u8, other: u8) -> Option<u8> {
        loop {
            let rest = &self.text[self.position..];
            let found = memchr3(one, other, b'/', rest)?;
            self.position += memchr(b'"', &rest[..found]).unwrap_or(found);
            match self.next()?.kind {
                Kind::Punctuation(byte) if byte == one || byte == other => return Some(byte),
                _ => {}
            }
        }
    }

    /// Moves just past the next semicolon.
    pub fn skip_statement(&mut self) -> Option<()> {
        self.skip_past(b';', b';').map(drop)
    }

    /// Moves past the brace that closes one already taken.
    pub fn skip_block(&mut self) -> Option<()> {
        let mut depth = 1_usize;
        while depth > 0 {
            depth = if self.skip_past(b'{', b'}')? == b'{' {
                depth + 1
            } else {
                depth - 1
            };
        }
        Some(())
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let start = self.position
            + self.text[self.position..]
                .iter()
                .position(|byte| *byte > b' ')?;
        let rest = &self.text[start..];
        let word = |is_part: fn(u8) -> bool| {
            1 + rest[1..].iter().take_while(|byte| is_part(**byte)).count()
        };
        let line = || memchr(b'\n', rest).unwrap_or(rest.len());
        let (kind, length) = match rest {
            [b'/', b'/', ..] => (Kind::Comment, line()),
            [b'#', ..] => (Kind::Preprocessor, line()),
            [b'/', b'*', body @ ..] => match memmem::find(body, b"*/") {
                Some(end) => (Kind::Comment, end + "/**/".len()),
                // The file is cut short, which must not pass for a comment.
                None => (Kind::Punctuation(b'/'), rest.len()),
            },
            // ptxas (CUDA 13.0) knows no escapes: `"a\"` is a whole string.
            [b'"', body @ ..] => (
                Kind::String,
                memchr(b'"', body).map_or(rest.len(), |end| end + r#""""#.len()),
            ),
            [b'.', ..] => (Kind::Directive, word(is_word_byte)),
            [b'0'..=b'9', ..] => (
                Kind::Number,
                word(|byte| is_word_byte(byte) || byte == b'.'),
            ),
            [byte, ..] if is_word_byte(*byte) || *byte == b'%' => (Kind::Name, word(is_word_byte)),
            _ => (Kind::Punctuation(rest[0]), 1),
        };
        self.position = start + length;
        Some(Token {
            kind,
            text: &rest[..length],
            start,
        })
    }
}
