//! The fuzz targets, on seeded mutations of real files.

mod targets;

use offload_link::base::target::Sm;
use offload_link::format::bitcode::Bitcode;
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
        assert!(!contents.modules.is_empty());
        for build in contents.modules.iter().flat_map(|unit| &unit.builds) {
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

fn seed(name: &str) -> Vec<u8> {
    std::fs::read(Path::new("testdata/seeds").join(name)).unwrap()
}

#[test]
fn a_concatenated_build_can_stand_alone() {
    let bytes = seed("concat.fatbin");
    let builds = format::read(&bytes).unwrap().modules.remove(0).builds;
    assert_eq!(builds.len(), 4);
    for build in builds {
        let entry = build.entry_for(Sm::plain(90)).unwrap();
        let size = (entry.len() as u64).to_le_bytes();
        let container = [&bytes[..size.len()], &size, &entry].concat();
        let alone = format::read(&container).unwrap().modules.remove(0).builds;
        assert_eq!(alone.len(), 1);
        assert_eq!(alone[0].label, build.label);
        assert_eq!(alone[0].options, build.options);
        assert_eq!(alone[0].payload.bytes(), build.payload.bytes());
    }
}

#[test]
fn old_bitcode_has_its_kernel() {
    let bytes = seed("llvm3.bc");
    let description = Bitcode::parse(&bytes).unwrap().describe().unwrap();
    assert_eq!(description.kernels, [b"entry"]);
}

#[test]
fn module_level_assembly_is_noticed() {
    for (name, expected) in [("no-symbol-table.bc", true), ("llvm22.bc", false)] {
        let bytes = seed(name);
        let bitcode = Bitcode::parse(&bytes).unwrap();
        assert_eq!(bitcode.has_assembly(), Ok(expected));
        assert_eq!(bitcode.describe().unwrap().has_assembly, expected);
    }
}

#[test]
fn bitcode_reads_the_same_without_its_symbol_table() {
    let list = |name: &str| {
        let bytes = seed(name);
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
