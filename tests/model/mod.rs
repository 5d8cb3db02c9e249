//! Random links, small enough that names collide often.

use offload_link::format::{Binding, Symbol, SymbolKind};
use offload_link::resolve::{Candidate, Inclusion};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

pub const NAMES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

#[derive(Clone, Debug)]
pub struct Input {
    pub symbols: Vec<Symbol<'static>>,
    pub is_member: bool,
    pub fits: bool,
}

impl Candidate<'static> for Input {
    fn symbols(&self) -> &[Symbol<'static>] {
        &self.symbols
    }

    fn inclusion(&self) -> Inclusion {
        if self.is_member {
            Inclusion::IfNeeded
        } else {
            Inclusion::Always
        }
    }

    fn fits(&self) -> bool {
        self.fits
    }
}

/// Inputs, and the names given with `-u`.
pub fn links() -> impl Strategy<Value = (Vec<Input>, Vec<&'static [u8]>)> {
    let binding = prop_oneof![
        6 => Just(Binding::Undefined),
        2 => Just(Binding::WeakUndefined),
        3 => Just(Binding::Weak),
        1 => Just(Binding::Common),
        3 => Just(Binding::Strong),
    ];
    let names = |most| {
        prop::sample::subsequence(NAMES.map(str::as_bytes).to_vec(), 0..=most).prop_shuffle()
    };
    let parts = (
        names(4),
        prop::collection::vec((binding, 1..4_u64), 4),
        prop::bool::weighted(0.75),
        prop::bool::weighted(0.9),
    );
    let input = parts.prop_map(|(names, details, is_member, fits)| {
        let symbol = |(name, (binding, size))| Symbol {
            size,
            ..Symbol::new(name, binding, SymbolKind::Variable)
        };
        Input {
            symbols: names.into_iter().zip(details).map(symbol).collect(),
            is_member,
            fits,
        }
    });
    (prop::collection::vec(input, 0..12), names(1))
}

pub fn seeded(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })
}
