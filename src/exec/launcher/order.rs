//! A job and its result as files, for another machine. Both have the cache's checksum, since a
//! shared file system may show a file that is cut short.

use crate::base::digest::Digest;
use crate::exec::cache::entry;
use crate::exec::job::{Contents, Job, Line, Output};
use crate::exec::tools::Tool;
use crate::exec::{Completed, output};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io;
use std::path::Path;

/// Nothing in it refers to a file of this machine but its tools.
#[derive(Serialize, Deserialize)]
pub struct Order<'a> {
    pub name: &'a str,
    pub subject: &'a str,
    /// The program comes first, then all else that the job uses, each with its identity.
    pub tools: Vec<(OsString, [u8; 32])>,
    alias: Option<&'a str>,
    arguments: Vec<OsString>,
    threads_option: Option<&'a str>,
    /// The names of the inputs, and for a link to a tool, its number.
    inputs: Vec<(&'a str, Option<usize>)>,
    outputs: Vec<Vec<&'a str>>,
    /// One for each input.
    #[serde(skip)]
    contents: Vec<&'a [u8]>,
}

/// Another release may lay an order out otherwise.
fn key() -> Digest {
    Digest::of(crate::base::version().as_bytes())
}

impl<'a> Order<'a> {
    /// The files of `line` are in the directory that the tool runs in.
    pub fn new(job: &'a Job, line: &'a Line) -> Self {
        let command = &job.command;
        let named = |tool: &Tool| (tool.path.clone().into(), tool.identity().0);
        let mut order = Self {
            name: command.name,
            subject: &job.hints.subject,
            tools: command.tools_on_line().map(named).collect(),
            alias: command.alias,
            arguments: line.words.clone(),
            threads_option: job.hints.threads_option,
            inputs: Vec::new(),
            outputs: command.outputs.iter().map(|it| it.names.clone()).collect(),
            contents: Vec::new(),
        };
        for input in &command.inputs {
            let (bytes, tool): (&[u8], _) = match &input.contents {
                Contents::Bytes(bytes) => (bytes, None),
                Contents::Mapped { bytes, .. } => (bytes, None),
                Contents::Tool(tool) => (b"", Some(tool)),
                Contents::Parts(_) | Contents::Archive(_) | Contents::Link(_) => continue,
            };
            let number = tool.map(|_| order.tools.len());
            order.tools.extend(tool.map(|tool| named(tool)));
            order.inputs.push((&input.name, number));
            order.contents.push(bytes);
        }
        if let Some((name, text)) = &line.response_file {
            order.inputs.push((name, None));
            order.contents.push(text);
        }
        order
    }

    pub fn encode(&self) -> io::Result<Vec<u8>> {
        let head = rmp_serde::to_vec(self).map_err(io::Error::other)?;
        entry::encode(key(), &[&[&head[..]], &self.contents[..]].concat())
    }

    pub fn decode(file: &'a [u8]) -> Option<Self> {
        Self::from_parts(&entry::decode(key(), file)?)
    }

    pub fn from_parts(parts: &[&'a [u8]]) -> Option<Self> {
        let (head, contents) = parts.split_first()?;
        let order = Self {
            contents: contents.to_vec(),
            ..rmp_serde::from_slice(head).ok()?
        };
        (order.contents.len() == order.inputs.len()).then_some(order)
    }
}

impl Order<'static> {
    /// `tools` are this machine's, for those of the order.
    pub fn job<'a>(&self, tools: &'a [Tool]) -> Option<Job<'a>> {
        let mut job = Job::new(self.name, tools.first()?, self.subject).args(&self.arguments);
        job.command.alias = self.alias;
        job.hints.threads_option = self.threads_option;
        for ((name, tool), bytes) in self.inputs.iter().zip(&self.contents) {
            job = match tool {
                Some(number) => job.input(*name, Contents::Tool(tools.get(*number)?)),
                None => job.input(*name, *bytes),
            };
        }
        // The link judges them.
        job.command
            .outputs
            .extend(self.outputs.iter().map(|names| Output {
                names: names.clone(),
                is_whole: |_| true,
            }));
        Some(job)
    }
}

pub fn write_result(path: &Path, completed: &Completed) -> io::Result<()> {
    output::replace(
        path,
        output::PLAIN,
        &entry::encode(key(), &completed.parts())?,
    )
}

/// `None` unless it is all that the job should give.
pub fn decode_result(job: &Job, file: &[u8]) -> Option<Completed> {
    let parts = entry::decode(key(), file)?;
    let completed = Completed::from_parts(parts.into_iter().map(Vec::from).collect());
    let (wanted, given) = (&job.command.outputs, &completed.outputs);
    let mut pairs = wanted.iter().zip(given);
    if wanted.len() != given.len() || !pairs.all(|(output, bytes)| (output.is_whole)(bytes)) {
        return None;
    }
    Some(completed)
}
