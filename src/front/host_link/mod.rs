//! Stands in for the host linker, so that nvcc's `-dc` objects need no device link of their own.
//!
//! Only the real linker knows which archive members a program takes, yet the device link has to come
//! first. So we guess, link, and read from the output whether the guess was right. If it was not,
//! trial links tell us what the linker takes, and we link again.

mod arguments;
mod attempt;
mod device;
mod explain;
mod fat_lto;
mod finish;
mod inputs;
mod large;
mod linker;
mod nvcc_flags;
mod output;
mod registration;
mod reuse;
mod selection;
mod survey;
mod targets;
mod temporaries;

pub use arguments::recognise;

use crate::base::error::{Result, check_printed, say};
use crate::base::timeline;
use crate::exec::output::remove_stale;
use crate::exec::{Files, Session, cleanup};
use arguments::HostLine;
use attempt::{Attempt, Outcome};
use device::DeviceLinker;
use inputs::Inputs;
use linker::{Edits, Linker};
use selection::{Keep, Selection};
use std::ffi::OsString;
use std::path::Path;
use survey::Survey;
use temporaries::Temporaries;

pub fn link(program: &Path, arguments: &[OsString], line: &HostLine) -> Result<u8> {
    let options = device::options(program, line, &[])?;
    let linker = Linker::find(&options.tools, line, arguments)?;
    cleanup::install();
    let (files, session) = (Files::default(), Session::new(&options.run, &line.output));
    let mut link = HostLink {
        line,
        linker,
        device: DeviceLinker {
            program,
            line,
            files: &files,
            session: &session,
        },
        session: &session,
        files: &files,
        survey: Survey::default(),
        edits: Edits::default(),
        temporaries: Temporaries::default(),
    };
    let status = link
        .run()
        .and_then(|status| check_printed().map(|()| status));
    let status = status.inspect_err(|_| link.remove_output())?;
    crate::link::report_time(&options)?;
    Ok(status)
}

struct HostLink<'a> {
    line: &'a HostLine,
    linker: Linker<'a>,
    device: DeviceLinker<'a>,
    session: &'a Session,
    files: &'a Files,
    survey: Survey,
    /// Those that every run of the linker gets.
    edits: Edits,
    temporaries: Temporaries,
}

impl<'a> HostLink<'a> {
    fn run(&mut self) -> Result<u8> {
        let (line, is_dry_run) = (self.line, self.session.settings.dry_run);
        if line.relocatable || line.is_query {
            return self.pass_on();
        }
        if is_dry_run {
            if !Survey::new(line, self.files, true).has_nvcc_code {
                return self.pass_on();
            }
        } else if let Some(attempt) = self.link_without_device_code()? {
            return self.finish(&Inputs::none(self.files), attempt);
        }

        let mut inputs = self.read_inputs()?;
        // Whatever a library exports may be used.
        let keep = if line.exports_all() {
            Keep::All
        } else {
            Keep::Effective
        };
        if is_dry_run {
            let guess = selection::guess(&mut inputs, line, keep)?;
            let (edits, _) = self.prepare(&inputs, &guess)?;
            say(self.linker.invocation(&edits));
            return Ok(0);
        }
        let mut attempt = self.link_device_code(&mut inputs, keep)?;
        // A project may rely on nvcc's taking every member, as when its archives are out of order.
        if attempt.outcome == Outcome::Failed
            && keep != Keep::All
            && inputs.has_optional_nvcc_objects()
            && let Ok(Some(all)) = self.ask_the_linker(&mut inputs, Keep::All)
            && all != attempt.selection
            && let Ok(second) = self.attempt(&inputs, all)
            && second.has_succeeded()
        {
            attempt = second;
        }
        self.finish(&inputs, attempt)
    }

    /// `None` if there turns out to be device code.
    fn link_without_device_code(&mut self) -> Result<Option<Attempt>> {
        let (line, files) = (self.line, self.files);
        let attempt = |link: &mut Self| link.attempt(&Inputs::none(files), Selection::default());
        let attempt = if line.mentions_cuda() {
            self.survey = Survey::new(line, files, true);
            if self.survey.has_nvcc_code || self.survey.is_incomplete {
                return Ok(None);
            }
            attempt(self)?
        } else {
            // Device code is so unlikely that the linker need not wait for us. An object's shows in
            // the output, unless it is clang's and is collected as garbage.
            let survey = || Survey::new(line, files, line.gc_sections);
            std::thread::scope(|scope| {
                let thread = std::thread::Builder::new().spawn_scoped(scope, survey);
                let attempt = attempt(self);
                let finished = thread.ok().and_then(|thread| thread.join().ok());
                self.survey = finished.unwrap_or_else(survey);
                attempt
            })?
        };
        if self.survey.has_nvcc_code || attempt.misses_registration() {
            self.remove_output();
            return Ok(None);
        }
        Ok(Some(attempt))
    }

    /// Returns the attempt with the objects that the linker really takes.
    fn link_device_code(&mut self, inputs: &mut Inputs, keep: Keep) -> Result<Attempt> {
        let mut guessed = None;
        // An error here or in the device link may only come of a wrong guess.
        if !inputs.is_incomplete
            && let Ok(guess) = selection::guess(inputs, self.line, keep)
        {
            match self.attempt(inputs, guess.clone()) {
                Ok(attempt) if attempt.has_succeeded() => return Ok(attempt),
                failure => guessed = Some((guess, failure)),
            }
        }
        match (self.ask_the_linker(inputs, keep)?, guessed) {
            (Some(known), Some((guess, failure))) if known == guess => failure,
            (None, Some((_, failure))) => failure,
            (known, _) => self.attempt(inputs, known.unwrap_or_default()),
        }
    }

    fn pass_on(&self) -> Result<u8> {
        if self.session.settings.dry_run {
            say(self.linker.invocation(&self.edits));
            return Ok(0);
        }
        Ok(linker::replay(&self.linker.run(
            "host linker",
            &self.edits,
            &self.session.scratch,
        )?))
    }

    fn read_inputs(&mut self) -> Result<Inputs<'a>> {
        let mut inputs = Inputs::open(self.line, self.files, true);
        timeline::time("read host inputs", || inputs.read(&self.session.slots));
        self.edits.replaced.clear();
        for copy in fat_lto::copies_without_ir(&inputs) {
            let path = self
                .temporaries
                .copy(&self.session.scratch, copy.original, &copy.bytes)?;
            self.edits.replaced.push((copy.words, Some(path)));
        }
        Ok(inputs)
    }

    fn remove_output(&self) {
        // The output may be named as an input that we have not opened yet.
        Inputs::open(self.line, self.files, true);
        if !self.session.settings.dry_run && !self.files.includes(&self.line.output) {
            remove_stale(&self.line.output);
        }
    }
}
