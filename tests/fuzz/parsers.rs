//! Fuzzes the target that `FUZZ_TARGET` names. `scripts/fuzz` runs it.
#![no_main]

#[path = "../parsers/targets.rs"]
mod targets;

static TARGET: std::sync::LazyLock<targets::Parser> = std::sync::LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET names a target");
    targets::TARGETS.iter().find(|(name, ..)| *name == wanted).expect("FUZZ_TARGET names a target").2
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
