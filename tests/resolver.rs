//! Holds the resolver against a model that keeps no tables, and searches everything every time.

mod model;

use model::{Input, NAMES};
use offload_link::format::{Binding, Symbol, SymbolKind};
use offload_link::resolve::SymbolTable;
use proptest::prelude::*;

struct Naive<'a> {
    /// The inputs that the command line has reached.
    seen: &'a [Input],
    chosen: Vec<usize>,
}

impl Naive<'_> {
    fn definitions(&self, name: &[u8]) -> Vec<(usize, Symbol<'static>)> {
        let symbols = self.chosen.iter().flat_map(|index| {
            self.seen[*index]
                .symbols
                .iter()
                .map(|symbol| (*index, *symbol))
        });
        symbols
            .filter(|(_, symbol)| symbol.name == name && symbol.is_defined())
            .collect()
    }

    fn references(&self, index: usize) -> Vec<&'static [u8]> {
        self.seen[index]
            .symbols
            .iter()
            .filter(|symbol| symbol.binding == Binding::Undefined)
            .map(|symbol| symbol.name)
            .collect()
    }

    fn take(&mut self, index: usize) {
        self.chosen.push(index);
        self.references(index)
            .into_iter()
            .for_each(|name| self.want(name));
    }

    fn want(&mut self, name: &[u8]) {
        let provides = |input: &Input| {
            input.is_member
                && input.fits
                && input
                    .symbols
                    .iter()
                    .any(|symbol| symbol.name == name && symbol.is_defined())
        };
        if let Some(provider) = self
            .seen
            .iter()
            .position(provides)
            .filter(|_| self.definitions(name).is_empty())
        {
            self.take(provider);
        }
    }
}

fn resolve_naively<'a>(inputs: &'a [Input], roots: &[&'static [u8]]) -> Naive<'a> {
    let mut link = Naive {
        seen: &[],
        chosen: Vec::new(),
    };
    for (index, input) in inputs.iter().enumerate() {
        link.seen = &inputs[..=index];
        if !input.is_member && input.fits {
            link.take(index);
        }
        let wanted: Vec<_> = link
            .chosen
            .iter()
            .flat_map(|chosen| link.references(*chosen))
            .chain(roots.iter().copied())
            .collect();
        wanted.into_iter().for_each(|name| link.want(name));
    }
    link
}

#[test]
fn agrees_with_a_naive_model() {
    let agree = |(inputs, roots): (Vec<Input>, Vec<&'static [u8]>)| {
        let (ours, naive) = (
            SymbolTable::new(&inputs, &roots),
            resolve_naively(&inputs, &roots),
        );
        let chosen: Vec<usize> = ours.chosen.iter().map(|id| id.index()).collect();
        prop_assert_eq!(&chosen, &naive.chosen);
        for name in NAMES.map(str::as_bytes) {
            let definitions = naive.definitions(name);
            let with = |binding| {
                definitions
                    .iter()
                    .filter(move |(_, symbol)| symbol.binding == binding)
            };
            let largest_common = with(Binding::Common)
                .rev()
                .max_by_key(|(_, symbol)| symbol.size);
            let winner = with(Binding::Strong)
                .next()
                .or(largest_common)
                .or(definitions.first());
            prop_assert_eq!(
                ours.definition(name)
                    .map(|definition| definition.module.index()),
                winner.map(|(index, _)| *index)
            );
            prop_assert_eq!(
                ours.duplicates
                    .iter()
                    .filter(|(duplicate, _)| *duplicate == name)
                    .count(),
                with(Binding::Strong).skip(1).count()
            );
        }
        Ok(())
    };
    model::seeded(5000).run(&model::links(), agree).unwrap();
}

#[test]
fn follows_a_chain_deeper_than_the_call_stack() {
    let names: Vec<&'static [u8]> = (0..=100_000)
        .map(|number| &*format!("f{number}").into_bytes().leak())
        .collect();
    let link = |pair: &[&'static [u8]]| {
        let symbols = [(pair[0], Binding::Strong), (pair[1], Binding::Undefined)];
        Input {
            symbols: symbols
                .map(|(name, binding)| Symbol::new(name, binding, SymbolKind::Function))
                .into(),
            is_member: true,
            fits: true,
        }
    };
    let inputs: Vec<Input> = names.windows(2).rev().map(link).collect();
    assert_eq!(
        SymbolTable::new(&inputs, &names[..1]).chosen.len(),
        inputs.len()
    );
}
