//! Chooses archive members and definitions by ld.lld's rules, whatever the format.

use crate::base::ids::ModuleId;
use crate::format::{Binding, Symbol, SymbolKind};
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

    /// A link takes at most one input of each identity.
    fn identity(&self) -> Option<&'a [u8]> {
        None
    }

    /// Between two weak functions that both have this count, the lower wins instead of the first.
    fn registers(&self, _function: &[u8]) -> Option<u32> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason<'a> {
    Unconditional,
    /// `referrer` is `None` for a root, such as `-u`.
    Needed {
        symbol: &'a [u8],
        referrer: Option<ModuleId>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Definition {
    pub module: ModuleId,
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
    wanted_by: Option<Option<ModuleId>>,
    /// The first and last of its offers.
    offers: Option<(usize, usize)>,
}

/// A member that could define a symbol, and the next one that could.
struct Offer {
    input: ModuleId,
    next: Option<usize>,
}

pub struct SymbolTable<'a> {
    /// The inputs in the link, in the order in which they came in.
    pub chosen: Vec<ModuleId>,
    /// For each input, why it is in the link.
    pub reasons: Vec<Option<Reason<'a>>>,
    /// Each later strong definition of a symbol, with its input.
    pub duplicates: Vec<(&'a [u8], ModuleId)>,
    states: HashMap<&'a [u8], State>,
    offers: Vec<Offer>,
    identities: HashMap<&'a [u8], ModuleId>,
}

impl<'a> SymbolTable<'a> {
    pub fn new<C: Candidate<'a>>(inputs: &[C], roots: &[&'a [u8]]) -> Self {
        let mut table = Self {
            chosen: Vec::new(),
            reasons: vec![None; inputs.len()],
            duplicates: Vec::new(),
            states: HashMap::with_capacity(2 * inputs.len()),
            offers: Vec::new(),
            identities: HashMap::new(),
        };
        for root in roots {
            table.states.entry(root).or_default().wanted_by = Some(None);
        }
        let reserved = reserved_names(inputs);
        for (index, input) in ModuleId::each(inputs) {
            match input.inclusion() {
                Inclusion::Always if input.fits() && !table.has_twin(input) => {
                    table.include(inputs, index, Reason::Unconditional)
                }
                Inclusion::Always => {}
                Inclusion::IfNeeded => table.offer(inputs, index, |_| true),
                Inclusion::UnlessConflicting => {
                    table.offer(inputs, index, |name| !reserved.contains(name))
                }
            }
        }
        for (index, input) in ModuleId::each(inputs) {
            let is_pending =
                input.inclusion() == Inclusion::UnlessConflicting && table.reasons[index].is_none();
            if is_pending
                && !table.has_twin(input)
                && table.conflict(input).is_none()
                && input.fits()
            {
                table.include(inputs, index, Reason::Unconditional);
            }
        }
        table
    }

    pub fn definition(&self, name: &[u8]) -> Option<Definition> {
        self.states.get(name)?.definition
    }

    /// Whether `input`'s definition of `name` is the one that the link uses.
    pub fn prevails(&self, input: ModuleId, name: &[u8]) -> bool {
        self.definition(name)
            .is_some_and(|definition| definition.module == input)
    }

    pub fn with_identity(&self, identity: &[u8]) -> Option<ModuleId> {
        self.identities.get(identity).copied()
    }

    fn has_twin(&self, input: &impl Candidate<'a>) -> bool {
        input
            .identity()
            .is_some_and(|identity| self.identities.contains_key(identity))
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
        index: ModuleId,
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
    fn include<C: Candidate<'a>>(&mut self, inputs: &[C], index: ModuleId, reason: Reason<'a>) {
        self.define(inputs, index, reason);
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
                    inputs,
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

    fn define<C: Candidate<'a>>(&mut self, inputs: &[C], index: ModuleId, reason: Reason<'a>) {
        let input = &inputs[index];
        self.chosen.push(index);
        self.reasons[index] = Some(reason);
        if let Some(identity) = input.identity() {
            self.identities.insert(identity, index);
        }
        for symbol in input.symbols().iter().filter(|symbol| symbol.is_defined()) {
            let new = Definition {
                module: index,
                binding: symbol.binding,
                size: symbol.size,
            };
            let slot = &mut self.states.entry(symbol.name).or_default().definition;
            let Some(old) = *slot else {
                *slot = Some(new);
                continue;
            };
            let both_are = |binding| old.binding == binding && new.binding == binding;
            if both_are(Binding::Strong) {
                self.duplicates.push((symbol.name, index));
            } else if new.beats(old)
                || (both_are(Binding::Weak) && is_leaner(symbol, input, &inputs[old.module]))
            {
                *slot = Some(new);
            }
        }
    }
}

fn is_leaner<'a, C: Candidate<'a>>(symbol: &Symbol, new: &C, old: &C) -> bool {
    if symbol.kind == SymbolKind::Variable {
        return false;
    }
    let counts = new.registers(symbol.name).zip(old.registers(symbol.name));
    counts.is_some_and(|(new, old)| new < old)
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
