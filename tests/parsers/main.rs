//! The fuzz targets, on seeded mutations of real files.

mod targets;

use offload_link::format::{self, Binding, Format};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::path::Path;

fn seeds(suffixes: &[&str]) -> Vec<Vec<u8>> {
    let paths = Path::new("testdata/seeds")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths
        .filter(|path| {
            suffixes
                .iter()
                .any(|suffix| path.extension().is_some_and(|own| own == *suffix))
        })
        .collect();
    paths.sort();
    assert!(!paths.is_empty());
    paths
        .into_iter()
        .map(|path| std::fs::read(path).unwrap())
        .collect()
}

#[test]
fn no_parser_panics_on_damaged_files() {
    for (name, suffixes, target) in targets::TARGETS {
        let seeds = seeds(suffixes);
        let byte = prop_oneof![any::<u8>(), prop::sample::select(&b"\0\xff\x7f{};\"("[..])];
        let damage = (
            any::<Index>(),
            prop::collection::vec((any::<Index>(), byte), 0..6),
            prop::option::weighted(0.2, any::<Index>()),
        );
        let config = Config {
            cases: 1500,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let outcome = TestRunner::new(config).run(&damage, |(seed, changes, cut)| {
            let mut bytes = seed.get(&seeds).clone();
            changes
                .into_iter()
                .for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
            bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
            target(&bytes);
            Ok(())
        });
        assert!(outcome.is_ok(), "{name}: {outcome:?}");
    }
}

#[test]
fn every_seed_yields_its_kernel() {
    for bytes in seeds(&[
        "ptx", "bc", "fatbin", "nvcc", "offload", "bundle", "cubin", "hsaco", "spv",
    ]) {
        let contents = format::read(&bytes).unwrap();
        for build in &contents.modules[0].builds {
            let code = build.payload.bytes().unwrap();
            let symbols = build.format.symbols(&code).unwrap();
            let binding = |part: &str| {
                symbols
                    .iter()
                    .find(|symbol| String::from_utf8_lossy(symbol.name).contains(part))
                    .map(|symbol| symbol.binding)
            };
            assert_eq!(
                (binding("entry"), binding("helper")),
                (Some(Binding::Strong), Some(Binding::Undefined)),
                "{:?}",
                build.format
            );
        }
    }
}

#[test]
fn bitcode_reads_the_same_without_its_symbol_table() {
    let list = |name: &str| {
        let bytes = std::fs::read(Path::new("testdata/seeds").join(name)).unwrap();
        let symbols = Format::Bitcode(offload_link::base::target::Vendor::Nvidia)
            .symbols(&bytes)
            .unwrap();
        let mut list: Vec<String> = symbols
            .iter()
            .map(|symbol| format!("{} {:?}", symbol.name.escape_ascii(), symbol.binding))
            .collect();
        list.sort();
        list
    };
    assert_eq!(list("no-symbol-table.bc"), list("llvm22.bc"));
}
