//! The symbols of nvcc's LTO-IR, which only nvlink can read.
//!
//! nvcc usually puts the same code beside it as PTX. Where it has not, nvlink is asked to write that
//! PTX. Its `-r` should keep every definition, but under CUDA 12 does not. So it also gets an empty
//! cubin, which for all it knows may use any of them.

use super::Module;
use crate::base::error::{Diagnostic, InputContext, Result};
use crate::base::target::Sm;
use crate::exec::job::{Caching, Contents};
use crate::exec::tools::cuda::Toolkit;
use crate::exec::tools::{Tool, ToolPaths};
use crate::exec::{Executor, Job};
use crate::format::{Format, Parsed, elf, fatbin, ptx};
use std::fmt::Display;

const EMPTY_PTX: &str = "empty.ptx";
const EMPTY_CUBIN: &str = "empty.cubin";
const LISTING: &str = "listing.ptx";
/// Without it, listing a module takes seven times as long. Older nvlinks do not know it.
const WITHOUT_OPTIMISING: &str = "--Ofast-compile=max";

/// Whether knowing more symbols could change which modules are linked, or whose definitions count.
/// It cannot if all the code is LTO-IR that is linked in any case, since nvlink then sees it all.
pub fn symbols_matter(modules: &[Module]) -> bool {
    modules
        .iter()
        .any(|module| !module.is_opaque() || module.entry.is_optional() || module.is_partial_link())
}

/// Whether to try dividing the LTO-IR among these, which takes its symbols too; or else why not.
pub fn check_dividing<'a>(
    modules: impl IntoIterator<Item = &'a Module>,
    partitions: Option<usize>,
    toolkit: &Toolkit,
) -> Result<(), &'static str> {
    const LEAST_BYTES: usize = 32 << 10;
    /// What an older nvlink assumes of a slice's variables is not known.
    const OLDEST_RELEASE: u32 = 129;
    let lto_ir = modules.into_iter().filter(|module| module.is_opaque());
    // The PTX beside it, which is about eight times as long, also shows what unrolling adds.
    let size = |module: &Module| module.bytes.len().max(module.legible_code().len() / 8);
    let bytes: usize = lto_ir.map(size).sum();
    match partitions {
        Some(1) => Err("--lto-partitions is 1"),
        None if bytes < LEAST_BYTES => Err("it has too little code"),
        _ if toolkit.version() < Some(OLDEST_RELEASE) => Err("that takes CUDA 12.9 or later"),
        _ => Ok(()),
    }
}

/// Gives their symbols to the modules that lack them, and that fit a link for `sm`.
pub fn list_symbols(
    modules: &mut [Module],
    sm: Sm,
    paths: &ToolPaths,
    executor: &Executor,
) -> Result<()> {
    let is_wanted = |module: &&mut Module| module.lacks_symbols() && module.fits();
    let mut wanted: Vec<&mut Module> = modules.iter_mut().filter(is_wanted).collect();
    if wanted.is_empty() {
        return Ok(());
    }
    let list_with = |toolkit: &Toolkit| {
        let lister = Lister::new(sm, toolkit, paths, executor)?;
        let slots = &executor.session.slots;
        slots.each(
            &wanted,
            |module| module.bytes.len(),
            |module| lister.list(module),
        )
    };
    // Asking a toolkit what it supports takes long, so the preferred one is simply tried.
    let preferred = Toolkit::find(paths)?;
    let listings = list_with(&preferred).or_else(|error| match Toolkit::supporting(sm, paths) {
        Ok(Ok(other)) if other.nvlink.path != preferred.nvlink.path => list_with(&other),
        _ => Err(error),
    })?;
    for (module, listing) in wanted.iter_mut().zip(listings) {
        module
            .take_symbols_from(listing.leak())
            .in_file(module.name())?;
    }
    Ok(())
}

struct Lister<'a> {
    sm: Sm,
    nvlink: &'a Tool,
    libnvvm: Tool,
    empty_cubin: Vec<u8>,
    executor: &'a Executor<'a>,
}

impl<'a> Lister<'a> {
    fn new(
        sm: Sm,
        toolkit: &'a Toolkit,
        paths: &ToolPaths,
        executor: &'a Executor,
    ) -> Result<Self> {
        let Some(libnvvm) = toolkit.libnvvm(paths) else {
            let problem = format!("cannot find the libnvvm of {}", toolkit.describe());
            return Diagnostic::new(problem)
                .note("LTO-IR needs it; name its directory with -nvvmpath")
                .fail();
        };
        let version = sm.minimum_ptx();
        let (major, minor) = (version / 10, version % 10);
        let empty = format!(".version {major}.{minor}\n.target {sm}\n.address_size 64\n");
        let job = Job::new("ptxas", toolkit.ptxas()?, "an empty module")
            .caching(Caching::Question)
            .args(["-c", "-arch", &sm.to_string(), EMPTY_PTX, "-o", EMPTY_CUBIN])
            .input(EMPTY_PTX, empty.into_bytes())
            .output(EMPTY_CUBIN, elf::is_complete);
        Ok(Self {
            sm,
            nvlink: &toolkit.nvlink,
            libnvvm,
            empty_cubin: executor.run(&job)?.into_output(),
            executor,
        })
    }

    fn list(&self, module: &Module) -> Result<Vec<u8>> {
        let job = || self.job(module).in_file(module.name());
        if let Ok(completed) = self.executor.attempt(&job()?.args([WITHOUT_OPTIMISING]))? {
            return Ok(completed.into_output());
        }
        match self.executor.attempt(&job()?)? {
            Ok(completed) => Ok(completed.into_output()),
            Err(failed) => Diagnostic::new("nvlink cannot read its LTO-IR")
                .about(module.name())
                .notes(
                    failed
                        .messages
                        .lines()
                        .filter(|line| !line.contains(EMPTY_CUBIN)),
                )
                .fail(),
        }
    }

    fn job(&self, module: &Module) -> Parsed<Job<'_>> {
        let mut job = to_ptx(
            "LTO-IR summary",
            self.nvlink,
            &self.libnvvm,
            self.sm,
            module.name(),
        )
        .caching(Caching::Question)
        .args(["-r", "-o", LISTING])
        .output(LISTING, is_whole_listing);
        job.hints.weight = module.bytes.len() as u64;
        Ok(with_module(job, module, 0, self.sm)?
            .args([EMPTY_CUBIN])
            .input(EMPTY_CUBIN, &self.empty_cubin[..]))
    }
}

/// A run of nvlink that stops after libnvvm, as yet without inputs or an output.
pub fn to_ptx<'a>(
    name: &'static str,
    nvlink: &'a Tool,
    libnvvm: &'a Tool,
    sm: Sm,
    subject: impl Display,
) -> Job<'a> {
    Job::new(name, nvlink, subject)
        .args([
            "-arch",
            &sm.to_string(),
            "-dlto",
            "-nvvmpath",
            "nvvm",
            "--emit-ptx",
        ])
        .input("nvvm/lib64/libnvvm.so", Contents::Tool(libnvvm))
}

/// Gives such a run a module's LTO-IR, without the host code and the other builds.
pub fn with_module<'a>(job: Job<'a>, module: &Module, number: usize, sm: Sm) -> Parsed<Job<'a>> {
    let (suffix, contents) = match module.build() {
        Some(build) if !build.entry.is_empty() => {
            let entry = build.entry_for(sm)?;
            let container = [&fatbin::container_header(entry.len())[..], &entry].concat();
            ("fatbin", container.into())
        }
        _ => ("ltoir", module.contents()),
    };
    let name = format!("module{number}.{suffix}");
    Ok(job.args([&name]).input(name, contents))
}

fn is_whole_listing(text: &[u8]) -> bool {
    ptx::is_ptx(text) && Format::Ptx.symbols(text).is_ok()
}
