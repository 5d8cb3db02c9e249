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
}

pub fn is_word_byte(byte: u8) -> bool {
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

    /// The next token that is not a comment.
    pub fn token(&mut self) -> Option<Token<'a>> {
        self.find(|token| token.kind != Kind::Comment)
    }

    pub fn peek(&self) -> Option<Token<'a>> {
        self.clone().token()
    }

    /// Takes the next token if it is of this kind.
    pub fn accept(&mut self, kind: Kind) -> Option<Token<'a>> {
        self.peek()
            .filter(|token| token.kind == kind)
            .inspect(|token| self.position = token.end())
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
            [b'/', b'/', ..] | [b'#', ..] => (Kind::Comment, line()),
            [b'/', b'*', body @ ..] => (
                Kind::Comment,
                memmem::find(body, b"*/").map_or(rest.len(), |end| end + 4),
            ),
            [b'"', body @ ..] => {
                let mut escaped = false;
                let end = body.iter().position(|byte| {
                    let closes = *byte == b'"' && !escaped;
                    escaped = *byte == b'\\' && !escaped;
                    closes
                });
                (Kind::String, end.map_or(rest.len(), |end| end + 2))
            }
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

/// The part that a token plays in a function or an initialiser.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The target of a direct call.
    Callee,
    /// A name that is an operand, or is being declared.
    Operand,
    Other,
}

/// Tells operands from opcodes, which matters since `abs`, `exit` and `sqrt` can be either.
pub fn roles(text: &[u8]) -> impl Iterator<Item = (Token<'_>, Role)> {
    let mut previous = Kind::Punctuation(b';');
    let (mut in_call, mut in_initialiser, mut depth) = (false, false, 0_usize);
    Lexer::new(text).map(move |token| {
        let mut role = Role::Other;
        match token.kind {
            Kind::Comment => return (token, role),
            Kind::Punctuation(b';') => (in_call, in_initialiser) = (false, false),
            Kind::Punctuation(b'=') => in_initialiser = true,
            Kind::Punctuation(b'(') => depth += 1,
            Kind::Punctuation(b')') => depth = depth.saturating_sub(1),
            Kind::Name if in_call && depth == 0 => (role, in_call) = (Role::Callee, false),
            Kind::Name => match previous {
                Kind::Punctuation(b',' | b'[' | b'(' | b')' | b'=' | b'+' | b'-')
                | Kind::Directive => role = Role::Operand,
                // After `bra`, or the `function_name` of a `.loc`; but not after a predicate.
                Kind::Name if token.text[0] == b'$' => role = Role::Operand,
                _ if in_initialiser => role = Role::Operand,
                _ => in_call = token.text == b"call",
            },
            _ => {}
        }
        previous = token.kind;
        (token, role)
    })
}
