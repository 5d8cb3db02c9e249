//! Gives all shards one layout of constant memory.
//!
//! For an extensible whole program, ptxas (CUDA 12.9 to 13.5) lays out the constants that a file
//! declares as if there were no others, and leaves nvlink no relocation to mend that. So a shard
//! declares only the first constant of the image, and reaches the others by their offsets from it.
//!
//! The addresses of global variables are kept there too, as ptxas has them in a whole program. With
//! them in its instructions instead, one of CUB's kernels took 61 registers for nvlink's 48.

use crate::backend::nvidia::ptx::Edits;
use crate::format::cubin::{Cubin, Space};
use crate::format::ptx::{Event, Item, ItemKind, Lexer, Listing, Names, scan, span_in};
use crate::format::{Parsed, demangle};
use crate::plan::slices::Undivided;
use foldhash::HashSet;
use std::collections::BTreeMap;
use std::ops::Range;

/// A variable's name with this is that of the constant that holds its address.
const ADDRESS_SUFFIX: &[u8] = b"$ol$address";

/// The bytes that each constant takes.
#[derive(PartialEq, Eq)]
pub struct Bank(BTreeMap<Vec<u8>, Range<u64>>);

/// What to add to the module `data`: constants that hold the addresses of the global variables that
/// `shards` declare.
pub fn addresses<'a>(data: &[u8], shards: impl Iterator<Item = &'a Vec<u8>>) -> Parsed<Vec<u8>> {
    let mut declarations = BTreeMap::new();
    for text in shards {
        let variables = Listing::parse(text)?.entities().into_iter();
        let declared = variables.filter(|item| !item.defined && is_in(item, b".global"));
        declarations.extend(declared.map(|item| (item.name, item.declarator())));
    }
    let known = Listing::parse(data)?.entities().into_iter();
    let known: HashSet<&[u8]> = known.map(|item| item.name).collect();
    let mut text = Vec::new();
    for (name, declarator) in declarations {
        // Its home is another shard.
        if !known.contains(name) {
            text.extend([b".extern ", declarator, b";\n"].concat());
        }
        let start = b".visible .const .align 8 .u64 ";
        text.extend([start, name, ADDRESS_SUFFIX, b" = ", name, b";\n"].concat());
    }
    Ok(text)
}

/// Whether a shard has to wait for the layout.
pub fn is_needed(text: &[u8]) -> bool {
    let has_variable =
        |listing: Listing| listing.items.iter().any(|it| it.kind == ItemKind::Variable);
    Listing::parse(text).map_or(true, has_variable)
}

pub fn is_in(item: &Item, space: &[u8]) -> bool {
    item.kind == ItemKind::Variable && Lexer::new(item.declarator()).any(|it| it.text == space)
}

impl Bank {
    pub fn of(cubin: &[u8]) -> Parsed<Self> {
        let nodes = Cubin::parse(cubin)?.graph()?.nodes.into_iter();
        // The compiler's own constants are local, and in other banks.
        let constants = nodes.filter(|it| it.space == Space::Constant && it.defined && !it.local);
        Ok(Self(
            constants
                .map(|it| (it.name.to_vec(), it.offset..it.offset + it.size))
                .collect(),
        ))
    }

    /// How an operand spells the place of a constant.
    fn place(&self, first: &[u8], name: &[u8]) -> Option<Vec<u8>> {
        Some([first, format!("+{}", self.0.get(name)?.start).as_bytes()].concat())
    }

    /// Rewrites a shard for this layout.
    pub fn apply(&self, text: &[u8]) -> Result<Vec<u8>, Undivided> {
        let listing = Listing::parse(text)?;
        let variables = listing.entities();
        let names = Names::new(&variables);
        let first = self.0.iter().find(|(_, bytes)| bytes.contains(&0));
        let (first, size) = first.map_or((&b""[..], 0), |(name, bytes)| (name, bytes.end));
        let mut edits = Edits::new(text);
        let (mut is_used, mut misplaced) = (false, None);
        for item in &listing.items {
            if is_in(item, b".const") {
                edits.replace(edits.whole(item), b"");
                if item.defined {
                    misplaced = Some(item.name);
                }
                continue;
            }
            let mut instruction = None;
            scan(item, &names, |event| match event {
                Event::Opcode(opcode) => instruction = Some(opcode),
                Event::Reference(name, id, _) if is_in(&variables[id], b".const") => {
                    is_used = true;
                    match self.place(first, name) {
                        Some(place) if item.kind != ItemKind::Variable => {
                            edits.replace(name, place)
                        }
                        _ => misplaced = Some(name),
                    }
                }
                Event::Reference(name, ..) => {
                    let place = self.place(first, &[name, ADDRESS_SUFFIX].concat());
                    if let (Some(place), Some(opcode)) = (place, instruction.take()) {
                        is_used |= load_address(text, opcode, name, &place, &mut edits);
                    }
                }
                _ => {}
            });
        }
        if let Some(name) = misplaced {
            let name = demangle(name);
            return Err(format!("constant {name} is tied to code by an initial value").into());
        }
        if is_used {
            let end = format!("[{size}];");
            let declaration = [b"\n.extern .const .align 16 .b8 ", first, end.as_bytes()];
            edits.insert_after(listing.header.text, declaration.concat());
        }
        Ok(edits.finish().into())
    }
}

/// Has an instruction take the address of variable `name` from `place`, if it is of a known form.
fn load_address<'a>(
    text: &'a [u8],
    opcode: &[u8],
    name: &[u8],
    place: &[u8],
    edits: &mut Edits<'a>,
) -> bool {
    let (start, operand) = (span_in(text, opcode).start, span_in(text, name));
    let (before, after) = (&text[start..operand.start], &text[operand.end..]);
    let line = memchr::memrchr(b'\n', &text[..start]).unwrap_or(0);
    let has_guard = !text[line..start].trim_ascii().is_empty();
    let is_accessed = before.ends_with(b"[") && memchr::memmem::find(before, b".global").is_some();
    let is_moved = before.starts_with(b"mov.u64") || before.starts_with(b"mov.b64");
    let takes_register = is_accessed || (is_moved && after.starts_with(b";"));
    let (false, true, Some(end)) = (has_guard, takes_register, memchr::memchr(b';', after)) else {
        return false;
    };
    let load = b"{ .reg .b64 %$address; ld.const.u64 %$address, [";
    edits.insert_after(&text[..start], [load, place, b"]; "].concat());
    edits.replace(name, b"%$address");
    edits.insert_after(&after[..=end], b" }");
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(code: &str) -> Result<String, Undivided> {
        let offsets = [("first", 0), ("c", 16), ("v$ol$address", 24)];
        let bank = Bank(offsets.map(|(name, at)| (name.into(), at..at + 8)).into());
        let text = format!(
            ".version 8.0 .target sm_90 .extern .global .u32 v; .extern .const .u32 c;\n{code}"
        );
        Ok(String::from_utf8(bank.apply(text.as_bytes())?).unwrap())
    }

    fn statement(statement: &str) -> String {
        let text = rewritten(&format!(".entry k() {{\n{statement}\n}}")).unwrap();
        assert_eq!(
            text.matches(".extern .const").count(),
            usize::from(text.contains("first+"))
        );
        text.lines().nth_back(1).unwrap().to_owned()
    }

    #[test]
    fn constants_are_reached_from_the_first() {
        assert_eq!(
            statement("ld.const.u32 %r, [c+4];"),
            "ld.const.u32 %r, [first+16+4];"
        );
        assert_eq!(statement("@%p mov.u64 %r, c;"), "@%p mov.u64 %r, first+16;");
    }

    #[test]
    fn accesses_and_moves_take_the_loaded_address() {
        let load = "{ .reg .b64 %$address; ld.const.u64 %$address, [first+24];";
        assert_eq!(
            statement("st.global.u32 [v+4], 1;"),
            format!("{load} st.global.u32 [%$address+4], 1; }}")
        );
        assert_eq!(
            statement("mov.u64 %r, v;"),
            format!("{load} mov.u64 %r, %$address; }}")
        );
    }

    #[test]
    fn other_statements_stay() {
        for other in [
            "@%p st.global.u32 [v], 1;",
            "ld.u32 %r, [v];",
            "mov.u64 %r, v[1];",
            "{ .reg .b64 v; mov.u64 %r, v; }",
        ] {
            assert_eq!(statement(other), other);
        }
    }

    #[test]
    fn constants_outside_the_layout_are_refused() {
        for code in [
            ".const .u32 own = 1;",
            ".global .u64 pointer = generic(c);",
            ".extern .const .u32 unknown; .entry k() { ld.const.u32 %r, [unknown]; }",
        ] {
            assert!(rewritten(code).is_err(), "{code}");
        }
    }
}
