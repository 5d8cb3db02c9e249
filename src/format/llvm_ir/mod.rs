//! LLVM IR as LLVM prints it, read only as far as its top-level items and the names in them.
//!
//! That is enough to say what each function refers to, and to write some functions out as a module
//! of their own. No instruction needs to be known, so a new one cannot break it.

mod global;
mod lexer;
mod mentions;
mod metadata;
mod writer;

pub use global::{Global, Kind, Linkage};
pub use lexer::{VALUE_PREFIX, has_nameless_types, name_types};
pub use mentions::Mention;
pub use writer::{Extract, Form, Member, quoted};

use super::{Parsed, malformed};
use crate::base::ids::GlobalId;
use foldhash::HashMap;
use lexer::{Lexer, Token, number_of};
use memchr::{memchr, memmem};

const USED_LISTS: [&[u8]; 2] = [b"llvm.used", b"llvm.compiler.used"];
/// Each entry is about one global, which comes first in it.
const ANNOTATIONS: &[u8] = b"nvvm.annotations";

/// A module that was printed without the names of its local values.
#[derive(Default)]
pub struct Listing<'a> {
    pub source_name: &'a [u8],
    /// The whole line, or nothing.
    pub data_layout: &'a [u8],
    triple: &'a [u8],
    pub globals: Vec<Global<'a>>,
    /// By their spelling, sigil and all.
    ids: HashMap<&'a [u8], GlobalId>,
    types: HashMap<&'a [u8], &'a [u8]>,
    attributes: Vec<&'a [u8]>,
    metadata: Vec<&'a [u8]>,
    named_metadata: Vec<(&'a [u8], &'a [u8])>,
    /// The entries of [`ANNOTATIONS`] for each global.
    annotations: HashMap<GlobalId, Vec<usize>>,
}

impl<'a> Listing<'a> {
    /// Whether its debug information describes variables, and not only lines.
    pub fn has_full_debug_information(&self) -> bool {
        let kind = memmem::Finder::new(b"emissionKind: FullDebug");
        self.metadata.iter().any(|node| kind.find(node).is_some())
    }

    /// The error says what the module has that is not understood here.
    pub fn parse(mut text: &'a [u8]) -> Parsed<Self> {
        let mut listing = Self::default();
        let function_end = memmem::Finder::new(b"\n}\n");
        while !text.is_empty() {
            let end = if text.starts_with(b"define ") {
                function_end.find(text).map(|at| at + "\n}".len())
            } else {
                memchr(b'\n', text)
            };
            let Some(end) = end else {
                return malformed("an unfinished line");
            };
            listing.add(&text[..end])?;
            text = &text[end + 1..];
        }
        for index in 0..listing.globals.len() {
            mentions::scan(&mut listing, GlobalId::new(index))?;
        }
        listing.mark_used();
        listing.read_annotations();
        Ok(listing)
    }

    fn add(&mut self, item: &'a [u8]) -> Parsed<()> {
        match item {
            [] | [b';' | b'$', ..] => {}
            [b'%', b'0'..=b'9', ..] => return malformed("a structure without a name"),
            [b'%', ..] => {
                let (name, body) = assignment(item)?;
                self.types.insert(name, body);
            }
            [b'!', b'0'..=b'9', ..] => add_numbered(&mut self.metadata, item)?,
            [b'!', named @ ..] => self.named_metadata.push(assignment(named)?),
            [b'@', ..] => self.add_global(Global::variable(item)?)?,
            _ => return self.add_statement(item),
        }
        Ok(())
    }

    fn add_statement(&mut self, item: &'a [u8]) -> Parsed<()> {
        if item.starts_with(b"define ") || item.starts_with(b"declare ") {
            self.add_global(Global::function(item)?)?;
        } else if let Some(group) = item.strip_prefix(b"attributes ") {
            add_numbered(&mut self.attributes, group)?;
        } else if let Some(name) = item.strip_prefix(b"source_filename = ") {
            self.source_name = name;
        } else if item.starts_with(b"target datalayout ") {
            self.data_layout = item;
        } else if item.starts_with(b"target triple ") {
            self.triple = item;
        } else if item.starts_with(b"module asm") {
            return malformed("assembly outside its functions");
        } else {
            return malformed("an unknown kind of item");
        }
        Ok(())
    }

    fn add_global(&mut self, global: Global<'a>) -> Parsed<()> {
        if global.linkage == Linkage::Appending && !global.name.starts_with(b"llvm.") {
            return malformed("a list that modules append to");
        }
        self.ids
            .insert(global.spelling, GlobalId::new(self.globals.len()));
        self.globals.push(global);
        Ok(())
    }

    fn id_of(&self, spelling: &[u8]) -> Parsed<GlobalId> {
        let id = self.ids.get(spelling).copied();
        id.map_or_else(|| malformed("a name that it does not declare"), Ok)
    }

    fn mark_used(&mut self) {
        let lists = self
            .globals
            .iter()
            .filter(|global| USED_LISTS.contains(&global.name));
        let used: Vec<GlobalId> = lists
            .flat_map(|list| &list.mentions)
            .map(|(id, _)| *id)
            .collect();
        for id in used {
            self.globals[id].is_used = true;
        }
    }

    fn read_annotations(&mut self) {
        let lists = self
            .named_metadata
            .iter()
            .filter(|(name, _)| *name == ANNOTATIONS);
        for number in lists.flat_map(|(_, list)| metadata::elements(list)) {
            let entry = self.metadata.get(number).copied().unwrap_or_default();
            let subject = Lexer::new(entry).find(|(token, _)| *token == Token::Global);
            let Some(id) = subject.and_then(|(_, range)| self.ids.get(&entry[range])) else {
                continue;
            };
            let global = &mut self.globals[*id];
            global.is_annotated = true;
            if memmem::find(entry, b"!\"kernel\"").is_some() {
                global.kind = Kind::Kernel;
            }
            self.annotations.entry(*id).or_default().push(number);
        }
    }

    /// Whether its pointers into shared memory have 32 bits.
    pub fn has_short_pointers(&self) -> bool {
        memmem::find(self.data_layout, b"-p3:32").is_some()
    }

    /// An AMDGPU image is a shared object, whose symbols have a visibility. PTX has none.
    fn is_for_shared_object(&self) -> bool {
        self.triple.starts_with(b"target triple = \"amd")
    }

    pub fn is_for_hsa(&self) -> bool {
        memmem::find(self.triple, b"-amdhsa").is_some()
    }

    pub fn has_named_metadata(&self, wanted: &[u8]) -> bool {
        self.named_metadata.iter().any(|(name, _)| *name == wanted)
    }

    pub fn has_debug_information(&self) -> bool {
        self.has_named_metadata(metadata::COMPILE_UNITS)
    }

    /// Whether a function has an attribute that takes no value, such as `noinline`.
    pub fn has_attribute(&self, function: &Global, name: &str) -> bool {
        let group = function
            .attributes()
            .and_then(|number| self.attributes.get(number));
        group.is_some_and(|group| {
            group
                .split(|byte| *byte == b' ')
                .any(|word| word == name.as_bytes())
        })
    }
}

/// The two sides of `name = value`. A name may be quoted.
fn assignment(item: &[u8]) -> Parsed<(&[u8], &[u8])> {
    let name_end = lexer::name_end(
        item,
        usize::from(b"%@!#".contains(item.first().unwrap_or(&0))),
    );
    match item[name_end..].strip_prefix(b" = ") {
        Some(value) => Ok((&item[..name_end], value)),
        None => malformed("an unknown kind of item"),
    }
}

/// LLVM numbers metadata and groups of attributes in the order in which it prints them.
fn add_numbered<'a>(list: &mut Vec<&'a [u8]>, item: &'a [u8]) -> Parsed<()> {
    let (name, value) = assignment(item)?;
    if number_of(name) != Some(list.len()) {
        return malformed("items that are numbered out of order");
    }
    list.push(value);
    Ok(())
}
