//! Carries out the plan's steps. Each gives files that nvlink is known to take.

use super::Nvidia;
use super::fatbinary::{self, Purpose};
use crate::backend::diagnose::{self, Origin};
use crate::backend::nvidia::assemble::{self, Compiled, Context, Source};
use crate::backend::nvidia::ptxas::Ptxas;
use crate::base::error::{InputContext, Result, fail};
use crate::exec::tools::cuda::Toolkit;
use crate::format::nvcc::HostSide;
use crate::format::ptx::Graph;
use crate::format::{Format, cubin, fatbin};
use crate::load::{File, Module};
use crate::plan::{Plan, Role, Step, Unit, stable_id};
use crate::resolve::{Candidate, Selection};
use foldhash::HashSet;
use std::borrow::Cow;

/// One input of nvlink.
pub struct Piece {
    /// nvlink goes by the suffix, and ignores a file whose suffix it does not know.
    pub file_name: String,
    pub bytes: Cow<'static, [u8]>,
    /// A file with these very bytes, which saves copying them.
    pub original: Option<&'static File>,
    /// Set for an nvcc object. `bytes` are then the entries of its fat binary.
    pub host: Option<HostSide<'static>>,
    /// The cubin among those entries, if it is the only one.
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

/// Whether the choice among an nvcc object's builds is left to nvlink.
pub fn gives_all_builds(selection: &Selection, object: &Module) -> bool {
    let options = selection.options;
    // Under -dlto, nvlink compiles PTX along with the LTO-IR.
    let is_ours = object.format == Format::Cubin
        || (object.format == Format::Ptx && !options.nvcc.device_lto);
    !is_ours || !object.fits() || options.targets.is_virtual
}

/// How messages call what some objects compile to.
pub fn subject(selection: &Selection, objects: &[usize]) -> String {
    match objects.len() {
        1 => selection.objects[objects[0]].name().to_string(),
        count => format!(
            "{} and {} more",
            selection.objects[objects[0]].name(),
            count - 1
        ),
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
        .fold(messages.to_owned(), |text, (number, module)| {
            text.replace(&diagnose::module_name(number), &name(module))
        })
}

/// The symbols that code generation made a unit need, and that the link could supply but was not told to.
pub fn late_references(selection: &Selection, unit: &Unit, programs: &[Graph]) -> Vec<Vec<u8>> {
    let roles = unit.modules.iter().flat_map(|module| {
        selection.objects[module.object]
            .symbols
            .iter()
            .zip(&module.roles)
    });
    let imports = roles.filter(|(_, role)| matches!(role, Role::Import | Role::Discard));
    let foreseen: HashSet<&[u8]> = imports.map(|(symbol, _)| symbol.name).collect();
    let is_late = |name: &&[u8]| match selection.resolution.definition(name) {
        _ if selection.roots.contains(name) => false,
        // If the unit itself defines it, optimisation has dropped it as unused.
        Some(definition) => {
            !foreseen.contains(name)
                || unit
                    .modules
                    .iter()
                    .any(|module| module.object == definition.input)
        }
        None => selection.resolution.is_offered(name),
    };
    let items = || {
        programs
            .iter()
            .flat_map(|program| &program.entities)
            .map(|entity| &entity.item)
    };
    let mut settled: HashSet<&[u8]> = items()
        .filter(|item| item.defined)
        .map(|item| item.name)
        .collect();
    items()
        .map(|item| item.name)
        .filter(|name| settled.insert(name))
        .filter(is_late)
        .map(<[u8]>::to_vec)
        .collect()
}

impl Nvidia {
    pub(super) fn ptxas<'a>(
        &'a self,
        toolkit: &'a Toolkit,
        selection: &Selection,
        object: &Module,
    ) -> Ptxas<'a> {
        let level = selection.options.lto.level.filter(|_| object.is_bitcode());
        let recorded = object.build().map_or(&b""[..], |build| build.ptxas_options);
        Ptxas::new(
            toolkit,
            self.launcher.as_ref(),
            self.sm,
            selection.options,
            level,
            recorded,
        )
    }

    pub(super) fn make(
        &self,
        context: Context,
        plan: &Plan,
        toolkit: &Toolkit,
        step: &Step,
    ) -> Result<Made> {
        let (selection, objects) = (context.selection, step.objects());
        let (first, name) = (&selection.objects[objects[0]], subject(selection, &objects));
        let mut maker = Maker {
            nvidia: self,
            context,
            plan,
            toolkit,
            objects,
            first,
            name,
            made: Made::default(),
        };
        match step {
            Step::Forward(_) => maker.forward()?,
            Step::Register(_) => maker.register()?,
            Step::Assemble(_) => maker.assemble()?,
            Step::Optimise(unit) => maker.optimise(unit)?,
        }
        Ok(maker.made)
    }
}

/// One step under way.
struct Maker<'a> {
    nvidia: &'a Nvidia,
    context: Context<'a>,
    plan: &'a Plan,
    toolkit: &'a Toolkit,
    objects: Vec<usize>,
    first: &'a Module,
    name: String,
    made: Made,
}

impl Maker<'_> {
    fn file_name(&self, suffix: &str) -> String {
        let origin = if self.objects.len() > 1 {
            Origin::Unit
        } else {
            Origin::Input
        };
        diagnose::piece_name(
            origin,
            self.context.selection.position(self.objects[0]),
            self.made.pieces.len(),
            suffix,
        )
    }

    fn add(
        &mut self,
        suffix: &str,
        bytes: Cow<'static, [u8]>,
        embedded: Option<Cow<'static, [u8]>>,
    ) {
        let original = self
            .first
            .entry
            .file
            .filter(|file| file.stamp.is_some() && std::ptr::eq(file.bytes, &*bytes));
        self.made.pieces.push(Piece {
            file_name: self.file_name(suffix),
            bytes,
            original,
            host: self.first.nvcc().map(|nvcc| nvcc.host.clone()),
            embedded,
            objects: self.objects.clone(),
        });
    }

    /// Notes what ptxas said, and returns the cubins.
    fn receive(&mut self, compiled: Compiled) -> Vec<Vec<u8>> {
        self.made.messages += &compiled
            .messages
            .replace(diagnose::SUBJECT, &self.file_name("ptx"));
        compiled.cubins
    }

    fn ptxas(&self) -> Ptxas<'_> {
        self.nvidia
            .ptxas(self.toolkit, self.context.selection, self.first)
    }

    fn rebound(&self, code: Cow<'static, [u8]>) -> Result<Cow<'static, [u8]>> {
        let changes: Vec<_> = self
            .objects
            .iter()
            .filter_map(|index| self.plan.rebindings.get(index))
            .collect();
        let binding_of = |name: &[u8]| {
            changes
                .iter()
                .find_map(|changes| changes.get(name).copied())
        };
        if changes.is_empty() {
            Ok(code)
        } else {
            cubin::rebind(&code, binding_of)
                .map(Cow::Owned)
                .in_file(&self.name)
        }
    }

    fn forward(&mut self) -> Result<()> {
        let object = self.first;
        match (object.format, &object.container) {
            (Format::Cubin, _) => self.add("cubin", self.rebound(object.bytes.into())?, None),
            (_, None) => self.add("ltoir", object.bytes.into(), None),
            (_, Some(container)) => match fatbin::containers(object.entry.bytes)
                .unwrap_or_default()
                .get(container.position)
            {
                Some(bytes) => self.add("fatbin", Cow::Borrowed(bytes), None),
                None => {
                    return fail(format_args!(
                        "{}: LTO-IR links only from nvcc's objects and fat binaries",
                        self.name
                    ));
                }
            },
        }
        Ok(())
    }

    fn optimise(&mut self, unit: &Unit) -> Result<()> {
        let selection = self.context.selection;
        let optimised = self
            .nvidia
            .lto()?
            .optimise(self.context, self.plan, unit, &self.name)?;
        let (jobs, modules) = (&self.context.session.slots, optimised.modules());
        let parse = |parts: &Vec<_>| {
            Graph::parse(parts).in_file(format_args!("LLVM's output for {}", self.name))
        };
        let size = |parts: &Vec<&[u8]>| parts.iter().map(|part| part.len()).sum();
        let programs = jobs.compute(&modules, modules.iter().map(size).sum(), parse);
        let programs = programs.into_iter().collect::<Result<Vec<_>>>()?;
        self.made.messages = name_modules(selection, unit, &optimised.messages);
        self.made.late_references = late_references(selection, unit, &programs);
        if !self.made.late_references.is_empty() {
            return Ok(());
        }
        let parsed: Vec<_> = modules.iter().zip(&programs).collect();
        let compiled = jobs.each(
            &parsed,
            |(parts, _)| size(parts),
            |(parts, program)| self.compile(parts, program),
        )?;
        compiled
            .into_iter()
            .try_for_each(|compiled| self.add_cubins(compiled))
    }

    fn assemble(&mut self) -> Result<()> {
        let parts = [self.first.bytes];
        self.add_cubins(self.compile(&parts, &Graph::parse(&parts).in_file(&self.name)?)?)
    }

    fn compile(&self, parts: &[&[u8]], program: &Graph) -> Result<Compiled> {
        let selection = self.context.selection;
        // One fixed id for the first module lets the programs of a test suite share shards.
        let leader = self
            .plan
            .steps
            .iter()
            .find(|step| runs_tools(selection, step));
        let has_fixed_id = leader.is_some_and(|step| step.objects() == self.objects)
            && !selection.options.relocatable;
        let id = if has_fixed_id {
            "0".to_owned()
        } else {
            stable_id(selection, &self.objects)
        };
        let (text, is_from_lto) = (
            (parts.len() == 1).then(|| parts[0]),
            self.first.is_bitcode(),
        );
        let source = Source {
            program,
            text,
            objects: &self.objects,
            name: &self.name,
            id: &id,
            is_from_lto,
        };
        assemble::assemble(self.context, self.plan, &self.ptxas(), &source)
    }

    fn add_cubins(&mut self, compiled: Compiled) -> Result<()> {
        for code in self.receive(compiled) {
            self.add("cubin", self.rebound(code.into())?, None);
        }
        Ok(())
    }

    /// nvlink gets a small object with one module: of several that `ld -r` has joined, it would link
    /// only the first.
    fn register(&mut self) -> Result<()> {
        let object = self.first;
        let (Some(nvcc), Some(build)) = (object.nvcc(), object.build()) else {
            return Ok(());
        };
        let code = match object.format {
            _ if gives_all_builds(self.context.selection, object) => None,
            Format::Ptx => {
                let compiled = assemble::assemble_whole(
                    self.context,
                    &self.ptxas(),
                    object.bytes,
                    &self.name,
                )?;
                self.receive(compiled).pop().map(Cow::Owned)
            }
            _ => Some(Cow::Borrowed(object.bytes)),
        };
        let code = code.map(|code| self.rebound(code)).transpose()?;
        let entries = match &code {
            None => nvcc.entries.into(),
            Some(Cow::Borrowed(_)) => build.entry.into(),
            Some(Cow::Owned(code)) => {
                let cubins = [(self.nvidia.sm, &code[..])];
                let packed = fatbinary::pack(
                    self.context.session,
                    self.toolkit,
                    &cubins,
                    Purpose::Relocatable,
                )?;
                fatbin::entries(&packed)
                    .in_file(object.name())?
                    .to_vec()
                    .into()
            }
        };
        self.add("o", entries, code);
        Ok(())
    }
}
