//! `--launcher`: a command that runs jobs for us, on other machines or out of a shared cache.

mod order;
pub mod remote;

pub use order::Order;

use super::job::{Caching, Contents, Job};
use super::tools::on_path;
use super::variable;
use crate::format::bitcode::is_bitcode;
use crate::format::response_file::{Quoting, split};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// LLVM and ptxas compile less text in about the time that Slurm takes to start a step.
const LEAST_SENT: usize = 64 << 10;
/// The same code takes this many times the bytes as text.
const TEXT_PER_BITCODE: usize = 4;
/// A summary only reads its input, which is this much quicker than compiling it.
const READ_PER_COMPILED: usize = 16;

#[derive(Clone, Debug)]
pub struct Launcher {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
}

impl Launcher {
    /// `command` is a program, or words that are quoted as in a response file.
    pub fn parse(command: &OsStr) -> Result<Option<Self>, String> {
        let words = match on_path(command) {
            Some(program) => vec![program.into()],
            None => split(command.as_bytes(), Quoting::Gnu)?,
        };
        let Some((name, arguments)) = words.split_first() else {
            return Ok(None);
        };
        Ok(Some(Self {
            program: on_path(name).ok_or_else(|| format!("cannot find {}", name.display()))?,
            arguments: arguments.to_vec(),
        }))
    }

    /// sccache runs its jobs on this machine, and must be shown a tool that it knows.
    pub fn is_cache(&self) -> bool {
        name_contains(&self.program, "sccache")
    }

    pub fn takes(&self, job: &Job) -> bool {
        if self.is_cache() {
            name_contains(&job.command.tool.path, "ptxas")
        } else {
            is_worth_sending(job)
        }
    }
}

fn name_contains(path: &Path, word: &str) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().contains(word)
}

fn is_worth_sending(job: &Job) -> bool {
    let mut size = 0;
    for input in &job.command.inputs {
        match &input.contents {
            Contents::Bytes(bytes) => size += size_as_text(bytes),
            Contents::Mapped { bytes, .. } => size += size_as_text(bytes),
            Contents::Tool(_) => {}
            Contents::Parts(_) | Contents::Archive(_) => return false,
            // Nothing would tell whether it leads to the same there.
            Contents::Link(_) => return false,
        }
    }
    if job.caching == Caching::Question {
        size /= READ_PER_COMPILED;
    }
    let compiles = job.hints.weight > 0 || job.hints.threads_option.is_some();
    compiles && size >= LEAST_SENT
}

fn size_as_text(input: &[u8]) -> usize {
    if is_bitcode(input) {
        input.len() * TEXT_PER_BITCODE
    } else {
        input.len()
    }
}

/// The tasks of the Slurm allocation that we are in, or else its cores.
pub fn allocated_jobs() -> Option<usize> {
    let counts = variable("SLURM_NTASKS").or_else(|| variable("SLURM_JOB_CPUS_PER_NODE"))?;
    sum_of_counts(counts.to_str()?)
}

/// Slurm writes two nodes of 72 cores and one of 36 as `72(x2),36`.
fn sum_of_counts(list: &str) -> Option<usize> {
    list.split(',').try_fold(0, |sum: usize, item| {
        let item = item.trim_end_matches(')');
        let (count, times) = item.split_once("(x").unwrap_or((item, "1"));
        let product = usize::checked_mul(count.parse().ok()?, times.parse().ok()?)?;
        sum.checked_add(product)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slurms_counts_are_summed() {
        assert_eq!(sum_of_counts("8"), Some(8));
        assert_eq!(sum_of_counts("72(x2),36"), Some(180));
        assert_eq!(sum_of_counts("many"), None);
    }
}
