//! Decides whether the options that reach a tool can name a file, which no cache key would cover.

use crate::backend::Settings;

/// Options whose values are words or patterns. Any other's value must be a number or a truth value.
const TAKE_NO_FILE: [&str; 27] = [
    // ptxas
    "def-load-cache",
    "def-store-cache",
    "dlcm",
    "dscm",
    "e",
    "entry",
    "flcm",
    "force-load-cache",
    "force-store-cache",
    "fscm",
    "Ofast-compile",
    "Ofc",
    "sanitize",
    // nvlink
    "cpu-arch",
    "kernels-used",
    "variables-used",
    "gen-host-linker-script",
    // LLVM
    "amdgpu-atomic-optimizer-strategy",
    "amdgpu-lower-module-lds-strategy",
    "amdgpu-sched-strategy",
    "debugger-tune",
    "denormal-fp-math",
    "denormal-fp-math-f32",
    "fp-contract",
    "pass-remarks",
    "pass-remarks-analysis",
    "pass-remarks-missed",
];

/// Options that have no value, and write files all the same.
const WRITE_FILES: [&str; 4] = ["dot-", "view-", "save-temps", "time-trace"];

/// The first option that may make a tool read or write a file.
pub fn may_name_file(settings: &Settings) -> Option<String> {
    let (forwarded, lto) = (&settings.forwarded, &settings.lto);
    let unknown = forwarded.unknown.iter().map(|option| &option.word);
    if let Some(word) = unknown.chain(&lto.remarks).next() {
        return Some(word.to_string_lossy().into_owned());
    }
    let text = |words: &[std::ffi::OsString]| -> Vec<String> {
        words
            .iter()
            .map(|word| word.to_string_lossy().into_owned())
            .collect()
    };
    let lines = [
        text(&forwarded.ptxas),
        text(&forwarded.nvlink),
        lto.llvm_arguments.clone(),
    ];
    lines.iter().find_map(|words| first_suspect(words))
}

fn first_suspect(words: &[String]) -> Option<String> {
    let mut option = "";
    // One word may hold a list of options for a further tool.
    for word in words.iter().flat_map(|word| word.split(",-").enumerate()) {
        let value = match word {
            (0, value) if !value.starts_with('-') => Some(value),
            (_, word) => {
                let mut halves = word.trim_start_matches('-').splitn(2, '=');
                option = halves.next().unwrap_or_default();
                halves.next()
            }
        };
        let is_harmless = match value {
            Some(value) => {
                !value.starts_with('@') && (is_plain(value) || TAKE_NO_FILE.contains(&option))
            }
            None => !WRITE_FILES.iter().any(|start| option.starts_with(start)),
        };
        if !is_harmless {
            return Some(word.1.to_owned());
        }
    }
    None
}

/// Numbers, or a truth value.
fn is_plain(value: &str) -> bool {
    let is_number = |part: &str| part.parse::<f64>().is_ok();
    matches!(value, "true" | "false") || value.split(',').all(is_number)
}

#[cfg(test)]
mod tests {
    fn suspect(line: &str) -> Option<String> {
        super::first_suspect(&line.split(' ').map(str::to_owned).collect::<Vec<_>>())
    }

    #[test]
    fn numbers_and_known_words_name_no_file() {
        for line in [
            "-v -O3",
            "-amdgpu-kernarg-preload-count=16",
            "-maxntid=32,1,1",
            "-dlcm=cg",
            "-e kernel",
            "--Xnvvm -ftz=1,-fma=0",
        ] {
            assert_eq!(suspect(line), None, "{line}");
        }
    }

    #[test]
    fn any_other_value_may() {
        for line in [
            "@tuning",
            "-e k @tuning",
            "-optf more",
            "-ml-inliner-model=model",
            "--time /tmp/times",
            "-time-trace",
            "--Xnvvm -ftz=1,-log=file",
        ] {
            assert!(suspect(line).is_some(), "{line}");
        }
    }
}
