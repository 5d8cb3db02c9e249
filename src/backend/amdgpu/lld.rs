//! Runs ld.lld.

use super::rules;
use crate::backend::llvm::Precautions;
use crate::backend::undefined::all_undefined;
use crate::backend::{Context, Emit, Outcome, Product, Settings, messages};
use crate::base::error::{Diagnostic, Error, Result};
use crate::base::target::TargetId;
use crate::exec::job::{Argument, Caching, Contents, Output};
use crate::exec::tools::Tool;
use crate::exec::{Failed, Job};
use crate::format::{Binding, Format, elf};
use crate::plan::Plan;
use crate::resolve::Program;
use foldhash::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

const IMAGE: &str = "image";
/// What ld.lld makes of that name for assembly.
const ASSEMBLY: &str = "image.lto.s";

// ld.lld gives each partition whole kernels with copies of all they call, so the code is the same.
// That pays only with many kernels and much code. The count must not depend on the machine.
const MAX_PARTITIONS: usize = 16;
const KERNELS_PER_PARTITION: usize = 4;
const BYTES_PER_PARTITION: usize = 16 << 10;

/// A file's name and contents.
pub type Input<'a> = (String, Contents<'a>);

/// Who optimises the bitcode.
#[derive(Clone, Copy)]
pub enum Lto<'a> {
    /// This plan's slices are among the inputs, and no bitcode is.
    Done(&'a Plan<'a>),
    Own(&'a Precautions),
}

pub struct Lld {
    id: TargetId,
    pub tool: Tool,
}

impl Lld {
    pub fn new(id: &TargetId, tool: Tool) -> Self {
        let id = id.clone();
        Self { id, tool }
    }

    fn arguments(&self, context: Context) -> Result<Vec<OsString>> {
        let settings = context.settings;
        let mut words: Vec<OsString> = vec!["-m".into(), "elf64_amdgpu".into()];
        words.push(
            if settings.relocatable {
                "-r"
            } else {
                "-shared"
            }
            .into(),
        );
        if !settings.relocatable && !settings.allow_undefined {
            words.push("--no-undefined".into());
        }
        let features = Vec::from_iter(self.id.llvm_features()).join(",");
        if !features.is_empty() {
            words.push(format!("-plugin-opt=-mattr={features}").into());
        }
        for root in &context.program.roots {
            words.extend(["-u".into(), OsStr::from_bytes(root).to_owned()]);
        }
        words.extend(settings.forwarded.lld.iter().cloned());
        words.extend(
            settings
                .forwarded
                .unknown
                .iter()
                .map(|option| option.word.clone()),
        );
        words.push(format!("--lto-partitions={}", partitions(context)?).into());
        words.push(format!("-plugin-opt=mcpu={}", self.id.processor).into());
        words.extend(["--no-demangle".into(), "--no-color-diagnostics".into()]);
        Ok(words)
    }

    fn job<'a>(&'a self, context: Context, inputs: Vec<Input<'a>>) -> Result<Job<'a>> {
        let mut job = Job::new("ld.lld", &self.tool, context.name)
            .caching(Caching::Never)
            .args(self.arguments(context)?)
            .args(["-o"])
            .arg(Argument::File(IMAGE.into()));
        let mut names = Vec::new();
        for (name, contents) in inputs {
            job = job.input(&name, contents);
            names.push(name);
        }
        if names.is_empty() {
            // ld.lld wants an input even to write an empty image.
            job = job.input("nothing.a", &object::archive::MAGIC[..]);
            names.push("nothing.a".into());
        }
        job.command.outputs.push(match context.settings.lto.emit {
            None => Output {
                names: vec![IMAGE],
                is_whole: elf::is_complete,
            },
            Some(_) => Output {
                names: vec![IMAGE, ASSEMBLY],
                is_whole: |_| true,
            },
        });
        // lld takes its flavour from its name.
        job.command.alias = Some("ld.lld");
        job.command.stays_in_place = true;
        job.hints.threads_option = Some("--threads=");
        Ok(job.arg(Argument::Files {
            names,
            option: Some("@"),
        }))
    }

    pub fn link(&self, context: Context, inputs: Vec<Input>, lto: Lto) -> Result<Outcome> {
        let program = context.program;
        let late_symbols = |names: Vec<&[u8]>| match lto {
            Lto::Done(plan) => plan.late_symbols(program, names),
            Lto::Own(_) => late_symbols(program, names),
        };
        let mut job = self.job(context, inputs)?;
        match lto {
            // Without LTO it is too quick for a launcher, or to wait for more cores.
            Lto::Done(_) => job.hints.threads_option = None,
            Lto::Own(precautions) => job = job.args(options_for(precautions, context.settings)),
        }
        let completed = match context.executor.attempt(&job)? {
            Ok(completed) => completed,
            Err(failed) => {
                let late = late_symbols(undefined_names(&failed.messages).collect());
                if late.is_empty() {
                    return Err(explain(context, &failed));
                }
                return Ok(Outcome::Needs(late));
            }
        };
        let messages = completed.messages.clone();
        let image = completed.into_output();
        let late = late_symbols(open_references(&image, context.settings.lto.emit));
        if !late.is_empty() {
            return Ok(Outcome::Needs(late));
        }
        Ok(Outcome::Linked(Product {
            image,
            messages,
            ..Product::default()
        }))
    }
}

fn options_for(precautions: &Precautions, settings: &Settings) -> Vec<String> {
    let level = rules::level(&settings.lto);
    let usual = settings.lto.passes.clone();
    let pipeline = precautions.pipeline(&usual.unwrap_or_else(|| format!("lto<O{level}>")));
    let passes = pipeline.map(|passes| format!("--lto-newpm-passes={passes}"));
    let options = precautions.options().map(|it| format!("-plugin-opt={it}"));
    options.chain(passes).collect()
}

fn partitions(context: Context) -> Result<usize> {
    let (program, settings) = (context.program, context.settings);
    // Partitioning makes locals global under their own names, where an object's symbol of the
    // same name captures them. And of several partitions' assembly, each is a file of its own.
    let has_objects = program.chosen().any(|(_, module)| !module.is_bitcode());
    if has_objects || settings.relocatable || settings.lto.emit.is_some() {
        return Ok(1);
    }
    // So many ask for fine slices, and not for ld.lld's threads.
    if let (Some(count), None) = (settings.lto.partitions, rules::least_slices(settings)) {
        return Ok(count);
    }
    let (mut kernels, mut bytes) = (0, 0);
    for (_, module) in program.bitcode() {
        kernels += module.kernels()?.len();
        bytes += module.bytes.len();
    }
    let count = (kernels / KERNELS_PER_PARTITION).min(bytes / BYTES_PER_PARTITION);
    Ok(count.clamp(1, MAX_PARTITIONS))
}

/// What ld.lld's LTO, or an option such as `--wrap`, has come to need, and no input asked for.
fn late_symbols<'a>(program: &Program, names: impl IntoIterator<Item = &'a [u8]>) -> Vec<Vec<u8>> {
    let mut names = names.into_iter().peekable();
    if names.peek().is_none() {
        return Vec::new();
    }
    let symbols = program.chosen().flat_map(|(_, module)| &module.symbols);
    let mut known: HashSet<&[u8]> = symbols.map(|symbol| symbol.name).collect();
    known.extend(&program.roots);
    names
        .filter(|name| known.insert(name))
        .map(Vec::from)
        .collect()
}

fn open_references(output: &[u8], emit: Option<Emit>) -> Vec<&[u8]> {
    if emit.is_some() {
        return Vec::new();
    }
    let symbols = Format::AmdgpuObject.symbols(output).into_iter().flatten();
    let open = symbols.filter(|symbol| symbol.binding == Binding::Undefined);
    open.map(|symbol| symbol.name).collect()
}

fn undefined_names(messages: &str) -> impl Iterator<Item = &[u8]> {
    let lines = messages
        .lines()
        .filter(|line| line.contains("error: undefined "));
    lines.filter_map(|line| Some(line.split_once("symbol: ")?.1.as_bytes()))
}

fn explain(context: Context, failed: &Failed) -> Error {
    let mut problems: Vec<Diagnostic> = Vec::new();
    for option in &context.settings.forwarded.unknown {
        if failed
            .messages
            .contains(&format!("unknown argument '{}'", option.word.display()))
        {
            problems.push(option.problem.clone());
        }
    }
    problems.extend(all_undefined(
        context.program,
        undefined_names(&failed.messages),
    ));
    if problems.is_empty() {
        problems.push(failed.report(messages::readable_lines(context.program, &failed.messages)));
    }
    Error::Reported(problems)
}
