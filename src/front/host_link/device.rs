//! The device link of a host link: its options, its architectures, and the object that it gives.

use super::arguments::HostLine;
use super::inputs::{Input, Inputs, has};
use super::selection::Selection;
use super::targets::Objects;
use super::{nvcc_flags, registration};
use crate::base::error::{Diagnostic, Error, Result};
use crate::base::target::Target;
use crate::exec::tools::cuda::Toolkit;
use crate::exec::{Files, Session};
use crate::format::nvcc::is_device_runtime;
use crate::format::{Build, Format};
use crate::front::cli::CommandLine;
use crate::link::options::Options;
use crate::link::{self, Link};
use crate::load::{self, DEVICE_RUNTIME, Entry};
use foldhash::HashSet;
use std::ffi::OsString;
use std::path::Path;

pub struct DeviceLinker<'a> {
    pub program: &'a Path,
    pub line: &'a HostLine,
    pub files: &'a Files,
    pub session: &'a Session,
}

pub struct Linked {
    /// The registration object.
    pub object: Vec<u8>,
    /// libcudadevrt and the id of its module, if the image holds that.
    pub device_runtime: Option<(Entry, Vec<u8>)>,
    pub warnings: Vec<Diagnostic>,
}

/// Our options on a host linker's line, which override those in `defaults`.
pub fn options(program: &Path, line: &HostLine, defaults: &[OsString]) -> Result<Options> {
    let mut options = CommandLine::new(program, &[defaults, &line.own].concat())?.parse()?;
    options.output = Some(line.output.clone());
    // The toolkit is the one whose runtime is linked, or else that of the directory we were found in.
    options.tools.library_dirs.clone_from(&line.library_dirs);
    options
        .tools
        .library_dirs
        .push(program.with_file_name("../cuda/lib64"));
    Ok(options)
}

impl DeviceLinker<'_> {
    pub fn link(&self, inputs: &Inputs, selection: &Selection) -> Result<Linked> {
        let uncovered: Vec<&Input> = selection
            .uncovered
            .iter()
            .map(|id| &inputs.all[*id])
            .collect();
        let (mut options, project) = self.options(&uncovered)?;
        let toolkit = Toolkit::find(&options.tools)?;
        let objects = Objects {
            inputs: &uncovered,
            device_lto: options.backend.nvcc.device_lto,
        };
        let (targets, mut warnings) = objects.targets(&options, &project)?;
        if options.no_warnings || options.backend.nvcc.suppress_arch_warning {
            warnings.clear();
        } else if options.fatal_warnings {
            Error::unless_empty(std::mem::take(&mut warnings))?;
        }
        // One warning for each architecture stands for nvlink's for each object.
        options.backend.nvcc.suppress_arch_warning = true;
        options
            .backend
            .forwarded
            .nvlink
            .push("--suppress-arch-warning".into());

        let runtime = match (inputs.device_runtime, toolkit.library(DEVICE_RUNTIME)) {
            (None, Some(path)) => Some(Entry::of(self.files.open(&path)?)),
            (given, _) => given,
        };
        // `-Xnvlink` may name further device code.
        let mut code =
            load::Inputs::open(&options.inputs, &options.library_dirs, None, self.files)?;
        code.device_runtime = runtime.map(|runtime| runtime.file);
        let taken: Vec<&Input> = selection.taken.iter().map(|id| &inputs.all[*id]).collect();
        code.entries.extend(taken.iter().map(|input| Entry {
            whole_archive: true,
            ..input.entry
        }));
        // These give no code, but explain a symbol that is missing.
        let libraries = inputs
            .shared_libraries()
            .filter(|library| library.has_relocatable_code());
        code.entries.extend(libraries.map(|library| library.entry));

        let (options, files, session) = (&options, self.files, self.session);
        let link = |target| Link {
            target,
            options,
            inputs: &code,
            files,
            session,
        };
        let links: Vec<Link> = targets.iter().map(link).collect();
        let done = link::link_all(&links, options, session)?;
        if options.run.dry_run {
            return Ok(Linked {
                object: Vec::new(),
                device_runtime: None,
                warnings,
            });
        }

        let covered: HashSet<&[u8]> = taken
            .iter()
            .flat_map(|input| input.linked_ids.iter().copied())
            .collect();
        let mut ids: Vec<&[u8]> = uncovered.iter().flat_map(|input| input.ids()).collect();
        ids.retain(|id| !covered.contains(id));
        let mut listed = done
            .iter()
            .flat_map(|(_, linked)| registration::listed_ids(linked));
        let runtime_id = listed.find(|id| is_device_runtime(id) && !ids.contains(id));
        ids.extend(runtime_id);
        let object = registration::build(&done, &ids, &uncovered, options, &toolkit, session)?;
        Ok(Linked {
            object,
            device_runtime: runtime.zip(runtime_id.map(<[u8]>::to_vec)),
            warnings,
        })
    }

    /// Also returns the architectures that nvcc's flags name.
    fn options(&self, objects: &[&Input]) -> Result<(Options, Vec<Target>)> {
        let modules = || objects.iter().flat_map(|input| &input.modules);
        let needs_lto =
            modules().any(|module| has(module, Format::NvidiaLto) && !has(module, Format::Cubin));
        let mut options = options(self.program, self.line, &[])?;
        let mut project = Vec::new();
        if let Some(file) = &options.nvcc_flags {
            let flags = nvcc_flags::translate(file, &Toolkit::find(&options.tools)?, needs_lto)?;
            // Inputs and architectures are for us to find; of nvcc's own words only the options count.
            let given = self::options(self.program, self.line, &flags.user_words)?;
            let all = self::options(
                self.program,
                self.line,
                &[flags.nvcc_words, flags.user_words].concat(),
            )?;
            options = Options {
                inputs: given.inputs,
                targets: given.targets,
                ..all
            };
            options
                .backend
                .forwarded
                .fatbinary
                .splice(0..0, flags.fatbinary);
            project = flags.architectures;
        }
        let settings = &mut options.backend;
        settings.nvcc.is_caller = true;
        settings.nvcc.registers = true;
        settings.nvcc.only_registers = false;
        settings.nvcc.device_lto |= needs_lto;
        settings.debug |= modules()
            .flat_map(|module| &module.builds)
            .any(Build::is_for_debugging);
        // Any host object may launch any kernel.
        if !settings
            .forwarded
            .nvlink
            .iter()
            .any(|word| word == "--use-host-info")
        {
            settings.forwarded.nvlink.push("--ignore-host-info".into());
        }
        Ok((options, project))
    }
}
