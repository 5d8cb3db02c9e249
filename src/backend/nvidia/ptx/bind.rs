//! Makes references mean to ptxas what they mean to the link. Line numbers do not change.

use super::edits::Edits;
use crate::format::Parsed;
use crate::format::ptx::{Event, Item, ItemKind, Linkage, Listing, Names, Usage, scan, span_in};
use std::borrow::Cow;

/// ptxas calls the driver's routines, by name, with fewer registers saved. Under this suffix a
/// user's function of such a name gets an ordinary call; the suffix is cut from the cubin.
const DISGUISE: &str = "$ol$own";

pub struct Bindings<'a> {
    pub is_defined: &'a (dyn Fn(&[u8]) -> bool + Sync),
    pub overrides_driver: &'a (dyn Fn(&[u8]) -> bool + Sync),
}

pub struct Bound<'a> {
    pub text: Cow<'a, [u8]>,
    /// A suffix to cut from the names in the cubin.
    pub disguise: Option<&'static str>,
}

/// What becomes of a name. ptxas has no weak references, so the link settles each beforehand.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Treatment {
    Unchanged,
    /// A weak reference to a function that another module defines.
    Extern,
    /// As `Extern`, and under the disguise.
    Disguised,
    /// A weak reference to nothing. Its address is zero.
    Null,
    /// As `Null`, and it is also called, so it needs a stand-in that traps. ptxas is slow on many.
    Trap,
}

impl Bindings<'_> {
    /// `text` has no byte-order mark.
    pub fn apply<'a>(&self, text: &'a [u8]) -> Parsed<Bound<'a>> {
        let listing = Listing::parse(text)?;
        let entities = listing.entities();
        let mut treatments: Vec<_> = entities.iter().map(|item| self.treatment(item)).collect();
        let mut edits = Edits::new(text);
        if treatments.iter().any(|it| *it != Treatment::Unchanged) {
            let names = Names::new(&entities);
            bind_references(&mut edits, text, &listing, &names, &mut treatments);
            for item in &listing.items {
                if let Some(id) = names.get(item.name) {
                    bind_declaration(&mut edits, item, treatments[id]);
                }
            }
        }
        for (item, treatment) in entities.iter().zip(&treatments) {
            if *treatment == Treatment::Trap && item.kind == ItemKind::Function {
                edits.insert_after(text, [b"\n", item.declarator(), b"{ trap; }\n"].concat());
            }
        }
        Ok(Bound {
            text: escape_non_ascii(edits.finish()),
            disguise: treatments
                .contains(&Treatment::Disguised)
                .then_some(DISGUISE),
        })
    }

    /// Only code can be referred to weakly: `.weak` on a variable makes a definition.
    fn treatment(&self, entity: &Item) -> Treatment {
        if entity.defined || !matches!(entity.kind, ItemKind::Function | ItemKind::Kernel) {
            return Treatment::Unchanged;
        }
        let is_weak = entity.linkage == Linkage::Weak;
        if is_weak && !(self.is_defined)(entity.name) {
            Treatment::Null
        } else if (self.overrides_driver)(entity.name) {
            Treatment::Disguised
        } else if is_weak {
            Treatment::Extern
        } else {
            Treatment::Unchanged
        }
    }
}

fn bind_declaration(edits: &mut Edits, item: &Item, treatment: Treatment) {
    match treatment {
        Treatment::Unchanged => {}
        // Nothing calls a kernel, so with its address gone it needs no stand-in.
        Treatment::Trap if item.kind == ItemKind::Kernel => {
            edits.replace_in_place(edits.whole(item), b"");
        }
        Treatment::Null => edits.replace_in_place(edits.whole(item), b""),
        Treatment::Trap => edits.replace_in_place(item.prefix, Linkage::Local.directive()),
        Treatment::Extern | Treatment::Disguised => {
            if item.linkage == Linkage::Weak {
                edits.replace_in_place(item.prefix, Linkage::Extern.directive());
            }
        }
    }
}

fn bind_references(
    edits: &mut Edits,
    text: &[u8],
    listing: &Listing,
    names: &Names,
    treatments: &mut [Treatment],
) {
    let changes_references = |it: &Treatment| matches!(it, Treatment::Disguised | Treatment::Null);
    if !treatments.iter().any(changes_references) {
        return;
    }
    for item in &listing.items {
        scan(item, names, |event| {
            let (name, usage) = match event {
                Event::OwnName(name) => (name, None),
                Event::Reference(name, _, usage) => (name, Some(usage)),
                _ => return,
            };
            let Some(id) = names.get(name) else {
                return;
            };
            let treatment = &mut treatments[id.index()];
            match (*treatment, usage) {
                (Treatment::Disguised, _) => edits.insert_after(name, DISGUISE.as_bytes()),
                (Treatment::Null | Treatment::Trap, Some(Usage::Address)) => {
                    edits.replace(address_expression(text, name), b"0");
                }
                (Treatment::Null, Some(_)) => *treatment = Treatment::Trap,
                _ => {}
            }
        });
    }
}

/// `name`, with any `generic()` around it. ptxas takes `0xFF(0)`, but not `generic(0)`.
fn address_expression<'a>(text: &'a [u8], name: &[u8]) -> &'a [u8] {
    let span = span_in(text, name);
    if let Some(before) = text[..span.start].strip_suffix(b"generic(")
        && text[span.end..].starts_with(b")")
    {
        return &text[before.len()..=span.end];
    }
    &text[span]
}

/// ptxas refuses other bytes even in comments and file names.
fn escape_non_ascii(text: Cow<[u8]>) -> Cow<[u8]> {
    if text.is_ascii() {
        return text;
    }
    let mut escaped = Vec::with_capacity(text.len());
    for byte in text.iter() {
        if byte.is_ascii() {
            escaped.push(*byte);
        } else {
            escaped.extend(format!("\\{byte:o}").bytes());
        }
    }
    escaped.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = ".version 8.0 .target sm_90\n";

    /// Names that start with `present` are defined elsewhere.
    fn bound(body: &str) -> String {
        let bindings = Bindings {
            is_defined: &|name| name.starts_with(b"present"),
            overrides_driver: &|name| name == b"malloc",
        };
        let text = format!("{HEADER}{body}");
        let text = bindings.apply(text.as_bytes()).unwrap().text;
        String::from_utf8(text[HEADER.len()..].to_vec()).unwrap()
    }

    #[test]
    fn absent_function_is_null_in_every_initialiser() {
        assert_eq!(
            bound(".weak .func f(); .global .u8 a[] = {f, 0xFF(f), 0xFF(generic(f))};"),
            " .global .u8 a[] = {0, 0xFF(0), 0xFF(0)};"
        );
    }

    #[test]
    fn absent_function_is_still_called_and_hidden_by_name() {
        assert_eq!(
            bound(
                ".weak .func f(); .entry k() { {.reg .b64 f; mov.b64 f, 1;} mov.b64 r, f; call f; }"
            ),
            ".func f(); .entry k() { {.reg .b64 f; mov.b64 f, 1;} mov.b64 r, 0; call f; }\n\
             .func f(){ trap; }\n"
        );
    }

    #[test]
    fn absent_kernel_is_null() {
        assert_eq!(
            bound(".weak .entry k(\n); .global .u64 a = k;"),
            "\n .global .u64 a = 0;"
        );
    }

    #[test]
    fn declarations_in_a_body_are_bound() {
        assert_eq!(
            bound(".entry k() { .weak .func present(); .extern .func malloc(); call malloc; }"),
            ".entry k() { .extern .func present(); .extern .func malloc$ol$own(); call malloc$ol$own; }"
        );
    }
}
