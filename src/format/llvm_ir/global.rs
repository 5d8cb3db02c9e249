//! A function, variable or alias, cut into the parts that a slice changes and those that it copies.

use super::Mention;
use super::lexer::{Lexer, Token, bracket_end, name_end, number_of, symbol_name};
use crate::base::ids::GlobalId;
use crate::format::{Parsed, malformed};
use memchr::{memchr, memmem};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Function,
    Kernel,
    Variable,
    Alias,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    #[default]
    External,
    Local,
    /// Another definition may differ.
    Weak,
    /// Any other definition is the same.
    WeakOdr,
    Common,
    /// It has a body, and stands for a definition elsewhere.
    AvailableExternally,
    Appending,
}

#[derive(Default)]
pub struct Global<'a> {
    pub name: &'a [u8],
    pub(super) spelling: &'a [u8],
    pub kind: Kind,
    pub linkage: Linkage,
    pub has_body: bool,
    pub address_space: u32,
    pub is_constant: bool,
    pub is_externally_initialised: bool,
    /// No program may depend on its address.
    pub has_unnamed_address: bool,
    /// It is marked `used`.
    pub is_used: bool,
    /// NVPTX's annotations say something of it.
    pub is_annotated: bool,
    pub calls_indirectly: bool,
    /// What it names, in the order of its text.
    pub mentions: Vec<(GlobalId, Mention)>,
    /// The words of its inline assembly that could be symbols.
    pub assembly_words: Vec<&'a [u8]>,
    /// Those of the words `dso_local`, `hidden` and `protected` that it has, each with its space.
    pub(super) visibility: &'a [u8],
    /// A function's calling convention and result.
    pub(super) before_name: &'a [u8],
    /// All that a declaration needs after the name, or for a variable after its linkage.
    pub(super) declarator: &'a [u8],
    /// The rest of its first line.
    pub(super) properties: &'a [u8],
    /// A function's further lines.
    pub(super) body: &'a [u8],
}

/// Takes `word` and a space from the front of `text`, if they are there.
fn take(text: &mut &[u8], word: &str) -> bool {
    let rest = text
        .strip_prefix(word.as_bytes())
        .and_then(|rest| rest.strip_prefix(b" "));
    *text = rest.unwrap_or(text);
    rest.is_some()
}

fn unknown<T>() -> Parsed<T> {
    malformed("a declaration of an unknown form")
}

impl<'a> Global<'a> {
    /// Returns whether the linkage is one that only declarations have.
    fn read_linkage(&mut self, text: &mut &'a [u8]) -> bool {
        const LINKAGES: [(&str, Linkage); 9] = [
            ("private", Linkage::Local),
            ("internal", Linkage::Local),
            ("weak", Linkage::Weak),
            ("linkonce", Linkage::Weak),
            ("weak_odr", Linkage::WeakOdr),
            ("linkonce_odr", Linkage::WeakOdr),
            ("common", Linkage::Common),
            ("available_externally", Linkage::AvailableExternally),
            ("appending", Linkage::Appending),
        ];
        let is_declaration = take(text, "external") || take(text, "extern_weak");
        if let Some((_, linkage)) = LINKAGES.iter().find(|(word, _)| take(text, word)) {
            self.linkage = *linkage;
        }
        let start = *text;
        for word in ["dso_local", "hidden", "protected"] {
            take(text, word);
        }
        self.visibility = &start[..start.len() - text.len()];
        is_declaration
    }

    fn named(spelling: &'a [u8]) -> Self {
        Self {
            spelling,
            name: symbol_name(spelling),
            ..Self::default()
        }
    }

    pub(super) fn function(item: &'a [u8]) -> Parsed<Self> {
        let (line, body) = item.split_at(memchr(b'\n', item).unwrap_or(item.len()));
        let Some((_, name)) = Lexer::new(line).find(|(token, _)| *token == Token::Global) else {
            return unknown();
        };
        let mut function = Self {
            body,
            ..Self::named(&line[name.clone()])
        };
        let mut before_name = &line[..name.start];
        function.has_body = take(&mut before_name, "define");
        take(&mut before_name, "declare");
        // A declaration's metadata comes first, and nothing here needs it.
        while before_name.starts_with(b"!") {
            before_name = &before_name[memchr(b' ', before_name).map_or(1, |space| space + 1)..];
        }
        function.read_linkage(&mut before_name);
        function.before_name = before_name;
        if before_name
            .split(|byte| *byte == b' ')
            .any(|word| word.ends_with(b"_kernel"))
        {
            function.kind = Kind::Kernel;
        }
        let rest = &line[name.end..];
        let Some(mut end) = bracket_end(rest, 0) else {
            return unknown();
        };
        if let Some(after) = rest.get(end + 1..) {
            let starts: [&[u8]; 4] = [b"unnamed_addr", b"local_unnamed_addr", b"addrspace(", b"#"];
            let words = after.split(|byte| *byte == b' ');
            let declaring =
                words.take_while(|word| starts.iter().any(|start| word.starts_with(start)));
            end += declaring.map(|word| 1 + word.len()).sum::<usize>();
        }
        (function.declarator, function.properties) = rest.split_at(end);
        Ok(function)
    }

    pub(super) fn variable(item: &'a [u8]) -> Parsed<Self> {
        let (spelling, mut rest) = super::assignment(item)?;
        let mut variable = Self {
            kind: Kind::Variable,
            ..Self::named(spelling)
        };
        variable.has_body = !variable.read_linkage(&mut rest);
        // This holds only within the module that it is from.
        take(&mut rest, "local_unnamed_addr");
        let whole = rest;
        variable.has_unnamed_address = take(&mut rest, "unnamed_addr");
        if take(&mut rest, "alias") {
            return Ok(Self {
                kind: Kind::Alias,
                properties: whole,
                ..variable
            });
        }
        if let Some(space) = rest.strip_prefix(b"addrspace") {
            let Some(end) = memmem::find(space, b") ") else {
                return unknown();
            };
            let Some(number) = number_of(&space[..end]) else {
                return unknown();
            };
            (variable.address_space, rest) = (number as u32, &space[end + 2..]);
        }
        variable.is_externally_initialised = take(&mut rest, "externally_initialized");
        variable.is_constant = take(&mut rest, "constant");
        if !variable.is_constant && !take(&mut rest, "global") {
            return unknown();
        }
        let Some(type_length) = type_end(rest) else {
            return unknown();
        };
        (variable.declarator, variable.properties) =
            whole.split_at(whole.len() - rest.len() + type_length);
        Ok(variable)
    }

    /// The number of a function's group of attributes.
    pub(super) fn attributes(&self) -> Option<usize> {
        let last = self.declarator.rsplit(|byte| *byte == b' ').next()?;
        if last.starts_with(b"#") {
            number_of(last)
        } else {
            None
        }
    }

    /// Whether it is a function without parameters or a result.
    pub fn passes_nothing(&self) -> bool {
        self.before_name.ends_with(b"void ") && self.declarator.starts_with(b"()")
    }

    /// About how many instructions it has. Data is far quicker to compile than code.
    pub fn weight(&self) -> usize {
        const BYTES_PER_INSTRUCTION: usize = 64;
        let lines = memchr::memchr_iter(b'\n', self.body).count();
        let debug_records = memmem::find_iter(self.body, b"\n    #dbg_").count();
        lines - debug_records + self.properties.len() / BYTES_PER_INSTRUCTION
    }
}

fn type_end(text: &[u8]) -> Option<usize> {
    let mut end = match text.first()? {
        b'[' | b'{' | b'<' => return bracket_end(text, 0),
        b'%' => return Some(name_end(text, 1)),
        _ => name_end(text, 0),
    };
    if text[end..].starts_with(b" addrspace(") {
        end += " addrspace".len();
    }
    if text[end..].starts_with(b"(") {
        bracket_end(text, end)
    } else {
        Some(end)
    }
}
