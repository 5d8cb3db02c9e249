//! A module's functions and variables, with what each refers to.

use super::lexer::{Kind, Lexer, Role, roles};
use super::{Header, Item, ItemKind, Linkage, Listing};
use crate::format::{Parsed, malformed};
use foldhash::HashMap;
use std::collections::BTreeSet;

pub struct Entity<'a> {
    pub item: Item<'a>,
    /// A declaration of it that the module has apart from the definition.
    pub declaration: Option<Item<'a>>,
    pub uses: Vec<usize>,
    /// Those of `uses` that it calls directly.
    pub calls: Vec<usize>,
    pub address_taken: bool,
    pub calls_indirectly: bool,
    /// It declares shared, global or constant memory in its body.
    pub owns_storage: bool,
}

pub struct Graph<'a> {
    pub header: Header<'a>,
    pub entities: Vec<Entity<'a>>,
    pub index: HashMap<&'a [u8], usize>,
    /// `.file`, `.pragma` and the strings that line information names: every part needs these.
    pub common: Vec<Item<'a>>,
    /// It has debug information or unknown directives, which may refer to anything in it.
    pub indivisible: bool,
}

impl<'a> Graph<'a> {
    /// `parts` are one module, or pieces of one whose code was generated apart.
    pub fn parse(parts: &[&'a [u8]]) -> Parsed<Self> {
        let mut modules = parts.iter().map(|part| Listing::parse(part));
        let Some(mut module) = modules.next().transpose()? else {
            return malformed("no PTX");
        };
        for part in modules {
            module.items.extend(
                part?
                    .items
                    .into_iter()
                    .filter(|item| item.symbol_kind().is_some()),
            );
        }
        let entity = |item| Entity {
            item,
            declaration: None,
            uses: Vec::new(),
            calls: Vec::new(),
            address_taken: false,
            calls_indirectly: false,
            owns_storage: false,
        };
        let entities: Vec<Entity> = module.entities().into_iter().map(entity).collect();
        let index = entities
            .iter()
            .enumerate()
            .map(|(position, entity)| (entity.item.name, position))
            .collect();
        let mut program = Self {
            header: module.header,
            entities,
            index,
            common: Vec::new(),
            indivisible: false,
        };
        for item in module.items {
            match item.kind {
                ItemKind::Section
                    if Lexer::new(item.body())
                        .filter(|token| token.kind != Kind::Comment)
                        .nth(2)
                        .is_none() => {}
                ItemKind::Section if item.name != b".debug_str" => program.indivisible = true,
                ItemKind::Section | ItemKind::Setting => program.common.push(item),
                ItemKind::Unknown => program.indivisible = true,
                _ if !item.defined => {
                    program.entities[program.index[item.name]].declaration = Some(item)
                }
                _ => {}
            }
        }
        (0..program.entities.len()).for_each(|entity| program.scan(entity));
        Ok(program)
    }

    fn scan(&mut self, entity: usize) {
        let (mut calls, mut taken) = (BTreeSet::new(), BTreeSet::new());
        let (mut calls_indirectly, mut owns_storage, mut previous) = (false, false, Kind::Comment);
        for (token, role) in roles(self.entities[entity].item.body()) {
            if role != Role::Other {
                let used = self.index.get(token.text).copied();
                if role == Role::Callee {
                    calls.extend(used)
                } else {
                    taken.extend(used)
                }
                calls_indirectly |= role == Role::Callee && used.is_none();
            } else if matches!(token.text, b".shared" | b".global" | b".const") {
                owns_storage |= !matches!(previous, Kind::Name | Kind::Directive);
            }
            previous = token.kind;
        }
        taken
            .iter()
            .for_each(|used| self.entities[*used].address_taken = true);
        let entity = &mut self.entities[entity];
        (entity.uses, entity.calls) = (
            calls.union(&taken).copied().collect(),
            calls.into_iter().collect(),
        );
        (entity.calls_indirectly, entity.owns_storage) = (calls_indirectly, owns_storage);
    }
}

impl Entity<'_> {
    pub fn is_local(&self) -> bool {
        self.item.linkage == Linkage::Local
    }

    pub fn is_function(&self) -> bool {
        matches!(self.item.kind, ItemKind::Function | ItemKind::Alias)
    }

    /// Whether it is a kernel whose directives allow it fewer registers than a thread can have.
    pub fn limits_registers(&self) -> bool {
        /// This many threads of 255 registers fit in a block.
        const HARMLESS_THREADS: u64 = 256;
        let (mut threads, mut counting) = (1_u64, false);
        for token in
            Lexer::new(self.item.declarator()).filter(|_| self.item.kind == ItemKind::Kernel)
        {
            match (token.kind, token.text) {
                (Kind::Directive, b".maxnreg" | b".minnctapersm" | b".maxnctapersm") => {
                    return true;
                }
                (Kind::Directive, name) => counting = matches!(name, b".maxntid" | b".reqntid"),
                (Kind::Number, digits) if counting => {
                    threads = threads.saturating_mul(
                        String::from_utf8_lossy(digits).parse().unwrap_or(u64::MAX),
                    );
                }
                _ => {}
            }
        }
        threads > HARMLESS_THREADS
    }
}
