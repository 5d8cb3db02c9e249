//! Carries out the plan's steps. Each gives files that nvlink is known to take.

use super::{Nvidia, fatbinary};
use crate::compile::{self, Compiled, Context, Ptxas, Source};
use crate::diagnose::{self, Origin};
use crate::error::{InputContext, Result, fail};
use crate::format::ptx::Program;
use crate::format::{Format, cubin, fatbin, host};
use crate::input::{File, Object};
use crate::plan::{Plan, Role, Step, Unit, stable_id};
use crate::resolve::{Candidate, Selection};
use crate::tools::cuda::Toolkit;
use foldhash::HashSet;
use std::borrow::Cow;

/// One input of nvlink.
pub struct Piece {
    /// nvlink goes by the suffix, and ignores a file whose suffix it does not know.
    pub file_name: String,
    pub bytes: Cow<'static, [u8]>,
    /// A file with these very bytes, which saves copying them.
    pub original: Option<&'static File>,
    /// The cubin inside, if `bytes` are a host object.
    pub embedded: Option<Cow<'static, [u8]>>,
    /// The objects that it was made from.
    pub objects: Vec<usize>,
}

impl Piece {
    pub fn cubin(&self) -> &[u8] {
        self.embedded.as_ref().unwrap_or(&self.bytes)
    }
}

#[derive(Default)]
pub struct Made {
    pub pieces: Vec<Piece>,
    pub messages: String,
    pub late_references: Vec<Vec<u8>>,
}

impl Made {
    pub fn append(&mut self, other: Self) {
        self.pieces.extend(other.pieces);
        self.messages += &other.messages;
        self.late_references.extend(other.late_references);
    }
}

pub fn runs_tools(selection: &Selection, step: &Step) -> bool {
    match step {
        Step::Forward(_) => false,
        Step::Register(index) => selection.objects[*index].format == Format::Ptx,
        Step::Assemble(_) | Step::Optimise(_) => true,
    }
}

/// How messages call what some objects compile to.
pub fn subject(selection: &Selection, objects: &[usize]) -> String {
    match objects.len() {
        1 => selection.objects[objects[0]].name().to_string(),
        count => format!("{} and {} more", selection.objects[objects[0]].name(), count - 1),
    }
}

/// Gives a unit's modules, in LLVM's messages, the names that they have in the link.
pub fn name_modules(selection: &Selection, unit: &Unit, messages: &str) -> String {
    let name = |module: &crate::plan::UnitModule| {
        diagnose::piece_name(Origin::Input, selection.position(module.object), 0, "bc")
    };
    unit.modules
        .iter()
        .enumerate()
        .fold(messages.to_owned(), |text, (number, module)| text.replace(&diagnose::module_name(number), &name(module)))
}

/// The symbols that code generation made a unit need, and that the link could supply but was not told to.
pub fn late_references(selection: &Selection, unit: &Unit, program: &Program) -> Vec<Vec<u8>> {
    let roles =
        unit.modules.iter().flat_map(|module| selection.objects[module.object].symbols.iter().zip(&module.roles));
    let foreseen: HashSet<&[u8]> =
        roles.filter(|(_, role)| matches!(role, Role::Import | Role::Discard)).map(|(symbol, _)| symbol.name).collect();
    let is_late = |name: &&[u8]| match selection.definer(name) {
        _ if selection.roots.contains(name) => false,
        Some(definer) => {
            !foreseen.contains(name)
                || (definer.is_bitcode()
                    && unit.objects().iter().any(|index| selection.resolution.prevails(*index, name)))
        }
        None => selection.resolution.is_offered(name),
    };
    program
        .entities
        .iter()
        .filter(|entity| !entity.item.defined)
        .map(|entity| entity.item.name)
        .filter(is_late)
        .map(<[u8]>::to_vec)
        .collect()
}

impl Nvidia {
    pub(super) fn ptxas<'a>(&'a self, toolkit: &'a Toolkit, selection: &Selection, object: &Object) -> Ptxas<'a> {
        let level = selection.options.lto.level.filter(|_| object.is_bitcode());
        let recorded = object.build().map_or(&b""[..], |build| build.ptxas_options);
        Ptxas::new(toolkit, self.launcher.as_ref(), self.sm, selection.options, level, recorded)
    }

    pub(super) fn make(&self, context: Context, plan: &Plan, toolkit: &Toolkit, step: &Step) -> Result<Made> {
        let (selection, objects) = (context.selection, step.objects());
        let (first, name) = (&selection.objects[objects[0]], subject(selection, &objects));
        let origin = if objects.len() > 1 { Origin::Unit } else { Origin::Input };
        let file_name = |shard, suffix| diagnose::piece_name(origin, selection.position(objects[0]), shard, suffix);
        let piece = |file_name, bytes: Cow<'static, [u8]>| {
            let original = first.entry.file.filter(|file| file.stamp.is_some() && std::ptr::eq(file.bytes, &*bytes));
            Piece { file_name, bytes, original, embedded: None, objects: objects.clone() }
        };
        let rebind = |code: Cow<'static, [u8]>| {
            let changes: Vec<_> = objects.iter().filter_map(|index| plan.rebindings.get(index)).collect();
            let binding_of = |name: &[u8]| changes.iter().find_map(|changes| changes.get(name).copied());
            if changes.is_empty() { Ok(code) } else { cubin::rebind(&code, binding_of).map(Cow::Owned).in_file(&name) }
        };
        let assemble = |parts: &[&[u8]], program: &Program| {
            let is_from_lto = first.is_bitcode();
            // A short id for the first module lets the programs of a test suite share shards.
            let is_first = plan
                .steps
                .iter()
                .find(|step| runs_tools(selection, step))
                .is_some_and(|other| std::ptr::eq(other, step));
            let id = if is_first && !selection.options.relocatable {
                "0".to_owned()
            } else {
                stable_id(selection, &objects)
            };
            let source = Source {
                program,
                text: (parts.len() == 1).then(|| parts[0]),
                objects: &objects,
                name: &name,
                id: &id,
                is_from_lto,
            };
            compile::assemble(context, plan, &self.ptxas(toolkit, selection, first), &source)
        };
        let mut made = Made::default();
        let compiled = match step {
            Step::Forward(_) => {
                made.pieces.push(match (first.format, &first.container) {
                    (Format::Cubin, _) => piece(file_name(0, "cubin"), rebind(first.bytes.into())?),
                    (_, None) => piece(file_name(0, "ltoir"), first.bytes.into()),
                    (_, Some(container)) => match fatbin::containers(first.entry.bytes)
                        .ok()
                        .and_then(|all| all.get(container.position).copied())
                    {
                        Some(bytes) => piece(file_name(0, "fatbin"), bytes.into()),
                        None => {
                            return fail(format_args!(
                                "{name}: LTO-IR can be linked only from nvcc's objects and fat binaries"
                            ));
                        }
                    },
                });
                return Ok(made);
            }
            Step::Register(_) => {
                let has_code =
                    first.fits() && first.format != Format::NvidiaLto && !selection.options.targets.is_virtual;
                let code = match first.format {
                    // Under -dlto, nvlink compiles PTX along with the LTO-IR.
                    Format::Ptx if has_code && !selection.options.nvcc.device_lto => {
                        let mut compiled = compile::assemble_whole(
                            context,
                            &self.ptxas(toolkit, selection, first),
                            first.bytes,
                            &name,
                        )?;
                        made.messages = compiled.messages.replace(diagnose::SUBJECT, &file_name(0, "ptx"));
                        compiled.cubins.pop().map(Cow::Owned)
                    }
                    Format::Cubin if has_code => Some(Cow::Borrowed(first.bytes)),
                    _ => None,
                };
                let embedded = code.map(rebind).transpose()?;
                let bytes = self.host_object(context, toolkit, first, embedded.as_ref())?;
                made.pieces.push(Piece { embedded, ..piece(file_name(0, "o"), bytes) });
                return Ok(made);
            }
            Step::Assemble(_) => assemble(&[first.bytes], &Program::parse(&[first.bytes]).in_file(&name)?)?,
            Step::Optimise(unit) => {
                let optimised = self.lto()?.optimise(context, plan, unit, &name)?;
                let parts: Vec<&[u8]> = optimised.parts.iter().map(Vec::as_slice).collect();
                let program = Program::parse(&parts).in_file(format_args!("LLVM's output for {name}"))?;
                made.messages = name_modules(selection, unit, &optimised.messages);
                made.late_references = late_references(selection, unit, &program);
                if made.late_references.is_empty() { assemble(&parts, &program)? } else { Compiled::default() }
            }
        };
        made.messages += &compiled.messages.replace(diagnose::SUBJECT, &file_name(0, "ptx"));
        for (shard, code) in compiled.cubins.into_iter().enumerate() {
            made.pieces.push(piece(file_name(shard, "cubin"), rebind(code.into())?));
        }
        Ok(made)
    }

    /// An nvcc object as it is, or else a new one: with code that we made, or because nvlink would
    /// link only the first of the modules that `ld -r` has put in one file.
    fn host_object(
        &self,
        context: Context,
        toolkit: &Toolkit,
        object: &Object,
        code: Option<&Cow<[u8]>>,
    ) -> Result<Cow<'static, [u8]>> {
        let (original, id) = (object.entry.bytes, object.registration().unwrap_or_default());
        let container: Cow<[u8]> = match code {
            Some(Cow::Owned(code)) => {
                fatbinary::pack(context.session, toolkit, &[(self.sm, code)], fatbinary::Purpose::Relocatable)?.into()
            }
            _ if host::embedded_modules(original).in_file(object.name())?.len() == 1 => return Ok(original.into()),
            _ => host::container(original, id).in_file(object.name())?.into(),
        };
        host::carrier(original, id, &container).map(Cow::Owned).in_file(object.name())
    }
}
