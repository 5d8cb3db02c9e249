//! Runs each script under `tests/cases` against the real tools. `lib.sh` there has the vocabulary.
//!
//! A case's `# needs:` line lists what it requires besides CUDA 13. One whose needs are not met shows
//! as ignored, or with `OFFLOAD_LINK_TEST_REQUIRE_TOOLS` set fails, unless it only lacks a GPU.

mod environment;

use libtest_mimic::{Arguments, Failed, Trial};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

fn run(library: &Path, case: &Path) -> Result<(), Failed> {
    let linker = std::env::var_os("LINKER").unwrap_or(env!("CARGO_BIN_EXE_offload-link").into());
    // A file, since a pipe would make us wait for whatever a case leaves running.
    let log = tempfile::NamedTempFile::new()?;
    let mut command = Command::new("timeout");
    command
        .args(["600", "bash"])
        .args([library, case])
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

fn main() {
    // cargo runs tests in the package's root.
    let root = std::path::absolute("tests/cases").expect("the current directory exists");
    let trial = |case: PathBuf| {
        let text = std::fs::read_to_string(&case).expect("a case is text");
        let needs = text
            .lines()
            .find_map(|line| line.strip_prefix("# needs:"))
            .unwrap_or_default();
        let name = case
            .strip_prefix(&root)
            .expect("cases lie under the root")
            .with_extension("")
            .display()
            .to_string();
        let library = root.join("lib.sh");
        environment::trial(&name, &format!("cuda {needs}"), move || {
            run(&library, &case)
        })
    };
    let trials: Vec<Trial> = children(&root)
        .iter()
        .flat_map(|area| children(area))
        .map(trial)
        .collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
