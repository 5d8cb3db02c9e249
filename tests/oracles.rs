//! Holds our readers and rules against the tools whose behaviour they predict.

mod environment;
mod model;

use environment::{CUDA_VERSION, path_under, trial};
use libtest_mimic::{Arguments, Failed};
use model::Input;
use object::write::{Object, StandardSection, Symbol as NewSymbol, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, SymbolFlags, SymbolScope};
use offload_link::base::target::{Sm, Target};
use offload_link::exec::cache::CacheMode;
use offload_link::exec::tools::ToolPaths;
use offload_link::exec::tools::cuda::Toolkit;
use offload_link::format::bitcode::Bitcode;
use offload_link::format::cubin::DRIVER_ROUTINES;
use offload_link::format::{self, Binding, Format, Symbol};
use offload_link::resolve::SymbolTable;
use proptest::prelude::*;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::{Command, Output};

fn run(variable: &str, tool: &str, directory: &Path, arguments: &[&str]) -> Output {
    Command::new(path_under(variable, tool).expect("the trial needs it"))
        .args(arguments)
        .current_dir(directory)
        .output()
        .expect("it runs")
}

/// An x86-64 object with these symbols, and a local one that must stay invisible.
fn host_object(symbols: &[Symbol]) -> Vec<u8> {
    let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    let data = object.section_id(StandardSection::Data);
    object.append_section_data(data, &[0; 8], 8);
    let unused_name = model::NAMES
        .iter()
        .find(|name| symbols.iter().all(|symbol| symbol.name != name.as_bytes()));
    let local = unused_name.map(|name| {
        (
            name.as_bytes(),
            Binding::Strong,
            1,
            SymbolScope::Compilation,
        )
    });
    for (name, binding, size, scope) in symbols
        .iter()
        .map(|symbol| {
            (
                symbol.name,
                symbol.binding,
                symbol.size,
                SymbolScope::Dynamic,
            )
        })
        .chain(local)
    {
        let section = match binding {
            Binding::Undefined | Binding::WeakUndefined => SymbolSection::Undefined,
            Binding::Common => SymbolSection::Common,
            Binding::Weak | Binding::Strong => SymbolSection::Section(data),
        };
        let weak = matches!(binding, Binding::Weak | Binding::WeakUndefined);
        object.add_symbol(NewSymbol {
            name: name.into(),
            value: 1,
            size,
            kind: object::SymbolKind::Data,
            scope,
            weak,
            section,
            flags: SymbolFlags::None,
        });
    }
    object.write().expect("the object is well formed")
}

fn resolver_against_lld() -> Result<(), Failed> {
    let directory = tempfile::tempdir()?;
    let agree = |(mut inputs, roots): (Vec<Input>, Vec<&'static [u8]>)| {
        let mut arguments: Vec<String> = [
            "-shared",
            "-m",
            "elf_x86_64",
            "--trace",
            "-o",
            "out",
            "/dev/null",
        ]
        .map(String::from)
        .into();
        arguments.extend(
            roots
                .iter()
                .map(|root| format!("-u{}", String::from_utf8_lossy(root))),
        );
        for (index, input) in inputs.iter_mut().enumerate() {
            let (bytes, name) = (&*host_object(&input.symbols).leak(), format!("{index}.o"));
            // Our reader sees the same file as ld.lld does.
            (input.symbols, input.fits) = (format::host::symbols(bytes)?, true);
            let mut archive = ar::Builder::new(Vec::new());
            archive.append(
                &ar::Header::new(name.clone().into(), bytes.len() as u64),
                bytes,
            )?;
            fs::write(
                directory.path().join(&name),
                if input.is_member {
                    archive.into_inner()?
                } else {
                    bytes.to_vec()
                },
            )?;
            arguments.push(name);
        }
        let output = run(
            "LLVM_BIN",
            "ld.lld",
            directory.path(),
            &arguments.iter().map(String::as_str).collect::<Vec<_>>(),
        );
        let traced = String::from_utf8_lossy(&output.stdout)
            .lines()
            .filter_map(|line| line.split('.').next()?.parse().ok())
            .collect::<Vec<usize>>();
        let ours = SymbolTable::new(&inputs, &roots);
        let chosen: Vec<usize> = ours.chosen.iter().map(|id| id.index()).collect();
        prop_assert_eq!(&chosen, &traced);
        prop_assert_eq!(
            ours.duplicates.is_empty(),
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(())
    };
    Ok(model::seeded(400).run(&model::links(), agree)?)
}

/// The samples need nothing of the version that they state.
fn with_version(text: &[u8], version: u32) -> Vec<u8> {
    let text = String::from_utf8_lossy(text);
    let (before, rest) = text.split_once(".version ").expect("it is PTX");
    let rest = rest.trim_start_matches(|letter: char| !letter.is_whitespace());
    format!("{before}.version {}.{}{rest}", version / 10, version % 10).into_bytes()
}

fn ptx_scanner_against_ptxas() -> Result<(), Failed> {
    const BY_HAND: &str = r#".version 8.0 .target sm_90 .address_size 64
        /* .visible .func in_comment() { */ .file 1 "a { .visible .entry in_string"
        .extern .func unused(); .extern .func (.param .b32 r) abs(.param .b32 x); .extern .global .b32 kept;
        .visible .global .attribute(.managed) .b32 managed; .visible .global .b32 one = 1, two[2] = {1, 2};
        .extern .func in_table(); .visible .const .u64 table[1] = {in_table}; .extern .shared .b8 dynamic[];
        .visible .entry kernel() .maxntid 32 .pragma "nounroll"; { .reg .s32 r; { abs.s32 r, r; } // unused }
            ret; }"#;
    // Each corner of the ISA that bears on symbols.
    const CORNERS: [&str; 14] = [
        ".visible .entry k() { .extern .func used(); .extern .func unused(); call used; ret; }",
        ".visible .func f() { ret; } .visible .func a(); .visible .entry k() { .alias a, f; call a; ret; }",
        ".visible .global .u32 v<3>; .extern .global .u32 e<2>;
            .visible .entry k() { st.global.u32 [v1], 1; st.global.u32 [e0], 1; ret; }",
        ".visible .global .u32 %v; .extern .func %f(); .visible .entry k() { call %f; ret; }",
        ".global .texref l; .visible .global .texref v = {width = 1}; .extern .global .surfref e;",
        ".extern .func r(); .extern .func p(); .extern .func l(); .extern .func n1(); .extern .func later();
            .visible .entry k(.param .u64 p) { .reg .b64 r, n<2>; ld.param.u64 r, [p]; mov.u64 n1, r;
            { .reg .b32 later; } call later; l: st.u64 [r], n1; bra l; }",
        ".extern .func listed(); .visible .entry k(.param .u64 p) { .reg .b64 r; ld.param.u64 r, [p];
            t: .calltargets listed; call r, (), t; ret; }",
        ".func l() { ret; } .visible .func a(); .alias a, l; .visible .func v() { ret; } .func b(); .alias b, v;",
        ".visible .func v(); .func v() { ret; } .weak .func w(); .func w() { ret; }",
        ".extern .global .u32 v; .weak .global .u32 v = 1; .visible .align 4 .global .u32 aligned;",
        ".extern .func f(); .extern .func generic(); .extern .entry k(); .extern .global .u32 v;
            .visible .global .u8 packed[2] = {0xFF(f), 0xFF00(generic(v) + 4)}; .visible .global .u64 address = k;",
        ".extern .func f(); .visible .global .u64 one = 1, two = f;",
        ".extern .func no_semicolon(.param .b32 a)\n.visible .entry k() { ret; }",
        ".file 1 \"a\\\" .extern .func cta(); .visible .shared .u32 s; .visible .entry k() {\n#line 1 \"b\"
            .loc 1 2 3\n st.shared::cta.u32 [s], 1; ret; }",
    ];
    let corners = CORNERS.map(|body| format!(".version 8.0 .target sm_90 .address_size 64 {body}"));
    let directory = tempfile::tempdir()?;
    let newest = toolkit().newest_ptx().expect("ptxas tells");
    let samples = [
        "testdata/seeds/nvcc.ptx",
        "testdata/seeds/clang.ptx",
        "testdata/constructors.ptx",
    ]
    .map(fs::read);
    let by_hand = corners.into_iter().chain([BY_HAND.to_owned()]);
    for text in samples
        .into_iter()
        .chain(by_hand.map(|text| Ok(text.into_bytes())))
    {
        let text = with_version(&text?, newest);
        fs::write(directory.path().join("in.ptx"), &text)?;
        let output = run(
            "CUDA_PATH",
            "bin/ptxas",
            directory.path(),
            &["-c", "-arch=sm_90", "in.ptx", "-o", "out"],
        );
        assert!(output.status.success(), "{output:?}");
        let list = |format: Format, bytes: &[u8]| {
            let symbols = format.symbols(bytes).expect("it parses");
            let mut list: Vec<String> = symbols
                .iter()
                .map(|symbol| {
                    format!(
                        "{} {:?} {:?}",
                        symbol.name.escape_ascii(),
                        symbol.binding,
                        symbol.kind
                    )
                })
                .collect();
            list.sort();
            list
        };
        assert_eq!(
            list(Format::Ptx, &text),
            list(Format::Cubin, &fs::read(directory.path().join("out"))?),
            "{}",
            text.escape_ascii()
        );
    }
    Ok(())
}

/// The callee of each call that llvm-dis prints, but for inline assembly.
fn printed_callees(text: &str) -> Vec<&str> {
    let calls = text.lines().filter(|line| line.starts_with("  "));
    let calls = calls.filter_map(|line| Some(line.split_once(" call ")?.1));
    let words = calls.filter(|call| !call.contains(" asm ")).map(|call| {
        let mut callees = call.split(' ').filter_map(|word| word.split_once('('));
        let callee = callees.find(|(name, _)| name.starts_with(['@', '%']));
        callee.expect("a call has a callee").0
    });
    words.collect()
}

/// Holds the calls that we read in a file against llvm-dis, and gives how many are indirect.
fn compare_calls(directory: &Path, file: &str) -> Result<usize, Failed> {
    let text = |name| {
        let output = run("LLVM_BIN", "llvm-dis", directory, &[name, "-o", "-"]);
        String::from_utf8(output.stdout)
    };
    let (bytes, printed) = (fs::read(directory.join(file))?, text(file)?);
    let functions = Bitcode::parse(&bytes)?.calls()?;
    let bodies: Vec<&str> = printed.split("\ndefine ").skip(1).collect();
    assert_eq!(functions.len(), bodies.len(), "{file}");
    let mut copy = bytes.clone();
    for (function, body) in functions.iter().zip(bodies) {
        let callees = printed_callees(body);
        let direct = callees.iter().filter_map(|name| name.strip_prefix('@'));
        let direct: Vec<&[u8]> = direct.map(str::as_bytes).collect();
        assert_eq!(function.callees, direct, "{body}");
        assert_eq!(
            function.has_indirect,
            direct.len() < callees.len(),
            "{body}"
        );
        for mark in &function.tail_marks {
            mark.clear(&bytes, &mut copy);
        }
    }
    fs::write(directory.join(file), copy)?;
    assert_eq!(text(file)?, printed.replace(" tail call ", " call "));
    Ok(functions.iter().filter(|it| it.has_indirect).count())
}

fn call_reader_against_llvm_dis() -> Result<(), Failed> {
    let directory = tempfile::tempdir()?;
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/calls.cpp");
    let source = source.to_str().expect("it is text");
    for target in ["nvptx64-nvidia-cuda", "amdgcn-amd-amdhsa"] {
        for flags in [["-O0", "-g"], ["-O2", "-g"], ["-O3", "-ffast-math"]] {
            let line = ["-target", target, "-nogpulib", "-emit-llvm", "-c", source];
            let line = [&line[..], &flags, &["-o", "calls.bc"]].concat();
            let output = run("LLVM_BIN", "clang", directory.path(), &line);
            assert!(output.status.success(), "{output:?}");
            assert_eq!(compare_calls(directory.path(), "calls.bc")?, 3);
        }
    }
    Ok(())
}

fn toolkit() -> Toolkit {
    let mut paths = ToolPaths::default();
    paths.cuda_paths.extend(path_under("CUDA_PATH", ""));
    paths.run.cache = CacheMode::Off;
    Toolkit::find(&paths).expect("the trial needs it")
}

fn assemble(directory: &Path, version: u32, sm: Sm, body: &str) -> Result<Vec<u8>, Failed> {
    let (major, minor, sm) = (version / 10, version % 10, sm.to_string());
    let text = format!(".version {major}.{minor} .target {sm} .address_size 64 {body}");
    fs::write(directory.join("in.ptx"), text)?;
    let arguments = ["-c", "-arch", &sm, "in.ptx", "-o", "in.cubin"];
    let output = run("CUDA_PATH", "bin/ptxas", directory, &arguments);
    assert!(output.status.success(), "{sm}: {output:?}");
    Ok(fs::read(directory.join("in.cubin"))?)
}

fn architectures_against_nvlink() -> Result<(), Failed> {
    let (directory, toolkit) = (tempfile::tempdir()?, toolkit());
    let works = |name, arguments: &[&str]| {
        let output = run("CUDA_PATH", name, directory.path(), arguments);
        output.status.success()
    };
    let known = toolkit.architectures();
    assert!(known.len() > 10);
    let mut wrong = Vec::new();
    for built in known.iter().copied() {
        let body = ".visible .entry k() { ret; }";
        let cubin = assemble(directory.path(), built.minimum_ptx(), built, body)?;
        let Ok(Some(Target::Nvptx(code))) = Format::Cubin.built_for(&cubin) else {
            return Err(format!("a cubin for {built} names no architecture").into());
        };
        for sm in known.iter().copied() {
            let name = sm.to_string();
            let mut predicted = sm.links_cubin(code);
            if sm.depends_on_release(code) {
                predicted = toolkit.links_cubin(sm, code).expect("it can be asked");
            }
            // Releases differ on an `a` build for another architecture, and none is relied on.
            let is_certain = sm.always_takes(code) || sm.number / 10 != code.number / 10;
            let linked = works("bin/nvlink", &["-arch", &name, "in.cubin", "-o", "out"]);
            if is_certain && predicted != linked {
                wrong.push(format!("a cubin for {built} in {sm}"));
            }
            let assembled = works("bin/ptxas", &["-c", "-arch", &name, "in.ptx", "-o", "out"]);
            if sm.assembles_ptx(built) != assembled {
                wrong.push(format!("PTX for {built} in {sm}"));
            }
        }
    }
    if wrong.is_empty() {
        Ok(())
    } else {
        Err(wrong.join("\n").into())
    }
}

/// The candidates are the table's names, and those in nvlink that look like them.
fn driver_routines_against_nvlink() -> Result<(), Failed> {
    let (directory, toolkit) = (tempfile::tempdir()?, toolkit());
    let program = fs::read(&toolkit.nvlink.path)?;
    let strings = program.split(|byte| *byte == 0);
    let mut names: BTreeSet<&str> = strings
        .filter_map(|text| str::from_utf8(text).ok())
        .collect();
    names.retain(|name| {
        let rest = name.strip_prefix("cuda").or(name.strip_prefix("cnp"));
        rest.is_some_and(|rest| rest.starts_with(char::is_uppercase))
            && name.chars().all(char::is_alphanumeric)
    });
    // ptxas refuses a call of this one.
    names.remove("cudaDeviceSynchronize");
    let mut expected = BTreeSet::new();
    for (since, group) in DRIVER_ROUTINES {
        names.extend(group);
        if Some(since) <= *CUDA_VERSION {
            expected.extend(group.iter().copied());
        }
    }
    let each = |line: fn(&&str) -> String| names.iter().map(line).collect::<String>();
    let declarations = each(|name| format!(".extern .func {name}();\n"));
    let calls = each(|name| format!("call {name};\n"));
    let body = format!("{declarations} .visible .entry k() {{ {calls} ret; }}");
    let sm = Sm::plain(90);
    assemble(directory.path(), sm.minimum_ptx(), sm, &body)?;
    let arguments = ["-arch", "sm_90", "in.cubin", "-o", "out"];
    let errors = run("CUDA_PATH", "bin/nvlink", directory.path(), &arguments).stderr;
    let errors = String::from_utf8(errors)?;
    names.retain(|name| !errors.contains(&format!("'{name}'")));
    assert_eq!(names, expected);
    assert!(toolkit.leaves_to_driver("cnpGetDevice", sm));
    assert!(!toolkit.leaves_to_driver("cnpGetNothing", sm));
    Ok(())
}

fn main() {
    let trials = vec![
        trial(
            "resolver_against_lld",
            "llvm llvm-tools",
            resolver_against_lld,
        ),
        trial(
            "call_reader_against_llvm_dis",
            "llvm llvm-tools",
            call_reader_against_llvm_dis,
        ),
        trial(
            "ptx_scanner_against_ptxas",
            "cuda",
            ptx_scanner_against_ptxas,
        ),
        trial(
            "architectures_against_nvlink",
            "cuda",
            architectures_against_nvlink,
        ),
        trial(
            "driver_routines_against_nvlink",
            "cuda",
            driver_routines_against_nvlink,
        ),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
