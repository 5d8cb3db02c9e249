//! The jobs in which a child of ours loads LLVM's shared library.

use super::worker::lowering::{Lowered, Lowering};
use super::worker::survey::Survey;
use super::worker::{self, Notes, Partition, Request, Task};
use super::{
    BYTES_PER_INSTRUCTION, Isa, Optimised, Settings, SliceSource, Work, messages, scheduled,
};
use crate::backend::{Context, Emit};
use crate::base::error::Result;
use crate::base::ids::ModuleId;
use crate::base::{graph, parts, timeline};
use crate::exec::job::{Argument, Caching, Contents};
use crate::exec::tools::Tool;
use crate::exec::{Completed, Job};
use crate::format::llvm_ir::Listing;
use crate::plan::Roles;
use crate::plan::slices::Undivided;

/// Small modules are summarised together, up to about this many bytes.
const SUMMARY_SIZE: usize = 64 << 10;

#[derive(Hash)]
pub struct Library {
    pub(super) tool: Tool,
    pub(super) isa: Isa,
    /// If remarks are wanted, which the library's C interface cannot write.
    pub(super) opt: Option<Tool>,
}

/// What one of a family's jobs gave. A dry run may have no notes.
pub struct Stage<T> {
    pub output: Vec<u8>,
    pub notes: Option<T>,
    pub messages: String,
    pub was_run: bool,
}

impl<T> Stage<T> {
    fn run(work: Work, job: &Job, pick: fn(Notes) -> Option<T>) -> Result<Self> {
        let mut completed = run(work, job)?;
        let notes = completed.outputs.pop();
        Ok(Self {
            notes: notes.and_then(|notes| Notes::decode(&notes)).and_then(pick),
            messages: messages::for_the_link(work, &completed.messages),
            was_run: !completed.was_cached,
            output: completed.into_output(),
        })
    }
}

/// A surveyed slice, and the text that stands for the rest of its family.
pub struct LoweringSource<'a> {
    pub bitcode: &'a [u8],
    pub lowering: Lowering,
    pub outline: String,
    pub appendix: String,
    pub subject: &'a str,
}

impl Library {
    pub fn new(tool: Tool, isa: Isa) -> Self {
        Self {
            tool,
            isa,
            opt: None,
        }
    }

    /// For jobs that neither optimise nor generate code.
    fn plain_settings(&self) -> Settings {
        Settings {
            isa: self.isa,
            ..Settings::default()
        }
    }

    fn job(&self, name: &'static str, work: Work, task: Task) -> Job<'_> {
        let keeps_bitcode = work.context.executor.session.settings.save_temps;
        let request = Request {
            settings: work.settings.clone(),
            task,
            keeps_bitcode,
        };
        let mut job = Job::new(name, Tool::ourselves(), work.subject)
            .args([worker::COMMAND])
            .arg(Argument::Tool(&self.tool))
            .arg(Argument::File(worker::REQUEST.into()))
            .input(worker::REQUEST, request.encode())
            .output(worker::OUTPUT, |_| true)
            .output(worker::NOTES, |notes| Notes::decode(notes).is_some());
        job.command.alias = Some("offload-link");
        job.command.stays_in_place = true;
        job
    }

    fn whole_job(&self, work: Work, roles: &Roles) -> Job<'_> {
        let roles = roles.0.iter().map(|(_, roles)| roles.clone()).collect();
        with_modules(self.job("LLVM", work, Task::Whole { roles }), work)
    }

    /// Has LLVM print the modules, in parallel and through the cache, and reads that.
    pub fn listings(
        &self,
        context: Context,
    ) -> Result<Result<Vec<(ModuleId, Listing<'static>)>, Undivided>> {
        let program = context.program;
        let modules: Vec<_> = program.bitcode().collect();
        let size = |at: usize| modules[at].1.bytes.len();
        let name = |at: usize| {
            modules[at]
                .1
                .symbols
                .first()
                .map_or(&b""[..], |symbol| symbol.name)
        };
        let batches = graph::batch(
            (0..modules.len()).map(|at| vec![at]).collect(),
            SUMMARY_SIZE,
            size,
            name,
        );
        let summarise = |batch: &Vec<usize>| {
            let ids: Vec<ModuleId> = batch.iter().map(|at| modules[*at].0).collect();
            let subject = crate::backend::messages::subject(program, &ids);
            let work = Work {
                context,
                settings: &self.plain_settings(),
                modules: &ids,
                subject: &subject,
            };
            let job = self.job("LLVM summary", work, Task::Print { count: ids.len() });
            let output =
                run(work, &with_modules(job, work).caching(Caching::Question))?.into_output();
            let texts = parts::split(output.leak()).unwrap_or_default();
            let read = |(id, text)| (id, timeline::time("read summary", || Listing::parse(text)));
            Ok(ids.iter().copied().zip(texts).map(read).collect::<Vec<_>>())
        };
        let weight = |batch: &Vec<usize>| batch.iter().copied().map(size).sum();
        let mut listings = Vec::new();
        for (id, listing) in context
            .executor
            .session
            .slots
            .each(&batches, weight, summarise)?
            .into_iter()
            .flatten()
        {
            match listing {
                Ok(listing) => listings.push((id, listing)),
                Err(reason) => {
                    return Ok(Err(
                        format!("{} has {reason}", program.module(id).name()).into()
                    ));
                }
            }
        }
        if listings.len() < modules.len() {
            return Ok(Err("LLVM did not print every module".into()));
        }
        listings.sort_by_key(|(id, _)| *id);
        Ok(Ok(listings))
    }

    fn slice_job<'a>(&'a self, work: Work, task: Task, source: SliceSource<'a>) -> Job<'a> {
        let mut job = self.job("LLVM", work, task);
        job = job.input(worker::SLICE, source.text);
        for (number, text) in source.settings.iter().enumerate() {
            job = job.input(worker::settings_name(number), &text[..]);
        }
        scheduled(job, BYTES_PER_INSTRUCTION * source.slice.weight)
    }

    pub fn optimise_slice(
        &self,
        context: Context,
        settings: &Settings,
        source: SliceSource,
    ) -> Result<Optimised> {
        let work = Work::apart(context, settings, source.subject);
        let settings = source.settings.len();
        let job = self.slice_job(work, Task::Slice { settings }, source);
        let mut optimised = self.finish(work, &job)?;
        optimised.messages = messages::for_the_link(work, &optimised.messages);
        Ok(optimised)
    }

    /// Optimises one slice of a family, and gives bitcode.
    pub fn survey(
        &self,
        context: Context,
        settings: &Settings,
        source: SliceSource,
    ) -> Result<Stage<Survey>> {
        let work = Work::apart(context, settings, source.subject);
        let settings = source.settings.len();
        let job = self.slice_job(work, Task::Survey { settings }, source);
        Stage::run(work, &job, |notes| notes.survey)
    }

    /// Makes an object of that bitcode.
    pub fn lower(
        &self,
        context: Context,
        settings: &Settings,
        source: LoweringSource,
    ) -> Result<Stage<Lowered>> {
        let work = Work::apart(context, settings, source.subject);
        let job = self
            .job("LLVM codegen", work, Task::Lower(source.lowering))
            .input(worker::module_name(0), source.bitcode)
            .input(worker::OUTLINE, source.outline.into_bytes())
            .input(worker::APPENDIX, source.appendix.into_bytes());
        let job = scheduled(job, source.bitcode.len());
        Stage::run(work, &job, |notes| notes.lowered)
    }

    /// The same module as bitcode for full LTO.
    pub fn rewrite(
        &self,
        context: Context,
        module: ModuleId,
        contents: Contents,
    ) -> Result<Vec<u8>> {
        let work = Work {
            context,
            settings: &self.plain_settings(),
            modules: &[module],
            subject: &context.program.module(module).name().to_string(),
        };
        let job = self.job("LLVM", work, Task::Rewrite);
        let job = scheduled(
            job.input(worker::module_name(0), contents),
            work.bitcode_size(),
        );
        Ok(run(work, &job)?.into_output())
    }

    /// LLVM's programs have options that its library lacks.
    pub fn knows_options(&self, context: Context, arguments: Vec<String>) -> Result<bool> {
        let settings = Settings {
            arguments,
            ..self.plain_settings()
        };
        let work = Work::apart(context, &settings, "its options");
        let job = self.job("LLVM options", work, Task::Start);
        Ok(context
            .executor
            .attempt(&job.caching(Caching::Question))?
            .is_ok())
    }

    pub(super) fn optimise_whole(&self, work: Work, roles: &Roles) -> Result<Optimised> {
        if let Some(opt) = &self.opt {
            self.write_remarks(work, roles, opt)?;
        }
        self.finish(work, &self.whole_job(work, roles))
    }

    /// Runs a job that optimises, and then those that it leaves to generate its code.
    fn finish(&self, work: Work, job: &Job) -> Result<Optimised> {
        let Completed {
            mut outputs,
            messages,
            was_cached,
        } = run(work, job)?;
        let Some(notes) = outputs.pop().and_then(|notes| Notes::decode(&notes)) else {
            return Ok(Optimised {
                was_run: true,
                ..Optimised::default()
            });
        };
        let mut optimised = Optimised {
            parts: outputs,
            used: Some(notes.used),
            messages,
            was_run: !was_cached,
        };
        if notes.partitions.is_empty() {
            return Ok(optimised);
        }
        let bitcode = optimised.parts.remove(0);
        let generate = |partition: &Partition| {
            let job = self.job("LLVM codegen", work, Task::Generate(partition.clone()));
            run(
                work,
                &scheduled(
                    job.input(worker::module_name(0), &bitcode[..]),
                    bitcode.len(),
                ),
            )
        };
        let slots = &work.context.executor.session.slots;
        for part in slots.each(
            &notes.partitions,
            |partition| partition.instructions,
            generate,
        )? {
            optimised.messages += &part.messages;
            optimised.parts.push(part.into_output());
        }
        if optimised.parts.iter().any(Vec::is_empty) {
            optimised.parts.clear();
        }
        Ok(optimised)
    }

    /// `opt` repeats the optimisation of the merged module, for its remarks alone.
    fn write_remarks(&self, work: Work, roles: &Roles, opt: &Tool) -> Result<()> {
        const INPUT: &str = "merged.bc";
        let settings = work.settings;
        let merging = Settings {
            passes: Some("verify".into()),
            emit: Some(Emit::Bitcode),
            debug_pass_manager: false,
            ..settings.clone()
        };
        let merged = run(
            work,
            &self.whole_job(
                Work {
                    settings: &merging,
                    ..work
                },
                roles,
            ),
        )?;
        let mut job = Job::new("opt", opt, work.subject)
            .arg(Argument::File(INPUT.into()))
            .input(INPUT, merged.into_output())
            .args([
                "-disable-output".into(),
                format!("-passes={}", settings.pipeline()),
            ])
            .args([
                format!("-mcpu={}", settings.cpu),
                format!("-mattr={}", settings.features.join(",")),
            ])
            .args(&settings.arguments)
            .args(&work.context.settings.lto.remarks);
        job.command.stays_in_place = true;
        run(work, &job).map(drop)
    }
}

pub(super) fn run(work: Work, job: &Job) -> Result<Completed> {
    work.context
        .executor
        .attempt(job)?
        .or_else(|failed| messages::explain(work, failed).fail())
}

fn with_modules<'a>(mut job: Job<'a>, work: Work) -> Job<'a> {
    for (number, id) in work.modules.iter().enumerate() {
        job = job.input(
            worker::module_name(number),
            work.context.program.module(*id).contents(),
        );
    }
    scheduled(job, work.bitcode_size())
}
