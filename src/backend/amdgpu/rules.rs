//! When ld.lld has to do the LTO itself, or had better, and how far bitcode may be divided.

use crate::backend::llvm::{self, Library, Precautions, option_name};
use crate::backend::settings::LtoSettings;
use crate::backend::{Context, Settings};
use crate::base::error::Result;
use crate::base::ids::{ModuleId, NodeId};
use crate::base::target::TargetId;
use crate::format::llvm_ir::Listing;
use crate::format::{Binding, Symbol, SymbolKind};
use crate::plan::slices::{self, Part, Slice, Undivided};
use crate::plan::{Exports, Plan, Step};
use crate::resolve::{Graph, Node, Program};

/// HIP has LLVM drop all but the kernels and the variables in use. The plan does that for slices.
pub const INTERNALIZE: &str = "amdgpu-internalize-symbols";
/// ld.lld 19 ignores the option.
const FIRST_KNOWN_TO_INTERNALISE: u32 = 22;
/// These tell LLVM that its module is the whole program.
const WHOLE_PROGRAM_OPTIONS: [&str; 2] = ["closed-world", "hipstdpar"];
const LINKERS_SYMBOLS: &str = "__preinit_array_start __preinit_array_end __init_array_start \
    __init_array_end __fini_array_start __fini_array_end __ehdr_start __executable_start __dso_handle \
    __bss_start _DYNAMIC _GLOBAL_OFFSET_TABLE_ _end end _etext etext _edata edata";
/// These are known not to change how calls are made or LDS is laid out.
const OPTIONS_FOR_FAMILIES: [&str; 6] = [
    INTERNALIZE,
    "amdgpu-atomic-optimizer-strategy",
    "amdgpu-kernarg-preload-count",
    "amdgpu-sched-strategy",
    "amdgpu-spill-cfi-saved-regs",
    "amdhsa-code-object-version",
];
/// Families rest on the order of LLVM's passes and on the symbols in which it keeps its counts.
const VERSIONS_FOR_FAMILIES: [u32; 1] = [22];
/// Later processors have named barriers, which LLVM also numbers for the whole module.
const PROCESSORS_FOR_FAMILIES: [&str; 5] = ["gfx9", "gfx10", "gfx11", "gfx120", "gfx12-generic"];
/// To ld.lld, `--lto-partitions` is a number of threads, and clang gives it to every HIP link. Only
/// from this many on does it ask for slices whatever they cost.
const FINEST_PARTITIONS: usize = 1_000;

fn options(settings: &Settings) -> impl Iterator<Item = &str> {
    settings
        .lto
        .llvm_arguments
        .iter()
        .map(|word| option_name(word))
}

/// To ld.lld, `-O` says nothing of LTO.
pub fn level(lto: &LtoSettings) -> u8 {
    lto.level.unwrap_or(2)
}

/// Whether ld.lld may drop the variables that nothing uses.
pub fn internalises(settings: &Settings) -> bool {
    let mut words = settings.lto.llvm_arguments.iter().rev();
    let last = words.find(|word| option_name(word) == INTERNALIZE);
    last.is_some_and(|word| !word.ends_with("=false") && !word.ends_with("=0"))
}

pub fn exports(settings: &Settings, version: Option<u32>) -> Exports {
    if internalises(settings) && version >= Some(FIRST_KNOWN_TO_INTERNALISE) {
        Exports::UsedVariables
    } else {
        Exports::Visible
    }
}

pub fn least_slices(settings: &Settings) -> Option<usize> {
    settings
        .lto
        .partitions
        .filter(|count| *count >= FINEST_PARTITIONS)
}

pub fn may_divide_functions(context: Context, id: &TargetId, version: Option<u32>) -> bool {
    let settings = llvm::Settings::new(&context.settings.lto, String::new(), "");
    let mut given = settings.arguments.iter().map(|word| option_name(word));
    let mut processors = PROCESSORS_FOR_FAMILIES.iter();
    // The lower levels lack the passes in question, and OpenMP's own wants all that a kernel runs.
    level(&context.settings.lto) >= 2
        && !context.program.has_openmp()
        && version.is_some_and(|version| VERSIONS_FOR_FAMILIES.contains(&version))
        && processors.any(|start| id.processor.starts_with(start))
        && given.all(|name| OPTIONS_FOR_FAMILIES.contains(&name))
}

/// The text of each module of bitcode, unless the program is not to be divided.
pub fn listings(
    context: Context,
    library: &Library,
    divides_functions: bool,
) -> Result<Result<Vec<(ModuleId, Listing<'static>)>, Undivided>> {
    if let Err(reason) = llvm::check_options(context).and_then(|()| check_request(context)) {
        return Ok(Err(reason));
    }
    if least_slices(context.settings).is_none()
        && let Err(reason) = slices::check_worth(context.program, divides_functions)?
        // ld.lld would get such OpenMP right only by making it slower.
        && Precautions::new(context.program).hazard.is_none()
    {
        return Ok(Err(reason));
    }
    let arguments = llvm::Settings::new(&context.settings.lto, String::new(), "").arguments;
    let may_be_unknown = |word: &String| !option_name(word).starts_with("amdgpu-");
    if arguments.iter().any(may_be_unknown) && !library.knows_options(context, arguments)? {
        return Ok(Err("only ld.lld knows one of its options for LLVM".into()));
    }
    let listings = library.listings(context)?;
    Ok(listings.and_then(|listings| {
        check_listings(context.program, &listings)?;
        Ok(listings)
    }))
}

fn check_request(context: Context) -> Result<(), Undivided> {
    let (program, settings) = (context.program, context.settings);
    let forwarded = &settings.forwarded;
    let is_for_whole = |name: &str| WHOLE_PROGRAM_OPTIONS.iter().any(|part| name.contains(part));
    let is_entry = |word: &std::ffi::OsString| {
        let word = word.to_string_lossy();
        word == "-e" || word.trim_start_matches('-').starts_with("entry")
    };
    let object_loses = program.overridden().any(|(loser, symbol)| {
        let winner = program.definer(symbol.name);
        !program.module(loser).is_bitcode() && winner.is_some_and(|winner| winner.is_bitcode())
    });
    let mut symbols = program.bitcode().flat_map(|(_, module)| &module.symbols);
    let asks_linker = symbols.any(needs_linkers_lto);
    let mut words = settings.lto.llvm_arguments.iter();
    let tunes = words.any(|word| option_name(word) == "debugger-tune" && !word.ends_with("=gdb"));
    Undivided::if_any([
        (tunes, "only ld.lld can tune for that debugger"),
        (settings.lto.emit.is_some(), "the output is one module"),
        (settings.allow_undefined, "symbols may stay undefined"),
        (
            forwarded.unseen_files.is_some(),
            "only ld.lld knows what one of its options does",
        ),
        (forwarded.lld.iter().any(is_entry), "it has an entry point"),
        (
            options(settings).any(is_for_whole),
            "an option for LLVM needs the whole program",
        ),
        (object_loses, "it overrides a definition in an object"),
        (asks_linker, "it refers to a symbol that ld.lld defines"),
    ])
}

/// A section's bounds keep all its variables, in their order. And the plan would take a weak
/// reference to any symbol of the linker's for null.
fn needs_linkers_lto(symbol: &Symbol) -> bool {
    let name = symbol.name;
    let is_bound = name.starts_with(b"__start_") || name.starts_with(b"__stop_");
    match symbol.binding {
        Binding::Undefined => is_bound,
        Binding::WeakUndefined => {
            is_bound || LINKERS_SYMBOLS.split(' ').any(|it| it.as_bytes() == name)
        }
        _ => false,
    }
}

fn check_listings(program: &Program, listings: &[(ModuleId, Listing)]) -> Result<(), Undivided> {
    for (id, listing) in listings {
        let names = || listing.globals.iter().map(|global| global.name);
        // LLVM turns the calls of a printf that nothing defines into OpenCL's.
        let has_opencl_printf =
            names().any(|name| name == b"printf") && program.definer(b"printf").is_none();
        let has_formats = has_opencl_printf || listing.has_named_metadata(b"llvm.printf.fmts");
        let rules = [
            (!listing.is_for_hsa(), "is not for AMD's HSA runtime"),
            (has_formats, "numbers its formats for printf"),
            (
                names().any(|name| name.starts_with(b"__asan_")),
                "is compiled with a sanitiser",
            ),
            (
                names().any(|name| name.ends_with(b".runtime.handle")),
                "launches kernels itself",
            ),
        ];
        let name = program.module(*id).name();
        Undivided::if_any(rules).map_err(|reason| format!("{name} {}", reason.0))?;
    }
    Ok(())
}

pub fn check_plan(context: Context, plan: &Plan) -> Result<(), Undivided> {
    for step in &plan.steps {
        if let Step::Whole(_, reason) = step {
            return Err(reason.clone());
        }
    }
    let slices: Vec<&Slice> = plan.slices().collect();
    let total: usize = slices.iter().map(|slice| slice.weight).sum();
    let is_kernel = |root: &&NodeId| plan.graph.nodes[**root].global.kind == SymbolKind::Kernel;
    // ld.lld at least generates the code of such kernels in parallel.
    let is_tangle = |slice: &&Slice| {
        let is_merged = slice.part == Part::Whole && !slice.merges.is_empty();
        is_merged && 2 * slice.weight > total && slice.roots.iter().filter(is_kernel).count() > 1
    };
    let is_asked = least_slices(context.settings).is_some() || context.program.has_openmp();
    Undivided::if_any([
        (
            may_run_objects(&plan.graph),
            "it may call functions in objects",
        ),
        (!is_asked && slices.len() < 2, "it is all one slice"),
        (
            !is_asked && slices.iter().any(is_tangle),
            "most of its code is one slice",
        ),
    ])
}

/// For such a call LLVM reserves the registers of its module's greediest function, which a slice
/// may lack.
fn may_run_objects(graph: &Graph) -> bool {
    let is_compiled_function = |node: &Node| {
        !node.is_bitcode && node.global.is_defined && node.global.kind == SymbolKind::Function
    };
    let has_objects = graph.nodes.iter().any(|node| !node.is_bitcode);
    let mut bitcode = graph
        .nodes
        .iter()
        .filter(|node| node.is_bitcode && node.is_live);
    has_objects
        && bitcode.any(|node| {
            let mut targets = node.edges.iter().map(|(target, _)| &graph.nodes[*target]);
            node.global.calls_indirectly || targets.any(is_compiled_function)
        })
}
