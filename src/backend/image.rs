//! What the back ends' checks of an image have in common.

use super::Settings;
use crate::base::error::{Diagnostic, InputContext, Result, fail};
use crate::base::target::Target;
use crate::format::elf::{self, Elf};
use crate::format::{self, Format, Symbol, SymbolKind, openmp};
use crate::load::Module;
use crate::resolve::Program;
use foldhash::HashSet;

/// An image to check.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
    pub settings: &'a Settings,
}

impl Image<'_> {
    /// Fails unless it is whole, linked as far as was asked, and built for what `suits` the target.
    pub(super) fn check_kind(
        &self,
        format: Format,
        target: &Target,
        suits: impl Fn(&Target) -> bool,
    ) -> Result<()> {
        let (name, bytes) = (self.name, self.bytes);
        if format::identify(bytes).in_file(name)? != Some(format) {
            return fail(format_args!("{name} is not an image for {target}"));
        }
        if elf::is_elf(bytes) {
            Elf::parse_complete(bytes).in_file(name)?;
            if !elf::is_linked(bytes) && !self.settings.relocatable {
                let problem = format!("{name} is relocatable, not a finished image");
                return Diagnostic::new(problem).note("link it first").fail();
            }
        }
        match format.built_for(bytes).in_file(name)? {
            Some(other) if !suits(&other) => {
                fail(format_args!("{name} is for {other}, not for {target}"))
            }
            _ => Ok(()),
        }
    }
}

/// What an image defines, and what is wrong with it.
pub struct Findings<'a> {
    pub defined: HashSet<(&'a [u8], SymbolKind)>,
    pub problems: Vec<Diagnostic>,
}

impl<'a> Findings<'a> {
    pub(super) fn new(symbols: &[Symbol<'a>], problems: Vec<Diagnostic>) -> Self {
        let defined = symbols.iter().filter(|symbol| symbol.is_defined());
        Self {
            defined: defined.map(|symbol| (symbol.name, symbol.kind)).collect(),
            problems,
        }
    }
}

/// A kernel or variable that the image must have.
pub struct Requirement<'a> {
    pub name: &'a [u8],
    pub kind: SymbolKind,
    pub source: &'a Module,
}

impl<'a> Requirement<'a> {
    pub(super) fn kernels(source: &'a Module, names: Vec<&'a [u8]>) -> impl Iterator<Item = Self> {
        names.into_iter().map(move |name| Self {
            name,
            kind: SymbolKind::Kernel,
            source,
        })
    }

    /// Every kernel of the program.
    pub(super) fn all_kernels(program: &Program<'a>) -> Result<Vec<Self>> {
        let mut kernels = Vec::new();
        for (_, module) in program.chosen() {
            kernels.extend(Self::kernels(module, module.kernels()?));
        }
        Ok(kernels)
    }

    /// The prevailing variables that a host could look up, and of which `must_stay` says so.
    pub(super) fn variables(
        program: &Program<'a>,
        must_stay: impl Fn(&Module, &Symbol) -> bool,
    ) -> impl Iterator<Item = Self> {
        let visible = program.definitions().filter(move |(module, symbol)| {
            let is_exported = symbol.is_visible() && symbol.name != openmp::RPC_CLIENT;
            symbol.kind == SymbolKind::Variable && is_exported && must_stay(module, symbol)
        });
        visible.map(|(source, symbol)| Self {
            name: symbol.name,
            kind: symbol.kind,
            source,
        })
    }
}
