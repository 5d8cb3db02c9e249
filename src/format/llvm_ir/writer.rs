//! Writes some globals of some modules as one module.
//!
//! Types, attributes and metadata are numbered in the order of their first use. So the text depends
//! on what is written alone, and not on what else the modules hold.

use super::lexer::{Lexer, Token, bracket_end, is_name_byte, name_end, number_of};
use super::{Global, Kind, Linkage, Listing, metadata};
use crate::base::ids::GlobalId;
use foldhash::HashMap;
use memchr::memmem;
use std::io::Write;

/// Deeper than any real structure, and shallow enough for the call stack.
const DEEPEST_TYPE: usize = 200;

/// How a global appears.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Defined for this module alone.
    Private,
    /// Defined for other slices of the same program.
    Shared,
    /// Defined with the linkage that it had.
    Exported,
    /// A constant that is defined elsewhere, with its value.
    Value,
    Declared,
}

pub struct Member {
    /// A position in [`Extract::listings`].
    pub listing: usize,
    pub global: GlobalId,
    pub name: Vec<u8>,
    pub form: Form,
    /// LLVM must keep it although nothing seems to use it.
    pub is_used: bool,
    /// One slice defines it for the others alone.
    pub is_hidden: bool,
}

pub struct Extract<'a> {
    pub listings: Vec<&'a Listing<'a>>,
    pub members: Vec<Member>,
    /// The position of the member that each global of each listing stands for. Others are null.
    pub bindings: HashMap<(usize, GlobalId), usize>,
    /// The listings of which it has all the debug information that no function needs.
    pub complete: Vec<usize>,
}

impl<'a> Extract<'a> {
    pub fn text(&self, data_layout: &[u8]) -> Vec<u8> {
        let mut writer = Writer::new(self);
        let mut body = Vec::new();
        for member in &self.members {
            if self.global(member).linkage != Linkage::Appending {
                writer.member(&mut body, member);
            }
        }
        for name in ["llvm.global_ctors", "llvm.global_dtors"] {
            writer.joined_list(&mut body, name);
        }
        writer.used_list(&mut body);
        writer.annotations(&mut body);
        let triple = self
            .listings
            .first()
            .map_or(&b""[..], |listing| listing.triple);
        writer.finish([data_layout, triple], &body)
    }

    fn global(&self, member: &Member) -> &'a Global<'a> {
        &self.listings[member.listing].globals[member.global]
    }
}

impl Listing<'_> {
    /// A module with only this one's settings, such as its flags, for LLVM to merge with others.
    pub fn settings(&self) -> Vec<u8> {
        let (members, bindings) = (Vec::new(), HashMap::default());
        let extract = Extract {
            listings: vec![self],
            members,
            bindings,
            complete: Vec::new(),
        };
        let (mut writer, mut body) = (Writer::new(&extract), Vec::new());
        for (name, list) in self
            .named_metadata
            .iter()
            .filter(|(name, _)| !metadata::LISTS.contains(name))
        {
            body.extend([b"!", *name, b" = "].concat());
            writer.line(&mut body, 0, list);
        }
        writer.finish([b"", self.triple], &body)
    }
}

/// Numbers things in the order in which they first come.
#[derive(Default)]
struct Numbering<T> {
    numbers: HashMap<T, usize>,
    items: Vec<T>,
}

impl<T: Clone + Eq + std::hash::Hash> Numbering<T> {
    fn number(&mut self, item: T) -> usize {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}

struct Writer<'a> {
    extract: &'a Extract<'a>,
    /// By their contents, as LLVM would join them.
    types: Numbering<Vec<u8>>,
    type_numbers: HashMap<(usize, &'a [u8]), usize>,
    type_depth: usize,
    attributes: Numbering<&'a [u8]>,
    metadata: Numbering<(usize, usize)>,
}

// Writing to memory cannot fail, so the results of `write!` are dropped.
impl<'a> Writer<'a> {
    fn new(extract: &'a Extract<'a>) -> Self {
        Self {
            extract,
            types: Numbering::default(),
            type_numbers: HashMap::default(),
            type_depth: 0,
            attributes: Numbering::default(),
            metadata: Numbering::default(),
        }
    }

    /// Copies text of one listing, with the names that things have here.
    fn copy(&mut self, out: &mut Vec<u8>, from: usize, text: &'a [u8]) {
        let listing = self.extract.listings[from];
        let mut copied = 0;
        for (token, range) in Lexer::new(text) {
            if matches!(token, Token::String | Token::IndirectCallee) {
                continue;
            }
            out.extend_from_slice(&text[copied..range.start]);
            copied = range.end;
            let spelling = &text[range];
            let number = || number_of(spelling).unwrap_or(usize::MAX);
            let _ = match token {
                Token::Type => write!(out, "%T{}", self.type_number(from, spelling)),
                Token::Metadata => write!(out, "!{}", self.metadata.number((from, number()))),
                Token::Attributes => {
                    let group = listing
                        .attributes
                        .get(number())
                        .copied()
                        .unwrap_or_default();
                    write!(out, "#{}", self.attributes.number(group))
                }
                _ => self.reference(out, from, listing.ids.get(spelling).copied()),
            };
        }
        out.extend_from_slice(&text[copied..]);
    }

    fn line(&mut self, out: &mut Vec<u8>, from: usize, text: &'a [u8]) {
        self.copy(out, from, text);
        out.push(b'\n');
    }

    fn type_number(&mut self, from: usize, spelling: &'a [u8]) -> usize {
        if let Some(number) = self.type_numbers.get(&(from, spelling)) {
            return *number;
        }
        let mut contents = Vec::new();
        if let Some(text) = self.extract.listings[from].types.get(spelling)
            && self.type_depth < DEEPEST_TYPE
        {
            self.type_depth += 1;
            self.copy(&mut contents, from, text);
            self.type_depth -= 1;
        }
        let number = self.types.number(contents);
        self.type_numbers.insert((from, spelling), number);
        number
    }

    fn reference(
        &self,
        out: &mut Vec<u8>,
        from: usize,
        id: Option<GlobalId>,
    ) -> std::io::Result<()> {
        let extract = self.extract;
        let bound = id.and_then(|id| Some((id, extract.bindings.get(&(from, id))?)));
        let Some((id, position)) = bound else {
            return write!(out, "null");
        };
        let wanted = extract.listings[from].globals[id].address_space;
        self.address(out, &extract.members[*position], wanted)
    }

    /// One module may declare a variable in another address space than the one that defines it.
    fn address(&self, out: &mut Vec<u8>, member: &Member, wanted: u32) -> std::io::Result<()> {
        let space = self.extract.global(member).address_space;
        if space == wanted {
            write_name(out, &member.name);
            return Ok(());
        }
        write!(out, "addrspacecast (ptr addrspace({space}) ")?;
        write_name(out, &member.name);
        write!(out, " to ptr addrspace({wanted}))")
    }

    fn member(&mut self, out: &mut Vec<u8>, member: &Member) {
        let (global, from) = (self.extract.global(member), member.listing);
        let is_declared = member.form == Form::Declared;
        let is_function = matches!(global.kind, Kind::Function | Kind::Kernel);
        if is_function {
            out.extend(if is_declared { "declare " } else { "define " }.bytes());
            out.extend(linkage(global, member.form).bytes());
            out.extend(self.visibility(member));
            self.copy(out, from, global.before_name);
            write_name(out, &member.name);
        } else {
            write_name(out, &member.name);
            out.extend(b" = ");
            out.extend(if is_declared { "external " } else { "" }.bytes());
            out.extend(linkage(global, member.form).bytes());
            out.extend(self.visibility(member));
        }
        self.copy(out, from, global.declarator);
        let (before_comdat, after_comdat) = without_comdat(global.properties);
        if !is_declared {
            self.copy(out, from, before_comdat);
            self.copy(out, from, after_comdat);
            self.copy(out, from, global.body);
        } else if !is_function {
            out.extend(alignment(global.properties));
        }
        out.push(b'\n');
    }

    fn visibility(&self, member: &Member) -> &'a [u8] {
        let global = self.extract.global(member);
        let is_shared_object = self.extract.listings[member.listing].is_for_shared_object();
        match (member.form, global.linkage) {
            (Form::Private, _) | (Form::Exported, Linkage::Local) => b"",
            (Form::Shared, _) => b"hidden ",
            _ if is_shared_object && member.is_hidden => b"hidden ",
            _ if is_shared_object => global.visibility,
            (Form::Exported, Linkage::External) => b"dso_local ",
            _ => b"",
        }
    }

    /// Joins the modules' lists of one name, such as `[1 x T] [T { ... }]`.
    fn joined_list(&mut self, out: &mut Vec<u8>, name: &str) {
        let (mut count, mut entries) = (0, Vec::new());
        for member in &self.extract.members {
            let list = self.extract.global(member);
            let contents = list.properties.trim_ascii_start();
            if list.name != name.as_bytes() || !contents.starts_with(b"[") {
                continue;
            }
            let length = memchr::memchr(b'[', list.declarator).map(|at| &list.declarator[at..]);
            count += length
                .and_then(|text| number_of(&text[..name_end(text, 1)]))
                .unwrap_or(0);
            if !entries.is_empty() {
                entries.extend(b", ");
            }
            let end = bracket_end(contents, 0).map_or(1, |end| end - 1);
            self.copy(&mut entries, member.listing, &contents[1..end]);
        }
        write_list(out, name, (count, "{ i32, ptr, ptr }"), &entries, "");
    }

    fn used_list(&mut self, out: &mut Vec<u8>) {
        let (mut count, mut entries) = (0, Vec::new());
        for member in &self.extract.members {
            if member.is_used {
                entries.extend(if count == 0 { "ptr " } else { ", ptr " }.bytes());
                let _ = self.address(&mut entries, member, 0);
                count += 1;
            }
        }
        write_list(
            out,
            "llvm.used",
            (count, "ptr"),
            &entries,
            ", section \"llvm.metadata\"",
        );
    }

    fn annotations(&mut self, out: &mut Vec<u8>) {
        let mut numbers = Vec::new();
        for member in &self.extract.members {
            let own = self.extract.listings[member.listing]
                .annotations
                .get(&member.global);
            for entry in own.into_iter().flatten() {
                numbers.push(self.metadata.number((member.listing, *entry)));
            }
        }
        write_named_metadata(out, super::ANNOTATIONS, &numbers);
    }

    /// Writes every node that has been mentioned so far, and those that they mention.
    fn nodes(&mut self, out: &mut Vec<u8>) {
        let mut units = Vec::new();
        let mut next = 0;
        while let Some((from, original)) = self.metadata.items.get(next).copied() {
            let node = self.extract.listings[from]
                .metadata
                .get(original)
                .copied()
                .unwrap_or_default();
            let _ = write!(out, "!{next} = ");
            if metadata::is_compile_unit(node) {
                units.push(next);
                self.compile_unit(out, from, node);
            } else if let Some(scope) = metadata::before_kernel_label(node) {
                self.copy(out, from, scope);
                out.extend(b"}\n");
            } else {
                self.line(out, from, node);
            }
            next += 1;
        }
        if !units.is_empty() {
            write_named_metadata(out, metadata::COMPILE_UNITS, &units);
            // LLVM strips debug information from a module without this flag as it reads it.
            let _ = writeln!(out, "!{next} = !{{i32 2, !\"Debug Info Version\", i32 3}}");
            write_named_metadata(out, b"llvm.module.flags", &[next]);
        }
    }

    /// A unit lists the variables that are written here, whose nodes all have their numbers by now.
    fn compile_unit(&mut self, out: &mut Vec<u8>, from: usize, unit: &'a [u8]) {
        let nodes = &self.extract.listings[from].metadata;
        let node = |number: usize| nodes.get(number).copied().unwrap_or_default();
        let is_complete = self.extract.complete.contains(&from);
        let globals = metadata::field(unit, "globals");
        let mut cuts: Vec<_> = globals.iter().map(|(range, _)| range.clone()).collect();
        if !is_complete {
            let lists = metadata::UNIT_LISTS
                .iter()
                .filter_map(|name| metadata::field(unit, name));
            cuts.extend(lists.map(|(range, _)| range));
        }
        cuts.sort_by_key(|range| range.start);
        let mut copied = 0;
        for cut in cuts {
            self.copy(out, from, &unit[copied..cut.start]);
            copied = cut.end;
        }
        let rest = &unit[copied..];
        self.copy(out, from, rest.strip_suffix(b")").unwrap_or(rest));
        let mut kept = Vec::new();
        for entry in globals
            .into_iter()
            .flat_map(|(_, list)| metadata::elements(node(list)))
        {
            let is_written = self.metadata.numbers.contains_key(&(from, entry));
            if is_written || (is_complete && metadata::is_folded_constant(node(entry))) {
                kept.push(self.metadata.number((from, entry)));
            }
        }
        let _ = writeln!(out, ", globals: {})", tuple(&kept));
    }

    fn finish(mut self, first_lines: [&[u8]; 2], body: &[u8]) -> Vec<u8> {
        let mut nodes = Vec::new();
        self.nodes(&mut nodes);
        let mut text = Vec::with_capacity(body.len() + nodes.len() + 4096);
        for line in first_lines {
            text.extend([line, b"\n"].concat());
        }
        for (number, contents) in self.types.items.iter().enumerate() {
            text.extend([format!("%T{number} = ").as_bytes(), contents, b"\n"].concat());
        }
        text.extend(body);
        for (number, group) in self.attributes.items.iter().enumerate() {
            text.extend([format!("attributes #{number} = ").as_bytes(), group, b"\n"].concat());
        }
        text.extend(nodes);
        text
    }
}

fn linkage(global: &Global, form: Form) -> &'static str {
    match (form, global.linkage) {
        (Form::Private, _) | (Form::Exported, Linkage::Local) => "internal ",
        (Form::Value, _) => "available_externally ",
        (Form::Declared | Form::Shared, _) => "",
        (Form::Exported, Linkage::Weak) => "weak ",
        (Form::Exported, Linkage::WeakOdr) => "weak_odr ",
        (Form::Exported, Linkage::Common) => "common ",
        (Form::Exported, _) => "",
    }
}

/// Where the last string ends. Anything may stand inside one.
fn after_strings(text: &[u8]) -> usize {
    memchr::memrchr(b'"', text).map_or(0, |quote| quote + 1)
}

/// The text before and after a global's comdat. The symbol table has done what those are for.
fn without_comdat(properties: &[u8]) -> (&[u8], &[u8]) {
    const KEYWORD: &[u8] = b" comdat";
    let is_outside_strings = |at: &usize| {
        memchr::memchr_iter(b'"', &properties[..*at])
            .count()
            .is_multiple_of(2)
    };
    let Some(at) = memmem::rfind_iter(properties, KEYWORD).find(is_outside_strings) else {
        return (properties, b"");
    };
    let mut end = at + KEYWORD.len();
    if properties.get(end) == Some(&b'(') {
        end = bracket_end(properties, end).unwrap_or(end);
    }
    let before = &properties[..at];
    (
        before.strip_suffix(b",").unwrap_or(before),
        &properties[end..],
    )
}

/// A variable's `, align N`.
fn alignment(properties: &[u8]) -> &[u8] {
    const LABEL: &[u8] = b", align ";
    let tail = &properties[after_strings(properties)..];
    let found = memmem::rfind(tail, LABEL);
    found.map_or(b"", |at| &tail[at..name_end(tail, at + LABEL.len())])
}

fn write_name(out: &mut Vec<u8>, name: &[u8]) {
    out.push(b'@');
    out.extend(quoted(name).bytes());
}

/// Any bytes as a string or a name.
pub fn quoted(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len() + 2);
    text.push('"');
    for byte in bytes {
        if is_name_byte(*byte) {
            text.push(char::from(*byte));
        } else {
            text += &format!("\\{byte:02X}");
        }
    }
    text.push('"');
    text
}

fn write_list(
    out: &mut Vec<u8>,
    name: &str,
    (count, kind): (usize, &str),
    entries: &[u8],
    after: &str,
) {
    if count > 0 {
        let start = format!("@{name} = appending global [{count} x {kind}] [");
        out.extend([start.as_bytes(), entries, b"]", after.as_bytes(), b"\n"].concat());
    }
}

fn tuple(numbers: &[usize]) -> String {
    format!(
        "!{{{}}}",
        crate::base::error::list(numbers.iter().map(|number| format!("!{number}")))
    )
}

fn write_named_metadata(out: &mut Vec<u8>, name: &[u8], numbers: &[usize]) {
    if !numbers.is_empty() {
        out.extend([b"!", name, b" = ", tuple(numbers).as_bytes(), b"\n"].concat());
    }
}
