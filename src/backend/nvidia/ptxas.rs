//! Runs ptxas, and explains its failures.

use super::ptx::Bound;
use crate::backend::Settings;
use crate::backend::messages::demangle_words;
use crate::base::error::{Diagnostic, Error, InputContext, Result};
use crate::base::target::Sm;
use crate::exec::tools::cuda::Toolkit;
use crate::exec::{Executor, Failed, Job};
use crate::format::ptx::{Item, ItemKind, Listing};
use crate::format::{cubin, demangle, elf};
use std::ffi::OsString;

// With `-g`, ptxas records these names; and sccache keys on them.
pub const INPUT: &str = "module.ptx";
const OUTPUT: &str = "module.cubin";
const RELOCATABLE: &str = "--compile-only";

/// About how long a line of PTX is.
pub const BYTES_PER_INSTRUCTION: usize = 40;

/// Options with which a function's code depends on the rest of its file.
const WHOLE_FILE_OPTIONS: [&str; 7] = [
    "e",
    "entry",
    "ewp",
    "extensible-whole-program",
    "maxntid",
    "minnctapersm",
    "override-directive-values",
];
const REGISTER_OPTIONS: [&str; 3] = [
    "maxrregcount",
    "func-maxrregcount",
    "device-function-maxrregcount",
];
const DEBUG_OPTIONS: [&str; 2] = ["g", "device-debug"];
const LEVEL_OPTIONS: [&str; 6] = ["opt-level", "O", "O0", "O1", "O2", "O3"];

pub struct Ptxas<'a> {
    pub toolkit: &'a Toolkit,
    pub options: Options,
}

pub struct Options(Vec<OsString>);

/// Some cubins, and what the tools said while making them. There the input is called [`INPUT`].
#[derive(Default)]
pub struct Assembled {
    pub cubins: Vec<Vec<u8>>,
    pub messages: String,
    pub was_run: bool,
}

impl Options {
    /// `recorded` are the options that nvcc stored beside the PTX.
    pub fn new(sm: Sm, settings: &Settings, level: Option<u8>, recorded: &[u8]) -> Self {
        let recorded = String::from_utf8_lossy(recorded);
        let recorded = recorded.split([' ', '\0']);
        let recorded = recorded.filter(|word| !["", RELOCATABLE, "-c"].contains(word));
        let forwarded = settings.forwarded.ptxas.iter().cloned();
        let given = Self(recorded.map(OsString::from).chain(forwarded).collect());
        let mut words = vec![format!("-arch={sm}"), "-m64".into(), RELOCATABLE.into()];
        if settings.debug && !given.has(&DEBUG_OPTIONS) {
            words.push("-g".into());
        }
        // ptxas cannot keep debug information while it optimises.
        let level = if settings.debug { Some(0) } else { level };
        if !given.has(&LEVEL_OPTIONS) && !given.has(&DEBUG_OPTIONS) {
            words.extend(level.map(|level| format!("-O{level}")));
        }
        Self(
            words
                .into_iter()
                .map(OsString::from)
                .chain(given.0)
                .collect(),
        )
    }

    /// Each kernel gets its callees to itself, as in a whole program, and nvlink can still link it.
    pub fn for_whole_program(mut self) -> Self {
        self.0.retain(|word| word != RELOCATABLE);
        self.0.push("--extensible-whole-program".into());
        self
    }

    fn has(&self, names: &[&str]) -> bool {
        let words = self
            .0
            .iter()
            .filter_map(|word| word.to_str()?.strip_prefix('-'));
        let mut given = words.filter_map(|word| word.trim_start_matches('-').split('=').next());
        given.any(|name| names.contains(&name))
    }

    pub fn treats_functions_apart(&self) -> bool {
        !self.has(&WHOLE_FILE_OPTIONS)
    }

    pub fn limits_registers(&self) -> bool {
        self.has(&REGISTER_OPTIONS)
    }
}

impl Ptxas<'_> {
    pub fn assemble(&self, executor: &Executor, bound: &Bound, subject: &str) -> Result<Assembled> {
        let text = &bound.text[..];
        let mut job = Job::new("ptxas", self.toolkit.ptxas()?, subject)
            .args(&self.options.0)
            .args([INPUT, "-o", OUTPUT])
            .input(INPUT, text)
            .output(OUTPUT, elf::is_complete);
        job.hints.weight = text.len() as u64;
        // A public report has 19 GB for 920 MB of PTX.
        job.hints.memory = (30 << 20) + 25 * text.len() as u64;
        if self.options.has(&["split-compile"]) {
            job.hints.memory *= 4;
        }
        let completed = executor
            .attempt(&job)?
            .map_err(|failed| self.explain(&failed, text))?;
        let mut cubins = completed.outputs;
        // A dry run makes none.
        cubins.retain(|cubin| !cubin.is_empty());
        if let (Some(suffix), Some(cubin)) = (bound.disguise, cubins.first_mut()) {
            *cubin = cubin::cut_names(cubin, suffix).in_file(subject)?;
        }
        Ok(Assembled {
            cubins,
            messages: completed.messages,
            was_run: !completed.was_cached,
        })
    }

    fn explain(&self, failed: &Failed, ptx: &[u8]) -> Diagnostic {
        let text = &failed.messages;
        let lines = text
            .lines()
            .filter(|line| !line.contains("Ptx assembly aborted"));
        let readable = |line: &str| {
            demangle_words(line.trim_start_matches("ptxas ")).replace(INPUT, &failed.subject)
        };
        let function = enclosing_function(ptx, text).map(|name| format!("in function {name}"));
        let problem = failed.report(lines.map(readable)).notes(function);
        if text.contains("Unsupported .version") {
            problem.note(format_args!(
                "its PTX is newer than {}; use a newer toolkit, or compile it with this one",
                self.toolkit.describe()
            ))
        } else if text.contains("with max regcount") {
            problem.note(
                "make the callee static, which puts it under the kernel's limit, or relax the \
                 launch bounds",
            )
        } else {
            problem
        }
    }
}

/// The function on the line of ptxas's first complaint. After LTO, the number alone tells nothing.
fn enclosing_function(ptx: &[u8], messages: &str) -> Option<String> {
    let line: usize = messages
        .split_once(", line ")?
        .1
        .split(';')
        .next()?
        .parse()
        .ok()?;
    let offset = memchr::memchr_iter(b'\n', ptx).nth(line.checked_sub(2)?)?;
    let items = Listing::parse(ptx).ok()?.items;
    let is_code = |item: &&Item| matches!(item.kind, ItemKind::Function | ItemKind::Kernel);
    let item = items
        .iter()
        .filter(is_code)
        .find(|item| item.span(ptx).contains(&offset))?;
    Some(demangle(item.name))
}

pub fn is_about_lines(error: &Error) -> bool {
    error.to_string().contains(", line ")
}

/// The lines of a shard are not the user's.
pub fn without_line_numbers(messages: &str) -> String {
    let strip = |line: &str| match line.split_once(", line ") {
        Some((before, after)) => {
            let after = after.trim_start_matches(|character: char| character.is_ascii_digit());
            format!("{before}{after}")
        }
        None => line.to_owned(),
    };
    messages.split_inclusive('\n').map(strip).collect()
}
