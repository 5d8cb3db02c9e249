//! One run of a tool, as plain data. The tool sees these fields and nothing else of the link, so
//! their hash says whether an earlier result can stand for it.

use super::File;
use super::tools::Tool;
use crate::base::digest::Digest;
use crate::format::response_file;
use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

/// More files than this go into a response file, to fit any limit on a command's length.
const MOST_FILE_ARGUMENTS: usize = 256;
const RESPONSE_FILE: &str = "inputs";

pub struct Job<'a> {
    pub command: Command<'a>,
    pub caching: Caching,
    pub hints: Hints,
}

/// All that a job's result depends on.
#[derive(Hash)]
pub struct Command<'a> {
    /// What messages and timings call it.
    pub name: &'static str,
    pub tool: &'a Tool,
    /// The name that the program should believe it has.
    pub alias: Option<&'static str>,
    pub arguments: Vec<Argument<'a>>,
    /// Written to a directory of the job's own, under names that come from no input.
    pub inputs: Vec<Input<'a>>,
    pub outputs: Vec<Output>,
    /// The user's options may name files, so the tool runs in the user's directory.
    pub stays_in_place: bool,
}

/// A command's arguments, with its files named.
#[derive(Default)]
pub struct Line {
    pub words: Vec<OsString>,
    /// The name and text of one more input.
    pub response_file: Option<(&'static str, Vec<u8>)>,
}

impl Command<'_> {
    /// The job's files are named as under `base`.
    pub fn line(&self, base: &Path) -> Line {
        let mut line = Line::default();
        for argument in &self.arguments {
            match argument {
                Argument::Text(text) => line.words.push(text.clone()),
                Argument::File(name) => line.words.push(base.join(name).into()),
                Argument::Tool(tool) => line.words.push(tool.path.clone().into()),
                Argument::Files { names, option } => {
                    let paths = names.iter().map(|name| base.join(name));
                    if let Some(option) = option
                        && names.len() > MOST_FILE_ARGUMENTS
                    {
                        line.response_file = Some((RESPONSE_FILE, response_file::join(paths)));
                        let mut word = OsString::from(option);
                        word.push(base.join(RESPONSE_FILE));
                        line.words.push(word);
                    } else {
                        line.words.extend(paths.map(PathBuf::into_os_string));
                    }
                }
            }
        }
        line
    }

    /// The program, then the tools among its arguments.
    pub fn tools_on_line(&self) -> impl Iterator<Item = &Tool> {
        let arguments = self.arguments.iter().filter_map(|argument| match argument {
            Argument::Tool(tool) => Some(*tool),
            _ => None,
        });
        [self.tool].into_iter().chain(arguments)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Caching {
    #[default]
    Stored,
    /// As `Stored`, and the plan depends on it, so even a dry run needs its result.
    Question,
    /// The last step of a link, whose result is stored as the link's.
    Never,
}

/// What changes how and when a job runs, and never its result.
#[derive(Default)]
pub struct Hints {
    /// What it works on, for people.
    pub subject: String,
    /// Heavier jobs start first. One without weight or threads is too quick for a launcher.
    pub weight: u64,
    /// A guess at its peak, in bytes.
    pub memory: u64,
    /// An option such as `--threads=`, which gets the number of cores that are free.
    pub threads_option: Option<&'static str>,
}

#[derive(Hash)]
pub enum Argument<'a> {
    Text(OsString),
    /// The path of a file in the job's directory.
    File(String),
    /// The path of a library or program that the tool uses.
    Tool(&'a Tool),
    /// Several files. Too many for a command line go into a response file, named after `option`.
    Files {
        names: Vec<String>,
        option: Option<&'static str>,
    },
}

#[derive(Hash)]
pub struct Input<'a> {
    pub name: String,
    pub contents: Contents<'a>,
}

/// The start and the rest of a file. Joining them would only cost time.
pub type Parts<'a> = [&'a [u8]; 2];

pub enum Contents<'a> {
    Bytes(Cow<'a, [u8]>),
    /// All or part of one of the link's inputs, whose digest is known.
    Mapped {
        bytes: &'a [u8],
        digest: Digest,
        file: &'a File,
    },
    /// With this or the next, the job stays on this machine.
    Parts(Parts<'a>),
    /// An archive of these members, each after its name.
    Archive(Vec<(&'a str, Parts<'a>)>),
    /// A symbolic link to a library that the tool loads.
    Tool(&'a Tool),
    /// A symbolic link. What it leads to is in no key, so the job is not cached, and
    /// stays on this machine.
    Link(PathBuf),
}

impl Hash for Contents<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Bytes(bytes) => bytes.hash(state),
            Self::Mapped { digest, .. } => digest.hash(state),
            Self::Parts(parts) => parts.hash(state),
            Self::Archive(members) => members.hash(state),
            Self::Tool(tool) => tool.hash(state),
            Self::Link(path) => path.hash(state),
        }
    }
}

pub struct Output {
    /// The first of these that the tool has written counts.
    pub names: Vec<&'static str>,
    /// A tool can exit 0 on a full disk.
    pub is_whole: fn(&[u8]) -> bool,
}

impl Hash for Output {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.names.hash(state);
    }
}

impl<'a> Job<'a> {
    pub fn new(name: &'static str, tool: &'a Tool, subject: impl Display) -> Self {
        Self {
            command: Command {
                name,
                tool,
                alias: None,
                arguments: Vec::new(),
                inputs: Vec::new(),
                outputs: Vec::new(),
                stays_in_place: false,
            },
            caching: Caching::default(),
            hints: Hints {
                subject: subject.to_string(),
                ..Hints::default()
            },
        }
    }

    pub fn args(mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let text = words
            .into_iter()
            .map(|word| Argument::Text(word.as_ref().into()));
        self.command.arguments.extend(text);
        self
    }

    pub fn arg(mut self, argument: Argument<'a>) -> Self {
        self.command.arguments.push(argument);
        self
    }

    pub fn input(mut self, name: impl Into<String>, contents: impl Into<Contents<'a>>) -> Self {
        self.command.inputs.push(Input {
            name: name.into(),
            contents: contents.into(),
        });
        self
    }

    pub fn output(mut self, name: &'static str, is_whole: fn(&[u8]) -> bool) -> Self {
        self.command.outputs.push(Output {
            names: vec![name],
            is_whole,
        });
        self
    }

    pub fn caching(self, caching: Caching) -> Self {
        Self { caching, ..self }
    }
}

impl<'a> From<&'a [u8]> for Contents<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Bytes(bytes.into())
    }
}

impl From<Vec<u8>> for Contents<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes.into())
    }
}
