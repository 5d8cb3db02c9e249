//! A program to the steps that make its machine code. The plan is plain data, and knows no vendor.

mod bindings;
mod roles;
pub mod slices;

pub use bindings::Rebindings;
pub use roles::{Role, Roles};

use crate::base::digest::{Digest, Key};
use crate::base::error::Result;
use crate::base::ids::ModuleId;
use crate::exec::Slots;
use crate::format::Binding;
use crate::format::llvm_ir::Listing;
use crate::load::Module;
use crate::load::summary::Summary;
use crate::resolve::{Graph, Program, Retention};
use foldhash::{HashMap, HashSet};
use slices::{Grain, Slice, Undivided};

/// What a back end needs done with a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// Its linker takes the module as it is.
    Forward,
    /// It becomes machine code by itself, and all of it.
    Assemble,
    /// It becomes machine code by itself, as far as it can be reached.
    AssembleLive,
    Optimise,
    /// The link has no use for its code.
    Omit,
}

/// What stays for those outside the link, beyond kernels and roots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exports {
    Roots,
    /// The variables that are not hidden, if code uses them.
    UsedVariables,
    /// The variables that are not hidden, which a host finds by name.
    Variables,
    /// The functions and variables that are not hidden.
    Visible,
    /// The result will be linked again.
    Everything,
}

/// What the back end says of its tools.
pub struct Rules<'a> {
    pub treatment: &'a (dyn Fn(&Module) -> Treatment + Sync),
    pub exports: Exports,
    /// Its linker drops no function, as in a debug link.
    pub keeps_dead_code: bool,
    /// The user wants at least this many slices.
    pub least_slices: Option<usize>,
    /// It can compile a function apart from its callers, and lose nothing by that.
    pub divides_functions: bool,
    /// Its tools start so quickly, for what each instruction costs, that smaller slices pay.
    pub prefers_small_slices: bool,
}

/// The text of each module of bitcode, in command-line order.
pub type Listings<'a> = [(ModuleId, Listing<'a>)];

pub enum Step {
    Forward(ModuleId),
    Assemble(ModuleId),
    /// All the bitcode, optimised as one.
    Whole(Vec<ModuleId>, Undivided),
    Slice(Slice),
}

impl Step {
    /// The modules that it is made from.
    pub fn modules(&self) -> &[ModuleId] {
        match self {
            Self::Forward(module) | Self::Assemble(module) => std::slice::from_ref(module),
            Self::Whole(modules, _) => modules,
            Self::Slice(slice) => &slice.modules,
        }
    }
}

pub struct Plan<'a> {
    /// In the command-line order of their first modules.
    pub steps: Vec<Step>,
    /// Empty unless a step depends on what is live.
    pub graph: Graph<'a>,
    pub roles: Roles,
    pub rebindings: Rebindings,
}

impl<'a> Plan<'a> {
    /// Bitcode is divided only if there are `listings`.
    pub fn new(
        program: &Program,
        rules: &Rules,
        listings: Result<&Listings<'a>, Undivided>,
        slots: &Slots,
    ) -> Result<Self> {
        let mut steps = Vec::new();
        let mut bitcode = Vec::new();
        let mut prunes = false;
        for id in program.members.iter().copied() {
            let treatment = (rules.treatment)(program.module(id));
            prunes |= matches!(treatment, Treatment::AssembleLive | Treatment::Optimise);
            match treatment {
                Treatment::Forward => steps.push(Step::Forward(id)),
                Treatment::Assemble | Treatment::AssembleLive => steps.push(Step::Assemble(id)),
                Treatment::Optimise => bitcode.push(id),
                Treatment::Omit => {}
            }
        }
        let mut plan = Self {
            steps,
            graph: Graph::default(),
            roles: Roles::default(),
            rebindings: Rebindings::new(program, rules),
        };
        if !prunes {
            return Ok(plan);
        }
        let divided = match listings {
            Ok(listings) => plan.divide(program, rules, listings, slots)?,
            Err(reason) => Err(reason),
        };
        if let Err(reason) = divided {
            plan.survey(program, rules, &[], slots)?;
            if !bitcode.is_empty() {
                plan.steps.push(Step::Whole(bitcode, reason));
            }
        }
        plan.steps.sort_by_key(|step| step.modules()[0]);
        Ok(plan)
    }

    /// Makes the graph and the roles. Of bitcode without a listing, only the symbols are known.
    fn survey(
        &mut self,
        program: &Program,
        rules: &Rules,
        listings: &Listings<'a>,
        slots: &Slots,
    ) -> Result<()> {
        // No host can look up shared memory, so each slice may have its own.
        let mut shared: HashSet<&[u8]> = HashSet::default();
        for (id, _) in listings {
            shared.extend(&program.module(*id).description()?.shared);
        }
        let listings: HashMap<ModuleId, &Listing> =
            listings.iter().map(|(id, text)| (*id, text)).collect();
        let summarise = |id, module: &Module| match listings.get(&id) {
            Some(listing) => Ok(Summary::of_listing(listing)),
            None => Summary::read(module, rules.keeps_dead_code),
        };
        let everything = rules.exports == Exports::Everything || program.has_opaque_code();
        let graph = |mut roots: Vec<&[u8]>| {
            roots.retain(|name| !shared.contains(name));
            let roots = &roots;
            program.graph(Retention { roots, everything }, slots, summarise)
        };
        let mut roots = roles::needed_outside(program, rules.exports)?;
        if rules.exports == Exports::UsedVariables {
            let visible = graph(roles::needed_outside(program, Exports::Visible)?)?;
            roots.extend(roles::used_variables(program, &visible));
        }
        self.graph = graph(roots)?;
        self.roles = Roles::new(program, &self.graph, everything);
        Ok(())
    }

    fn divide(
        &mut self,
        program: &Program,
        rules: &Rules,
        listings: &Listings<'a>,
        slots: &Slots,
    ) -> Result<Result<(), Undivided>> {
        if let Err(reason) = slices::check_listings(program, listings) {
            return Ok(Err(reason));
        }
        self.survey(program, rules, listings, slots)?;
        if let Err(reason) = slices::check_graph(&self.graph, &program.late_roots) {
            return Ok(Err(reason));
        }
        let grain = Grain {
            at_least: rules.least_slices,
            has_debug_information: listings
                .iter()
                .any(|(_, text)| text.has_debug_information()),
            divides_functions: rules.divides_functions,
            prefers_small_slices: rules.prefers_small_slices,
        };
        let null = self.roles.names(program, &[Role::Null]);
        self.steps.extend(
            slices::divide(&self.graph, grain, &null)
                .into_iter()
                .map(Step::Slice),
        );
        Ok(Ok(()))
    }

    pub fn slices(&self) -> impl Iterator<Item = &Slice> {
        self.steps.iter().filter_map(|step| match step {
            Step::Slice(slice) => Some(slice),
            _ => None,
        })
    }

    /// The step of a variable that only stays if the user or other code names it, if neither does.
    /// `code` is what the steps have become, each after its place among them.
    pub fn dispensable_step<'c>(
        &self,
        program: &Program,
        code: impl IntoIterator<Item = (usize, &'c [u8])>,
    ) -> Option<usize> {
        let variable = slices::dispensable_variable(&self.graph)?;
        let name = self.graph.nodes[variable].global.name;
        let is_home = |step: &Step| matches!(step, Step::Slice(slice) if slice.roots == [variable]);
        let home = self.steps.iter().position(is_home)?;
        let mut others = code.into_iter().filter(|(step, _)| *step != home);
        let is_named = others.any(|(_, code)| memchr::memmem::find(code, name).is_some());
        (!is_named && !program.roots.contains(&name)).then_some(home)
    }

    /// The names among `imports` of generated code that the symbol table has not heard of, or that
    /// were taken for dead. Resolution has to run again with them as roots.
    pub fn late_symbols<'n>(
        &self,
        program: &Program,
        imports: impl IntoIterator<Item = &'n [u8]>,
    ) -> Vec<Vec<u8>> {
        let mut imports = imports.into_iter().peekable();
        if imports.peek().is_none() {
            return Vec::new();
        }
        let foreseen = self.roles.names(program, &[Role::Import, Role::Discard]);
        let is_late = |name: &&[u8]| {
            let was_dropped = program.definer(name).is_some_and(Module::is_bitcode);
            !program.roots.contains(name) && (was_dropped || !foreseen.contains(name))
        };
        let mut late: Vec<Vec<u8>> = imports.filter(is_late).map(Vec::from).collect();
        late.sort_unstable();
        late.dedup();
        late
    }
}

/// A name for what some modules compile to. It is unique in the link, and survives edits.
pub fn stable_id(program: &Program, modules: &[ModuleId]) -> String {
    let names = modules.iter().flat_map(|id| {
        let symbols = program.module(*id).symbols.iter();
        let prevailing = symbols.filter(|symbol| program.symbols.prevails(*id, symbol.name));
        prevailing.map(|symbol| (symbol.binding != Binding::Strong, symbol.name))
    });
    let digest = match names.min() {
        Some((_, name)) => Digest::of(name),
        None => {
            let key = Key::new("id").with(program.module(modules[0]).fingerprint());
            key.with(program.position(modules[0])).digest()
        }
    };
    digest.abbreviated()
}
