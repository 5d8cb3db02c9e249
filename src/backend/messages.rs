//! Turns what tools say into messages about the user's own files and names.

use crate::base::error::Diagnostic;
use crate::base::ids::ModuleId;
use crate::format::demangle;
use crate::resolve::Program;

/// A message names this many places, then counts the rest.
pub const PLACES_SHOWN: usize = 3;

const INPUT_PREFIX: &str = "offload_input_";
/// For what several modules were optimised into.
const MERGED_PREFIX: &str = "offload_merged_";

/// The name of a temporary file that was made from `modules`. It tells their place in the link, so
/// that a message from the cache can be shown with the names that the inputs have now.
pub fn file_name(program: &Program, modules: &[ModuleId], number: usize, suffix: &str) -> String {
    let prefix = if modules.len() > 1 {
        MERGED_PREFIX
    } else {
        INPUT_PREFIX
    };
    format!("{prefix}{}_{number}.{suffix}", program.position(modules[0]))
}

/// How messages call what some modules compile to.
pub fn subject(program: &Program, modules: &[ModuleId]) -> String {
    let first = program.module(modules[0]).name();
    match modules.len() {
        1 => first.to_string(),
        count => format!("{first} and {} more", count - 1),
    }
}

fn rewrite_words(text: &str, rewrite: impl Fn(&str) -> String) -> String {
    let is_part = |character: char| character.is_ascii_alphanumeric() || "_$.".contains(character);
    let piece = |piece: &str| {
        let word = piece
            .trim_end_matches(|character| !is_part(character))
            .trim_end_matches('.');
        rewrite(word) + &piece[word.len()..]
    };
    text.split_inclusive(|character| !is_part(character))
        .map(piece)
        .collect()
}

pub fn demangle_words(text: &str) -> String {
    rewrite_words(text, |word| demangle(word.as_bytes()))
}

/// A tool's line, with inputs and symbols as the user knows them.
pub fn readable(program: &Program, line: &str) -> String {
    let input = |word: &str, prefix: &str| {
        let position: usize = word.strip_prefix(prefix)?.split('_').next()?.parse().ok()?;
        Some(program.module(*program.members.get(position)?).name())
    };
    rewrite_words(line, |word| {
        if let Some(name) = input(word, INPUT_PREFIX) {
            name.to_string()
        } else if let Some(name) = input(word, MERGED_PREFIX) {
            format!("the bitcode optimised with {name}")
        } else {
            demangle(word.as_bytes())
        }
    })
}

pub fn readable_lines(program: &Program, text: &str) -> Vec<String> {
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    lines
        .map(|line| readable(program, line.trim_start_matches(">>> ")))
        .collect()
}

/// The parts of a line that stand in single quotes.
pub fn quoted(line: &str) -> impl Iterator<Item = &str> {
    line.split(" '")
        .skip(1)
        .filter_map(|rest| rest.split('\'').next())
}

/// What there is to say of a link that worked.
#[derive(Default)]
pub struct Remarks {
    /// The tools' warnings, which `--warning-as-error` makes fatal.
    pub warnings: Vec<Diagnostic>,
    /// Our own warnings.
    pub advice: Vec<Diagnostic>,
    /// Such as the statistics that `-Xptxas -v` asks for.
    pub information: Vec<String>,
}

impl Remarks {
    pub fn read<'a>(program: &Program, lines: impl IntoIterator<Item = &'a str>) -> Self {
        let mut remarks = Self::default();
        let mut seen = foldhash::HashSet::default();
        for line in lines.into_iter().filter(|line| !line.trim().is_empty()) {
            let Some(text) = warning_in(line) else {
                remarks.information.push(readable(program, line));
                continue;
            };
            let warning = Diagnostic::new(readable(program, &text));
            if seen.insert(warning.clone()) {
                remarks.warnings.push(warning);
            }
        }
        remarks
    }
}

/// A warning's place and text, without the tool's name.
fn warning_in(line: &str) -> Option<String> {
    let (before, after) = line.split_once("warning")?;
    let text = after.trim_start().strip_prefix(':')?.trim_start();
    let place = before
        .strip_prefix("ptxas ")
        .unwrap_or_default()
        .replace(';', ":");
    Some(format!("{place}{text}"))
}
