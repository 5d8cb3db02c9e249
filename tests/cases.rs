//! Runs each script under `tests/cases` against the real tools. `lib.sh` there has the vocabulary.
//!
//! A case's `# needs:` line lists what it requires besides CUDA. One whose needs are not met shows
//! as ignored. `scripts/test` sets `OFFLOAD_LINK_TEST_REQUIRE_TOOLS`, and then it fails, unless it
//! only lacks a GPU, a privilege or a newer version of the toolchain under test.
//!
//! `scripts/test-toolchains` sets two more variables: `OFFLOAD_LINK_TEST_CASES` has patterns for the
//! cases to run, and `SPARE_LLVM_BIN` serves those that need more of LLVM than `LLVM_BIN` has.

mod environment;

use libtest_mimic::{Arguments, Failed, Trial};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

fn run(library: &Path, case: &Path, llvm: Option<PathBuf>) -> Result<(), Failed> {
    let linker = std::env::var_os("LINKER").unwrap_or(env!("CARGO_BIN_EXE_offload-link").into());
    // A file, since a pipe would make us wait for whatever a case leaves running.
    let log = tempfile::NamedTempFile::new()?;
    let mut command = Command::new("timeout");
    command
        .args(["600", "bash"])
        .args([library, case])
        .envs(llvm.map(|bin| ("LLVM_BIN", bin)))
        .env("LINKER", linker);
    let status = command
        .stdin(Stdio::null())
        .stdout(log.as_file().try_clone()?)
        .stderr(log.as_file().try_clone()?)
        .status()?;
    if status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&std::fs::read(log.path())?).into())
    }
}

fn children(directory: &Path) -> Vec<PathBuf> {
    let mut children: Vec<PathBuf> = directory
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|child| child.path())
        .collect();
    children.sort();
    children
}

fn is_selected(name: &str) -> bool {
    let patterns = std::env::var("OFFLOAD_LINK_TEST_CASES").unwrap_or("*".into());
    let matches = |pattern| glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(name));
    patterns.split_whitespace().any(matches)
}

fn trial(root: &Path, case: PathBuf) -> Option<Trial> {
    let relative = case.strip_prefix(root).expect("cases lie under the root");
    let mut name = relative.with_extension("").display().to_string();
    if !is_selected(&name) {
        return None;
    }
    let text = std::fs::read_to_string(&case).expect("a case is text");
    let needs = text.lines().find_map(|line| line.strip_prefix("# needs:"));
    let mut needs: Vec<&str> = needs.unwrap_or_default().split_whitespace().collect();
    needs.push("cuda");
    let exceeds_llvm =
        |need: &&str| need.starts_with("llvm") && environment::suits(need) == Some(false);
    let mut llvm = None;
    if needs.iter().any(exceeds_llvm) {
        llvm = environment::path_under("SPARE_LLVM_BIN", "");
    }
    if llvm.is_some() {
        needs.retain(|need| !exceeds_llvm(need));
        name += " (with the spare LLVM)";
    }
    let library = root.join("lib.sh");
    let test = move || run(&library, &case, llvm);
    Some(environment::trial(&name, &needs.join(" "), test))
}

fn main() {
    // cargo runs tests in the package's root.
    let root = std::path::absolute("tests/cases").expect("the current directory exists");
    let cases = children(&root).into_iter().flat_map(|area| children(&area));
    let trials = cases.filter_map(|case| trial(&root, case)).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
