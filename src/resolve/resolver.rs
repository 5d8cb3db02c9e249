//! Chooses archive members and definitions by ld.lld's rules, whatever the format.

use crate::format::{Binding, Symbol};
use foldhash::{HashMap, HashMapExt, HashSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inclusion {
    Always,
    /// Only to define a symbol that is strongly referenced.
    IfNeeded,
    /// As `IfNeeded`, and afterwards anyway unless it would define something twice.
    UnlessConflicting,
}

/// What the resolver needs to know of an input. Inputs are numbered in command-line order.
pub trait Candidate<'a> {
    fn symbols(&self) -> &[Symbol<'a>];
    fn inclusion(&self) -> Inclusion;

    /// One that does not fit the target is never chosen. This is asked as late as possible.
    fn fits(&self) -> bool {
        true
    }

    /// Whether one of its strong references may bring in a member.
    fn extracts(&self, _reference: &Symbol) -> bool {
        true
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason<'a> {
    Unconditional,
    /// `referrer` is `None` for a root, such as `-u`.
    Needed {
        symbol: &'a [u8],
        referrer: Option<usize>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Definition {
    pub input: usize,
    pub binding: Binding,
    size: u64,
}

impl Definition {
    /// Strong beats common beats weak. Of two commons the larger wins; otherwise the first stays.
    fn beats(self, earlier: Self) -> bool {
        let rank = |definition: Self| match definition.binding {
            Binding::Strong => (2, 0),
            Binding::Common => (1, definition.size),
            _ => (0, 0),
        };
        rank(self) > rank(earlier)
    }
}

#[derive(Clone, Copy, Default)]
struct State {
    definition: Option<Definition>,
    /// The first strong reference; its referrer is `None` for a root.
    wanted_by: Option<Option<usize>>,
    /// The first and last of its offers.
    offers: Option<(usize, usize)>,
}

/// A member that could define a symbol, and the next one that could.
struct Offer {
    input: usize,
    next: Option<usize>,
}

pub struct Resolution<'a> {
    /// The inputs in the link, in the order in which they came in.
    pub chosen: Vec<usize>,
    /// For each input, why it is in the link.
    pub reasons: Vec<Option<Reason<'a>>>,
    /// Each later strong definition of a symbol, with its input.
    pub duplicates: Vec<(&'a [u8], usize)>,
    states: HashMap<&'a [u8], State>,
    offers: Vec<Offer>,
}

impl<'a> Resolution<'a> {
    pub fn new<C: Candidate<'a>>(inputs: &[C], roots: &[&'a [u8]]) -> Self {
        let mut resolution = Self {
            chosen: Vec::new(),
            reasons: vec![None; inputs.len()],
            duplicates: Vec::new(),
            states: HashMap::with_capacity(2 * inputs.len()),
            offers: Vec::new(),
        };
        for root in roots {
            resolution.states.entry(root).or_default().wanted_by = Some(None);
        }
        let reserved = reserved_names(inputs);
        for (index, input) in inputs.iter().enumerate() {
            match input.inclusion() {
                Inclusion::Always if input.fits() => {
                    resolution.include(inputs, index, Reason::Unconditional)
                }
                Inclusion::Always => {}
                Inclusion::IfNeeded => resolution.offer(inputs, index, |_| true),
                Inclusion::UnlessConflicting => {
                    resolution.offer(inputs, index, |name| !reserved.contains(name))
                }
            }
        }
        for (index, input) in inputs.iter().enumerate() {
            let is_pending = input.inclusion() == Inclusion::UnlessConflicting
                && resolution.reasons[index].is_none();
            if is_pending && resolution.conflict(input).is_none() && input.fits() {
                resolution.include(inputs, index, Reason::Unconditional);
            }
        }
        resolution
    }

    pub fn definition(&self, name: &[u8]) -> Option<Definition> {
        self.states.get(name)?.definition
    }

    /// Whether `input`'s definition of `name` is the one that the link uses.
    pub fn prevails(&self, input: usize, name: &[u8]) -> bool {
        self.definition(name)
            .is_some_and(|definition| definition.input == input)
    }

    /// Whether a member outside the link could define `name`.
    pub fn is_offered(&self, name: &[u8]) -> bool {
        self.states
            .get(name)
            .is_some_and(|state| state.offers.is_some())
    }

    /// A symbol that both `input` and the link define strongly.
    pub fn conflict(&self, input: &impl Candidate<'a>) -> Option<&'a [u8]> {
        let is_strong = |name| {
            self.definition(name)
                .is_some_and(|definition| definition.binding == Binding::Strong)
        };
        input
            .symbols()
            .iter()
            .find(|symbol| symbol.binding == Binding::Strong && is_strong(symbol.name))
            .map(|symbol| symbol.name)
    }

    /// Meets a member: takes it if an earlier reference waits for it, or else notes what it has.
    fn offer<C: Candidate<'a>>(
        &mut self,
        inputs: &[C],
        index: usize,
        may_supply: impl Fn(&[u8]) -> bool,
    ) {
        for symbol in inputs[index]
            .symbols()
            .iter()
            .filter(|symbol| symbol.is_defined() && may_supply(symbol.name))
        {
            let state = self.states.entry(symbol.name).or_default();
            if state.definition.is_some() {
                continue;
            } else if let Some(referrer) = state.wanted_by.filter(|_| inputs[index].fits()) {
                return self.include(
                    inputs,
                    index,
                    Reason::Needed {
                        symbol: symbol.name,
                        referrer,
                    },
                );
            }
            let new = self.offers.len();
            self.offers.push(Offer {
                input: index,
                next: None,
            });
            if let Some((_, last)) = state.offers {
                self.offers[last].next = Some(new);
            }
            state.offers = Some((state.offers.map_or(new, |(first, _)| first), new));
        }
    }

    /// Adds an input, and depth first the members that it needs. Chains can outgrow the call stack.
    fn include<C: Candidate<'a>>(&mut self, inputs: &[C], index: usize, reason: Reason<'a>) {
        self.define(&inputs[index], index, reason);
        let mut pending = vec![(index, inputs[index].symbols().iter())];
        while let Some((referrer, symbols)) = pending.last_mut() {
            let referrer = *referrer;
            let Some(symbol) = symbols.find(|symbol| {
                symbol.binding == Binding::Undefined && inputs[referrer].extracts(symbol)
            }) else {
                pending.pop();
                continue;
            };
            let state = self.states.entry(symbol.name).or_default();
            if state.definition.is_some() || state.wanted_by.is_some() {
                continue;
            }
            state.wanted_by = Some(Some(referrer));
            let offers = std::iter::successors(
                state.offers.map(|(first, _)| &self.offers[first]),
                |offer| Some(&self.offers[offer.next?]),
            );
            if let Some(provider) = offers
                .map(|offer| offer.input)
                .find(|provider| inputs[*provider].fits())
            {
                self.define(
                    &inputs[provider],
                    provider,
                    Reason::Needed {
                        symbol: symbol.name,
                        referrer: Some(referrer),
                    },
                );
                pending.push((provider, inputs[provider].symbols().iter()));
            }
        }
    }

    fn define(&mut self, input: &impl Candidate<'a>, index: usize, reason: Reason<'a>) {
        self.chosen.push(index);
        self.reasons[index] = Some(reason);
        for symbol in input.symbols().iter().filter(|symbol| symbol.is_defined()) {
            let new = Definition {
                input: index,
                binding: symbol.binding,
                size: symbol.size,
            };
            let slot = &mut self.states.entry(symbol.name).or_default().definition;
            match *slot {
                Some(old) if old.binding == Binding::Strong && new.binding == Binding::Strong => {
                    self.duplicates.push((symbol.name, index))
                }
                Some(old) if !new.beats(old) => {}
                _ => *slot = Some(new),
            }
        }
    }
}

/// nvcc moves libraries in front of objects, so its members must not supply what a later object will.
fn reserved_names<'a, C: Candidate<'a>>(inputs: &[C]) -> HashSet<&'a [u8]> {
    if inputs
        .iter()
        .all(|input| input.inclusion() != Inclusion::UnlessConflicting)
    {
        return HashSet::default();
    }
    let certain = inputs
        .iter()
        .filter(|input| input.inclusion() == Inclusion::Always && input.fits());
    certain
        .flat_map(Candidate::symbols)
        .filter(|symbol| symbol.binding == Binding::Strong)
        .map(|symbol| symbol.name)
        .collect()
}
