//! Errors and warnings: the fact, the places, and the next step.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {source}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        source: io::Error,
    },
    #[error("{name}: {source}")]
    Input { name: String, source: Malformed },
    #[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\noffload-link: error: "))]
    Reported(Vec<Diagnostic>),
}

/// Why some bytes cannot be used. The caller adds the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub String);

impl From<object::Error> for Malformed {
    fn from(error: object::Error) -> Self {
        Self(format!("truncated or damaged: {error}"))
    }
}

impl Error {
    pub fn diagnostics(self) -> Vec<Diagnostic> {
        match self {
            Self::Reported(diagnostics) => diagnostics,
            other => vec![Diagnostic::new(other)],
        }
    }

    /// Rewrites all that it says.
    pub fn map_text(self, rewrite: impl Fn(&str) -> String) -> Self {
        let rewritten = |old: Diagnostic| {
            Diagnostic::new(rewrite(&old.message)).notes(old.notes.iter().map(|note| rewrite(note)))
        };
        Self::Reported(self.diagnostics().into_iter().map(rewritten).collect())
    }

    pub fn print(self) {
        let diagnostics = self.diagnostics();
        for diagnostic in diagnostics.iter().take(ERRORS_SHOWN) {
            say(format_args!("offload-link: error: {diagnostic}"));
        }
        if diagnostics.len() > ERRORS_SHOWN {
            say(format_args!(
                "offload-link: and {} more errors",
                diagnostics.len() - ERRORS_SHOWN
            ));
        }
    }

    /// Fails unless there is nothing to report.
    pub fn unless_empty(diagnostics: Vec<Diagnostic>) -> Result<()> {
        if diagnostics.is_empty() {
            Ok(())
        } else {
            Err(Self::Reported(diagnostics))
        }
    }
}

/// Further errors are only counted, so explaining them is wasted.
pub const ERRORS_SHOWN: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub message: String,
    pub notes: Vec<String>,
}

impl Diagnostic {
    pub fn new(message: impl Display) -> Self {
        Self {
            message: message.to_string(),
            notes: Vec::new(),
        }
    }

    pub fn note(mut self, note: impl Display) -> Self {
        self.notes.push(note.to_string());
        self
    }

    pub fn notes(self, notes: impl IntoIterator<Item = impl Display>) -> Self {
        notes.into_iter().fold(self, Self::note)
    }

    /// Adds the first `limit` notes, then a count of the rest.
    pub fn some_notes(self, limit: usize, notes: impl IntoIterator<Item = impl Display>) -> Self {
        let mut notes = notes.into_iter();
        let shown = self.notes(notes.by_ref().take(limit));
        match notes.count() {
            0 => shown,
            rest => shown.note(format_args!("and {rest} more")),
        }
    }

    /// Puts what it concerns in front.
    pub fn about(self, subject: impl Display) -> Self {
        Self {
            message: format!("{subject}: {}", self.message),
            ..self
        }
    }

    pub fn fail<T>(self) -> Result<T> {
        Err(self.into())
    }

    pub fn warn(&self) {
        say(format_args!("offload-link: warning: {self}"));
    }
}

impl Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)?;
        self.notes
            .iter()
            .try_for_each(|note| write!(f, "\n>>> {note}"))
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Reported(vec![diagnostic])
    }
}

pub fn fail<T>(message: impl Display) -> Result<T> {
    Diagnostic::new(message).fail()
}

/// Prints a line on standard error. A closed stream does not fail a link.
pub fn say(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// `io::stdout` would hold back the end of the bytes, and hide a descriptor that cannot be written.
pub fn write_to_stdout(bytes: &[u8]) -> io::Result<()> {
    File::from(io::stdout().as_fd().try_clone_to_owned()?).write_all(bytes)
}

static PRINTING_ERROR: OnceLock<io::Error> = OnceLock::new();

/// Prints text on standard output. A failure is kept for [`check_printed`].
pub fn print(text: impl Display) {
    print_bytes(text.to_string().as_bytes());
}

pub fn print_bytes(bytes: &[u8]) {
    // A reader that has gone, such as `head`, is no error.
    if let Err(error) = write_to_stdout(bytes)
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        let _ = PRINTING_ERROR.set(error);
    }
}

/// Fails if something that was printed has been lost.
pub fn check_printed() -> Result<()> {
    match PRINTING_ERROR.get() {
        Some(error) => fail(format_args!("cannot write to standard output: {error}")),
        None => Ok(()),
    }
}

/// Joins items with commas.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

pub trait IoContext<T> {
    /// Says what could not be done: "cannot `action` `path`".
    fn cannot(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io {
            action,
            path: path.to_owned(),
            source,
        })
    }
}

pub trait InputContext<T> {
    fn in_file(self, name: impl Display) -> Result<T>;
}

impl<T> InputContext<T> for Result<T, Malformed> {
    fn in_file(self, name: impl Display) -> Result<T> {
        self.map_err(|source| Error::Input {
            name: name.to_string(),
            source,
        })
    }
}
