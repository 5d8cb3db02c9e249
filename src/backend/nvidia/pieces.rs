//! The files that nvlink is given, each of a kind that it is known to take.

use crate::backend::messages;
use crate::base::error::{InputContext, Result, fail};
use crate::base::ids::ModuleId;
use crate::base::target::Sm;
use crate::exec::job::{Contents, Parts};
use crate::format::nvcc::NvccModule;
use crate::format::{Format, Parsed, Rebinding, cubin, fatbin};
use crate::load::Module;
use crate::resolve::Program;
use foldhash::HashMap;
use std::borrow::Cow;

pub type Rebindings = HashMap<&'static [u8], Rebinding>;

/// One input of nvlink.
#[derive(Clone)]
pub struct Piece {
    /// Set once the link's pieces are in order.
    pub file_name: String,
    /// nvlink goes by this, and ignores a file whose suffix it does not know.
    pub suffix: &'static str,
    /// A cubin, unless nvlink is to compile or choose the code itself.
    pub code: Cow<'static, [u8]>,
    file: FileContents,
    /// The modules that it was made from.
    pub modules: Vec<ModuleId>,
}

#[derive(Clone)]
enum FileContents {
    Code,
    /// The code, which an input file holds and nothing else.
    Original(&'static std::path::Path),
    /// An object that carries the code. nvlink registers only what it sees as a host object.
    Carrier {
        start: Vec<u8>,
        entries: Cow<'static, [u8]>,
    },
}

impl Piece {
    fn new(suffix: &'static str, code: Cow<'static, [u8]>, modules: &[ModuleId]) -> Self {
        let (file_name, modules) = (String::new(), modules.to_vec());
        Self {
            file_name,
            suffix,
            code,
            file: FileContents::Code,
            modules,
        }
    }

    pub fn cubin(code: Vec<u8>, modules: &[ModuleId], rebindings: &Rebindings) -> Parsed<Self> {
        Ok(Self::new(
            "cubin",
            rebound(code.into(), rebindings)?,
            modules,
        ))
    }

    /// A module that needs no compiling of ours.
    pub fn forwarded(
        sm: Sm,
        id: ModuleId,
        module: &Module,
        rebindings: &Rebindings,
    ) -> Result<Self> {
        let name = module.name();
        if let (Some(nvcc), Some(build)) = (module.nvcc(), module.build()) {
            if module.format != Format::Cubin || !module.fits() {
                return Self::registered(id, nvcc, nvcc.entries.into(), Cow::default())
                    .in_file(name);
            }
            let code = rebound(module.bytes.into(), rebindings).in_file(name)?;
            let mut entry = build.entry_for(sm).in_file(name)?;
            if let Cow::Owned(code) = &code {
                entry = fatbin::with_payload(&entry, code).in_file(name)?.into();
            }
            return Self::registered(id, nvcc, entry, code).in_file(name);
        }
        let (suffix, code) = match (module.format, &module.container) {
            (Format::Cubin, _) => (
                "cubin",
                rebound(module.bytes.into(), rebindings).in_file(name)?,
            ),
            (_, None) => ("ltoir", module.bytes.into()),
            (_, Some(container)) => {
                let containers = fatbin::containers(module.entry.bytes).unwrap_or_default();
                let Some(bytes) = containers.get(container.position) else {
                    return fail(format_args!(
                        "{name}: LTO-IR links only from nvcc's objects and fat binaries"
                    ));
                };
                ("fatbin", Cow::Borrowed(*bytes))
            }
        };
        let mut piece = Self::new(suffix, code, &[id]);
        if module.entry.file.holds_exactly(&piece.code) {
            piece.file = FileContents::Original(module.entry.file.path);
        }
        Ok(piece)
    }

    /// A small object with one module: of several that `ld -r` has joined, nvlink would link only
    /// the first. `entries` are those of its fat binary.
    pub fn registered(
        id: ModuleId,
        nvcc: &NvccModule,
        entries: Cow<'static, [u8]>,
        code: Cow<'static, [u8]>,
    ) -> Parsed<Self> {
        let start = nvcc.host.carrier_start(entries.len())?;
        Ok(Self {
            file: FileContents::Carrier { start, entries },
            ..Self::new("o", code, &[id])
        })
    }

    /// The object that holds it, if it is to be registered.
    pub fn carrier(&self) -> Option<Parts<'_>> {
        match &self.file {
            FileContents::Carrier { start, entries } => Some([start, entries]),
            FileContents::Code | FileContents::Original(_) => None,
        }
    }

    pub fn contents(&self) -> Contents<'_> {
        match &self.file {
            FileContents::Code => self.code[..].into(),
            FileContents::Original(path) => Contents::Link(path.into()),
            FileContents::Carrier { start, entries } => Contents::Parts([start, entries]),
        }
    }
}

/// Names the pieces of a link, once they are in order.
pub fn name(program: &Program, pieces: &mut [Piece]) {
    for (number, piece) in pieces.iter_mut().enumerate() {
        piece.file_name = messages::file_name(program, &piece.modules, number, piece.suffix);
    }
}

pub fn rebound(
    mut code: Cow<'static, [u8]>,
    rebindings: &Rebindings,
) -> Parsed<Cow<'static, [u8]>> {
    let is_overridden = |rebinding: &Rebinding| *rebinding == Rebinding::Overridden;
    if !rebindings.values().all(is_overridden) {
        code = cubin::rebind(&code, |name| rebindings.get(name).copied())?.into();
    }
    if !rebindings.values().any(is_overridden) {
        return Ok(code);
    }
    let has_lost = |name: &[u8]| rebindings.get(name).is_some_and(is_overridden);
    match cubin::give_way(&code, has_lost)? {
        Cow::Owned(patched) => Ok(patched.into()),
        Cow::Borrowed(_) => Ok(code),
    }
}
