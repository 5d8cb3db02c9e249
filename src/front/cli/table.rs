//! Every option of the link line. Parsing, `--help` and shell completions all read this table.

use super::parser::State;
use super::values::{self, Checked, choice, count, level};
use super::{CacheMode, Emit, Location, Query, comma_list, path_list, word_list};
use crate::base::target::Vendor;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Takes {
    Nothing,
    /// Joined with `=`, or in the next word.
    Value(&'static str),
    /// Only joined with `=`.
    Optional(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Forward {
    Nowhere,
    /// Nowhere, and it concerns this machine or this run, so `--reproduce` leaves it out.
    Local,
    Nvlink,
    Lld,
    SpirvLink,
}

pub struct Row {
    /// Spellings, apart by spaces. One of several letters is accepted with one dash or two.
    pub names: &'static str,
    pub takes: Takes,
    pub help: &'static str,
    pub(super) action: Action,
    pub forward: Forward,
    /// It is ours on a host linker's line too.
    pub in_host_link: bool,
    /// The heading in `--help` that this row comes first under.
    pub heading: Option<&'static str>,
}

type Action = fn(&mut State, &OsStr) -> Checked;

const fn flag(names: &'static str, help: &'static str, action: Action) -> Row {
    Row {
        names,
        takes: Takes::Nothing,
        help,
        action,
        forward: Forward::Nowhere,
        in_host_link: false,
        heading: None,
    }
}

const fn value(names: &'static str, what: &'static str, help: &'static str, action: Action) -> Row {
    Row {
        takes: Takes::Value(what),
        ..flag(names, help, action)
    }
}

const fn optional(
    names: &'static str,
    what: &'static str,
    help: &'static str,
    action: Action,
) -> Row {
    Row {
        takes: Takes::Optional(what),
        ..flag(names, help, action)
    }
}

impl Row {
    const fn to(self, forward: Forward) -> Self {
        Self { forward, ..self }
    }

    const fn local(self) -> Self {
        self.to(Forward::Local)
    }

    const fn everywhere(self) -> Self {
        Self {
            in_host_link: true,
            ..self.local()
        }
    }

    /// Unlike those that are `everywhere`, it changes the image.
    const fn in_host_link(self) -> Self {
        Self {
            in_host_link: true,
            ..self
        }
    }

    const fn under(self, heading: &'static str) -> Self {
        Self {
            heading: Some(heading),
            ..self
        }
    }

    pub fn first_name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }
}

/// An action that stores a value: `set!(field.path = expression)`, or `set!(v => ...)` to use the option's value.
macro_rules! set {
    ($value:ident => $($field:ident).+ = $new:expr) => {
        |state, $value| {
            state.$($field).+ = $new;
            Ok(())
        }
    };
    ($($field:ident).+ = $new:expr) => { set!(_value => $($field).+ = $new) };
}

/// An action that appends to a list.
macro_rules! add {
    ($value:ident => $($field:ident).+, $new:expr) => {
        |state, $value| {
            state.$($field).+.extend($new);
            Ok(())
        }
    };
}

const IGNORE: Action = |_, _| Ok(());

fn add_libraries(state: &mut State, names: &OsStr) -> Checked {
    if names.as_bytes().starts_with(b":") {
        state.add_input(Location::Library(names.into()));
    } else {
        comma_list(names).for_each(|name| state.add_input(Location::Library(name.into())));
    }
    Ok(())
}

/// nvlink has a `--time` too, which takes a file.
fn time(state: &mut State, file: &OsStr) -> Checked {
    if file.is_empty() {
        state.options.run.time = true;
        Ok(())
    } else {
        state.options.backend.forwarded.outputs.push(file.into());
        nvlink_file(state, "--time", file)
    }
}

/// nvlink runs in another directory.
fn nvlink_file(state: &mut State, option: &str, file: &OsStr) -> Checked {
    let file = if file == "-" {
        file.into()
    } else {
        std::path::absolute(file).map_err(|error| error.to_string())?
    };
    state
        .options
        .backend
        .forwarded
        .nvlink
        .extend([option.into(), file.into()]);
    Ok(())
}

fn register(state: &mut State, file: &OsStr) -> Checked {
    state.options.registration = Some(file.into());
    state.options.backend.nvcc.is_caller = true;
    Ok(())
}

use Forward::{Lld, Nvlink, SpirvLink};

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    value("-o --output --output-file", "FILE", "Write the image here (default: a.out)", set!(v => options.output = Some(v.into())))
        .local().under("Inputs and output"),
    value("-l --library", "NAME", "Link libNAME.a, or with :FILE that file, from the -L directories", add_libraries),
    value("-L --library-path", "DIR", "Search DIR, and its subdirectory named for the target", add!(v => options.library_dirs, path_list(v))),
    value("-u --undefined --export-symbol", "SYMBOL", "Extract and keep SYMBOL", add!(v => options.roots, [v.as_bytes().to_vec()])),
    flag("--whole-archive", "Take every member of the archives that follow", set!(whole_archive = true)),
    flag("--no-whole-archive", "End --whole-archive", set!(whole_archive = false)),
    flag("--start-lib", "Treat the objects that follow as archive members", set!(lazy = true)),
    flag("--end-lib", "End --start-lib", set!(lazy = false)),
    flag("--start-group --end-group -( -)", "No effect: archives are always searched as one group", IGNORE),
    flag("--allow-multiple-definition", "Use the first of several definitions", set!(options.allow_multiple_definition = true)).to(Lld),
    flag("--no-allow-multiple-definition", "Reject duplicate definitions (default)", set!(options.allow_multiple_definition = false)).to(Lld),
    flag("-r --relocatable --relocatable-link", "Write an object that can be linked again", set!(options.backend.relocatable = true)),
    flag("-g --debug", "Keep debug information; ptxas then does not optimise", set!(options.backend.debug = true)),
    value("--options-file -optf", "FILE", "Read arguments from FILE, as @FILE does", IGNORE),

    value("-arch --gpu-name", "NAME", "Link for this architecture (default: that of the objects)", values::arch).under("Targets").in_host_link(),
    value("--offload-arch", "LIST", "Link for each of these; several give OUTPUT.TARGET each", values::offload_archs).local().in_host_link(),
    flag("--fatbin", "Write the NVIDIA images as one fat binary", set!(options.targets.fatbin = true)).local(),
    flag("--skip-unsupported-arch", "Warn of a target that no toolkit supports, and link the rest", set!(options.targets.skip_unsupported = true)).everywhere(),
    value("-Xarch_TARGET", "WORD", "Use WORD only for this architecture, or for nvptx64, amdgcn or spirv64", IGNORE),
    value("--target", "TRIPLE", "Choose the back end", values::triple),
    value("-m --machine", "NAME", "64, or elf64_amdgpu to choose the AMDGPU back end", values::machine),
    value("--target-cpu", "NAME", "rustc's spelling of -arch; writes PTX", values::rustc_cpu),

    value("--validate", "MODE", "Check the image: auto (default), device, static or none", set!(v => options.validation = choice(v)?))
        .everywhere().under("Validation, cache and resources"),
    flag("--no-cache", "Neither read nor write the cache", set!(options.run.cache = CacheMode::Off)).everywhere(),
    value("--cache", "MODE", "on (default), off, read-only or refresh", set!(v => options.run.cache = choice(v)?)).everywhere(),
    value("-j --jobs", "N", "Run at most N jobs at once (default: the cores)", set!(v => options.run.jobs = Some(count(v)?))).everywhere(),
    value("--max-memory", "SIZE", "Start no job that would likely exceed SIZE in all", set!(v => options.run.memory = Some(crate::base::size::parse(v)?))).everywhere(),
    value("--tool-timeout", "SECONDS", "Stop a tool that runs longer than this",
        set!(v => options.run.tool_timeout = Some(Duration::from_secs(count(v)? as u64)))).everywhere(),
    value("--launcher", "COMMAND", "Run heavy jobs through COMMAND, such as srun; or ptxas through sccache",
        set!(v => options.run.launcher = crate::exec::launcher::Launcher::parse(v)?)).everywhere(),
    value("--launcher-jobs", "N", "Launch at most N jobs at once (default: Slurm's allocation)", set!(v => options.run.launcher_jobs = Some(count(v)?))).everywhere(),
    value("--launcher-dir", "DIR", "A directory that launched jobs share (default: the current one)", set!(v => options.run.launcher_directory = Some(v.into()))).everywhere(),

    value("--cuda-path", "DIR", "Use this CUDA toolkit; repeat it to offer several", add!(v => options.tools.cuda_paths, (!v.is_empty()).then(|| v.into())))
        .everywhere().under("Tools"),
    value("--nvlink-path", "PATH", "The real nvlink, or its directory", set!(v => options.tools.nvlink = Some(v.into()))).everywhere(),
    value("--ptxas-path --pxtas-path", "PATH", "ptxas, or its directory", set!(v => options.tools.ptxas = Some(v.into()))).everywhere(),
    value("--llvm-path", "DIR", "The LLVM for LTO: its root or its bin directory", set!(v => options.tools.llvm = Some(v.into()))).everywhere(),
    value("--lld-path", "PATH", "ld.lld, or its directory", set!(v => options.tools.lld = Some(v.into()))).everywhere(),
    value("--spirv-link-path", "PATH", "spirv-link, or its directory", set!(v => options.tools.spirv_link = Some(v.into()))).local(),
    value("--host-linker", "PROGRAM", "The linker that a host link is passed to", set!(v => options.tools.host_linker = Some(v.into()))).everywhere(),
    value("--host-ccbin", "PROGRAM", "The C compiler for a host link's registration object", set!(v => options.tools.host_compiler = Some(v.into()))).everywhere(),
    value("-Xptxas", "OPTIONS", "Pass OPTIONS to ptxas", values::ptxas_options).in_host_link(),
    value("-Xfatbin", "OPTIONS", "Pass OPTIONS to fatbinary", add!(v => options.backend.forwarded.fatbinary, word_list(v))).in_host_link(),
    value("-Xnvlink", "OPTIONS", "In a host link, use OPTIONS as on nvlink's line", |_, _| Err("this option is only for a host linker's line".into())).in_host_link(),
    value("--nvcc-flags", "FILE", "In a host link, link device code as nvcc would with the flags in FILE", set!(v => options.nvcc_flags = Some(v.into()))).everywhere(),
    value("--maxrregcount", "N", "Limit the registers of the code that is assembled", add!(v => options.backend.forwarded.ptxas, [format!("--maxrregcount={}", v.display()).into()])).in_host_link(),

    value("--plugin-opt", "OPTION", "An LTO option, as clang passes them", values::plugin_option).to(Lld).under("Link-time optimisation"),
    value("-O", "LEVEL", "The LTO level, unless --plugin-opt gives one (default: 2)", set!(v => options.backend.lto.linker_level = Some(level(v)?))).to(Lld),
    value("--lto-O", "LEVEL", "The LTO level", set!(v => options.backend.lto.level = Some(level(v)?))).to(Lld),
    value("--lto-CGO", "LEVEL", "The code generator's level", set!(v => options.backend.lto.codegen_level = Some(level(v)?))).to(Lld),
    value("-mllvm", "OPTION", "Pass OPTION to LLVM", values::llvm_argument).to(Lld),
    value("--target-feature", "LIST", "Target features, such as +ptx80", values::features),
    value("--lto-newpm-passes", "PIPELINE", "Run these passes instead", set!(v => options.backend.lto.passes = Some(values::text(v)?.into()))).to(Lld),
    flag("--lto-debug-pass-manager", "Print each pass", set!(options.backend.lto.debug_pass_manager = true)).to(Lld),
    value("--lto-partitions", "N", "Split each unit's code into N parts", set!(v => options.backend.lto.partitions = Some(count(v)?))).to(Lld),
    flag("--lto-emit-llvm", "Write the linked bitcode instead of an image", set!(options.backend.lto.emit = Some(Emit::Bitcode))).to(Lld),
    flag("--lto-emit-asm", "Write assembly instead of an image", set!(options.backend.lto.emit = Some(Emit::Assembly))).to(Lld),
    value("--opt-remarks-filename", "FILE", "Write optimisation remarks", |state, v| values::remarks(state, "filename", v)).to(Lld),
    value("--opt-remarks-passes", "REGEX", "Only the remarks of these passes", |state, v| values::remarks(state, "passes", v)).to(Lld),
    value("--opt-remarks-format", "NAME", "yaml or bitstream", |state, v| values::remarks(state, "format", v)).to(Lld),

    flag("--dry-run", "Print the steps and run none", set!(options.run.dry_run = true)).everywhere().under("Questions"),
    flag("-v --verbose", "Print each command as it runs", set!(options.run.verbose = true)).local(),
    flag("--save-temps", "Keep temporary files in OUTPUT.temps", set!(options.run.save_temps = true)).local(),
    optional("--time", "FILE", "Print where the time went; with FILE, nvlink's option", time).everywhere(),
    optional("--time-trace", "FILE", "Write a Chrome trace (default: OUTPUT.time-trace)", set!(v => options.reports.time_trace = Some(v.into()))).local(),
    flag("-t --trace", "Print each input, and what each -l found and shadowed", set!(options.reports.trace = true)).local(),
    value("-y --trace-symbol", "SYMBOL", "Print who defines and uses SYMBOL", add!(v => options.reports.traced_symbols, [v.as_bytes().to_vec()])).local(),
    value("--why-extract", "FILE", "Write why each member was extracted; - is standard output", set!(v => options.reports.why_extract = Some(v.into()))).local(),
    value("-Map", "FILE", "Write each symbol's size and input", set!(v => options.reports.map = Some(v.into()))).local(),
    flag("-M --print-map", "The same as -Map=-", set!(options.reports.map = Some("-".into()))).local(),
    value("--dependency-file", "FILE", "Write the files read as a make rule", set!(v => options.reports.dependency_file = Some(v.into()))).local(),
    value("--reproduce", "FILE", "Write a tar archive that repeats this link", set!(v => options.reports.reproduce = Some(v.into()))).local(),
    flag("-h --help --help-hidden", "Print this text", set!(options.query = Some(Query::Help))),
    flag("-V --version", "Print the version", set!(options.query = Some(Query::Version))),

    value("--register-link-binaries", "FILE", "Write the list of nvcc objects to register", register).local().under("nvlink's options"),
    value("--cpu-arch", "NAME", "The host's architecture", set!(options.backend.nvcc.is_caller = true)).to(Nvlink),
    flag("--suppress-arch-warning", "Accept nvcc objects whose kernels have no code for the target", set!(options.backend.nvcc.suppress_arch_warning = true)).to(Nvlink).in_host_link(),
    value("--kernels-used", "LIST", "Drop the kernels whose names hold none of these",
        add!(v => options.backend.nvcc.kernels_used, comma_list(v).map(|name| name.as_bytes().to_vec()))).to(Nvlink).in_host_link(),
    flag("--dlto -lto --link-time-opt", "Optimise nvcc's LTO objects", set!(options.backend.nvcc.device_lto = true)).in_host_link(),
    value("--nvvmpath", "DIR", "Where libnvvm is, for -dlto", set!(v => options.tools.nvvm = Some(v.into()))).local().in_host_link(),
    flag("--disable-warnings -w", "Print no warnings", set!(options.no_warnings = true)).to(Nvlink),
    flag("--warning-as-error -Werror", "Fail on a warning", set!(options.fatal_warnings = true)),
    flag("--suppress-stack-size-warning", "", IGNORE).to(Nvlink).in_host_link(),
    flag("--suppress-debug-info", "", IGNORE).to(Nvlink),
    value("--device-stack-protector", "BOOL", "", IGNORE).to(Nvlink).in_host_link(),
    flag("--disable-infos", "", IGNORE).to(Nvlink),
    flag("--dump-callgraph", "", IGNORE).to(Nvlink),
    flag("--dump-callgraph-no-demangle", "", IGNORE).to(Nvlink),
    flag("--emit-ptx", "With -dlto, write PTX instead of an image", set!(options.backend.nvcc.emits_ptx = true)).to(Nvlink),
    flag("--extra-warnings -extrawarn", "", IGNORE).to(Nvlink),
    flag("--ignore-host-info", "", IGNORE).to(Nvlink),
    flag("--use-host-info", "", IGNORE).to(Nvlink).in_host_link(),
    flag("--keep-system-libraries", "", IGNORE).to(Nvlink),
    flag("--preserve-relocs", "", IGNORE).to(Nvlink),
    flag("--report-arch", "", IGNORE).to(Nvlink),
    value("--variables-used", "LIST", "", IGNORE).to(Nvlink).in_host_link(),
    value("--Ofast-compile -Ofc", "LEVEL", "", IGNORE).to(Nvlink).in_host_link(),
    value("--Xnvvm", "OPTIONS", "", IGNORE).to(Nvlink).in_host_link(),
    value("--split-compile", "N", "", IGNORE).to(Nvlink).in_host_link(),
    value("--split-compile-extended", "N", "", IGNORE).to(Nvlink).in_host_link(),
    value("--gen-host-linker-script -ghls", "KIND", "", IGNORE).to(Nvlink),
    value("--uidx-file -uidx", "FILE", "", |state, v| nvlink_file(state, "--uidx-file", v)),
    value("-time", "FILE", "", time).local(),

    flag("--create-library --allow-partial-linkage", "Leave imports open", set!(options.backend.allow_undefined = true)).to(SpirvLink).under("spirv-link's options"),
    flag("--verify-ids --use-highest-version --allow-pointer-mismatch", "", IGNORE).to(SpirvLink),
    value("--target-env", "NAME", "", set!(options.targets.vendor = Some(Vendor::Spirv))).to(SpirvLink),

    flag("-Bstatic -static -dn -non_shared", "Let -l find only archives", set!(static_only = true)).under("ELF options, which reach only ld.lld"),
    flag("-Bdynamic -dy -call_shared", "End -Bstatic", set!(static_only = false)),
    flag("--fatal-warnings", "Fail on a warning", set!(options.fatal_warnings = true)).to(Lld),
    value("--unresolved-symbols", "POLICY", "ignore-all lets an AMDGPU image keep undefined symbols", set!(v => options.backend.allow_undefined = v == "ignore-all")).to(Lld),
    value("-z", "KEYWORD", "muldefs is --allow-multiple-definition; undefs is as ignore-all", |state, keyword| {
        state.options.allow_multiple_definition |= keyword == "muldefs";
        state.options.backend.allow_undefined |= keyword == "undefs";
        Ok(())
    }).to(Lld),
    flag("--shared -Bshareable --no-undefined --gc-sections --no-gc-sections --as-needed --no-as-needed -Bsymbolic \
          -Bsymbolic-functions --eh-frame-hdr --no-eh-frame-hdr -E --export-dynamic --no-export-dynamic -s --strip-all -S \
          --strip-debug -x --discard-all -X --discard-locals --no-color-diagnostics --no-fatal-warnings --warn-common \
          --no-warn-common --enable-new-dtags --disable-new-dtags --no-undefined-version --undefined-version \
          --allow-shlib-undefined --no-allow-shlib-undefined --no-copy-dt-needed-entries -nostdlib --pie --no-pie \
          --relax --no-relax --demangle --no-demangle --print-gc-sections --no-dynamic-linker", "", IGNORE).to(Lld),
    optional("--build-id --color-diagnostics --sort-common", "VALUE", "", IGNORE).to(Lld),
    value("-e --entry --hash-style --soname --rpath --rpath-link --icf --threads --thinlto-jobs --sysroot \
           --compress-debug-sections --exclude-libs --error-limit", "VALUE", "", IGNORE).to(Lld),
    value("--plugin --flavor", "VALUE", "", IGNORE).local(),
];
