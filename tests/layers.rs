//! Keeps data flowing one way through the layers, and vendors out of the middle ones.

use std::path::{Path, PathBuf};

/// Each may use only those before it.
const LAYERS: [&str; 9] = [
    "base", "format", "exec", "load", "resolve", "plan", "backend", "link", "front",
];
const NEUTRAL_LAYERS: [&str; 3] = ["resolve", "plan", "link"];
/// The ways to single out a vendor, one of its formats, or its back end.
const VENDOR_PATHS: [&str; 9] = [
    "Vendor::", "Target::", "Format::", "nvidia::", "amd::", "amdgpu::", "spirv::", "cubin::",
    "ptx::",
];

fn sources(directory: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in directory.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(sources(&path));
        } else if path.extension().is_some_and(|suffix| suffix == "rs") {
            files.push(path);
        }
    }
    files
}

/// The lines of a layer's code that break a rule, each after its place.
fn offences(layer: &str, breaks_rule: impl Fn(&str) -> bool) -> Vec<String> {
    let mut found = Vec::new();
    for path in sources(&Path::new("src").join(layer)) {
        let text = std::fs::read_to_string(&path).unwrap();
        for (index, line) in text.lines().enumerate() {
            if !line.trim_start().starts_with("//") && breaks_rule(line) {
                found.push(format!("{}:{}: {line}", path.display(), index + 1));
            }
        }
    }
    found
}

/// A group or a glob at the crate's root could hide a layer, and so counts as all of them.
fn imports_any(line: &str, layers: &[&str]) -> bool {
    let is_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let names_layer = |rest: &str| {
        let first = rest.split(|letter| !is_name(letter)).next();
        first.is_some_and(|first| layers.contains(&first))
    };
    let mut from_root = line.split("crate::").skip(1);
    from_root.any(|rest| rest.starts_with(['{', '*']) || names_layer(rest))
        || line.split("super::").skip(1).any(names_layer)
}

#[test]
fn imports_are_recognised() {
    let later = ["link", "front"];
    for line in [
        "use crate::link::Options;",
        "    crate::front::run(words)",
        "use crate::{base, link};",
        "use super::super::front;",
    ] {
        assert!(imports_any(line, &later), "{line}");
    }
    for line in ["use crate::base::error;", "use super::linker::Step;"] {
        assert!(!imports_any(line, &later), "{line}");
    }
}

#[test]
fn every_folder_is_a_layer() {
    for entry in Path::new("src").read_dir().unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let is_known = LAYERS.contains(&&*name) || name == "lib.rs" || name == "main.rs";
        assert!(is_known, "src/{name} is in no layer");
    }
}

#[test]
fn no_layer_uses_a_later_one() {
    for (number, layer) in LAYERS.iter().enumerate() {
        let found = offences(layer, |line| imports_any(line, &LAYERS[number + 1..]));
        assert!(found.is_empty(), "\n{}", found.join("\n"));
    }
}

#[test]
fn the_middle_layers_know_no_vendor() {
    for layer in NEUTRAL_LAYERS {
        let found = offences(layer, |line| {
            VENDOR_PATHS.iter().any(|path| line.contains(path))
        });
        assert!(found.is_empty(), "\n{}", found.join("\n"));
    }
}
