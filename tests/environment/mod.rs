//! What this machine has for the tests. `scripts/setup tests` prints the variables.

use libtest_mimic::{Failed, Trial};
use offload_link::format::cubin::release_in;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

pub fn path_under(variable: &str, file: &str) -> Option<PathBuf> {
    let root = PathBuf::from(std::env::var_os(variable)?);
    let path = if file.is_empty() {
        root
    } else {
        root.join(file)
    };
    path.exists().then_some(path)
}

fn answer(variable: &str, program: &str, question: &str) -> Option<String> {
    let mut command = Command::new(path_under(variable, program)?);
    String::from_utf8(command.arg(question).output().ok()?.stdout).ok()
}

/// 130 is CUDA 13.0.
pub static CUDA_VERSION: LazyLock<Option<u32>> =
    LazyLock::new(|| release_in(&answer("CUDA_PATH", "bin/nvlink", "--version")?));

static LLVM_VERSION: LazyLock<Option<u32>> = LazyLock::new(|| {
    let version = answer("LLVM_BIN", "clang", "-dumpversion")?;
    version.split('.').next()?.parse().ok()
});

/// Whether the toolchain under test is the kind that `need` asks for: `cuda>=12.4`, `llvm>=20`, or
/// `llvm-tools` for the programs besides clang that read its bitcode. `None` for any other need.
pub fn suits(need: &str) -> Option<bool> {
    if need == "llvm-tools" {
        return Some(path_under("LLVM_BIN", "llvm-lto2").is_some());
    }
    let (toolchain, oldest) = need.split_once(">=")?;
    let oldest: u32 = oldest.replace('.', "").parse().expect("it is a version");
    let version = match toolchain {
        "cuda" => *CUDA_VERSION,
        "llvm" => *LLVM_VERSION,
        _ => panic!("no toolchain is called {toolchain}"),
    };
    Some(version >= Some(oldest))
}

fn can_unshare(option: &str) -> bool {
    let unshared = Command::new("unshare").args([option, "true"]).output();
    unshared.is_ok_and(|output| output.status.success())
}

/// What `scripts/setup` does not provide. Slurm's packages would start daemons.
const OPTIONAL: [&str; 5] = ["gpu", "root", "mount-namespaces", "slurm", "tinygrad"];

fn has(need: &str) -> bool {
    match need {
        "cuda" => path_under("CUDA_PATH", "bin/nvlink").is_some(),
        "oldest-cuda" => path_under("OLDEST_CUDA_PATH", "bin/nvlink").is_some(),
        "debian-cuda" => path_under("DEBIAN_CUDA_PATH", "bin/nvlink").is_some(),
        "old-cuda" => path_under("OLD_CUDA_PATH", "bin/nvlink").is_some(),
        "new-cuda" => path_under("NEW_CUDA_PATH", "bin/nvlink").is_some(),
        "llvm" => path_under("LLVM_BIN", "clang").is_some(),
        "old-llvm" => path_under("OLD_LLVM_BIN", "clang").is_some(),
        "new-llvm" => path_under("NEW_LLVM_BIN", "clang").is_some(),
        "new-cmake" => path_under("NEW_CMAKE", "").is_some(),
        "pocl" => path_under("POCL_PATH", "lib/libOpenCL.so.1").is_some(),
        "rocm" => path_under("ROCM_PATH", "lib/libamdhip64.so").is_some(),
        "tinygrad" => path_under("TINYGRAD", "test/mockgpu/amd/emu.py").is_some(),
        "sccache" => path_under("SCCACHE", "").is_some(),
        "gpu" => PathBuf::from("/dev/nvidiactl").exists(),
        "mount-namespaces" => can_unshare("--mount"),
        "slurm" => {
            let others = ["root", "slurmd", "slurmctld", "munged", "ip"];
            others.into_iter().all(has) && can_unshare("--net")
        }
        "root" => offload_link::exec::user_id() == 0,
        other => suits(other).unwrap_or_else(|| which::which(other).is_ok()),
    }
}

/// A test that shows as ignored, with the reason, where its needs are not met.
pub fn trial(
    name: &str,
    needs: &str,
    test: impl FnOnce() -> Result<(), Failed> + Send + 'static,
) -> Trial {
    let is_required = |need: &&str| {
        !OPTIONAL.contains(need)
            && suits(need).is_none()
            && std::env::var_os("OFFLOAD_LINK_TEST_REQUIRE_TOOLS").is_some()
    };
    let missing: Vec<&str> = needs.split_whitespace().filter(|need| !has(need)).collect();
    let reason = format!("needs {}", missing.join(", "));
    if missing.is_empty() {
        Trial::test(name, test)
    } else {
        let advice = format!("{reason}; scripts/test --allow-missing passes over such tests");
        Trial::test(format!("{name} ({reason})"), move || Err(advice.into()))
            .with_ignored_flag(!missing.iter().any(is_required))
    }
}
