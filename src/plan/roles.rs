//! What LTO makes of each symbol of each module.

use super::Exports;
use crate::base::error::Result;
use crate::base::ids::ModuleId;
use crate::format::{Binding, Symbol, SymbolKind};
use crate::resolve::{Graph, Program};
use foldhash::{HashMap, HashSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Role {
    /// Defined here, and needed outside the bitcode.
    Export,
    /// Defined here for other modules of bitcode.
    Share,
    /// Defined here for this module alone, so its body is read only if something reaches it.
    Private,
    /// Defined here, but another definition prevails.
    Discard,
    Import,
    /// A weak reference that nothing defines.
    Null,
}

/// All that decides the role of one module's symbol.
#[derive(Clone, Copy, Debug)]
struct Facts {
    binding: Binding,
    winner: Winner,
    /// The host, a root or other code needs it under its name.
    is_needed_outside: bool,
    /// Other bitcode mentions it, or LLVM may add calls of it.
    is_shared: bool,
    /// Something refers to it strongly, or may do so unseen.
    is_required: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Winner {
    Nobody,
    ThisModule,
    Another(Binding),
}

impl Facts {
    fn role(self) -> Role {
        match (self.binding, self.winner) {
            (Binding::WeakUndefined, Winner::Nobody) if !self.is_required => Role::Null,
            (Binding::Undefined | Binding::WeakUndefined, _) | (_, Winner::Nobody) => Role::Import,
            // Bitcode does not state a common's size, so the linkers merge them to the largest.
            (Binding::Common, Winner::ThisModule | Winner::Another(Binding::Common)) => {
                Role::Export
            }
            (_, Winner::Another(_)) => Role::Discard,
            (_, Winner::ThisModule) => self.role_of_winner(),
        }
    }

    fn role_of_winner(self) -> Role {
        if self.is_needed_outside {
            Role::Export
        } else if self.is_shared {
            Role::Share
        } else {
            Role::Private
        }
    }
}

/// Whether a definition stays for those outside the link, although nothing in it asks.
fn is_exported(symbol: &Symbol, exports: Exports) -> bool {
    match exports {
        Exports::Roots | Exports::UsedVariables => false,
        Exports::Variables => symbol.is_visible() && symbol.kind == SymbolKind::Variable,
        Exports::Visible | Exports::Everything => symbol.is_visible(),
    }
}

/// The roots, and what bitcode defines for the host: kernels, exports, and the variables it names.
pub fn needed_outside(program: &Program, exports: Exports) -> Result<Vec<&'static [u8]>> {
    let is_named_by_host = |symbol: &Symbol| {
        let mut patterns = program.host.names.iter();
        symbol.kind == SymbolKind::Variable && patterns.any(|host| host.matches(symbol.name))
    };
    let mut names = program.roots.clone();
    for (_, module) in program.bitcode() {
        names.extend(module.kernels()?);
    }
    for (_, symbol) in program
        .definitions()
        .filter(|(module, _)| module.is_bitcode())
    {
        if is_exported(symbol, exports) || is_named_by_host(symbol) {
            names.push(symbol.name);
        }
    }
    Ok(names)
}

/// The variables that are not hidden, and that something live refers to.
pub fn used_variables(program: &Program, graph: &Graph) -> Vec<&'static [u8]> {
    let live = graph.nodes.iter().filter(|node| node.is_live);
    let used: HashSet<_> = live
        .flat_map(|node| &node.edges)
        .map(|(id, _)| *id)
        .collect();
    let is_used = |name: &&[u8]| graph.definition(name).is_some_and(|id| used.contains(&id));
    let symbols = program.definitions().map(|(_, symbol)| symbol);
    let variables = symbols.filter(|symbol| is_exported(symbol, Exports::Variables));
    variables
        .map(|symbol| symbol.name)
        .filter(is_used)
        .collect()
}

#[derive(Default)]
struct Mentions {
    modules: usize,
    is_strong_reference: bool,
}

/// For each module of bitcode, the role of each of its symbols, in their order.
#[derive(Default)]
pub struct Roles(pub Vec<(ModuleId, Vec<Role>)>);

impl Roles {
    /// With `has_unseen_references`, code that we cannot read may yet refer to anything.
    pub fn new(program: &Program, graph: &Graph, has_unseen_references: bool) -> Self {
        let mut mentions: HashMap<&[u8], Mentions> = HashMap::default();
        for symbol in program.bitcode().flat_map(|(_, module)| &module.symbols) {
            let mentions = mentions.entry(symbol.name).or_default();
            mentions.modules += 1;
            mentions.is_strong_reference |= symbol.binding == Binding::Undefined;
        }
        let mut roles = Vec::new();
        for (id, module) in program.bitcode() {
            let role = |symbol: &Symbol| {
                let mentions = &mentions[symbol.name];
                let facts = Facts {
                    binding: symbol.binding,
                    winner: match program.symbols.definition(symbol.name) {
                        None => Winner::Nobody,
                        Some(winner) if winner.module == id => Winner::ThisModule,
                        Some(winner) => Winner::Another(winner.binding),
                    },
                    is_needed_outside: graph.is_wanted(symbol.name),
                    is_shared: mentions.modules > 1
                        || crate::format::openmp::is_runtime(symbol.name),
                    is_required: mentions.is_strong_reference || has_unseen_references,
                };
                facts.role()
            };
            roles.push((id, module.symbols.iter().map(role).collect()));
        }
        Self(roles)
    }

    /// The names that have one of some roles, in any module.
    pub fn names(&self, program: &Program, wanted: &[Role]) -> HashSet<&'static [u8]> {
        let all = self
            .0
            .iter()
            .flat_map(|(id, roles)| program.module(*id).symbols.iter().zip(roles));
        all.filter(|(_, role)| wanted.contains(role))
            .map(|(symbol, _)| symbol.name)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn facts(binding: Binding, winner: Winner) -> Facts {
        Facts {
            binding,
            winner,
            is_needed_outside: false,
            is_shared: false,
            is_required: false,
        }
    }

    #[test]
    fn only_the_winner_is_kept() {
        let loser = facts(Binding::Weak, Winner::Another(Binding::Weak));
        assert_eq!(
            Facts {
                is_needed_outside: true,
                ..loser
            }
            .role(),
            Role::Discard
        );
        let winner = facts(Binding::Weak, Winner::ThisModule);
        assert_eq!(winner.role(), Role::Private);
        assert_eq!(
            Facts {
                is_shared: true,
                ..winner
            }
            .role(),
            Role::Share
        );
        assert_eq!(
            Facts {
                is_needed_outside: true,
                ..winner
            }
            .role(),
            Role::Export
        );
    }

    #[test]
    fn a_weak_reference_is_null_only_if_nothing_insists() {
        let weak = facts(Binding::WeakUndefined, Winner::Nobody);
        assert_eq!(weak.role(), Role::Null);
        assert_eq!(
            Facts {
                is_required: true,
                ..weak
            }
            .role(),
            Role::Import
        );
        assert_eq!(
            Facts {
                winner: Winner::Another(Binding::Weak),
                ..weak
            }
            .role(),
            Role::Import
        );
    }

    #[test]
    fn commons_merge_unless_a_definition_beats_them() {
        assert_eq!(
            facts(Binding::Common, Winner::Another(Binding::Common)).role(),
            Role::Export
        );
        assert_eq!(
            facts(Binding::Common, Winner::Another(Binding::Strong)).role(),
            Role::Discard
        );
    }

    #[test]
    fn a_program_shows_its_variables_but_not_inline_vtables() {
        let variable = Symbol::new(b"v", Binding::Weak, SymbolKind::Variable);
        let function = Symbol::new(b"f", Binding::Strong, SymbolKind::Function);
        assert!(is_exported(&variable, Exports::Variables));
        assert!(!is_exported(
            &Symbol {
                copyable: true,
                ..variable
            },
            Exports::Variables
        ));
        assert!(!is_exported(
            &Symbol {
                hidden: true,
                ..variable
            },
            Exports::Variables
        ));
        assert!(!is_exported(&function, Exports::Variables));
        assert!(is_exported(&function, Exports::Visible));
        assert!(!is_exported(&variable, Exports::Roots));
    }
}
