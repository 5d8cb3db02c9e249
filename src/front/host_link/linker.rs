//! Finds and runs the real linker.

use super::arguments::{HOST_LINKERS, HostLine};
use crate::base::error::{Diagnostic, IoContext, Result, print_bytes, say};
use crate::base::timeline;
use crate::exec::tools::llvm::Llvm;
use crate::exec::tools::{ToolPaths, on_path, tool_in};
use crate::exec::{Finished, Invocation, Scratch, die_with_parent, variable};
use crate::format::response_file;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{IsTerminal, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

/// Beyond this many bytes, arguments go into a response file.
const LONGEST_LINE: usize = 64 << 10;

/// With these a link leaves an output to read, whatever is missing, and lists the files that it reads.
const PROBE_OPTIONS: [&str; 7] = [
    "--unresolved-symbols=ignore-all",
    "--allow-multiple-definition",
    "--noinhibit-exec",
    "--no-fatal-warnings",
    "--no-gc-sections",
    "--trace",
    "--verbose",
];

/// Our changes to the linker's command line.
#[derive(Clone, Default)]
pub struct Edits {
    pub front: Vec<OsString>,
    /// Files to put in front of a word.
    pub inserted: BTreeMap<usize, Vec<PathBuf>>,
    /// Words that name an input, and the file to name instead, if any.
    pub replaced: Vec<(Range<usize>, Option<PathBuf>)>,
    pub back: Vec<OsString>,
}

impl Edits {
    fn is_empty(&self) -> bool {
        self.front.is_empty()
            && self.inserted.is_empty()
            && self.replaced.is_empty()
            && self.back.is_empty()
    }

    fn apply(&self, words: &[OsString]) -> Vec<OsString> {
        let mut slots: Vec<Option<&OsStr>> = words.iter().map(|word| Some(&**word)).collect();
        for (range, path) in &self.replaced {
            slots[range.clone()].fill(None);
            slots[range.start] = path.as_deref().map(Path::as_os_str);
        }
        let mut edited = Vec::new();
        for (position, word) in slots.into_iter().enumerate() {
            let inserted = self.inserted.get(&position).into_iter().flatten();
            edited.extend(inserted.map(OsString::from));
            edited.extend(word.map(OsString::from));
        }
        let start = flavour_length(words);
        edited.splice(start..start, self.front.iter().cloned());
        edited.extend_from_slice(&self.back);
        edited
    }
}

/// lld wants `-flavor gnu` first, and not in a response file.
fn flavour_length(words: &[OsString]) -> usize {
    match words {
        [first, _, ..] if first == "-flavor" => 2,
        _ => 0,
    }
}

pub struct Linker<'a> {
    program: Invocation,
    line: &'a HostLine,
    /// As we were given them, response files unexpanded.
    arguments: &'a [OsString],
}

impl<'a> Linker<'a> {
    pub fn find(tools: &ToolPaths, line: &'a HostLine, arguments: &'a [OsString]) -> Result<Self> {
        Ok(Self {
            program: find_program(tools)?,
            line,
            arguments,
        })
    }

    fn is_unchanged(&self, edits: &Edits) -> bool {
        edits.is_empty() && self.line.own.is_empty()
    }

    /// The command with these edits, however long.
    pub fn invocation(&self, edits: &Edits) -> Invocation {
        if self.is_unchanged(edits) {
            return self.program.clone().args(self.arguments);
        }
        self.program.clone().args(edits.apply(&self.line.words))
    }

    /// Keeps what the linker prints, since this may not be the link that counts.
    pub fn run(&self, name: &'static str, edits: &Edits, scratch: &Scratch) -> Result<Finished> {
        let mut invocation = self.invocation(edits);
        let words = &mut invocation.arguments;
        let start = flavour_length(words);
        if self.colours_its_messages() {
            words.insert(start, "--color-diagnostics".into());
        }
        let length: usize = words.iter().map(|word| word.len()).sum();
        let directory;
        if length > LONGEST_LINE && !self.is_unchanged(edits) {
            directory = scratch.directory("host-linker")?;
            directory.write("arguments", &response_file::join(words.drain(start..)))?;
            let mut word = OsString::from("@");
            word.push(directory.path().join("arguments"));
            words.push(word);
        }
        let mut command = invocation.command();
        command.stdin(Stdio::inherit());
        die_with_parent(&mut command);
        let output =
            timeline::time(name, || command.output()).cannot("run", &invocation.program)?;
        Ok(Finished {
            status: output.status,
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }

    /// It would on a terminal, and cannot tell that its messages will reach one.
    fn colours_its_messages(&self) -> bool {
        let name = self.program.program.as_os_str().as_bytes();
        (name.ends_with(b"lld") || name.ends_with(b"mold"))
            && std::io::stderr().is_terminal()
            && variable("TERM").is_some_and(|terminal| terminal != "dumb")
    }

    /// Links to `output` only to see what comes in. Returns the files that the linker has read.
    pub fn probe(&self, edits: &Edits, output: &Path, scratch: &Scratch) -> Result<Vec<PathBuf>> {
        let mut edits = edits.clone();
        edits.back.extend(PROBE_OPTIONS.map(OsString::from));
        // The real link may be over, and have written these.
        if self.line.dependency_file.is_some() {
            let mut option = OsString::from("--dependency-file=");
            option.push(output.with_extension("d"));
            edits.back.push(option);
        }
        if self.line.writes_map {
            edits
                .back
                .extend(["-Map".into(), output.with_extension("map").into()]);
        }
        edits.back.extend(["-o".into(), output.into()]);
        let finished = self.run("trial host link", &edits, scratch)?;
        let printed = [finished.stdout, finished.stderr].join(&b'\n');
        let lines = printed.split(|byte| *byte == b'\n');
        Ok(lines.filter_map(traced_file).collect())
    }
}

/// The file in a line from `--trace` or `--verbose`, which each linker words in its own way:
/// `FILE`, `FILE(MEMBER)`, `trace: FILE`, `ld.lld: FILE`, `... to open FILE succeeded`.
fn traced_file(line: &[u8]) -> Option<PathBuf> {
    let after = |marker: &[u8]| Some(&line[memchr::memmem::find(line, marker)? + marker.len()..]);
    let opened = after(b" to open ").and_then(|rest| rest.strip_suffix(b" succeeded"));
    [Some(line), opened, after(b": ")]
        .into_iter()
        .flatten()
        .find_map(|text| {
            let ends = [text.len()]
                .into_iter()
                .chain(memchr::memrchr_iter(b'(', text));
            let mut paths = ends.map(|end| Path::new(OsStr::from_bytes(&text[..end])));
            paths.find(|path| path.is_file()).map(Path::to_owned)
        })
}

/// Prints what the linker printed, and returns its exit status.
pub fn replay(finished: &Finished) -> u8 {
    print_bytes(&finished.stdout);
    let _ = std::io::stderr().write_all(&finished.stderr);
    let Some(code) = finished.status.code() else {
        say(format_args!(
            "offload-link: error: the host linker {}",
            finished.fate()
        ));
        return 1;
    };
    code as u8
}

/// A compiler that finds us under a linker's name expects that linker. Otherwise ld.lld comes first.
fn find_program(tools: &ToolPaths) -> Result<Invocation> {
    let lld = || {
        let (lld, _) = Llvm::lld(tools, None).ok()?;
        Some(Invocation {
            alias: Some("ld.lld"),
            ..Invocation::new("ld.lld", &lld.path)
        })
    };
    let host_linker = |path: PathBuf| Invocation::new("the host linker", &path);
    let named = |name| next_in_compilers_search(name).map(host_linker);
    let expected = HOST_LINKERS
        .into_iter()
        .find(|name| tools.invoked_as.ends_with(name));
    let (found, wanted) = match (&tools.host_linker, expected) {
        (Some(given), _) => (on_path(given).map(host_linker), given.display().to_string()),
        (None, Some("ld")) => (named("ld").or_else(lld), "ld or ld.lld".into()),
        (None, Some(name)) => (named(name), name.into()),
        (None, None) => (lld().or_else(|| named("ld")), "ld.lld or ld".into()),
    };
    found.ok_or_else(|| {
        let problem = Diagnostic::new(format_args!("cannot find the host linker, {wanted}"));
        problem.note("name it with --host-linker=PROGRAM").into()
    })
}

/// GCC lists its own directories in `COMPILER_PATH`; a cross compiler's or conda's linker is there.
fn next_in_compilers_search(name: &str) -> Option<PathBuf> {
    let directories = variable("COMPILER_PATH").unwrap_or_default();
    let mut directories = std::env::split_paths(&directories).filter(|path| path.is_absolute());
    directories
        .find_map(|directory| tool_in(&directory, name))
        .or_else(|| on_path(name))
}
