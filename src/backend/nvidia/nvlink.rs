//! Runs nvlink, in a directory of its own and on names of our choosing: it records its arguments
//! in the image, and cannot take every path.

use super::pieces::Piece;
use super::{archives, nvlink_errors, registration};
use crate::backend::{Context, Product};
use crate::base::digest::Key;
use crate::base::error::{Diagnostic, Result};
use crate::base::ids::ModuleId;
use crate::base::target::Sm;
use crate::exec::job::{Argument, Caching, Contents};
use crate::exec::tools::cuda::Toolkit;
use crate::exec::tools::{Tool, ToolPaths, newest_first};
use crate::exec::{Failed, File, Job};
use crate::format::elf;
use crate::load::{DEVICE_RUNTIME, Module};
use crate::resolve::Program;
use foldhash::HashSet;
use std::ffi::OsString;

const IMAGE: &str = "image.cubin";
const REGISTRATION: &str = "registration.c";
const SELECTION: &str = "selection";

/// The LTO-IR whose code is among the pieces as bare cubins.
#[derive(Default)]
pub struct Compiled<'a> {
    pub modules: &'a [ModuleId],
    /// Options that name the kernels to keep, if the cubins have others too.
    pub selection: Option<Vec<u8>>,
}

pub struct Nvlink {
    sm: Sm,
    pub toolkit: Toolkit,
    /// Only under `-dlto`.
    libnvvm: Option<Tool>,
    /// The toolkit's libcudadevrt, if the line lacks it. nvlink refuses a link of nothing but LTO-IR
    /// without that library, even if it has no use for it.
    spare_runtime: Option<Tool>,
}

impl Nvlink {
    pub fn find(sm: Sm, context: Context, paths: &ToolPaths) -> Result<Self> {
        let toolkit = Toolkit::find(paths)?;
        let mut libnvvm = None;
        if context.settings.nvcc.device_lto {
            libnvvm = toolkit.libnvvm(paths);
        }
        let mut spare_runtime = None;
        if libnvvm.is_some() && context.program.loaded.device_runtime.is_none() {
            spare_runtime = toolkit.library(DEVICE_RUNTIME).map(Tool::new);
        }
        Ok(Self {
            sm,
            toolkit,
            libnvvm,
            spare_runtime,
        })
    }

    pub fn libnvvm(&self) -> Option<&Tool> {
        self.libnvvm.as_ref()
    }

    pub fn identify(&self, context: Context, key: Key) -> Key {
        let runtime = device_runtime(context).map(|runtime| runtime.bytes);
        let key = key
            .with(&self.toolkit.nvlink)
            .with((&self.libnvvm, &self.spare_runtime))
            .with(runtime);
        if self.libnvvm.is_none() {
            return key;
        }
        let libdevice = newest_first(&self.toolkit.libdevice(), "*.bc");
        libdevice
            .iter()
            .fold(key, |key, path| key.with(std::fs::read(path).ok()))
    }

    /// All of nvlink's arguments but its inputs.
    fn arguments(&self, context: Context) -> Vec<OsString> {
        let (settings, nvcc) = (context.settings, &context.settings.nvcc);
        let mut words: Vec<OsString> = Vec::new();
        let mut add = |new: &[&str]| words.extend(new.iter().map(OsString::from));
        if nvcc.only_registers {
            add(&["-arch", &self.sm.to_string().replace("sm_", "compute_")]);
        } else {
            add(&["-arch", &self.sm.to_string(), "-o", IMAGE]);
        }
        let flags = [
            ("-r", settings.relocatable),
            ("-g", settings.debug),
            ("-v", nvcc.verbose),
        ];
        for (flag, _) in flags.into_iter().filter(|(_, is_set)| *is_set) {
            add(&[flag]);
        }
        if nvcc.registers {
            add(&["--register-link-binaries", REGISTRATION]);
        }
        if nvcc.device_lto {
            add(&["-dlto", "-nvvmpath", "nvvm"]);
        }
        let mut forwarded = settings.forwarded.nvlink.clone();
        // nvlink drops kernels that no nvcc object launches, unless it sees host code that could.
        // It must not do so just because we left that code out.
        if context.program.host.has_unlisted_launches {
            forwarded.retain(|word| word != "--use-host-info" && word != "--ignore-host-info");
            add(&["--ignore-host-info"]);
        }
        words.extend(forwarded);
        if nvcc.device_lto {
            words.extend(settings.forwarded.ptxas.iter().flat_map(for_own_ptxas));
        }
        words
    }

    fn job<'a>(&'a self, context: Context, files: Vec<(String, Contents<'a>)>) -> Job<'a> {
        let nvcc = &context.settings.nvcc;
        let mut job = Job::new("nvlink", &self.toolkit.nvlink, context.name)
            .caching(Caching::Never)
            .args(self.arguments(context));
        for (name, contents) in files {
            job = job.input(name, contents);
        }
        if let Some(runtime) = device_runtime(context) {
            job = job.input(DEVICE_RUNTIME, Contents::Link(runtime.path.into()));
        }
        if let Some(runtime) = self.spare_runtime.as_ref().filter(|_| nvcc.device_lto) {
            job = job.input(DEVICE_RUNTIME, Contents::Tool(runtime));
        }
        if job.command.inputs.is_empty() {
            // nvlink wants an input even to write an empty image. Before 12.3, it refuses an empty file.
            job = job.input("nothing.a", &object::archive::MAGIC[..]);
        }
        let names = job
            .command
            .inputs
            .iter()
            .map(|input| input.name.clone())
            .collect();
        job = job.arg(Argument::Files {
            names,
            option: Some("--options-file="),
        });
        if let Some(library) = &self.libnvvm {
            let libdevice = self.toolkit.libdevice();
            job = job.input(
                "nvvm/lib64/libnvvm.so",
                Contents::Link(library.path.clone()),
            );
            job = job.input("nvvm/libdevice", Contents::Link(libdevice));
        }
        if nvcc.emits_ptx {
            return job.output(IMAGE, |_| true);
        }
        if nvcc.registers {
            job = job.output(REGISTRATION, |list| list.ends_with(b"\n"));
        }
        if !nvcc.only_registers {
            job = job.output(IMAGE, elf::is_complete);
        }
        job
    }

    /// When some code is not LTO-IR, nvlink 12.9 and 13.0 drop all the code that is, unless some of
    /// it comes in a host object. 13.5 does not.
    fn check_bare_lto_ir(&self, program: &Program) -> Result<()> {
        const LAST_SEEN_TO_DROP: u32 = 130;
        let modules = program.chosen().map(|(_, module)| module);
        let (lto_ir, others): (Vec<_>, Vec<_>) = modules.partition(|module| module.is_opaque());
        let (Some(bare), Some(other)) = (lto_ir.first(), others.first()) else {
            return Ok(());
        };
        let has_host_object = lto_ir.iter().any(|module| module.registration().is_some());
        if has_host_object || self.toolkit.version() > Some(LAST_SEEN_TO_DROP) {
            return Ok(());
        }
        let problem = format!(
            "the nvlink of {} would drop {}",
            self.toolkit.describe(),
            bare.name()
        );
        Diagnostic::new(problem)
            .note(format_args!(
                "it is bare LTO-IR, and {} is not LTO-IR",
                other.name()
            ))
            .note("compile some object of the link with nvcc -dc -dlto, or use CUDA 13.5")
            .fail()
    }

    pub fn link(&self, context: Context, pieces: &[Piece], compiled: Compiled) -> Result<Product> {
        let (program, settings) = (context.program, context.settings);
        if compiled.modules.is_empty() {
            self.check_bare_lto_ir(program)?;
        }
        let files = archives::files(pieces);
        let mut job = self.job(context, files);
        if let Some(text) = compiled.selection {
            job = job
                .args(["--options-file", SELECTION])
                .input(SELECTION, text);
        }
        let attempt = context.executor.attempt(&job)?;
        let explain = |mut failed: Failed| {
            failed.messages = archives::without_archive_names(&failed.messages);
            nvlink_errors::explain(program, &self.toolkit, pieces, &failed)
        };
        let mut completed = attempt.map_err(explain)?;
        let mut product = Product {
            messages: archives::without_archive_names(&completed.messages),
            ..Product::default()
        };
        if !settings.nvcc.only_registers {
            product.image = completed.outputs.pop().unwrap_or_default();
        }
        if let Some(list) = completed.outputs.pop() {
            let registered = program.member_modules().filter_map(Module::nvcc);
            let ids: HashSet<&[u8]> = registered
                .flat_map(|nvcc| &nvcc.host.ids)
                .copied()
                .collect();
            let unseen = compiled
                .modules
                .iter()
                .filter_map(|id| program.module(*id).nvcc());
            let unseen = unseen.flat_map(|nvcc| nvcc.host.ids.iter().copied());
            product.registration =
                registration::of_host_objects(unseen, &list, |id| ids.contains(id));
        }
        // CUDA 12's nvlink takes `-r`, and still drops what no kernel calls.
        if settings.relocatable && elf::is_linked(&product.image) {
            let problem = format!(
                "the nvlink of {} cannot link with -r",
                self.toolkit.describe()
            );
            return Diagnostic::new(problem)
                .note("it writes a finished image; use CUDA 13, or put the objects in an archive")
                .fail();
        }
        Ok(product)
    }
}

/// An option of ptxas's, as nvlink takes it for the code that it compiles itself.
fn for_own_ptxas(option: &OsString) -> [OsString; 2] {
    match option
        .to_str()
        .and_then(|option| option.strip_prefix("--maxrregcount="))
    {
        Some(count) => ["--maxrregcount".into(), count.into()],
        None => ["-Xptxas".into(), option.clone()],
    }
}

/// libcudadevrt, if it can matter. nvlink takes longer to dismiss it than to do a small link.
fn device_runtime(context: Context) -> Option<&'static File> {
    let (program, nvcc) = (context.program, &context.settings.nvcc);
    let runtime = program.loaded.device_runtime?;
    let is_unknown = nvcc.device_lto || nvcc.only_registers || program.has_opaque_code();
    let mut forwarded = context.settings.forwarded.nvlink.iter();
    let is_forced = forwarded.any(|word| word == "--keep-system-libraries");
    (is_unknown || is_forced || program.has_undefined()).then_some(runtime)
}
