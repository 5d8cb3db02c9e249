//! Reports on the attempt that counts, and makes sure that its output has its kernels registered.

use super::attempt::{Attempt, Outcome};
use super::inputs::Inputs;
use super::output::Output;
use super::selection::{Requests, Selection};
use super::{HostLink, explain, fat_lto, linker, reuse};
use crate::base::error::{Diagnostic, Result};
use crate::exec::Finished;
use crate::exec::tools::map_file;

impl HostLink<'_> {
    /// Says what the last attempt has to say, and returns the exit status.
    pub(super) fn finish(&mut self, inputs: &Inputs, attempt: Attempt) -> Result<u8> {
        let Attempt {
            selection,
            mut finished,
            warnings,
            outcome,
        } = attempt;
        warnings.iter().for_each(Diagnostic::warn);
        self.temporaries.rename_in(&mut finished.stdout);
        self.temporaries.rename_in(&mut finished.stderr);
        let status = linker::replay(&finished);
        match outcome {
            Outcome::Failed => self.explain_failure(&finished)?,
            Outcome::NoFile => {}
            Outcome::Confirmed => self.check_output(inputs, &selection)?,
            Outcome::Refuted => {
                return Diagnostic::new("cannot tell which nvcc objects the host linker takes")
                    .note("they differ from one run to the next, or a script or an option hides the section __nv_module_id")
                    .note("link the device code with nvcc -dlink")
                    .fail();
            }
        }
        if let Some(file) = &self.line.dependency_file {
            self.temporaries.remove_from_dependencies(file)?;
        }
        Ok(status)
    }

    fn explain_failure(&mut self, finished: &Finished) -> Result<()> {
        let mut explanation = self.blame_size(finished);
        if finished.text().contains(fat_lto::CLASH) {
            explanation = explain::host_lto(&self.read_inputs()?);
        }
        explanation.map_or(Ok(()), Diagnostic::fail)
    }

    fn check_output(&mut self, inputs: &Inputs, selection: &Selection) -> Result<()> {
        let Some(bytes) = map_file(&self.line.output) else {
            return Ok(());
        };
        let output = Output::read_after(&bytes, self.line, inputs);
        self.check_offloading(&output)?;
        if let Some(id) = output.unregistered_module() {
            return explain::unknown_module(&self.read_inputs()?, id).fail();
        }
        if !selection.taken.is_empty() {
            self.files.check_unchanged()?;
        }
        reuse::check_counts(inputs, &selection.taken, &output, self.line.shared)
    }

    fn check_offloading(&mut self, output: &Output) -> Result<()> {
        // `--gc-sections` removes a table that nothing registers.
        let may_be_removed = self.line.gc_sections && self.survey.has_offloading_code;
        if !output.has_offload_entries() && !may_be_removed {
            return Ok(());
        }
        let mut inputs = self.read_inputs()?;
        if inputs.all.iter().any(explain::registers_offloading_objects) {
            return Ok(());
        }
        let trial = self.trial_link(&mut inputs, &Requests::new())?;
        if !output.has_offload_entries()
            && !trial.is_some_and(|bytes| Output::read(&bytes).has_offload_entries())
        {
            return Ok(());
        }
        explain::unregistered_offloading(&inputs).fail()
    }
}
