//! What this machine has for the tests. `scripts/setup tests` prints the variables.

use libtest_mimic::{Failed, Trial};
use std::path::PathBuf;

pub fn path_under(variable: &str, file: &str) -> Option<PathBuf> {
    let root = PathBuf::from(std::env::var_os(variable)?);
    let path = if file.is_empty() {
        root
    } else {
        root.join(file)
    };
    path.exists().then_some(path)
}

fn has(need: &str) -> bool {
    match need {
        "cuda" => path_under("CUDA_PATH", "bin/nvlink").is_some(),
        "old-cuda" => path_under("OLD_CUDA_PATH", "bin/nvlink").is_some(),
        "new-cuda" => path_under("NEW_CUDA_PATH", "bin/nvlink").is_some(),
        "llvm" => path_under("LLVM_BIN", "clang").is_some(),
        "old-llvm" => path_under("OLD_LLVM_BIN", "clang").is_some(),
        "new-cmake" => path_under("NEW_CMAKE", "").is_some(),
        "sccache" => path_under("SCCACHE", "").is_some(),
        "gpu" => PathBuf::from("/dev/nvidiactl").exists(),
        "root" => offload_link::exec::user_id() == 0,
        program => which::which(program).is_ok(),
    }
}

/// A test that shows as ignored, with the reason, where its needs are not met.
pub fn trial(
    name: &str,
    needs: &str,
    test: impl FnOnce() -> Result<(), Failed> + Send + 'static,
) -> Trial {
    let is_required = |need: &&str| {
        !matches!(*need, "gpu" | "root")
            && std::env::var_os("OFFLOAD_LINK_TEST_REQUIRE_TOOLS").is_some()
    };
    let missing: Vec<&str> = needs.split_whitespace().filter(|need| !has(need)).collect();
    let reason = format!("needs {}", missing.join(", "));
    if missing.is_empty() {
        Trial::test(name, test)
    } else {
        Trial::test(format!("{name} ({reason})"), move || Err(reason.into()))
            .with_ignored_flag(!missing.iter().any(is_required))
    }
}
