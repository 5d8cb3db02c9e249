//! Works out which nvcc objects are in a program.
//!
//! The linker takes the members that host code needs. We ask it for more: those that device code
//! needs, and those that nvcc's device link would have brought in to some effect. Each may need
//! further members of either kind, so the two take turns until neither wants more. A prediction can
//! stand in for the linker, as long as the output is then held against the result.

use super::arguments::HostLine;
use super::inputs::{Input, Inputs};
use super::reuse;
use crate::base::error::Result;
use crate::base::timeline;
use crate::format::cubin::is_driver_symbol;
use crate::format::nvcc::{NvccModule, REGISTER_PREFIX};
use crate::format::{Binding, Symbol, host};
use crate::resolve::covered::{self, Registered};
use crate::resolve::{Candidate, Inclusion, Reason, SymbolTable};
use foldhash::HashSet;
use std::collections::{BTreeMap, BTreeSet};

/// A position in [`Inputs::all`].
pub type InputId = usize;

/// How the linker is made to take a member.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Request {
    /// By a reference to it, as from nvcc's device-link object.
    Reference,
    /// By a copy on the command line, because a shared library has satisfied the reference.
    Copy,
}

pub type Requests = BTreeMap<InputId, Request>;

/// The nvcc objects that the linker takes.
pub type Taken = BTreeSet<InputId>;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Selection {
    pub requests: Requests,
    pub taken: Taken,
    /// Those of `taken` that no device-link object covers, which are ours to link.
    pub uncovered: Vec<InputId>,
}

/// Which members to take that nothing refers to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    /// Those that change what the program does.
    Effective,
    /// All, as nvcc does.
    All,
}

/// `link` says what the linker takes, given our requests.
pub fn settle(
    inputs: &mut Inputs,
    line: &HostLine,
    keep: Keep,
    mut link: impl FnMut(&mut Inputs, &Requests) -> Result<Taken>,
) -> Result<Selection> {
    let mut requests = Requests::new();
    loop {
        let taken = link(inputs, &requests)?;
        let wishes = Wishes::new(inputs, line, keep, &taken)?;
        let before = requests.clone();
        for id in wishes.wanted.iter().filter(|id| !taken.contains(id)) {
            requests.entry(*id).or_insert(Request::Reference);
        }
        for id in wishes.needed.iter().filter(|id| !taken.contains(id)) {
            let request = if before.contains_key(id) {
                Request::Copy
            } else {
                Request::Reference
            };
            requests.insert(*id, request);
        }
        if requests == before {
            // A trial link has no registration object, and so extracts device-link objects that
            // the real one will not, along with their members.
            for id in wishes.drawn_in.into_iter().filter(|id| taken.contains(id)) {
                requests.entry(id).or_insert(Request::Reference);
            }
            let is_in = |id: &InputId| !wishes.passed_over.contains(id);
            let taken: Taken = taken.into_iter().filter(is_in).collect();
            let mut uncovered = wishes.uncovered;
            uncovered.retain(|id| taken.contains(id));
            return Ok(Selection {
                requests,
                taken,
                uncovered,
            });
        }
    }
}

pub fn guess(inputs: &mut Inputs, line: &HostLine, keep: Keep) -> Result<Selection> {
    let link = |inputs: &mut Inputs, requests: &Requests| Ok(predict(inputs, line, requests));
    timeline::time("host resolution", || settle(inputs, line, keep, link))
}

/// What ld.lld would take, if it read only the files that we have found.
fn predict(inputs: &Inputs, line: &HostLine, requests: &Requests) -> Taken {
    let ids = 0..inputs.all.len();
    if !inputs.has_optional_nvcc_objects() {
        return ids.filter(|id| inputs.all[*id].is_nvcc()).collect();
    }
    let handles: Vec<Vec<u8>> = requests.keys().map(|id| inputs.all[*id].handle()).collect();
    let roots = line.roots.iter().chain(&handles).map(Vec::as_slice);
    let is_copied = |id| requests.get(&id) == Some(&Request::Copy);
    let table = resolve_host(inputs, roots.collect(), is_copied);
    ids.filter(|id| inputs.all[*id].is_nvcc() && table.reasons[*id].is_some())
        .collect()
}

struct HostSide<'a> {
    input: &'a Input,
    inclusion: Inclusion,
}

impl<'a> Candidate<'a> for HostSide<'a> {
    fn symbols(&self) -> &[Symbol<'a>] {
        self.input.host_symbols()
    }

    fn inclusion(&self) -> Inclusion {
        self.inclusion
    }

    /// Our object defines these, but for the device-link objects that we ask for.
    fn extracts(&self, reference: &Symbol) -> bool {
        !reference.name.starts_with(REGISTER_PREFIX.as_bytes())
    }
}

fn resolve_host<'a>(
    inputs: &'a Inputs,
    roots: Vec<&'a [u8]>,
    is_certain: impl Fn(InputId) -> bool,
) -> SymbolTable<'a> {
    let side = |(id, input): (InputId, &'a Input)| {
        let is_lazy = input.entry.is_optional() && !input.is_shared() && !is_certain(id);
        let inclusion = if is_lazy {
            Inclusion::IfNeeded
        } else {
            Inclusion::Always
        };
        HostSide { input, inclusion }
    };
    let sides: Vec<HostSide> = inputs.all.iter().enumerate().map(side).collect();
    SymbolTable::new(&sides, &roots)
}

pub struct DeviceSide<'a> {
    input: &'a Input,
    symbols: &'a [Symbol<'static>],
    inclusion: Inclusion,
}

impl Candidate<'static> for DeviceSide<'_> {
    fn symbols(&self) -> &[Symbol<'static>] {
        self.symbols
    }

    fn inclusion(&self) -> Inclusion {
        self.inclusion
    }

    fn fits(&self) -> bool {
        self.input.has_modules()
    }

    fn extracts(&self, reference: &Symbol) -> bool {
        !is_driver_symbol(reference.name)
    }
}

impl Registered for DeviceSide<'_> {
    fn ids(&self) -> impl Iterator<Item = &'static [u8]> {
        self.input.ids()
    }

    fn leaves_to_driver(&self, name: &[u8]) -> bool {
        is_driver_symbol(name)
    }

    fn launched_kernels(&self) -> Vec<&'static [u8]> {
        let launched =
            |module: &NvccModule<'static>| module.host.launched_kernels(self.input.entry.bytes);
        // The modules of one object share its host side.
        self.input
            .nvcc_modules()
            .next()
            .map(launched)
            .and_then(Result::ok)
            .unwrap_or_default()
    }
}

/// What device code asks of a program that holds certain objects.
#[derive(Default)]
struct Wishes {
    /// Members that the program cannot do without.
    needed: Vec<InputId>,
    /// Members that it should have, unless a shared library has them.
    wanted: Vec<InputId>,
    /// The members that those refer to.
    drawn_in: Vec<InputId>,
    /// Device-link objects that do not serve.
    passed_over: Taken,
    uncovered: Vec<InputId>,
}

impl Wishes {
    fn new(inputs: &Inputs, line: &HostLine, keep: Keep, taken: &Taken) -> Result<Self> {
        let links = reuse::Links::find(inputs, taken);
        if links.is_empty() && !inputs.has_optional_nvcc_objects() {
            return Ok(Self {
                uncovered: taken.iter().copied().collect(),
                ..Self::default()
            });
        }
        let kept = kept_members(inputs, line, keep, taken)?;
        let mut sides = Vec::new();
        for (id, input) in inputs.all.iter().enumerate() {
            let (inclusion, symbols) = if taken.contains(&id) {
                (Inclusion::Always, input.device_symbols()?)
            } else if kept.contains(&id) {
                (Inclusion::UnlessConflicting, input.device_symbols()?)
            } else {
                (
                    Inclusion::IfNeeded,
                    input.device_symbols().unwrap_or_default(),
                )
            };
            sides.push(DeviceSide {
                input,
                symbols,
                inclusion,
            });
        }
        let (table, covered) = covered::resolve(&sides, &links.usable, &[]);
        links.check(&sides, &covered)?;

        let mut wishes = Self::default();
        wishes
            .wanted
            .extend(kept.iter().filter(|id| covered.by(&sides[**id]).is_some()));
        for (id, reason) in table.reasons.iter().enumerate() {
            match reason {
                None => continue,
                Some(Reason::Needed {
                    referrer: Some(by), ..
                }) if taken.contains(&by.index()) => wishes.needed.push(id),
                Some(_) => wishes.wanted.push(id),
            }
            wishes.uncovered.push(id);
        }
        wishes.needed.extend(links.needs(&covered));
        wishes.passed_over = links.passed_over(&covered);
        wishes.drawn_in = links.members_of(&wishes.passed_over).collect();
        Ok(wishes)
    }
}

/// nvcc's device-link object brings every nvcc member into the program. These are the members for
/// which that makes a difference although nothing refers to them, and which define nothing twice.
fn kept_members(
    inputs: &Inputs,
    line: &HostLine,
    keep: Keep,
    taken: &Taken,
) -> Result<BTreeSet<InputId>> {
    let is_candidate = |id: &InputId| inputs.all[*id].has_modules() && !taken.contains(id);
    let candidates: Vec<InputId> = (0..inputs.all.len()).filter(is_candidate).collect();
    if candidates.is_empty() {
        return Ok(BTreeSet::new());
    }
    let roots = line.roots.iter().map(Vec::as_slice).collect();
    let table = resolve_host(inputs, roots, |id| taken.contains(&id));
    // A program without the CUDA runtime never had a device link.
    if taken.is_empty() && !line.shared && !inputs.all.iter().any(is_cuda_runtime) {
        return Ok(BTreeSet::new());
    }
    let (mut strong, mut weak) = (HashSet::default(), HashSet::default());
    for (id, input) in inputs.all.iter().enumerate() {
        if table.reasons[id].is_none() || input.is_shared() || is_candidate(&id) {
            continue;
        }
        for symbol in input.host_symbols().iter().chain(input.device_symbols()?) {
            match symbol.binding {
                Binding::Strong => strong.insert(symbol.name),
                Binding::Weak | Binding::WeakUndefined | Binding::Common => {
                    weak.insert(symbol.name)
                }
                Binding::Undefined => false,
            };
        }
    }
    let has_unknown_needs = taken.iter().any(|id| inputs.all[*id].is_opaque());
    let offered = offered_device_symbols(inputs, keep);

    let mut kept = BTreeSet::new();
    for id in candidates {
        let member = &inputs.all[id];
        let device_symbols = member.device_symbols().unwrap_or_default();
        let symbols = member.host_symbols().iter().chain(device_symbols);
        let definitions = symbols.filter(|symbol| symbol.binding == Binding::Strong);
        let definitions: Vec<&[u8]> = definitions.map(|symbol| symbol.name).collect();
        let has_effect = host::acts_unreferenced(member.entry.bytes, member.modules.len())
            || definitions.iter().any(|name| weak.contains(name))
            || (keep == Keep::All && can_be_linked(device_symbols, &offered));
        let may_be_needed = has_unknown_needs || member.is_opaque();
        if (has_effect || may_be_needed) && !definitions.iter().any(|name| strong.contains(name)) {
            strong.extend(definitions);
            kept.insert(id);
        }
    }
    Ok(kept)
}

fn is_cuda_runtime(input: &Input) -> bool {
    let mut symbols = input.host_symbols().iter();
    symbols.any(|symbol| symbol.is_defined() && symbol.name == b"__cudaRegisterFatBinary")
}

fn offered_device_symbols(inputs: &Inputs, keep: Keep) -> HashSet<&'static [u8]> {
    if keep != Keep::All {
        return HashSet::default();
    }
    let symbols = inputs
        .all
        .iter()
        .flat_map(|input| input.device_symbols().unwrap_or_default());
    symbols
        .filter(|symbol| symbol.is_defined())
        .map(|symbol| symbol.name)
        .collect()
}

/// A member that nothing refers to is not worth a failed link.
fn can_be_linked(symbols: &[Symbol], offered: &HashSet<&[u8]>) -> bool {
    let is_runtime = |name: &[u8]| name.starts_with(b"cuda") || name.starts_with(b"__cuda");
    let mut references = symbols
        .iter()
        .filter(|symbol| symbol.binding == Binding::Undefined);
    references.all(|symbol| {
        offered.contains(symbol.name) || is_driver_symbol(symbol.name) || is_runtime(symbol.name)
    })
}
