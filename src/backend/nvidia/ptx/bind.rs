//! Makes references mean to ptxas what they mean to the link. Line numbers do not change.

use crate::format::Parsed;
use crate::format::ptx::{ItemKind, Linkage, Listing, Role, roles};
use foldhash::HashSet;
use std::borrow::Cow;
use std::ops::Range;

/// ptxas calls the driver's routines, by name, with fewer registers saved. Under this suffix a
/// user's function of such a name gets an ordinary call; the suffix is cut from the cubin.
const DISGUISE: &str = "$ol$own";
/// LLVM cannot print variables that refer to each other, so it is shown a stand-in of this suffix.
pub const FORWARD_SUFFIX: &str = "$ol$forward";

pub struct Bindings<'a> {
    pub is_defined: &'a (dyn Fn(&[u8]) -> bool + Sync),
    pub overrides_driver: &'a (dyn Fn(&[u8]) -> bool + Sync),
}

pub struct Bound<'a> {
    pub text: Cow<'a, [u8]>,
    /// A suffix to cut from the names in the cubin.
    pub disguise: Option<&'static str>,
}

type Edit<'a> = (Range<usize>, Cow<'a, [u8]>);

fn edited<'a>(text: &'a [u8], mut edits: Vec<Edit>) -> Cow<'a, [u8]> {
    if edits.is_empty() {
        return text.into();
    }
    edits.sort_by_key(|(range, _)| range.start);
    let (mut output, mut copied) = (Vec::with_capacity(text.len()), 0);
    for (range, replacement) in edits {
        if range.start >= copied {
            output.extend(&text[copied..range.start]);
            output.extend(&*replacement);
            copied = range.end;
        }
    }
    output.extend(&text[copied..]);
    output.into()
}

impl Bindings<'_> {
    /// `text` has no byte-order mark.
    pub fn apply<'a>(&self, text: &'a [u8]) -> Parsed<Bound<'a>> {
        let mut edits: Vec<Edit> = Vec::new();
        let (mut disguised, mut null) = (HashSet::default(), HashSet::default());
        for item in Listing::parse(text)?
            .entities()
            .iter()
            .filter(|item| !item.defined && item.kind == ItemKind::Function)
        {
            if (self.overrides_driver)(item.name) {
                disguised.insert(item.name);
            }
            // ptxas has no weak references. An absent function is null, and calling it traps.
            let span = item.span(text);
            if let Some(weak) = memchr::memmem::rfind(&text[..span.start], b".weak")
                .filter(|_| item.linkage == Linkage::Weak)
            {
                let is_defined = (self.is_defined)(item.name);
                edits.push((
                    weak..weak + ".weak".len(),
                    if is_defined { &b".extern"[..] } else { b"" }.into(),
                ));
                if !is_defined {
                    edits.push((span.end - 1..span.end, b"{ trap; }".into()));
                    null.insert(item.name);
                }
            }
        }
        if !disguised.is_empty() || !null.is_empty() {
            let mut previous: &[u8] = b"";
            for (token, role) in roles(text) {
                if role != Role::Other && disguised.contains(token.text) {
                    edits.push((token.end()..token.end(), DISGUISE.as_bytes().into()));
                } else if role == Role::Operand
                    && null.contains(token.text)
                    && matches!(previous, b"," | b"{" | b"=")
                {
                    edits.push((token.start..token.end(), b"0".into()));
                }
                previous = token.text;
            }
        }
        // ptxas refuses other bytes even in comments and file names.
        if !text.is_ascii() {
            let foreign = text.iter().enumerate().filter(|(_, byte)| !byte.is_ascii());
            edits.extend(
                foreign.map(|(at, byte)| (at..at + 1, format!("\\{byte:o}").into_bytes().into())),
            );
        }
        Ok(Bound {
            text: edited(text, edits),
            disguise: (!disguised.is_empty()).then_some(DISGUISE),
        })
    }
}

/// Replaces each stand-in with the variable it stands for, declared exactly as it is defined.
pub fn tidy_llvm_output(text: &[u8]) -> Parsed<Cow<'_, [u8]>> {
    let suffixes = memchr::memmem::find_iter(text, FORWARD_SUFFIX);
    let mut edits: Vec<Edit> = suffixes
        .map(|at| (at..at + FORWARD_SUFFIX.len(), b"".into()))
        .collect();
    if !edits.is_empty() {
        let items = Listing::parse(text)?.items;
        for stand_in in &items {
            let Some(name) = stand_in.name.strip_suffix(FORWARD_SUFFIX.as_bytes()) else {
                continue;
            };
            let definition = items.iter().find(|item| item.name == name && item.defined);
            edits.extend(definition.map(|definition| {
                (
                    stand_in.span(text),
                    [definition.declarator(), b";"].concat().into(),
                )
            }));
        }
    }
    Ok(edited(text, edits))
}
