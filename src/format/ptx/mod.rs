//! PTX text: a list of the items that a module declares, and the graph of what refers to what.

mod access;
mod graph;
mod lexer;
mod names;
mod parser;
mod scan;
mod symbols;

pub use access::exposed;
pub use graph::{Entity, Graph};
pub use lexer::{Kind as TokenKind, Lexer, Token};
pub use names::{EntityId, Names};
pub use scan::{Event, Usage, scan};

use super::{Parsed, SymbolKind};
use crate::base::target::Sm;
use std::ops::Range;

/// Editors on Windows add a byte-order mark, and fat binaries add NULs; ptxas takes neither.
pub fn trim(bytes: &[u8]) -> &[u8] {
    let text = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
    &text[..text
        .iter()
        .rposition(|byte| *byte != 0)
        .map_or(0, |last| last + 1)]
}

pub fn is_ptx(bytes: &[u8]) -> bool {
    Lexer::new(trim(bytes))
        .token()
        .is_some_and(|first| first.text == b".version")
}

#[derive(Clone, Copy, Debug)]
pub struct Header<'a> {
    /// The `.version`, `.target` and `.address_size` lines.
    pub text: &'a [u8],
    /// 88 is 8.8.
    pub version: u32,
    pub target: Sm,
}

impl<'a> Header<'a> {
    pub fn parse(bytes: &'a [u8]) -> Parsed<Self> {
        parser::header(&mut Lexer::new(trim(bytes)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Local,
    Visible,
    Weak,
    Common,
    Extern,
}

impl Linkage {
    /// As it is written in front of a declaration.
    pub fn directive(self) -> &'static [u8] {
        match self {
            Self::Local => b"",
            Self::Visible => b".visible ",
            Self::Weak => b".weak ",
            Self::Common => b".common ",
            Self::Extern => b".extern ",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemKind {
    Function,
    Kernel,
    /// In global or constant memory.
    Variable,
    SharedVariable,
    /// A reference to a texture, sampler or surface, which the host binds.
    Handle,
    /// `.alias name, target;`, which defines a function declared earlier.
    Alias,
    /// `.file` or `.pragma`, which hold for the whole module.
    Setting,
    /// Debug information.
    Section,
    /// Something whose meaning is not known here.
    Unknown,
}

/// How an item is written. Only a plain one can be moved or dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// Inside a function's body, from where it still holds for the rest of the module.
    Nested,
    /// One of several names in a declaration, or with a directive whose effect is not known here.
    Unusual,
}

#[derive(Clone, Copy, Debug)]
pub struct Item<'a> {
    pub kind: ItemKind,
    pub name: &'a [u8],
    pub linkage: Linkage,
    pub defined: bool,
    pub form: Form,
    /// The linkage directive as written, with the space up to `text`.
    pub prefix: &'a [u8],
    /// All of it that follows the linkage directive.
    pub text: &'a [u8],
    /// How much of `text` declares it; the body or initialiser follows.
    pub declarator_length: usize,
}

impl<'a> Item<'a> {
    pub fn declarator(&self) -> &'a [u8] {
        &self.text[..self.declarator_length]
    }

    pub fn body(&self) -> &'a [u8] {
        &self.text[self.declarator_length..]
    }

    /// Where its text lies in `source`, the module that it was read from.
    pub fn span(&self, source: &[u8]) -> Range<usize> {
        span_in(source, self.text)
    }

    pub fn symbol_kind(&self) -> Option<SymbolKind> {
        match self.kind {
            ItemKind::Function | ItemKind::Alias => Some(SymbolKind::Function),
            ItemKind::Kernel => Some(SymbolKind::Kernel),
            ItemKind::Variable | ItemKind::SharedVariable | ItemKind::Handle => {
                Some(SymbolKind::Variable)
            }
            ItemKind::Setting | ItemKind::Section | ItemKind::Unknown => None,
        }
    }
}

/// Where `slice`, which is borrowed from `source`, lies in it.
pub fn span_in(source: &[u8], slice: &[u8]) -> Range<usize> {
    let start = slice.as_ptr().addr() - source.as_ptr().addr();
    start..start + slice.len()
}

/// A name's declaration and definition are separate items.
pub struct Listing<'a> {
    pub header: Header<'a>,
    pub items: Vec<Item<'a>>,
}

impl<'a> Listing<'a> {
    pub fn parse(bytes: &'a [u8]) -> Parsed<Self> {
        parser::module(trim(bytes))
    }
}
