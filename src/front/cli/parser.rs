//! Matches words against the option table.

use super::response_file::{self, Expanded};
use super::table::{Forward, ROWS, Row, Takes};
use super::word_list;
use super::{InputSpec, Location, Options, Word};
use super::{nvlink_options, tool_options};
use crate::backend::UnknownOption;
use crate::base::error::{Diagnostic, Result, fail};
use crate::base::target::{Target, Vendor};
use crate::exec::tools::cuda::Toolkit;
use crate::format::response_file::{Quoting, split};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Options from here come first on every route, also those whose command line is hard to reach.
const FLAGS_VARIABLE: &str = "OFFLOAD_LINK_FLAGS";
const SCOPE_PREFIX: &[u8] = b"-Xarch_";

/// A command line with its response files expanded.
pub struct CommandLine {
    program: PathBuf,
    expanded: Expanded,
}

/// The options so far, and the modes that apply to the next input.
#[derive(Default)]
pub(super) struct State {
    pub options: Options,
    pub whole_archive: bool,
    pub lazy: bool,
    pub static_only: bool,
}

impl State {
    pub fn add_input(&mut self, location: Location) {
        let Self {
            whole_archive,
            lazy,
            static_only,
            ..
        } = *self;
        self.options.inputs.push(InputSpec {
            location,
            whole_archive,
            lazy,
            static_only,
        });
    }
}

impl CommandLine {
    pub fn new(program: &Path, arguments: &[OsString]) -> Result<Self> {
        let flags = std::env::var_os(FLAGS_VARIABLE).unwrap_or_default();
        let mut words = split(flags.as_bytes(), Quoting::Gnu)
            .or_else(|reason| fail(format_args!("{FLAGS_VARIABLE}: {reason}")))?;
        words.extend_from_slice(arguments);
        Ok(Self {
            program: program.to_owned(),
            expanded: response_file::expand(&words)?,
        })
    }

    /// The options that hold for every target.
    pub fn parse(&self) -> Result<Options> {
        self.parse_in_scope(None)
    }

    /// The options for one target, given those that hold for all.
    pub fn parse_for(&self, target: &Target, common: &Options) -> Result<Options> {
        let has_scopes = self
            .expanded
            .words
            .iter()
            .any(|word| word.as_bytes().starts_with(SCOPE_PREFIX));
        // nvlink may have claimed an option before the inputs showed that it will not run.
        let is_misrouted =
            target.vendor() != Vendor::Nvidia && !common.backend.forwarded.nvlink.is_empty();
        if has_scopes || is_misrouted {
            self.parse_in_scope(Some(target))
        } else {
            Ok(common.clone())
        }
    }

    /// The options say which nvlink judges those that we do not know, so such a line is read twice.
    fn parse_in_scope(&self, target: Option<&Target>) -> Result<Options> {
        let options = self.parse_with(target, None)?;
        if options.backend.forwarded.unknown.is_empty() || !may_run_nvlink(&options, target) {
            return Ok(options);
        }
        match Toolkit::find(&options.tools) {
            Ok(toolkit) => self.parse_with(target, Some(&toolkit)),
            Err(_) => Ok(options),
        }
    }

    fn parse_with(&self, target: Option<&Target>, toolkit: Option<&Toolkit>) -> Result<Options> {
        let mut state = State::default();
        state.options.tools.invoked_as.clone_from(&self.program);
        state
            .options
            .response_files
            .clone_from(&self.expanded.files);
        state.options.backend.nvcc.is_caller =
            self.program.as_os_str().as_bytes().ends_with(b"nvlink");
        let words = in_scope(&self.expanded.words, target)?;
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            if word.len() < 2 || !word.as_bytes().starts_with(b"-") {
                state.add_input(Location::Path(word.into()));
                state.options.replay.push(Word::Path(word.into()));
            } else if let Some((row, joined)) = find_row(word) {
                let takes_next = matches!(row.takes, Takes::Value(_)) && joined.is_none();
                let next = takes_next.then(|| {
                    words.next().ok_or_else(|| {
                        Diagnostic::new(format_args!("{} needs a value", word.display()))
                    })
                });
                apply(&mut state, row, word, joined, next.transpose()?)?;
            } else if let Some(toolkit) = toolkit
                && nvlink_options::forward(&mut state.options, toolkit, word, &mut words)?
            {
                continue;
            } else {
                let (word, problem) = (word.to_owned(), unknown_option(word));
                state.options.replay.push(Word::Text(word.clone()));
                state
                    .options
                    .backend
                    .forwarded
                    .unknown
                    .push(UnknownOption { word, problem });
            }
        }
        Ok(conclude(state.options))
    }
}

fn may_run_nvlink(options: &Options, scope: Option<&Target>) -> bool {
    let given = &options.targets;
    let target = scope.or(given.single.as_ref()).or(given.cpu.as_ref());
    let vendor = target.map(Target::vendor).or(given.vendor);
    vendor.is_none_or(|vendor| vendor == Vendor::Nvidia)
}

/// Settles what depends on several options together.
fn conclude(mut options: Options) -> Options {
    let nvcc = &mut options.backend.nvcc;
    nvcc.registers = options.registration.is_some();
    nvcc.only_registers &= nvcc.registers && options.output.is_none();
    nvcc.verbose = nvcc.is_caller && options.run.verbose;
    let unseen_files = tool_options::may_name_file(&options.backend);
    options.backend.forwarded.unseen_files = unseen_files;
    options.tools.library_dirs.clone_from(&options.library_dirs);
    options.tools.run.clone_from(&options.run);
    options
}

/// Keeps the word after each `-Xarch_NAME` only if NAME is this target, its processor or its vendor.
fn in_scope<'a>(words: &'a [OsString], target: Option<&Target>) -> Result<Vec<&'a OsStr>> {
    let mut kept = Vec::with_capacity(words.len());
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let Some(scope) = word
            .as_bytes()
            .strip_prefix(SCOPE_PREFIX)
            .map(String::from_utf8_lossy)
        else {
            kept.push(word.as_os_str());
            continue;
        };
        let Some(scoped) = words.next() else {
            return fail(format_args!("{} needs a value", word.display()));
        };
        let applies = match (Vendor::from_triple(&scope), Target::parse(&scope), target) {
            (None, None, _) => {
                return fail(format_args!("{}: unknown target {scope}", word.display()));
            }
            (_, _, None) => false,
            (_, Some(Target::Amdgpu(scope)), Some(Target::Amdgpu(id))) => id.links_object(&scope),
            (Some(vendor), _, Some(target)) => vendor == target.vendor(),
            (_, scope, target) => scope.as_ref() == target,
        };
        kept.extend(applies.then_some(scoped.as_os_str()));
    }
    Ok(kept)
}

/// The row for a word that starts with a dash, and the value joined to it.
fn find_row(word: &OsStr) -> Option<(&'static Row, Option<&OsStr>)> {
    let bytes = word.as_bytes();
    let (name, value) = match memchr::memchr(b'=', bytes) {
        Some(equals) => (
            &bytes[..equals],
            Some(OsStr::from_bytes(&bytes[equals + 1..])),
        ),
        None => (bytes, None),
    };
    let named =
        |matches: &dyn Fn(&str) -> bool| ROWS.iter().find(|row| row.names.split(' ').any(matches));
    let undashed = name.strip_prefix(b"--").unwrap_or(&name[1..]);
    let long = named(&|listed| listed.as_bytes() == name).or_else(|| {
        named(&|listed| undashed.len() > 1 && listed.trim_start_matches('-').as_bytes() == undashed)
    });
    if let Some(row) = long {
        return Some((row, value));
    }
    // Whole names come first, so that `-lto` is not the library "to".
    let joinable = |listed: &str| {
        matches!(
            listed,
            "-l" | "-L" | "-o" | "-u" | "-O" | "-m" | "-z" | "-y" | "-j"
        )
    };
    if let Some(level) = bytes
        .strip_prefix(b"--lto-O")
        .or_else(|| bytes.strip_prefix(b"--lto-CGO"))
    {
        let name = &bytes[..bytes.len() - level.len()];
        return named(&|listed| listed.as_bytes() == name)
            .map(|row| (row, Some(OsStr::from_bytes(level))));
    }
    let row = named(&|listed| joinable(listed) && bytes.starts_with(listed.as_bytes()))?;
    let is_misspelling =
        bytes[1] == b'm' && !bytes[2..].starts_with(b"elf") && &bytes[2..] != b"64";
    (!is_misspelling).then(|| (row, Some(OsStr::from_bytes(&bytes[2..]))))
}

fn apply(
    state: &mut State,
    row: &Row,
    word: &OsStr,
    joined: Option<&OsStr>,
    next: Option<&OsStr>,
) -> Result<()> {
    if matches!(row.takes, Takes::Nothing) && joined.is_some() {
        return fail(format_args!(
            "{}: this option takes no value",
            word.display()
        ));
    }
    let value = joined.or(next);
    let directories = state.options.library_dirs.len();
    (row.action)(state, value.unwrap_or_default()).or_else(|reason| {
        let separate = next
            .map(|next| format!(" {}", next.display()))
            .unwrap_or_default();
        fail(format_args!("{}{separate}: {reason}", word.display()))
    })?;
    let options = &mut state.options;
    let as_given = || [word].into_iter().chain(next).map(OsStr::to_owned);
    match row.forward {
        Forward::Nvlink => options.backend.forwarded.nvlink.extend(
            [row.first_name().into()]
                .into_iter()
                .chain(value.map(Into::into)),
        ),
        Forward::Lld => options.backend.forwarded.lld.extend(as_given()),
        Forward::SpirvLink => options.backend.forwarded.spirv_link.extend(as_given()),
        Forward::Nowhere | Forward::Local => {}
    }
    if options.library_dirs.len() > directories {
        let added = options.library_dirs[directories..].iter();
        options.replay.extend(
            added.flat_map(|directory| [Word::Text("-L".into()), Word::Path(directory.clone())]),
        );
    } else if row.forward != Forward::Local {
        options.replay.extend(as_given().map(Word::Text));
    }
    Ok(())
}

/// Parts a host linker's arguments into ours and the linker's.
pub fn split_own_options(arguments: Vec<OsString>) -> (Vec<OsString>, Vec<OsString>) {
    let (mut own, mut theirs) = (Vec::new(), Vec::new());
    let mut words = arguments.into_iter();
    while let Some(word) = words.next() {
        let Some((row, joined)) = host_link_row(&word) else {
            theirs.push(word);
            continue;
        };
        let mut next = None;
        if matches!(row.takes, Takes::Value(_)) && joined.is_none() {
            next = words.next();
        }
        if row.names == "-Xnvlink" {
            own.extend(word_list(joined.or(next.as_deref()).unwrap_or_default()));
        } else {
            own.push(word);
            own.extend(next);
        }
    }
    (own, theirs)
}

/// With one dash, only a row's first name counts: `-lto` and `-j` mean something else to a linker.
fn host_link_row(word: &OsStr) -> Option<(&'static Row, Option<&OsStr>)> {
    let undashed = word.as_bytes().strip_prefix(b"-")?;
    let is_spelt = |row: &Row| {
        let name = row.first_name().trim_start_matches('-');
        undashed.starts_with(b"-") || (name.len() > 1 && undashed.starts_with(name.as_bytes()))
    };
    // Most words are `-l` and `-L`, and a line may have thousands.
    if !ROWS.iter().any(|row| row.in_host_link && is_spelt(row)) {
        return None;
    }
    find_row(word).filter(|(row, _)| row.in_host_link && is_spelt(row))
}

fn unknown_option(word: &OsStr) -> Diagnostic {
    let text = word.to_string_lossy();
    let name = text
        .split('=')
        .next()
        .unwrap_or_default()
        .trim_start_matches('-');
    let distance =
        |listed: &&str| strsim::damerau_levenshtein(name, listed.trim_start_matches('-'));
    let nearest = ROWS
        .iter()
        .flat_map(|row| row.names.split(' '))
        .filter(|listed| listed.len() > 2)
        .min_by_key(distance);
    let diagnostic = Diagnostic::new(format_args!("unknown option {text}"));
    match nearest.filter(|nearest| distance(nearest) <= 1 + name.len() / 4) {
        Some(nearest) => diagnostic.note(format_args!("did you mean {nearest}?")),
        None => diagnostic.note("offload-link --help lists the options"),
    }
}
