//! What the fuzzers and the seeded tests feed bytes to. Each may reject its input, but not panic or hang.

use offload_link::backend::nvidia::ptx::{Bindings, Splitting, tidy_llvm_output};
use offload_link::base::digest::Digest;
use offload_link::base::ids::GlobalId;
use offload_link::base::target::{Sm, Target, TargetId};
use offload_link::exec::cache::entry;
use offload_link::format::bitcode::Bitcode;
use offload_link::format::cubin::{self, Cubin};
use offload_link::format::definitions::Definitions;
use offload_link::format::dynamic::{self, Dynamic, LoaderCache};
use offload_link::format::elf::Elf;
use offload_link::format::llvm_ir::{Extract, Form, Listing, Member, name_types};
use offload_link::format::ptx::{self, Graph};
use offload_link::format::response_file::{self, Quoting};
use offload_link::format::{self, Format, amdgpu, demangle, elf_edit, gcc_lto, host, nvcc};
use offload_link::front::cli::CommandLine;
use std::os::unix::ffi::OsStrExt;

pub type Parser = fn(&[u8]);

/// Each target, with the suffixes of its seeds in `testdata/seeds`.
pub const TARGETS: [(&str, &[&str], Parser); 10] = [
    ("command_line", &["rsp"], command_line),
    ("ptx", &["ptx"], ptx),
    ("bitcode", &["bc"], bitcode),
    ("llvm_ir", &["ll"], llvm_ir),
    ("fatbin", &["fatbin", "nvcc"], object),
    ("offload_containers", &["offload", "bundle"], object),
    ("objects", &["cubin", "hsaco", "spv"], object),
    ("host_files", &["nvcc", "gcc", "shared"], host_file),
    ("loader_cache", &["cache"], loader_cache),
    ("cache_entry", &["rsp"], cache_entry),
];

fn command_line(bytes: &[u8]) {
    for quoting in [Quoting::Gnu, Quoting::Nvlink] {
        let Ok(mut words) = response_file::split(bytes, quoting) else {
            continue;
        };
        assert_eq!(
            response_file::split(&response_file::join(&words), quoting).as_ref(),
            Ok(&words)
        );
        // These would read this machine's files, or name a program to ask about an unknown option.
        words.retain(|word| {
            !word.as_bytes().starts_with(b"@")
                && !word.to_string_lossy().contains("-path")
                && !word.to_string_lossy().contains("-optf")
                && !word.to_string_lossy().contains("-options-file")
        });
        let Ok(line) = CommandLine::new("offload-link".as_ref(), &words) else {
            continue;
        };
        if let (Ok(options), Some(target)) = (line.parse(), Target::parse("gfx90a:xnack+")) {
            drop(line.parse_for(&target, &options));
        }
        offload_link::front::cli::split_own_options(words.clone());
    }
}

fn ptx(bytes: &[u8]) {
    object(bytes);
    let text = ptx::trim(bytes);
    drop(tidy_llvm_output(text));
    drop(
        Bindings {
            is_defined: &|name| name.len() % 2 == 0,
            overrides_driver: &|name| name.len() % 3 == 0,
        }
        .apply(text),
    );
    let parts = [bytes; 2];
    let Ok(program) = Graph::parse(&parts[..=bytes.len() % parts.len()]) else {
        return;
    };
    for entity in &program.entities {
        let exposed = ptx::exposed(&entity.item, &program.names);
        let is_used = |id: &ptx::EntityId| entity.uses.contains(id);
        // An initialiser can only give an address away.
        assert!(
            !entity.is_variable()
                || entity.uses.len() == exposed.into_iter().filter(is_used).count()
        );
    }
    let splitting = Splitting {
        is_needed: &|name| name.len() % 4 != 0,
        is_superseded: &|name| name.len() % 2 == 0,
        keeps_name: &|name| (name.len() + bytes.len()).is_multiple_of(2),
        may_split: true,
        limits_registers: bytes.len().is_multiple_of(3),
        shards_wanted: 4,
        at_least: 3,
    };
    let shards = splitting.shards(&program);
    for shard in &shards.list {
        assert!(!shards.text(shard, "0").is_empty());
    }
}

fn bitcode(bytes: &[u8]) {
    object(bytes);
    if let Ok(bitcode) = Bitcode::parse(bytes) {
        drop((
            bitcode.triple(),
            bitcode.llvm_version(),
            bitcode.has_assembly(),
            bitcode.symbols(),
            bitcode.describe(),
        ));
        let mut copy = bytes.to_vec();
        for function in bitcode.calls().unwrap_or_default() {
            for mark in function.tail_marks {
                mark.clear(bytes, &mut copy);
            }
        }
    }
}

fn llvm_ir(bytes: &[u8]) {
    const FORMS: [Form; 4] = [Form::Exported, Form::Private, Form::Value, Form::Declared];
    assert!(name_types(bytes).len() >= bytes.len());
    let Ok(listing) = Listing::parse(bytes) else {
        return;
    };
    let ids = || GlobalId::each(&listing.globals);
    let members = ids().map(|(id, global)| Member {
        listing: 0,
        global: id,
        name: global.name.to_vec(),
        form: FORMS[(id.index() + bytes.len()) % FORMS.len()],
        is_used: global.is_used,
        is_hidden: id.index() % 2 == 0,
    });
    let extract = Extract {
        listings: vec![&listing],
        members: members.collect(),
        bindings: ids().map(|(id, _)| ((0, id), id.index())).collect(),
        complete: vec![0; bytes.len() % 2],
    };
    drop((listing.settings(), extract.text(listing.data_layout)));
}

fn object(bytes: &[u8]) {
    drop((
        host::device_references(bytes),
        host::finished_modules(bytes),
    ));
    for module in format::read(bytes)
        .into_iter()
        .flat_map(|contents| contents.modules)
    {
        if let Some(nvcc) = &module.nvcc {
            drop(nvcc.host.launched_kernels(bytes));
            let carrier = [
                &nvcc.host.carrier_start(nvcc.entries.len()).unwrap(),
                nvcc.entries,
            ]
            .concat();
            let carried = host::embedded_modules(&carrier)
                .unwrap()
                .pop()
                .unwrap()
                .nvcc
                .unwrap();
            assert_eq!((carried.id, carried.entries), (nvcc.id, nvcc.entries));
        }
        for build in &module.builds {
            let Ok(code) = build.payload.bytes() else {
                continue;
            };
            drop((build.built_for(), build.entry_for(Sm::plain(90))));
            build
                .format
                .symbols(&code)
                .into_iter()
                .flatten()
                .for_each(|symbol| drop(demangle(symbol.name)));
            match build.format {
                Format::Cubin => {
                    if let Ok(cubin) = Cubin::parse(&code) {
                        drop((cubin.graph(), cubin.provenance(), cubin.managed_variables()));
                        drop((cubin.register_counts(), cubin.open_references()));
                        drop(cubin.parameter_sizes(b"_Z5entryPi"));
                    }
                    drop((
                        cubin::rebind(&code, |_| Some(format::Rebinding::Weak)),
                        cubin::cut_names(&code, "e"),
                        cubin::give_way(&code, |_| true),
                        elf_edit::rename(&code, |name| name.repeat(2)),
                    ));
                }
                Format::Spirv => drop(format::spirv::parameters(&code, b"entry")),
                Format::AmdgpuObject => code_object(&code),
                _ => {}
            }
        }
    }
}

fn code_object(bytes: &[u8]) {
    drop(amdgpu::function_counts(bytes));
    let Ok(file) = Elf::parse_complete(bytes) else {
        return;
    };
    for processor in ["gfx90a", "gfx1100"] {
        drop(amdgpu::reservations(&file, &TargetId::new(processor)));
    }
    drop(amdgpu::rename(bytes, |name| name.repeat(2)));
}

fn host_file(bytes: &[u8]) {
    drop((host::symbols(bytes), host::finished_kernels(bytes)));
    drop((nvcc::linked_ids(bytes), nvcc::module_code(bytes)));
    drop((Dynamic::read(bytes), dynamic::symbols_after(bytes, "")));
    host::acts_unreferenced(bytes, 1);
    host::fat_binary_size(bytes);
    host::has_offloading_code(bytes);
    for id in nvcc::module_ids(bytes) {
        nvcc::find_id(&host::loaded_data(bytes), id);
        nvcc::describe_id(id);
    }
    if gcc_lto::has_ir(bytes) {
        gcc_lto::hide_ir(&mut bytes.to_vec());
    }
    if let Ok(definitions) = Definitions::read(bytes) {
        let symbols = host::symbols(bytes).unwrap_or_default();
        for definition in symbols.iter().filter_map(|it| definitions.get(it.name)) {
            definition.is_alike(&definition);
            definition.may_link_to(&definition);
        }
    }
}

fn loader_cache(bytes: &[u8]) {
    for path in LoaderCache::new(bytes).paths_of(b"libseed.so") {
        assert!(!path.contains(&0));
    }
}

fn cache_entry(bytes: &[u8]) {
    let key = Digest::of(b"key");
    assert_eq!(
        entry::decode(key, bytes),
        None,
        "arbitrary bytes passed the checksum"
    );
    let parts =
        offload_link::base::parts::split(bytes).unwrap_or_else(|| bytes.chunks(7).collect());
    let mut file = entry::encode(key, &parts).unwrap();
    assert_eq!(entry::decode(key, &file), Some(parts));
    assert_eq!(entry::decode(Digest::of(b"another key"), &file), None);
    let at = Digest::of(bytes).number() as usize % file.len();
    file[at] ^= 1;
    assert_eq!(entry::decode(key, &file), None);
}
