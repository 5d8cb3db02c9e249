//! The one path by which a link runs its tools: through the cache, a slot and a scratch directory,
//! or in a dry run only as far as printing them.

use super::cache::{Bypass, Cache};
use super::job::{Argument, Caching, Contents, Job};
use super::{Directory, Finished, Invocation, Session};
use crate::base::digest::Digest;
use crate::base::error::{Diagnostic, Result, say};
use crate::base::timeline;
use crate::format::response_file;
use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};

/// More files than this go into a response file, to fit any limit on a command's length.
const MOST_FILE_ARGUMENTS: usize = 256;
const RESPONSE_FILE: &str = "inputs";

pub struct Executor<'a> {
    pub session: &'a Session,
    pub cache: Cache,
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
        Self {
            session,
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
        if let Some(mut outputs) = self.cache.get(key) {
            if is_pretended {
                say(format_args!("{} (cached)", describe(job)));
            }
            let messages = String::from_utf8_lossy(&outputs.pop().unwrap_or_default()).into();
            return Ok(Ok(Completed {
                outputs,
                messages,
                was_cached: true,
            }));
        }
        if is_pretended {
            say(describe(job));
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
            let outputs = completed.outputs.iter().map(Vec::as_slice);
            let parts: Vec<&[u8]> = outputs.chain([completed.messages.as_bytes()]).collect();
            self.cache.put(key, &parts);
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

    fn execute(&self, job: &Job) -> Result<Result<Completed, Failed>> {
        let command = &job.command;
        let directory = self
            .session
            .scratch
            .directory(&command.name.replace(' ', "-"))?;
        timeline::time("write inputs", || self.write_inputs(job, &directory))?;
        let base = if command.stays_in_place {
            directory.path()
        } else {
            Path::new("")
        };
        let mut invocation = invocation(job, base, Some(&directory))?;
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
            Contents::Tool(tool) => directory.symlink(&input.name, &tool.path),
            Contents::Link(path) => directory.symlink(&input.name, path),
        };
        let size = |input: &super::job::Input| match &input.contents {
            Contents::Bytes(bytes) => bytes.len(),
            Contents::Mapped { .. } | Contents::Tool(_) | Contents::Link(_) => 0,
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

/// The job's files are named as under `base`. Without a `directory`, no response file is written.
fn invocation(job: &Job, base: &Path, directory: Option<&Directory>) -> Result<Invocation> {
    let (command, hints) = (&job.command, &job.hints);
    let mut words: Vec<OsString> = Vec::new();
    for argument in &command.arguments {
        match argument {
            Argument::Text(text) => words.push(text.clone()),
            Argument::File(name) => words.push(base.join(name).into()),
            Argument::Tool(tool) => words.push(tool.path.clone().into()),
            Argument::Files { names, option } => {
                let paths = names.iter().map(|name| base.join(name));
                if let (Some(option), Some(directory)) = (option, directory)
                    && names.len() > MOST_FILE_ARGUMENTS
                {
                    directory.write(RESPONSE_FILE, &response_file::join(paths))?;
                    words.push(
                        [option.as_ref(), base.join(RESPONSE_FILE).as_os_str()]
                            .into_iter()
                            .collect(),
                    );
                } else {
                    words.extend(paths.map(PathBuf::into_os_string));
                }
            }
        }
    }
    let direct = Invocation {
        alias: command.alias,
        subject: hints.subject.clone(),
        weight: hints.weight,
        memory: hints.memory,
        threads_option: hints.threads_option,
        ..Invocation::new(command.name, &command.tool.path).args(words)
    };
    Ok(direct.through(hints.launcher))
}

fn describe(job: &Job) -> String {
    invocation(job, Path::new(""), None)
        .map(|line| line.to_string())
        .unwrap_or_default()
}
