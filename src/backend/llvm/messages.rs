//! What LLVM says, in the user's terms.

use super::worker::{READING, module_name};
use super::{Isa, Work};
use crate::backend::messages::{demangle_words, file_name};
use crate::base::error::Diagnostic;
use crate::exec::Failed;

const LINES_SHOWN: usize = 8;
const LONGEST_LINE: usize = 300;

/// Each LLVM adds types to NVPTX's data layout, and then warns of every older library. Only the
/// size of pointers can really differ.
fn is_old_layout(line: &str) -> bool {
    line.contains("different data layouts") && line.matches("-p3:32").count() != 1
}

/// A back trace's frames start with `#` or a number, and name no input.
fn is_back_trace(line: &str) -> bool {
    let starts = ["PLEASE submit", "Stack dump", "#"];
    starts
        .iter()
        .any(|start| line.trim_start().starts_with(start))
        || line.contains(" 0x0000")
        || line.contains("Program arguments:")
}

fn for_the_user(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .filter(|line| !line.starts_with(READING) && !is_old_layout(line) && !is_back_trace(line))
}

/// What a job that worked has printed, with its modules named by their place in the link.
pub(super) fn for_the_link(work: Work, text: &str) -> String {
    let mut text: String = for_the_user(text).flat_map(|line| [line, "\n"]).collect();
    if !text.is_empty() {
        for (number, id) in work.modules.iter().enumerate() {
            text = text.replace(
                &module_name(number),
                &file_name(work.context.program, &[*id], 0, "bc"),
            );
        }
    }
    text
}

fn readable(work: Work, line: &str) -> String {
    let line: String = line.chars().take(LONGEST_LINE).collect();
    let mut line = demangle_words(&line.replace("offload-link: error: ", "").replace("'@", "'"));
    for (number, id) in work.modules.iter().enumerate() {
        line = line.replace(
            &module_name(number),
            &work.context.program.module(*id).name().to_string(),
        );
    }
    line
}

/// The module that LLVM was reading, or the function that it was working on.
fn culprit(work: Work, text: &str) -> Option<String> {
    let reading = text
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix(READING));
    if let Some(module) = reading.filter(|module| !module.is_empty()) {
        return Some(readable(work, module));
    }
    let marks = [
        "In function: ",
        "in function ",
        "on function '@",
        "on function \"",
    ];
    let (_, rest) = marks.iter().find_map(|mark| text.split_once(mark))?;
    let function = rest.split(['\n', '\'', '"', ' ', ':']).next()?;
    let place = match work.context.program.definer(function.as_bytes()) {
        Some(module) => module.name().to_string(),
        None => work.subject.to_owned(),
    };
    Some(format!("{} in {place}", demangle_words(function)))
}

pub(super) fn explain(work: Work, mut failed: Failed) -> Diagnostic {
    if let Some(culprit) = culprit(work, &failed.messages) {
        failed.subject = culprit;
    }
    let text = &failed.messages;
    // The dump of a selection DAG follows "Cannot select", indented.
    let is_shown =
        |line: &&str| !line.starts_with("  ") && !line.contains("on module '") && !line.is_empty();
    let lines = for_the_user(text).filter(is_shown).take(LINES_SHOWN);
    let problem = failed.report(lines.map(|line| readable(work, line)));
    let lacks_instruction = [
        "Cannot select",
        "no libcall available",
        "Undefined external symbol",
    ];
    if work.settings.isa != Isa::Nvptx {
        problem
    } else if text.contains("Circular dependency") {
        problem.note(
            "variables that refer to each other link only with an LLVM that has a shared library",
        )
    } else if lacks_instruction.iter().any(|words| text.contains(words)) {
        problem.note(
            "NVPTX has no instruction for this; if it is a math function, compile with \
             -fno-builtin and link libm",
        )
    } else {
        problem
    }
}
