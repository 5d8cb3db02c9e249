//! Failures of ptxas and LLVM.

use super::demangle_words;
use crate::base::error::Diagnostic;
use crate::exec::{Finished, Invocation};
use crate::format::demangle;
use crate::format::ptx::{Item, ItemKind, Listing};
use crate::load::Module;

/// Stands for the input's name in the ptxas messages that the cache keeps.
pub const SUBJECT: &str = "offload_subject";
/// Starts the line with which our LLVM process says which module it is about to read.
pub const READING: &str = "offload-link is reading: ";

pub fn module_name(number: usize) -> String {
    format!("offload_module_{number}.bc")
}

pub fn ptxas_failure(
    invocation: &Invocation,
    finished: &Finished,
    (input, ptx): (&str, &[u8]),
    toolkit: impl FnOnce() -> String,
) -> Diagnostic {
    let text = finished.text();
    let lines = text
        .lines()
        .filter(|line| !line.contains("Ptx assembly aborted"));
    let problem = finished.failure(
        invocation,
        lines.map(|line| {
            demangle_words(line.trim_start_matches("ptxas ")).replace(input, &invocation.subject)
        }),
    );
    let problem = problem
        .notes(enclosing_function(ptx, &text).map(|function| format!("in function {function}")));
    if text.contains("Unsupported .version") {
        problem.note(format_args!(
            "its PTX is newer than {}; use a newer toolkit, or compile it with this one",
            toolkit()
        ))
    } else if text.contains("with max regcount") {
        problem.note("make the callee static, which puts it under the kernel's limit, or relax the launch bounds")
    } else {
        problem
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
    items
        .iter()
        .filter(is_code)
        .find(|item| item.span(ptx).contains(&offset))
        .map(|item| demangle(item.name))
}

/// Each LLVM adds types to NVPTX's data layout, and then warns of every older library. Only the
/// size of pointers can really differ.
fn is_old_layout(line: &str) -> bool {
    line.contains("different data layouts")
        && line.matches("-p3:32").count() != 1
        && line.matches("e-p:32").count() != 1
}

/// What LLVM printed for the user.
pub fn llvm_messages(text: &str) -> String {
    let is_noise = |line: &&str| {
        line.starts_with(READING)
            || is_old_layout(line)
            || line.starts_with("PLEASE submit")
            || line.starts_with("Stack dump")
    };
    // A back trace's frames start with `#` or a number, and name no input.
    let is_frame = |line: &&str| {
        line.trim_start().starts_with('#')
            || line.contains(" 0x0000")
            || line.contains("Program arguments:")
    };
    text.lines()
        .filter(|line| !is_noise(line) && !is_frame(line))
        .flat_map(|line| [line, "\n"])
        .collect()
}

pub fn llvm_failure(
    invocation: &Invocation,
    finished: &Finished,
    objects: &[&Module],
) -> Diagnostic {
    let text = finished.text();
    let named = |line: &str| {
        let line = demangle_words(&line.replace("offload-link: error: ", "").replace("'@", "'"));
        objects
            .iter()
            .enumerate()
            .fold(line, |line, (number, object)| {
                line.replace(&module_name(number), &object.name().to_string())
            })
    };
    let reading = text
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix(READING))
        .filter(|module| !module.is_empty());
    let function = [
        "In function: ",
        "in function ",
        "on function '@",
        "on function \"",
    ]
    .iter()
    .find_map(|mark| text.split_once(mark));
    let function = function.and_then(|(_, rest)| rest.split(['\n', '\'', '"', ' ', ':']).next());
    let definer = function.and_then(|function| {
        objects
            .iter()
            .find(|object| object.defines(function.as_bytes()))
    });
    let subject = match (reading, function, definer) {
        (Some(module), ..) => named(module),
        (_, Some(function), Some(object)) => {
            format!("{} in {}", demangle_words(function), object.name())
        }
        (_, Some(function), None) => {
            format!("{} in {}", demangle_words(function), invocation.subject)
        }
        _ => invocation.subject.clone(),
    };
    let messages = llvm_messages(&text);
    // The dump of a selection DAG follows "Cannot select", indented.
    let lines = messages
        .lines()
        .filter(|line| !line.starts_with("  ") && !line.contains("on module '") && !line.is_empty())
        .take(8)
        .map(|line| named(&line.chars().take(300).collect::<String>()));
    let problem = finished.failure(&invocation.clone().about(subject), lines);
    if text.contains("Circular dependency") {
        problem.note(
            "variables that refer to each other link only with an LLVM that has a shared library",
        )
    } else if text.contains("Cannot select")
        || text.contains("no libcall available")
        || text.contains("Undefined external symbol")
    {
        problem.note(
            "NVPTX has no instruction for this; if it is a math function, compile with -fno-builtin and link libm",
        )
    } else {
        problem
    }
}
