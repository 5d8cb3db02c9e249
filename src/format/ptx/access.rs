//! Tells the variables that a function only reads from those that it may change or give away.

use super::{EntityId, Event, Item, Names, scan, span_in};
use crate::base::graph::reachable;
use foldhash::{HashMap, HashSet};

/// These do nothing with an address but read from it or compare it.
const READERS: [&[u8]; 5] = [b"ld", b"ldu", b"prefetch", b"setp", b"isspacep"];
/// These put into their first operand an address made from the others.
const CARRIERS: [&[u8]; 6] = [b"mov", b"cvta", b"add", b"sub", b"mad", b"selp"];

/// What the statement that is being read does with its operands.
#[derive(Clone, Copy)]
enum Effect<'a> {
    Reads,
    Carries { into: Option<&'a [u8]> },
    Exposes,
}

/// The entities whose address `item` may use for anything but loading.
///
/// Order and scopes are ignored: a register holds whatever any statement puts into its name.
pub fn exposed<'a>(item: &Item<'a>, names: &Names) -> HashSet<EntityId> {
    let mut sources: HashMap<&[u8], Vec<&[u8]>> = HashMap::default();
    let mut lost: Vec<&[u8]> = Vec::new();
    // So it is for an initialiser, and for the registers through which a function returns.
    let mut effect = Effect::Exposes;
    scan(item, names, |event| match event {
        Event::Opcode(opcode) => effect = effect_of(item, opcode),
        Event::Reference(name, ..) | Event::LocalName(name) => match effect {
            Effect::Reads => {}
            Effect::Carries { into: None } => effect = Effect::Carries { into: Some(name) },
            Effect::Carries { into: Some(into) } => sources.entry(into).or_default().push(name),
            Effect::Exposes => lost.push(name),
        },
        _ => {}
    });
    let lost = reachable(lost, |name| {
        sources.get(name).into_iter().flatten().copied()
    });
    lost.into_iter()
        .filter_map(|name| names.get(name))
        .collect()
}

fn effect_of<'a>(item: &Item, opcode: &[u8]) -> Effect<'a> {
    let rest = item.text[span_in(item.text, opcode).end..].iter();
    let mut first_operand = rest.take_while(|byte| !b",;".contains(byte));
    if READERS.contains(&opcode) {
        Effect::Reads
    } else if CARRIERS.contains(&opcode) && !first_operand.any(|byte| *byte == b'{') {
        Effect::Carries { into: None }
    } else {
        Effect::Exposes
    }
}

#[cfg(test)]
mod tests {
    use crate::format::ptx::Graph;

    fn exposes_v(code: &str) -> bool {
        let text = format!(".version 8.0 .target sm_90 .global .u32 v; {code}");
        let graph = Graph::parse(&[text.as_bytes()]).unwrap();
        let exposed = super::exposed(&graph.entities[1].item, &graph.names);
        exposed.contains(&graph.names.get(b"v").unwrap())
    }

    #[test]
    fn loads_expose_nothing() {
        for body in [
            "ld.global.u32 %r, [v+4]; st.global.u32 [%a], %r;",
            "mov.u64 %a, v; add.s64 %b, %a, %i; ld.u32 %r, [%b]; add.s64 %c, %o, %i; st.u32 [%c], %r;",
            "cvta.global.u64 %a, v; L: setp.eq.u64 %p, %a, %b; @%p bra L;",
        ] {
            assert!(!exposes_v(&format!(".entry k() {{ {body} }}")), "{body}");
        }
    }

    #[test]
    fn anything_else_does() {
        for code in [
            ".entry k() { st.global.u32 [v], 1; }",
            ".entry k() { atom.global.add.u32 %r, [v], 1; }",
            ".entry k() { L: st.u32 [%b], 1; mov.u64 %a, v; selp.b64 %b, %c, %a, %p; bra L; }",
            ".entry k() { mov.u64 %a, v; st.u64 [%o], %a; }",
            ".entry k() { mov.u64 %a, v; ld.u32 %r, [%a]; call f, (%a); }",
            ".entry k() { mov.u64 %a, v; mov.b64 {%l, %h}, %a; st.u32 [%o], %h; }",
            ".entry k() { mov.u64 %a, v; xor.b64 %b, %a, 1; }",
            ".func (.reg .b64 r) f() { mov.u64 r, v; ret; }",
            ".global .u64 p = generic(v);",
        ] {
            assert!(exposes_v(code), "{code}");
        }
    }
}
