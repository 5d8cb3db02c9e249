//! Runs ptxas, or finds its result in the cache.

use super::assemble::{Compiled, Context};
use super::ptx::Bound;
use crate::backend::diagnose;
use crate::base::error::{Error, InputContext, Result};
use crate::base::target::Sm;
use crate::exec::Invocation;
use crate::exec::tools::cuda::Toolkit;
use crate::format::cubin;
use crate::format::elf::Elf;
use crate::link::options::Options;
use std::ffi::OsString;
use std::path::PathBuf;

// With `-g`, ptxas records these names; and sccache keys on them.
const INPUT: &str = "module.ptx";
const OUTPUT: &str = "module.cubin";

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

pub struct Ptxas<'a> {
    toolkit: &'a Toolkit,
    launcher: Option<&'a PathBuf>,
    arguments: Vec<OsString>,
}

impl<'a> Ptxas<'a> {
    /// `recorded` are the options that nvcc stored beside the PTX.
    pub fn new(
        toolkit: &'a Toolkit,
        launcher: Option<&'a PathBuf>,
        sm: Sm,
        options: &Options,
        level: Option<u8>,
        recorded: &[u8],
    ) -> Self {
        let mut arguments: Vec<OsString> = vec![
            format!("-arch={sm}").into(),
            "-m64".into(),
            "--compile-only".into(),
        ];
        let recorded = String::from_utf8_lossy(recorded);
        let recorded = recorded
            .split([' ', '\0'])
            .filter(|word| !["", "--compile-only", "-c"].contains(word))
            .map(OsString::from);
        let mut given: Vec<OsString> = recorded
            .chain(options.forwarded.ptxas.iter().cloned())
            .collect();
        let mut own = Self {
            toolkit,
            launcher,
            arguments: given.clone(),
        };
        // ptxas cannot keep debug information while it optimises.
        if options.debug && !own.has_option(&["g", "device-debug"]) {
            arguments.push("-g".into());
        }
        let has_level = own.has_option(&[
            "opt-level",
            "O",
            "O0",
            "O1",
            "O2",
            "O3",
            "g",
            "device-debug",
        ]);
        arguments.extend(
            if options.debug { Some(0) } else { level }
                .filter(|_| !has_level)
                .map(|level| format!("-O{level}").into()),
        );
        arguments.append(&mut given);
        own.arguments = arguments;
        own
    }

    fn has_option(&self, names: &[&str]) -> bool {
        let words = self
            .arguments
            .iter()
            .filter_map(|argument| argument.to_str())
            .filter(|word| word.starts_with('-'));
        words
            .filter_map(|word| word.trim_start_matches('-').split('=').next())
            .any(|name| names.contains(&name))
    }

    pub fn treats_functions_apart(&self) -> bool {
        !self.has_option(&WHOLE_FILE_OPTIONS)
    }

    pub fn limits_registers(&self) -> bool {
        self.has_option(&[
            "maxrregcount",
            "func-maxrregcount",
            "device-function-maxrregcount",
        ])
    }

    pub fn invocation(&self, subject: &str) -> Result<Invocation> {
        let direct = Invocation::new("ptxas", &self.toolkit.ptxas()?.path)
            .args(&self.arguments)
            .args([INPUT, "-o", OUTPUT]);
        Ok(direct
            .through(self.launcher.map(PathBuf::as_path))
            .about(subject))
    }

    pub fn assemble(&self, context: Context, bound: &Bound, subject: &str) -> Result<Compiled> {
        let tool = self.toolkit.ptxas()?;
        let key = context.cache.key("ptxas", |key| {
            key.with(tool.identity())
                .with(&self.arguments)
                .with(&bound.text)
        });
        let [mut image, messages] = match context.cache.get_parts(key) {
            Some(parts) => parts,
            None => self
                .run(context, &bound.text, subject)
                .inspect(|parts| context.cache.put(key, parts))?,
        };
        if let Some(suffix) = bound.disguise {
            image = cubin::cut_names(&image, suffix).in_file(subject)?;
        }
        Ok(Compiled {
            cubins: vec![image],
            messages: String::from_utf8_lossy(&messages).into_owned(),
        })
    }

    fn run(&self, context: Context, text: &[u8], subject: &str) -> Result<[Vec<u8>; 2]> {
        let directory = context.session.scratch.directory("ptxas")?;
        directory.write(INPUT, text)?;
        // A public report has 19 GB for 920 MB of PTX.
        let (weight, memory) = (text.len() as u64, (30 << 20) + 25 * text.len() as u64);
        let invocation = Invocation {
            weight,
            memory,
            ..self.invocation(subject)?.within(directory.path())
        };
        let finished = context.session.run(&invocation)?;
        match directory
            .read(OUTPUT)
            .filter(|image| finished.status.success() && Elf::parse_complete(image).is_ok())
        {
            Some(image) => Ok([
                image,
                finished
                    .text()
                    .replace(INPUT, diagnose::SUBJECT)
                    .into_bytes(),
            ]),
            None => diagnose::ptxas_failure(&invocation, &finished, (INPUT, text), || {
                self.toolkit.describe()
            })
            .fail(),
        }
    }
}

pub fn is_about_lines(error: &Error) -> bool {
    error.to_string().contains(", line ")
}

/// The lines of a shard are not the user's.
pub fn without_line_numbers(messages: &str) -> String {
    let strip = |line: &str| match line.split_once(", line ") {
        Some((before, after)) => {
            format!(
                "{before}{}",
                after.trim_start_matches(|character: char| character.is_ascii_digit())
            )
        }
        None => line.to_owned(),
    };
    messages.split_inclusive('\n').map(strip).collect()
}
