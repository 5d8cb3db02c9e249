//! The one path by which a link runs its tools: through the cache, a slot, and a scratch directory
//! or the launcher; or in a dry run only as far as printing them.

use super::cache::{Bypass, Cache};
use super::job::{Caching, Contents, Job};
use super::launcher::Launcher;
use super::{Directory, Finished, Invocation, Session};
use crate::base::digest::Digest;
use crate::base::error::{Diagnostic, Result, say};
use crate::base::timeline;
use std::ffi::OsString;
use std::fmt::Display;
use std::path::Path;

pub struct Executor<'a> {
    pub session: &'a Session,
    pub cache: Cache,
    launcher: Option<&'a Launcher>,
}

/// What a job gave. In a dry run, the outputs of a job that is not in the cache are empty.
pub struct Completed {
    pub outputs: Vec<Vec<u8>>,
    /// All that the tool printed.
    pub messages: String,
    pub was_cached: bool,
}

impl Completed {
    /// For a job of one output.
    pub fn into_output(mut self) -> Vec<u8> {
        self.outputs.swap_remove(0)
    }

    /// As it is stored and sent: the outputs, then the messages.
    pub(super) fn parts(&self) -> Vec<&[u8]> {
        let outputs = self.outputs.iter().map(Vec::as_slice);
        outputs.chain([self.messages.as_bytes()]).collect()
    }

    pub(super) fn from_parts(mut parts: Vec<Vec<u8>>) -> Self {
        Self {
            messages: String::from_utf8_lossy(&parts.pop().unwrap_or_default()).into(),
            outputs: parts,
            was_cached: false,
        }
    }
}

/// A tool that ran, and did not give what it should.
pub struct Failed {
    pub tool: &'static str,
    pub subject: String,
    /// All that the tool printed.
    pub messages: String,
    finished: Finished,
}

impl Failed {
    /// The report, with `lines` in place of the tool's own.
    pub fn report(&self, lines: impl IntoIterator<Item = impl Display>) -> Diagnostic {
        const LINES_SHOWN: usize = 20;
        let fate = self.finished.fate();
        let problem = Diagnostic::new(format_args!("{} {fate} on {}", self.tool, self.subject));
        let problem = problem.some_notes(LINES_SHOWN, lines);
        // On a full disk, NVIDIA's tools exit 0 or report an internal error.
        if self.finished.status.success() || self.messages.contains("Internal error: writing file")
        {
            return problem.note("a disk may be full");
        }
        problem
    }
}

impl<'a> Executor<'a> {
    /// `unseen_files` is an option with which a tool may read or write files that no job lists.
    pub fn new(session: &'a Session, unseen_files: Option<&str>) -> Self {
        let settings = &session.settings;
        let bypass = match unseen_files {
            _ if settings.save_temps => Some(Bypass::SavedTemporaries),
            Some(option) => Some(Bypass::UnseenFiles(option)),
            None => None,
        };
        // Files that no job lists would be looked for, or left, on the other machine.
        let mut launcher = settings.launcher.as_ref();
        if bypass.is_some() && session.cluster.is_some() {
            launcher = None;
            if settings.explains() {
                let option = unseen_files.unwrap_or("--save-temps");
                say(format_args!(
                    "offload-link: the launcher is not used, because of {option}"
                ));
            }
        }
        Self {
            session,
            launcher,
            cache: Cache::open(settings, bypass),
        }
    }

    pub fn is_dry_run(&self) -> bool {
        self.session.settings.dry_run
    }

    /// Runs a job whose failure needs no explaining beyond the tool's own words.
    pub fn run(&self, job: &Job) -> Result<Completed> {
        self.attempt(job)?
            .or_else(|failed| failed.report(failed.messages.lines()).fail())
    }

    /// The inner error is the tool's, for the caller to explain.
    pub fn attempt(&self, job: &Job) -> Result<Result<Completed, Failed>> {
        let key = self.key(job);
        let is_pretended = self.is_dry_run() && job.caching != Caching::Question;
        if let Some(parts) = self.cache.get(key) {
            if is_pretended {
                say(format_args!("{} (cached)", describe(job)));
            }
            return Ok(Ok(Completed {
                was_cached: true,
                ..Completed::from_parts(parts)
            }));
        }
        if is_pretended {
            match self.launcher_for(job) {
                Some(_) => say(format_args!("{} (through the launcher)", describe(job))),
                None => say(describe(job)),
            }
            let outputs = vec![Vec::new(); job.command.outputs.len()];
            return Ok(Ok(Completed {
                outputs,
                messages: String::new(),
                was_cached: false,
            }));
        }
        let result = self.execute(job)?;
        // An input that was rewritten meanwhile would put a result under its old contents' key.
        if let Ok(completed) = &result
            && key.is_some()
            && self.key(job) == key
            && inputs_are_unchanged(job)
        {
            self.cache.put(key, &completed.parts());
        }
        Ok(result)
    }

    fn key(&self, job: &Job) -> Option<Digest> {
        let mut contents = job.command.inputs.iter().map(|input| &input.contents);
        if job.caching == Caching::Never || contents.any(|input| matches!(input, Contents::Link(_)))
        {
            return None;
        }
        self.cache.key("job", |key| key.with(&job.command))
    }

    fn launcher_for(&self, job: &Job) -> Option<&Launcher> {
        self.launcher.filter(|launcher| launcher.takes(job))
    }

    fn execute(&self, job: &Job) -> Result<Result<Completed, Failed>> {
        self.session.progress.track(|| {
            let trouble = match self.launch(job) {
                Ok(Some(completed)) => return Ok(Ok(completed)),
                Ok(None) => None,
                Err(error) => Some(error),
            };
            let result = self.run_here(job, None)?;
            // If the tool fails here too, that is all there is to say.
            if let (Some(trouble), Ok(_)) = (trouble, &result) {
                self.session.blame_launcher(trouble);
            }
            Ok(result)
        })
    }

    /// `None` if the job is not for the launcher.
    fn launch(&self, job: &Job) -> Result<Option<Completed>> {
        let Some(launcher) = self.launcher_for(job) else {
            return Ok(None);
        };
        match &self.session.cluster {
            // A launcher's job usually has one core, and here it would have them all.
            Some(_) if job.hints.threads_option.is_some() && self.session.slots.are_idle() => {
                Ok(None)
            }
            Some(cluster) => cluster.run(self.session, launcher, job).map(Some),
            None => match self.run_here(job, Some(launcher))? {
                Ok(completed) => Ok(Some(completed)),
                Err(failed) => failed.report(failed.messages.lines()).fail(),
            },
        }
    }

    fn run_here(
        &self,
        job: &Job,
        launcher: Option<&Launcher>,
    ) -> Result<Result<Completed, Failed>> {
        let command = &job.command;
        let directory = self.session.scratch.directory(command.name)?;
        timeline::time("write inputs", || self.write_inputs(job, &directory))?;
        let base = if command.stays_in_place {
            directory.path()
        } else {
            Path::new("")
        };
        let line = command.line(base);
        if let Some((name, text)) = &line.response_file {
            directory.write(name, text)?;
        }
        let mut invocation = invocation(job, line.words).through(launcher);
        if !command.stays_in_place {
            invocation = invocation.within(directory.path());
        }
        let finished = self.session.run(&invocation)?;
        let messages = finished
            .text()
            .replace(&format!("{}/", directory.path().display()), "");
        let read = |output: &super::job::Output| {
            let bytes = output.names.iter().find_map(|name| directory.read(name))?;
            (output.is_whole)(&bytes).then_some(bytes)
        };
        if finished.status.success()
            && let Some(outputs) = command.outputs.iter().map(read).collect()
        {
            return Ok(Ok(Completed {
                outputs,
                messages,
                was_cached: false,
            }));
        }
        let subject = job.hints.subject.clone();
        Ok(Err(Failed {
            tool: command.name,
            subject,
            messages,
            finished,
        }))
    }

    fn write_inputs(&self, job: &Job, directory: &Directory) -> Result<()> {
        let write = |input: &super::job::Input| match &input.contents {
            Contents::Mapped { bytes, file, .. } if file.holds_exactly(bytes) => {
                directory.symlink(&input.name, file.path)
            }
            Contents::Mapped { bytes, .. } => directory.write(&input.name, bytes),
            Contents::Bytes(bytes) => directory.write(&input.name, bytes),
            Contents::Parts(parts) => directory.write_parts(&input.name, parts),
            Contents::Archive(members) => directory.write_archive(&input.name, members),
            Contents::Tool(tool) => directory.symlink(&input.name, &tool.path),
            Contents::Link(path) => directory.symlink(&input.name, path),
        };
        let size = |input: &super::job::Input| match &input.contents {
            Contents::Bytes(bytes) => bytes.len(),
            Contents::Parts([first, second]) => first.len() + second.len(),
            _ => 0,
        };
        let inputs = &job.command.inputs;
        let written = self
            .session
            .slots
            .compute(inputs, inputs.iter().map(size).sum(), write);
        written.into_iter().collect()
    }
}

fn inputs_are_unchanged(job: &Job) -> bool {
    job.command.inputs.iter().all(|input| match input.contents {
        Contents::Mapped { file, .. } => file.is_unchanged(),
        _ => true,
    })
}

fn invocation(job: &Job, words: Vec<OsString>) -> Invocation {
    let (command, hints) = (&job.command, &job.hints);
    Invocation {
        alias: command.alias,
        arguments: words,
        subject: hints.subject.clone(),
        weight: hints.weight,
        memory: hints.memory,
        threads_option: hints.threads_option,
        ..Invocation::new(command.name, &command.tool.path)
    }
}

fn describe(job: &Job) -> Invocation {
    invocation(job, job.command.line(Path::new("")).words)
}
