//! NVIDIA: bitcode and PTX become cubins, and nvlink links those.

pub mod assemble;
pub mod check;
pub mod device;
mod driver_calls;
pub mod fatbinary;
mod layout;
mod nvlink;
mod pieces;
pub mod ptx;
pub mod ptxas;
pub mod registration;

pub use pieces::Piece;

use super::{Backend, Image, Outcome, Product};
use crate::backend::diagnose;
use crate::backend::llvm::Lto;
use crate::backend::nvidia::assemble::Context;
use crate::base::digest::Key;
use crate::base::error::{Diagnostic, InputContext, Result, fail};
use crate::base::target::Sm;
use crate::base::timeline;
use crate::exec::tools::cuda::Toolkit;
use crate::format::cubin::Cubin;
use crate::format::nvcc::NamePattern;
use crate::format::{Format, host};
use crate::load::Module;
use crate::plan::{Plan, Step};
use crate::resolve::Selection;
use pieces::Made;
use std::path::PathBuf;

pub struct Nvidia {
    sm: Sm,
    /// `None` when the link ends after LTO, which needs no CUDA.
    toolkit: Option<Toolkit>,
    lto: Option<Lto>,
    launcher: Option<PathBuf>,
}

impl Nvidia {
    pub fn new(selection: &Selection, sm: Sm, toolkit: Option<&Toolkit>) -> Result<Self> {
        let options = selection.options;
        super::reject_unknown_options(selection)?;
        let toolkit = match toolkit {
            _ if options.lto.emit.is_some() => None,
            Some(toolkit) => Some(toolkit.clone()),
            None => Some(Toolkit::find(options)?),
        };
        let has_bitcode = selection.chosen().any(|(_, object)| object.is_bitcode());
        let find_launcher = |name: &PathBuf| {
            crate::exec::tools::on_path(name).ok_or_else(|| {
                Diagnostic::new(format_args!("--launcher: cannot find {}", name.display()))
            })
        };
        let launcher = options
            .tools
            .launcher
            .as_ref()
            .map(find_launcher)
            .transpose()?;
        Ok(Self {
            sm,
            toolkit,
            lto: has_bitcode.then(|| Lto::find(selection, sm)).transpose()?,
            launcher,
        })
    }

    fn lto(&self) -> Result<&Lto> {
        self.lto.as_ref().map_or_else(
            || fail("there is no bitcode to write out: compile with -flto"),
            Ok,
        )
    }

    /// `--lto-emit-llvm`, `--lto-emit-asm` and rustc want the one unit's result.
    fn emit(&self, context: Context, plan: &Plan) -> Result<Outcome> {
        let (selection, lto) = (context.selection, self.lto()?);
        if let Some((_, object)) = selection
            .chosen()
            .find(|(_, object)| !object.is_bitcode() && selection.options.lto.exports_only_roots)
        {
            return fail(format_args!(
                "{} is {}, but rustc's PTX output can be made only from bitcode",
                object.name(),
                object.format.name()
            ));
        }
        let Some(Step::Optimise(unit)) = plan
            .steps
            .iter()
            .find(|step| matches!(step, Step::Optimise(_)))
        else {
            return fail("no bitcode");
        };
        let optimised = lto.optimise(
            context,
            plan,
            unit,
            &pieces::subject(selection, &unit.objects()),
        )?;
        if selection.options.lto.emit == Some(crate::link::options::Emit::Assembly) {
            let program = crate::format::ptx::Graph::parse(&[&optimised.parts[0]])
                .in_file("LLVM's output")?;
            let late = pieces::late_references(selection, unit, &[program]);
            if !late.is_empty() {
                return Ok(Outcome::Needs(late));
            }
        }
        let messages = pieces::name_modules(selection, unit, &optimised.messages);
        Ok(Outcome::Linked(Product {
            image: Image::Owned(optimised.parts.concat()),
            messages,
            ..Product::default()
        }))
    }
}

impl Backend for Nvidia {
    fn identify(&self, selection: &Selection, key: Key) -> Key {
        let compiles = selection
            .chosen()
            .any(|(_, object)| object.format != Format::Cubin);
        let tools = self.toolkit.as_ref().map(|toolkit| {
            (
                toolkit.nvlink.identity(),
                toolkit
                    .ptxas()
                    .ok()
                    .filter(|_| compiles)
                    .map(|ptxas| ptxas.identity()),
            )
        });
        let mut key = key
            .with(tools)
            .with(self.lto.as_ref().map(|lto| lto.tool().identity()))
            .with(nvlink::arguments(selection, self.sm));
        key = key.with(nvlink::device_runtime(selection).map(|runtime| runtime.bytes));
        key = key.with(
            self.toolkit
                .as_ref()
                .and_then(|toolkit| nvlink::libnvvm(selection, toolkit))
                .map(|library| crate::exec::tools::identity(&library)),
        );
        // What the host names decides what nvlink and LTO keep.
        for (entry, _) in selection.other.iter().filter(|_| self.lto.is_some()) {
            key = key.with(host::device_references(entry.bytes).ok());
        }
        for object in selection.member_objects() {
            let whole = pieces::gives_all_builds(selection, object);
            key = key.with(
                object
                    .nvcc()
                    .map(|nvcc| (&nvcc.host, whole.then_some(nvcc.entries))),
            );
        }
        key
    }

    fn is_quick(&self, selection: &Selection) -> bool {
        // nvlink's time grows faster than the number of symbols, but no faster than the cache's with their size.
        const MOST_DEFINITIONS: usize = 2000;
        let symbols = selection.chosen().flat_map(|(_, object)| &object.symbols);
        selection
            .chosen()
            .all(|(_, object)| object.format == Format::Cubin)
            && symbols.filter(|symbol| symbol.is_defined()).count() <= MOST_DEFINITIONS
    }

    fn describe(&self, context: Context) -> Result<Vec<String>> {
        let selection = context.selection;
        let (mut lines, mut inputs) = (Vec::new(), Vec::new());
        let plan = Plan::new(selection, &context.session.slots)?;
        for step in &plan.steps {
            let objects = step.objects();
            let (object, subject) = (
                &selection.objects[objects[0]],
                pieces::subject(selection, &objects),
            );
            if let Step::Optimise(unit) = step {
                let (settings, names) = (
                    self.lto()?.settings(selection, &plan, unit)?,
                    objects.iter().map(|index| selection.objects[*index].name()),
                );
                let llvm = self.lto()?.tool().path.display();
                lines.push(format!(
                    "{llvm} -O{} -mcpu={} -mattr={}  # {}",
                    settings.level,
                    settings.cpu,
                    settings.features,
                    crate::base::error::list(names)
                ));
            }
            if let Some(toolkit) = self
                .toolkit
                .as_ref()
                .filter(|_| object.format == Format::Ptx || object.is_bitcode())
            {
                lines.push(
                    self.ptxas(toolkit, selection, object)
                        .invocation(&subject)?
                        .to_string(),
                );
            }
            inputs.push(subject);
        }
        lines.extend(self.toolkit.as_ref().map(|toolkit| {
            nvlink::invocation(selection, toolkit, self.sm)
                .args(inputs)
                .about("")
                .to_string()
        }));
        Ok(lines)
    }

    fn link(&self, context: Context) -> Result<Outcome> {
        let plan = timeline::time("plan", || {
            Plan::new(context.selection, &context.session.slots)
        })?;
        let Some(toolkit) = &self.toolkit else {
            return self.emit(context, &plan);
        };
        let mut made = Made::default();
        let (light, heavy): (Vec<&Step>, Vec<&Step>) = plan
            .steps
            .iter()
            .partition(|step| !pieces::runs_tools(context.selection, step));
        let weight = |step: &&Step| {
            step.objects()
                .iter()
                .map(|index| context.selection.objects[*index].bytes.len())
                .sum()
        };
        let make = |step: &&Step| self.make(context, &plan, toolkit, step);
        for part in context
            .session
            .slots
            .each(&heavy, weight, make)?
            .into_iter()
            .map(Ok)
            .chain(light.iter().map(make))
        {
            made.append(part?);
        }
        if !made.late_references.is_empty() {
            return Ok(Outcome::Needs(made.late_references));
        }
        made.pieces.sort_by_key(|piece| piece.objects[0]);
        let mut product = nvlink::link(context, toolkit, self.sm, &made.pieces)?;
        driver_calls::check(context.selection, &product.image)?;
        product.messages.insert_str(0, &made.messages);
        Ok(Outcome::Linked(product))
    }

    fn expected_kernels(&self, selection: &Selection) -> Result<Vec<&'static [u8]>> {
        let (mut kernels, mut hosts) = (Vec::new(), foldhash::HashSet::default());
        for (_, object) in selection.chosen() {
            kernels.extend(match object.registration() {
                None => object.kernels()?,
                Some(_) if selection.options.nvcc.suppress_arch_warning => continue,
                // The modules that `ld -r` has joined share their host code.
                Some(_) if !hosts.insert(object.entry.bytes.as_ptr()) => continue,
                // nvlink removes the kernels of nvcc objects that no host code launches.
                Some(_) => object.launched_kernels()?,
            });
        }
        let wanted = &selection.options.nvcc.kernels_used;
        let is_wanted = |kernel: &[u8], pattern: &Vec<u8>| {
            NamePattern(&[b"*", &pattern[..], b"*"].concat()).matches(kernel)
        };
        kernels.retain(|kernel| {
            wanted.is_empty() || wanted.iter().any(|pattern| is_wanted(kernel, pattern))
        });
        Ok(kernels)
    }

    /// nvlink gives the image the oldest virtual architecture of its inputs, and libraries such as
    /// CUB then choose their tuning by that.
    fn advice(&self, selection: &Selection) -> Vec<Diagnostic> {
        let virtual_sm =
            |object: &Module| Some(Cubin::parse(object.bytes).ok()?.provenance()?.virtual_sm);
        let cubins = selection.chosen().filter(|(_, object)| {
            object.format == Format::Cubin && object.registration().is_some()
        });
        let cubins: Vec<(u16, &Module)> = cubins
            .filter_map(|(_, object)| Some((virtual_sm(object)?, object)))
            .collect();
        let newest = cubins.iter().map(|(sm, _)| *sm).max().unwrap_or(0);
        let older = cubins.iter().filter(|(sm, _)| *sm < newest);
        let Some(oldest) = older.clone().map(|(sm, _)| *sm).min() else {
            return Vec::new();
        };
        let warning = Diagnostic::new(format_args!(
            "the image's virtual architecture drops from compute_{newest} to compute_{oldest}"
        ));
        vec![warning.some_notes(
            diagnose::PLACES_SHOWN,
            older.map(|(sm, object)| format!("{} was compiled for compute_{sm}", object.name())),
        )]
    }
}
