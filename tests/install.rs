//! `cargo install --git` reads every manifest in the repository, and wants one package with a binary.

use std::process::Command;

#[test]
fn the_fuzz_package_has_no_binary() {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
        .arg("--manifest-path=tests/fuzz/Cargo.toml")
        .output()
        .unwrap();
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let targets = metadata["packages"][0]["targets"].as_array().unwrap();
    assert!(targets.iter().all(|target| target["kind"][0] != "bin"));
}
