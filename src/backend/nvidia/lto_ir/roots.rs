//! The kernels and variables that nvlink would keep for the host.

use super::names::is_registered;
use crate::backend::{Context, Settings};
use crate::format::SymbolKind;
use crate::format::nvcc::{HostSide, NamePattern};
use crate::load::summary::Global;

pub struct Roots<'a> {
    /// What host code names, unless it may name anything.
    named: Option<Named>,
    /// The user's own list of the kernels to keep, by parts of their names.
    kernels_used: &'a [Vec<u8>],
}

struct Named {
    kernels: Vec<NamePattern<'static>>,
    variables: Vec<NamePattern<'static>>,
}

impl<'a> Roots<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self {
            named: named_by_host(context),
            kernels_used: &context.settings.nvcc.kernels_used,
        }
    }

    pub fn contains(&self, global: &Global) -> bool {
        let name = global.name;
        let matches = |patterns: &[NamePattern]| patterns.iter().any(|it| it.matches(name));
        let is_part = |part: &Vec<u8>| memchr::memmem::find(name, part).is_some();
        match global.kind {
            _ if !global.is_defined || global.traits.is_shared_memory => false,
            SymbolKind::Function => false,
            SymbolKind::Kernel if !self.kernels_used.is_empty() => {
                self.kernels_used.iter().any(is_part)
            }
            SymbolKind::Kernel => self.named.as_ref().is_none_or(|it| matches(&it.kernels)),
            SymbolKind::Variable => match &self.named {
                Some(named) => matches(&named.variables),
                None => is_registered(name, global.is_local),
            },
        }
    }
}

fn named_by_host(context: Context) -> Option<Named> {
    let program = context.program;
    let is_partial = program.chosen().any(|(_, module)| !module.is_opaque());
    if is_partial || program.host.has_unlisted_launches || ignores_host(context.settings) {
        return None;
    }
    let objects = program.member_modules().filter_map(|module| module.nvcc());
    let hosts: Vec<&HostSide> = objects.map(|nvcc| &nvcc.host).collect();
    if !hosts.iter().all(|host| host.lists_references()) {
        return None;
    }
    let mut named = Named {
        kernels: hosts.iter().flat_map(|host| host.kernels()).collect(),
        variables: hosts.iter().flat_map(|host| host.variables()).collect(),
    };
    for patterns in [&mut named.kernels, &mut named.variables] {
        patterns.sort_unstable_by_key(|pattern| pattern.0);
        patterns.dedup_by_key(|pattern| pattern.0);
    }
    (!named.kernels.is_empty()).then_some(named)
}

fn ignores_host(settings: &Settings) -> bool {
    let mut words = settings.forwarded.nvlink.iter();
    words.any(|word| word == "--ignore-host-info")
}
