//! nvcc's device LTO, in slices. For each, nvlink runs libnvvm and writes PTX, and ptxas compiles
//! that as part of a whole program. A last nvlink joins the cubins.
//!
//! Whatever is in doubt or goes wrong here, the caller has nvlink do the whole, and judge it.

mod bank;
mod data;
mod division;
mod names;
mod options;
mod pointers;
mod roots;
mod shards;
mod survey;

use super::assemble::{self, Assembler, Source};
use super::linker::CORES_PLANNED_FOR;
use super::nvlink::{Compiled, Nvlink};
use super::pieces::{self, Piece};
use super::ptxas::{self, Assembled, Ptxas};
use crate::backend::{Context, Product, explain, messages};
use crate::base::digest::Digest;
use crate::base::error::InputContext;
use crate::base::ids::ModuleId;
use crate::base::target::Sm;
use crate::base::timeline;
use crate::exec::Job;
use crate::exec::tools::Tool;
use crate::format::ptx;
use crate::load::lto_ir;
use crate::plan::slices::Undivided;
use bank::Bank;
use data::Parted;
use division::{Division, Part};
use foldhash::HashSet;
use options::Options;

const NAMES: &str = "names";
const KERNELS_USED: &[u8] = b"--kernels-used=";
const OUTPUT: &str = "slice.ptx";
const BYTES_PER_CORE: usize = 3 * shards::SHARD_SIZE;

/// `pieces` are those of the undivided link.
pub fn link(
    sm: Sm,
    context: Context,
    nvlink: &Nvlink,
    pieces: &[Piece],
) -> Result<Product, Undivided> {
    let (program, settings) = (context.program, context.settings);
    let options = Options::new(program, settings)?;
    let modules = program.chosen().map(|(_, module)| module);
    lto_ir::check_dividing(modules, settings.lto.partitions, &nvlink.toolkit)?;
    if program.bitcode().next().is_some() {
        return Err("the link has bitcode too".into());
    }
    let compiler = Compiler {
        sm,
        context: Context {
            settings: &options.later,
            ..context
        },
        nvlink,
        libnvvm: nvlink.libnvvm().ok_or("libnvvm is missing")?,
        options: &options,
        division: &timeline::time("plan", || Division::new(context))?,
    };
    compiler.link(pieces)
}

struct Compiler<'a> {
    sm: Sm,
    /// With the settings for what follows the optimiser.
    context: Context<'a>,
    nvlink: &'a Nvlink,
    libnvvm: &'a Tool,
    options: &'a Options,
    division: &'a Division,
}

/// A part, as far as it can be compiled without knowing the others.
struct Optimised {
    subject: String,
    assembled: Assembled,
    /// The shards that need the layout of constant memory.
    waiting: Vec<Vec<u8>>,
    /// Its variables. In a dry run they may not be known.
    data: Option<Vec<u8>>,
}

impl Compiler<'_> {
    fn link(&self, undivided: &[Piece]) -> Result<Product, Undivided> {
        let (program, parts) = (self.context.program, &self.division.parts);
        let optimised = self.each_part(|number| self.optimise(number))?;
        let data = self.assemble_data(&optimised)?;
        let bank = match data.cubins.first() {
            Some(cubin) if !self.division.is_partial => Some(Bank::of(cubin)?),
            _ => None,
        };
        let late = self.each_part(|number| self.finish(&optimised[number], bank.as_ref()))?;
        let mut shards = optimised.iter().flat_map(|part| &part.waiting);
        let has_spare_kernels = shards.any(|text| pointers::has_prologue(text));
        let both = optimised.into_iter().zip(late);
        let code = both.map(|(part, late)| assemble::join(vec![part.assembled, late]));
        let code: Vec<Assembled> = code.collect();
        let slices = parts.iter().zip(&code);
        let slices = slices.map(|(part, assembled)| (&part.slice, assembled.was_run));
        explain::slices(self.context, &self.division.graph, slices);

        let is_lto_ir = |id: &ModuleId| program.module(*id).is_opaque();
        let lto_ir: Vec<ModuleId> = program.chosen().map(|it| it.0).filter(is_lto_ir).collect();
        let code = code
            .into_iter()
            .zip(parts.iter().map(|part| &part.slice.modules[..]));
        let (mut pieces, mut said) = (Vec::new(), String::new());
        for (assembled, modules) in [(data, &lto_ir[..])].into_iter().chain(code) {
            let name = messages::file_name(program, modules, 0, "ptx");
            said += &assembled.messages.replace(ptxas::INPUT, &name);
            for cubin in assembled.cubins {
                pieces.push(Piece::cubin(cubin, modules, &Default::default())?);
            }
        }
        let is_other = |piece: &&Piece| lto_ir.binary_search(&piece.modules[0]).is_err();
        pieces.extend(undivided.iter().filter(is_other).cloned());
        pieces::name(program, &mut pieces);
        let kernels = parts.iter().flat_map(|part| &part.kernels);
        let compiled = Compiled {
            modules: &lto_ir,
            selection: has_spare_kernels.then(|| each_with(KERNELS_USED, kernels)),
        };
        let mut product = self.nvlink.link(self.context, &pieces, compiled)?;
        product.messages.insert_str(0, &without_repeats(&said));
        if let Some(bank) = bank
            && !self.context.executor.is_dry_run()
            && Bank::of(&product.image)? != bank
        {
            return Err("nvlink has laid out the constants anew".into());
        }
        Ok(product)
    }

    /// In parallel, the heaviest first.
    fn each_part<T: Send>(
        &self,
        step: impl Fn(usize) -> Result<T, Undivided> + Sync,
    ) -> Result<Vec<T>, Undivided> {
        let parts = &self.division.parts;
        let results = self.context.executor.session.slots.each(
            &Vec::from_iter(0..parts.len()),
            |number| parts[*number].slice.weight,
            |number| Ok(step(*number)),
        )?;
        results.into_iter().collect()
    }

    fn optimise(&self, number: usize) -> Result<Optimised, Undivided> {
        let part = &self.division.parts[number];
        let subject = explain::subject(self.context.program, &self.division.graph, &part.slice);
        let completed = self.context.executor.run(&self.job(part, &subject)?)?;
        if completed.outputs[0].is_empty() {
            return Ok(Optimised {
                assembled: self.assembler(&subject).unknown()?,
                subject,
                waiting: Vec::new(),
                data: None,
            });
        }
        let split = || data::part(self.division, number, &completed.outputs[0]);
        let Parted { code, data } = timeline::time("split PTX", split)?;
        let must_wait = |text: &Vec<u8>| !self.division.is_partial && bank::is_needed(text);
        let (waiting, ready): (Vec<_>, Vec<_>) = code.into_iter().partition(must_wait);
        let mut assembled = self.assemble(&subject, &ready)?;
        assembled.was_run |= !completed.was_cached;
        assembled.messages.insert_str(0, &completed.messages);
        Ok(Optimised {
            subject,
            assembled,
            waiting,
            data: Some(data),
        })
    }

    /// Shards wait for a `bank` that there is not only in a dry run, which just prints their jobs.
    fn finish(&self, part: &Optimised, bank: Option<&Bank>) -> Result<Assembled, Undivided> {
        let Some(bank) = bank else {
            return self.assemble(&part.subject, &part.waiting);
        };
        let shards = part.waiting.iter().map(|text| bank.apply(text));
        self.assemble(&part.subject, &shards.collect::<Result<Vec<_>, _>>()?)
    }

    fn assemble(&self, subject: &str, shards: &[Vec<u8>]) -> Result<Assembled, Undivided> {
        let assemble = |text: &Vec<u8>| Ok(self.assemble_shard(subject, text));
        let slots = &self.context.executor.session.slots;
        let assembled = slots.each(shards, Vec::len, assemble)?.into_iter();
        Ok(assemble::join(assembled.collect::<Result<_, _>>()?))
    }

    fn assemble_shard(&self, subject: &str, text: &[u8]) -> Result<Assembled, Undivided> {
        let assembler = self.assembler(subject);
        let cores = text.len() / BYTES_PER_CORE;
        // Relocatable code keeps its functions, and is cut by the rules for any PTX.
        if self.division.is_partial && (cores > 0 || self.division.at_least.is_some()) {
            return Ok(assembler.in_shards(&Source {
                graph: &ptx::Graph::parse(&[text])?,
                users_text: None,
                id: &Digest::of(text).to_string(),
                is_needed: &|_| true,
                is_superseded: &|_| false,
                keeps_name: &|name| self.division.is_registered(name),
                may_split: true,
                cores: cores.clamp(1, CORES_PLANNED_FOR),
            })?);
        }
        let assembled = assembler.whole(text)?;
        if pointers::has_prologue(text) {
            let mut cubins = assembled.cubins.iter();
            cubins.try_for_each(|cubin| pointers::check(cubin))?;
        }
        Ok(assembled)
    }

    fn job(&self, part: &Part, subject: &str) -> crate::base::error::Result<Job<'_>> {
        let nvlink = &self.nvlink.toolkit.nvlink;
        let mut job = lto_ir::to_ptx("libnvvm", nvlink, self.libnvvm, self.sm, subject)
            .args(&self.options.optimiser)
            .args(["--options-file", NAMES, "-o", OUTPUT])
            .input(NAMES, selection(part))
            .output(OUTPUT, |text| ptx::Listing::parse(text).is_ok());
        for (number, id) in part.modules.iter().enumerate() {
            let module = self.context.program.module(*id);
            job = lto_ir::with_module(job, module, number, self.sm).in_file(module.name())?;
        }
        job.hints.weight = (part.slice.weight * ptxas::BYTES_PER_INSTRUCTION) as u64;
        job.hints.memory = (100 << 20) + 50 * job.hints.weight;
        Ok(job)
    }

    fn assembler<'a>(&'a self, subject: &'a str) -> Assembler<'a> {
        let mut options = ptxas::Options::new(self.sm, self.context.settings, None, b"");
        if !self.division.is_partial {
            options = options.for_whole_program();
        }
        Assembler {
            context: self.context,
            ptxas: Ptxas {
                toolkit: &self.nvlink.toolkit,
                options,
            },
            subject,
        }
    }

    fn assemble_data(&self, parts: &[Optimised]) -> Result<Assembled, Undivided> {
        let assembler = self.assembler("the variables of the LTO-IR");
        let texts: Option<Vec<&[u8]>> = parts.iter().map(|part| part.data.as_deref()).collect();
        let Some(texts) = texts else {
            return Ok(assembler.unknown()?);
        };
        let mut text = data::join(&texts)?;
        let shards = parts.iter().flat_map(|part| &part.waiting);
        text.extend(bank::addresses(&text, shards)?);
        Ok(assembler.whole(&text)?)
    }
}

/// The options that make nvlink keep a part and little else.
fn selection(part: &Part) -> Vec<u8> {
    // Without a name in it, nvlink would keep every kernel. No kernel's has this.
    const NO_KERNEL: &[u8] = b"@";
    let kernels = each_with(KERNELS_USED, [&NO_KERNEL].into_iter().chain(&part.kernels));
    [kernels, each_with(b"--variables-used=", &part.pinned)].concat()
}

/// The lines of an options file.
fn each_with<'a>(option: &[u8], names: impl IntoIterator<Item = &'a &'static [u8]>) -> Vec<u8> {
    let line = |name: &&[u8]| [option, name, b"\n"].concat();
    names.into_iter().flat_map(line).collect()
}

/// The tools say some things for every slice.
fn without_repeats(messages: &str) -> String {
    let mut seen = HashSet::default();
    let is_general = |line: &str| line.starts_with("nvlink") || line.starts_with("ptxas warning");
    let lines = messages.split_inclusive('\n');
    lines
        .filter(|line| !is_general(line) || seen.insert(*line))
        .collect()
}
