//! Runs tools.

use super::cleanup::{registry, signal_group};
use super::launcher::Launcher;
use super::slots::Slot;
use crate::base::error::{Diagnostic, IoContext, Result, fail};
use std::ffi::{OsStr, OsString};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;
use std::{fmt, io};

/// LLVM and NVIDIA's tools allocate much and live briefly. With huge pages, a heap that grows in
/// large steps and never shrinks, and a larger thread cache, they run 5 to 20% faster.
const MALLOC_TUNING: &str = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864:glibc.malloc.mmap_threshold=33554432:\
    glibc.malloc.trim_threshold=2147483648:glibc.malloc.tcache_count=1000:glibc.malloc.mxfast=160";

#[derive(Clone, Debug, Default)]
pub struct Invocation {
    /// What messages and timings call it.
    pub tool: &'static str,
    pub program: PathBuf,
    /// The name that the program should believe it has.
    pub alias: Option<&'static str>,
    pub arguments: Vec<OsString>,
    pub directory: Option<PathBuf>,
    /// What it works on, for people.
    pub subject: String,
    /// Heavier jobs start first.
    pub weight: u64,
    /// A guess at its peak, in bytes.
    pub memory: u64,
    /// An option such as `--threads=`, which gets the number of cores that are free.
    pub threads_option: Option<&'static str>,
}

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Invocation {
    pub fn new(tool: &'static str, program: &Path) -> Self {
        Self {
            tool,
            program: program.to_owned(),
            ..Self::default()
        }
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(
            arguments
                .into_iter()
                .map(|argument| argument.as_ref().to_owned()),
        );
        self
    }

    pub fn within(self, directory: &Path) -> Self {
        Self {
            directory: Some(directory.to_owned()),
            ..self
        }
    }

    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self {
            subject: subject.to_string(),
            ..self
        }
    }

    pub fn through(self, launcher: Option<&Launcher>) -> Self {
        let Some(launcher) = launcher else {
            return self;
        };
        let mut arguments = launcher.arguments.clone();
        arguments.push(self.program.into());
        arguments.extend(self.arguments);
        Self {
            program: launcher.program.clone(),
            arguments,
            ..self
        }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).env(
            crate::exec::tools::DEPTH_VARIABLE,
            (crate::exec::tools::depth() + 1).to_string(),
        );
        if let Some(alias) = self.alias {
            command.arg0(alias);
        }
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        command
    }

    /// Becomes this program. Returns only if that fails.
    pub fn exec(&self) -> crate::base::error::Error {
        crate::base::error::Error::Io {
            action: "run",
            path: self.program.clone(),
            source: self.command().exec(),
        }
    }
}

/// A word as a POSIX shell needs it written.
pub fn shell_quote(word: &OsStr) -> String {
    let text = word.to_string_lossy();
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || "-_=+/.,:@%".contains(character);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.into_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&shell_quote(self.program.as_os_str()))?;
        self.arguments
            .iter()
            .try_for_each(|argument| write!(f, " {}", shell_quote(argument)))?;
        if self.subject.is_empty() {
            Ok(())
        } else {
            write!(f, "  # {}", self.subject)
        }
    }
}

impl Finished {
    /// All that it printed.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&[&self.stdout[..], &self.stderr].concat()).into_owned()
    }

    /// "crashed (SIGSEGV)" or "failed (exit status 1)".
    pub fn fate(&self) -> String {
        match self.status.signal() {
            Some(libc::SIGKILL) => "was killed (SIGKILL), perhaps for lack of memory,".to_owned(),
            Some(signal) => format!(
                "crashed ({})",
                signal_hook::low_level::signal_name(signal).unwrap_or("signal")
            ),
            None if self.status.success() => "wrote no usable output".to_owned(),
            None => format!(
                "failed (exit status {})",
                self.status.code().unwrap_or_default()
            ),
        }
    }
}

/// Makes the kernel end the child if we are killed outright.
pub fn die_with_parent(command: &mut Command) {
    let parent = std::process::id();
    // SAFETY: between fork and exec this only makes system calls.
    unsafe {
        command.pre_exec(move || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            if libc::getppid() as u32 == parent {
                Ok(())
            } else {
                Err(io::ErrorKind::Interrupted.into())
            }
        });
    }
}

/// What to tell the user, if the system has run out of something.
fn shortage(error: &io::Error) -> Option<&'static str> {
    match error.raw_os_error()? {
        libc::EAGAIN => {
            Some("there are too many processes: see ulimit -u, or the cgroup's pids.max")
        }
        libc::EMFILE | libc::ENFILE => Some("there are too many open files: see ulimit -n"),
        _ => None,
    }
}

/// Waits out a shortage while any tool of ours runs, since its end may relieve that.
fn spawn(command: &mut Command) -> io::Result<Child> {
    const PAUSE: Duration = Duration::from_millis(10);
    // Threads that are about to end count too.
    let mut tries_alone = 10;
    loop {
        let mut registry = registry();
        match command.spawn() {
            Ok(child) => {
                registry.children.push(child.id());
                return Ok(child);
            }
            Err(error) if shortage(&error).is_none() || tries_alone == 0 => return Err(error),
            Err(_) if registry.children.is_empty() => tries_alone -= 1,
            Err(_) => {}
        }
        drop(registry);
        std::thread::sleep(PAUSE);
    }
}

impl Invocation {
    /// Runs to the end or to `limit`, so that no signal to us can leave the tool running.
    /// `slots` are given back the moment it ends, even if we are being interrupted.
    pub fn capture(&self, limit: Option<Duration>, slots: Vec<Slot>) -> Result<Finished> {
        let mut command = self.command();
        command.args(
            self.threads_option
                .map(|option| format!("{option}{}", slots.len())),
        );
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .env("LC_ALL", "C");
        command.env(
            "GLIBC_TUNABLES",
            super::variable("GLIBC_TUNABLES").unwrap_or(MALLOC_TUNING.into()),
        );
        die_with_parent(&mut command);
        let (output, timed_out) = std::thread::scope(|scope| {
            // The watchdog comes first, since a tool must not run without it.
            let (tell, told) = channel::<u32>();
            let watch = |limit| {
                let watchdog = move || {
                    told.recv().is_ok_and(|leader| {
                        told.recv_timeout(limit) == Err(RecvTimeoutError::Timeout)
                            && signal_group(leader, libc::SIGKILL)
                    })
                };
                std::thread::Builder::new().spawn_scoped(scope, watchdog)
            };
            let watchdog = limit.map(watch).transpose();
            let watchdog = watchdog.or_else(|error| self.cannot_start(error))?;
            let child = spawn(&mut command).or_else(|error| self.cannot_start(error))?;
            let leader = child.id();
            let _ = tell.send(leader);
            let output = child.wait_with_output();
            drop((tell, slots));
            registry().children.retain(|child| *child != leader);
            let timed_out = watchdog.is_some_and(|watchdog| watchdog.join().unwrap_or(false));
            Result::<_>::Ok((output, timed_out))
        })?;
        if timed_out {
            return fail(format_args!(
                "{} was stopped by --tool-timeout on {}",
                self.tool, self.subject
            ));
        }
        let Output {
            status,
            stdout,
            stderr,
        } = output.cannot("wait for", &self.program)?;
        Ok(Finished {
            status,
            stdout,
            stderr,
        })
    }

    fn cannot_start<T>(&self, error: io::Error) -> Result<T> {
        let Some(advice) = shortage(&error) else {
            return Err(error).cannot("run", &self.program);
        };
        let problem = format!("cannot run {}: {error}", self.program.display());
        Diagnostic::new(problem).note(advice).fail()
    }

    /// What a tool prints when asked about itself; empty if it does not answer promptly.
    pub fn answer(program: &Path, question: &str) -> String {
        const PATIENCE: Duration = Duration::from_secs(5);
        let asked = Self::new("a tool", program)
            .args([question])
            .capture(Some(PATIENCE), Vec::new());
        asked.map(|finished| finished.text()).unwrap_or_default()
    }
}
