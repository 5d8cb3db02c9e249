//! The runs of the linker: trial links, and attempts at the real one.

use super::arguments::HostLine;
use super::inputs::Inputs;
use super::linker::Edits;
use super::output::Output;
use super::selection::{self, Keep, Request, Requests, Selection, Taken};
use super::{HostLink, explain, large};
use crate::base::error::{Diagnostic, Result};
use crate::base::timeline;
use crate::exec::Finished;
use crate::exec::tools::map_file;
use crate::format::nvcc::{self, REGISTER_PREFIX};
use memmap2::Mmap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

/// One device link and one run of the linker.
pub(super) struct Attempt {
    pub selection: Selection,
    pub finished: Finished,
    pub warnings: Vec<Diagnostic>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Failed,
    /// The linker has written no file, as for `-o /dev/null`.
    NoFile,
    /// The output holds exactly the selected objects.
    Confirmed,
    Refuted,
}

impl Attempt {
    pub fn has_succeeded(&self) -> bool {
        matches!(self.outcome, Outcome::Confirmed | Outcome::NoFile)
    }

    pub fn misses_registration(&self) -> bool {
        self.outcome == Outcome::Refuted || self.finished.text().contains(REGISTER_PREFIX)
    }
}

impl HostLink<'_> {
    /// `None` if the linker cannot even make a trial link, for a reason that it will give again.
    pub(super) fn ask_the_linker(
        &mut self,
        inputs: &mut Inputs,
        keep: Keep,
    ) -> Result<Option<Selection>> {
        let (line, mut has_failed) = (self.line, false);
        let link = |inputs: &mut Inputs, requests: &Requests| {
            let Some(bytes) = self.trial_link(inputs, requests)? else {
                has_failed = true;
                return Ok(Taken::new());
            };
            let taken = Output::read_after(&bytes, line, inputs).taken(inputs);
            taken.or_else(|id| explain::unknown_module(inputs, id).fail())
        };
        let selection = selection::settle(inputs, line, keep, link)?;
        Ok(if has_failed { None } else { Some(selection) })
    }

    /// Returns the output, if there is one. The files that the linker reads join the inputs.
    pub(super) fn trial_link(
        &mut self,
        inputs: &mut Inputs,
        requests: &Requests,
    ) -> Result<Option<Mmap>> {
        let edits = self.edits_for(inputs, requests)?;
        let directory = self.session.scratch.directory("trial")?;
        let path = directory.path().join("output");
        let mut files = self.linker.probe(&edits, &path, &self.session.scratch)?;
        files
            .retain(|file| !file.starts_with(directory.path()) && !self.temporaries.contains(file));
        inputs.discover(files);
        inputs.read(&self.session.slots);
        Ok(map_file(&path))
    }

    fn edits_for(&mut self, inputs: &Inputs, requests: &Requests) -> Result<Edits> {
        let mut edits = self.edits.clone();
        for (id, request) in requests {
            let input = &inputs.all[*id];
            edits
                .front
                .extend(["-u".into(), OsString::from_vec(input.handle())]);
            if *request == Request::Copy {
                let path =
                    self.temporaries
                        .write(&self.session.scratch, "member.o", input.entry.bytes)?;
                match &input.words {
                    Some(words) => edits.inserted.entry(words.start).or_default().push(path),
                    None => edits.front.push(path.into()),
                }
            }
        }
        Ok(edits)
    }

    /// Links the device code. Returns what the linker needs to take it, and the warnings.
    pub(super) fn prepare(
        &mut self,
        inputs: &Inputs,
        selection: &Selection,
    ) -> Result<(Edits, Vec<Diagnostic>)> {
        let mut edits = self.edits_for(inputs, &selection.requests)?;
        for (id, input) in inputs.all.iter().enumerate() {
            let is_passed_over =
                input.is_nvcc() && !input.entry.is_optional() && !selection.taken.contains(&id);
            if is_passed_over && !input.has_modules() && input.entry.name.member.is_none() {
                edits
                    .replaced
                    .extend(input.words.clone().map(|words| (words, None)));
            }
        }
        if selection.uncovered.is_empty() {
            return Ok((edits, Vec::new()));
        }
        let linked = self.device.link(inputs, selection)?;
        // In front, so that no archive's device-link object is extracted for the same modules.
        let object =
            self.temporaries
                .write(&self.session.scratch, "registration.o", &linked.object)?;
        edits.front.push(object.into());
        if let Some((runtime, id)) = linked.device_runtime
            && !runtime.whole_archive
        {
            let wrapper = OsString::from_vec(nvcc::wrapper_symbol(&id));
            edits
                .front
                .extend(["-u".into(), wrapper, runtime.name.path.into()]);
        }
        Ok((edits, linked.warnings))
    }

    pub(super) fn attempt(&mut self, inputs: &Inputs, selection: Selection) -> Result<Attempt> {
        let (mut edits, warnings) = self.prepare(inputs, &selection)?;
        let (path, scratch) = (&self.line.output, &self.session.scratch);
        let mut finished = self.linker.run("host linker", &edits, scratch)?;
        if !finished.status.success() && self.blame_size(&finished).is_some() {
            let script = self.temporaries.write(
                scratch,
                "fat-binaries-last.ld",
                large::SCRIPT.as_bytes(),
            )?;
            edits.back.extend(["-T".into(), script.into()]);
            let again = self.linker.run("host linker", &edits, scratch)?;
            if again.status.success() {
                finished = again;
            }
        }
        let outcome = if !finished.status.success() {
            Outcome::Failed
        } else if !path.is_file() {
            Outcome::NoFile
        } else if timeline::time("check output", || {
            holds(self.line, inputs, &selection.taken)
        }) {
            Outcome::Confirmed
        } else {
            self.remove_output();
            Outcome::Refuted
        };
        Ok(Attempt {
            selection,
            finished,
            warnings,
            outcome,
        })
    }

    pub(super) fn blame_size(&self, finished: &Finished) -> Option<Diagnostic> {
        if !large::is_out_of_reach(&finished.text()) {
            return None;
        }
        let mut inputs = Inputs::open(self.line, self.files, true);
        inputs.read(&self.session.slots);
        large::blame(&inputs)
    }
}

fn holds(line: &HostLine, inputs: &Inputs, taken: &Taken) -> bool {
    let bytes = map_file(&line.output);
    let output = Output::read_after(bytes.as_deref().unwrap_or_default(), line, inputs);
    output.taken(inputs).as_ref() == Ok(taken)
}
