//! PTX text, as a list of top-level items.

mod lexer;
mod parser;
mod program;

pub use lexer::{Kind as TokenKind, Lexer, Role, Token, roles};
pub use program::{Entity, Graph};

use super::{Binding, Parsed, Symbol, SymbolKind};
use crate::base::target::Sm;
use foldhash::{HashMap, HashMapExt};

/// Starts the suffix that a local name gets when several cubins have to share it.
pub const SHARED_LOCAL_MARK: &str = "$ol$";

/// A name without the suffix that sharing gave it.
pub fn original_name(name: &[u8]) -> &[u8] {
    &name[..memchr::memmem::find(name, SHARED_LOCAL_MARK.as_bytes()).unwrap_or(name.len())]
}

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
    /// In shared memory, or a handle to a texture, sampler or surface.
    BoundVariable,
    /// `.alias name, target;`, which defines a function declared earlier.
    Alias,
    /// `.file` or `.pragma`, which hold for the whole module.
    Setting,
    /// Debug information.
    Section,
    /// Something whose meaning is not known here.
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub struct Item<'a> {
    pub kind: ItemKind,
    pub name: &'a [u8],
    pub linkage: Linkage,
    pub defined: bool,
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
    pub fn span(&self, source: &[u8]) -> std::ops::Range<usize> {
        let start = self.text.as_ptr().addr() - source.as_ptr().addr();
        start..start + self.text.len()
    }

    pub fn symbol_kind(&self) -> Option<SymbolKind> {
        match self.kind {
            ItemKind::Function | ItemKind::Alias => Some(SymbolKind::Function),
            ItemKind::Kernel => Some(SymbolKind::Kernel),
            ItemKind::Variable | ItemKind::BoundVariable => Some(SymbolKind::Variable),
            ItemKind::Setting | ItemKind::Section | ItemKind::Unknown => None,
        }
    }

    fn mentions(&self, name: &memchr::memmem::Finder) -> bool {
        let body = self.body();
        // The search is only a quick way to say no.
        name.find(body).is_some()
            && name.find_iter(body).any(|at| {
                let line =
                    &body[memchr::memrchr2(b';', b'\n', &body[..at]).map_or(0, |end| end + 1)..];
                let line = &line[..memchr::memchr(b';', line).unwrap_or(line.len())];
                Lexer::new(line).any(|token| {
                    token.text == name.needle() && line.get(token.end()) != Some(&b'.')
                })
            })
    }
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

    /// One item for each name, in order: its definition, or else its first declaration.
    pub fn entities(&self) -> Vec<Item<'a>> {
        let mut positions: HashMap<&[u8], usize> = HashMap::new();
        let mut entities: Vec<Option<Item>> = Vec::new();
        for item in self
            .items
            .iter()
            .filter(|item| item.symbol_kind().is_some())
        {
            let mut item = *item;
            if let Some(position) = positions.get(item.name) {
                let Some(declared) =
                    entities[*position].take_if(|earlier| item.defined && !earlier.defined)
                else {
                    continue;
                };
                if item.kind == ItemKind::Alias {
                    item.linkage = declared.linkage;
                }
            }
            positions.insert(item.name, entities.len());
            entities.push(Some(item));
        }
        entities.into_iter().flatten().collect()
    }

    /// The symbols that the assembled cubin would have.
    pub fn symbols(&self) -> Vec<Symbol<'a>> {
        let is_used = |name: &[u8]| {
            let finder = memchr::memmem::Finder::new(name);
            self.items.iter().any(|item| item.mentions(&finder))
        };
        let symbol = |item: Item<'a>| {
            let kind = item.symbol_kind()?;
            let binding = match item.linkage {
                Linkage::Local => return None,
                // ptxas drops a function that is declared and never used, but keeps a variable.
                _ if !item.defined && kind != SymbolKind::Variable && !is_used(item.name) => {
                    return None;
                }
                Linkage::Common => Binding::Common,
                linkage => Binding::new(item.defined, linkage == Linkage::Weak),
            };
            Some(Symbol::new(item.name, binding, kind))
        };
        self.entities().into_iter().filter_map(symbol).collect()
    }
}
