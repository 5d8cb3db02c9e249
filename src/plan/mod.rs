//! Turns a selection into the steps of an NVIDIA link. The plan is plain data.

mod liveness;
mod units;

pub use units::{Role, Unit, UnitModule};

use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::target::Vendor;
use crate::exec::Slots;
use crate::format::cubin::{self, Rebinding};
use crate::format::{Binding, Format, SymbolKind};
use crate::resolve::Selection;
use foldhash::{HashMap, HashMapExt, HashSet};
use liveness::Liveness;

/// The work of a link is divided for about this many cores. The machine must not decide it, or the
/// image would depend on the machine.
const CORES_PLANNED_FOR: usize = 16;

pub enum Step {
    /// An object that nvlink takes as it is.
    Forward(usize),
    Assemble(usize),
    Optimise(Unit),
    /// An nvcc object, which nvlink has to see as a host object in order to register it.
    Register(usize),
}

impl Step {
    /// The objects that it is about.
    pub fn objects(&self) -> Vec<usize> {
        match self {
            Self::Forward(object) | Self::Assemble(object) | Self::Register(object) => {
                vec![*object]
            }
            Self::Optimise(unit) => unit.objects(),
        }
    }
}

pub struct Plan {
    /// In the command-line order of their first objects.
    pub steps: Vec<Step>,
    /// The global names that a kernel, a variable or a root can reach.
    pub live: HashSet<&'static [u8]>,
    /// The bytes of all the bitcode, and of all the PTX.
    totals: (usize, usize),
    /// For each object, the definitions that need another binding for nvlink to choose as we did.
    pub rebindings: HashMap<usize, HashMap<&'static [u8], Rebinding>>,
}

impl Plan {
    pub fn new(selection: &Selection, jobs: &Slots) -> Result<Self> {
        let mut steps = Vec::new();
        let mut has_bitcode = false;
        for index in selection.members.iter().copied() {
            match selection.objects[index].format {
                _ if selection.objects[index].registration().is_some() => {
                    steps.push(Step::Register(index))
                }
                _ if selection.options.targets.is_virtual => {}
                Format::Bitcode(_) => has_bitcode = true,
                Format::Ptx => steps.push(Step::Assemble(index)),
                _ => steps.push(Step::Forward(index)),
            }
        }
        let compiles = has_bitcode || steps.iter().any(|step| matches!(step, Step::Assemble(_)));
        let liveness = if compiles {
            Liveness::new(selection, jobs)?
        } else {
            Liveness::default()
        };
        if has_bitcode {
            steps.extend(
                units::form(selection, &liveness)?
                    .into_iter()
                    .map(Step::Optimise),
            );
            steps.sort_by_cached_key(|step| step.objects().first().copied());
        }
        let total = |format| {
            selection
                .chosen()
                .filter(|(_, object)| object.format == format)
                .map(|(_, object)| object.bytes.len())
                .sum()
        };
        let totals = (total(Format::Bitcode(Vendor::Nvidia)), total(Format::Ptx));
        Ok(Self {
            steps,
            live: liveness.live,
            totals,
            rebindings: rebindings(selection),
        })
    }

    /// Into how many parts it pays to divide the compiling of some objects: their share of the cores.
    /// A power of two stays the same under most edits.
    pub fn parts_for(&self, selection: &Selection, objects: &[usize]) -> usize {
        let total = if selection.objects[objects[0]].is_bitcode() {
            self.totals.0
        } else {
            self.totals.1
        };
        let size: usize = objects
            .iter()
            .map(|index| selection.objects[*index].bytes.len())
            .sum();
        (CORES_PLANNED_FOR * size)
            .div_ceil(total.max(1))
            .next_power_of_two()
    }
}

/// nvlink rejects duplicates outright, and of weak functions takes the one with the fewest registers.
fn rebindings(selection: &Selection) -> HashMap<usize, HashMap<&'static [u8], Rebinding>> {
    let mut rebindings: HashMap<usize, HashMap<_, _>> = HashMap::new();
    for (name, loser) in selection
        .resolution
        .duplicates
        .iter()
        .filter(|(_, loser)| !selection.objects[*loser].is_bitcode())
    {
        // Calls from the loser's own file count on the registers that its function leaves alone.
        let is_function = selection.objects[*loser]
            .symbol(name)
            .is_some_and(|symbol| symbol.kind == SymbolKind::Function);
        rebindings.entry(*loser).or_default().insert(
            *name,
            if is_function {
                Rebinding::Local
            } else {
                Rebinding::Weak
            },
        );
    }
    // C++ promises that the copies of an inline function are alike, and nvcc's links stay nvlink's.
    let may_differ = |name: &[u8]| !name.starts_with(b"_Z") && !selection.options.relocatable;
    for (index, object) in selection
        .chosen()
        .filter(|(_, object)| object.registration().is_none() && !object.is_bitcode())
    {
        for symbol in object
            .symbols
            .iter()
            .filter(|symbol| symbol.binding == Binding::Weak && symbol.kind == SymbolKind::Function)
        {
            let winner = may_differ(symbol.name)
                .then(|| selection.resolution.definition(symbol.name))
                .flatten();
            if let Some(winner) =
                winner.filter(|winner| winner.input != index && winner.binding == Binding::Weak)
            {
                rebindings
                    .entry(winner.input)
                    .or_default()
                    .insert(symbol.name, Rebinding::Strong);
            }
        }
    }
    rebindings
}

/// A name for what some objects compile to. It is unique in the link, and survives edits.
pub fn stable_id(selection: &Selection, objects: &[usize]) -> String {
    let names = objects.iter().flat_map(|index| {
        let symbols = selection.objects[*index].symbols.iter();
        symbols
            .filter(|symbol| selection.resolution.prevails(*index, symbol.name))
            .map(|symbol| (symbol.binding != Binding::Strong, symbol.name))
    });
    let digest = match names.min() {
        Some((_, name)) => Digest::of(name),
        None => crate::base::digest::Key::new("id")
            .with(selection.objects[objects[0]].digest())
            .with(selection.position(objects[0]))
            .digest(),
    };
    format!("{:012x}", digest.number() >> 16)
}

/// Whether the link has its own function in place of one of the driver's.
pub fn overrides_driver(selection: &Selection, name: &[u8]) -> bool {
    cubin::is_driver_symbol(name) && selection.resolution.definition(name).is_some()
}
