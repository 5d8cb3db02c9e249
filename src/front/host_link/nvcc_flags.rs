//! Turns nvcc's flags into the options of a device link, by asking nvcc what it would run.

use crate::base::error::{Diagnostic, IoContext, Result, fail};
use crate::base::target::Target;
use crate::exec::Invocation;
use crate::exec::tools::cuda::Toolkit;
use crate::format::response_file::{self, Quoting};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// fatbinary's options that say what to pack, and where to.
const OWN_TO_NVCC: [&str; 6] = [
    "-64",
    "-link",
    "--ident",
    "--image",
    "--embedded-fatbin",
    "--create",
];

#[derive(Default)]
pub struct DeviceLinkFlags {
    /// From `-Xnvlink`.
    pub user_words: Vec<OsString>,
    /// The rest of nvlink's command line.
    pub nvcc_words: Vec<OsString>,
    pub fatbinary: Vec<OsString>,
    /// Empty unless the flags name some.
    pub architectures: Vec<Target>,
}

/// nvcc gives its link the options for code generation only with `-dlto`.
pub fn translate(file: &Path, toolkit: &Toolkit, needs_lto: bool) -> Result<DeviceLinkFlags> {
    let text = std::fs::read(file).cannot("read", file)?;
    let flags = response_file::split(&text, Quoting::Gnu)
        .or_else(|reason| fail(format_args!("{}: {reason}", file.display())))?;
    let has = |words: &[&str]| {
        let mut names = flags.iter().map(|flag| flag.to_string_lossy());
        names.any(|name| {
            words
                .iter()
                .any(|word| name.trim_start_matches('-').starts_with(word))
        })
    };
    let mut nvcc = Invocation::new("nvcc", &toolkit.tool("nvcc")?)
        .args(["--dryrun", "-forward-unknown-to-host-compiler"])
        .args(without_threads(&flags))
        .args(["-dlink", "object.o"]);
    if needs_lto && !has(&["dlto", "dlink-time-opt"]) {
        nvcc = nvcc.args(["-dlto"]);
    }
    let finished = nvcc.capture(None, Vec::new())?;
    let printed = finished.text();
    let refusal = || {
        let problem = Diagnostic::new(format_args!(
            "nvcc cannot link with the flags in {}",
            file.display()
        ));
        problem.notes(printed.lines().filter(|line| !line.starts_with("#$")))
    };
    if !finished.status.success() {
        return refusal().fail();
    }
    let mut translated = DeviceLinkFlags::default();
    let names_architectures = has(&["arch", "gpu-architecture", "gencode", "generate-code"]);
    for mut line in commands(&printed, "nvlink") {
        let architecture = line
            .iter()
            .find_map(|word| word.to_str()?.strip_prefix("--arch="));
        if names_architectures
            && let Some(name) = architecture
            && name.starts_with("sm_")
        {
            translated.architectures.extend(Target::parse(name));
        }
        let own_start = line.iter().rposition(|word| word == "-m64").unwrap_or(0);
        translated.nvcc_words = line.split_off(own_start);
        translated.user_words = line;
    }
    if translated.nvcc_words.is_empty() {
        return refusal().note("it would not run nvlink").fail();
    }
    translated.fatbinary = commands(&printed, "fatbinary").last().unwrap_or_default();
    translated.fatbinary.retain(|word| {
        !OWN_TO_NVCC
            .iter()
            .any(|own| word.as_bytes().starts_with(own.as_bytes()))
    });
    Ok(translated)
}

/// With `--threads`, a dry run fails in CUDA 12.4 and before. It means nothing to a device link.
fn without_threads(flags: &[OsString]) -> Vec<&OsString> {
    let is_count = |text: &str| text.trim_start_matches('=').parse::<u32>().is_ok();
    let (mut kept, mut flags) = (Vec::new(), flags.iter().peekable());
    while let Some(flag) = flags.next() {
        let text = flag.to_str().unwrap_or_default();
        let has_count = match text.strip_prefix("--threads").or(text.strip_prefix("-t")) {
            Some("") => flags
                .next_if(|next| next.to_str().is_some_and(is_count))
                .is_some(),
            Some(joined) => is_count(joined),
            None => false,
        };
        if !has_count {
            kept.push(flag);
        }
    }
    kept
}

/// The arguments of each run of `tool` in what `nvcc --dryrun` printed.
fn commands<'a>(printed: &'a str, tool: &'a str) -> impl Iterator<Item = Vec<OsString>> + 'a {
    printed.lines().filter_map(move |line| {
        let arguments = line
            .strip_prefix("#$ ")?
            .strip_prefix(tool)?
            .strip_prefix(' ')?;
        let words = response_file::split(arguments.as_bytes(), Quoting::Gnu).ok()?;
        // `--threads` can still come from an options file, and then nvcc redirects each tool's output.
        Some(words.into_iter().take_while(|word| word != ">").collect())
    })
}
