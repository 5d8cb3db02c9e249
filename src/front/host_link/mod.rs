//! Stands in for the host linker, so that nvcc's `-dc` objects need no device link of their own.

mod arguments;
mod registration;
mod selection;

pub use arguments::recognise;

use crate::base::error::{Diagnostic, IoContext, Result, say};
use crate::base::timeline;
use crate::exec::tools::cuda::Toolkit;
use crate::exec::tools::llvm::Llvm;
use crate::exec::tools::on_path;
use crate::exec::{Files, Invocation, Session, cleanup, die_with_parent, output};
use crate::format::{Binding, host, nvcc};
use crate::front::cli::{CommandLine, split_own_options};
use crate::link::options::Options;
use crate::link::{self, Link};
use crate::load::{DEVICE_RUNTIME, Entry, Inputs};
use arguments::{HOST_LINKERS, HostLine};
use registration::Registration;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub fn link(program: &Path, arguments: &[OsString], line: &HostLine) -> Result<u8> {
    let (own, theirs) = split_own_options(arguments);
    let mut options = CommandLine::new(program, &own)?.parse()?;
    let linker = host_linker(program, &options)?;
    // lld wants its flavour first.
    let (flavour, theirs) =
        theirs.split_at(if theirs.first().is_some_and(|first| first == "-flavor") {
            theirs.len().min(2)
        } else {
            0
        });
    let files = Files::default();
    let inputs = line.open(&files);
    if line.relocatable || !inputs.iter().any(selection::may_have_device_code) {
        let unchanged = linker.args(flavour).args(theirs);
        return if options.run.dry_run {
            Ok(print_only(&unchanged))
        } else {
            Err(unchanged.exec())
        };
    }
    cleanup::install();
    options.tools.library_dirs.clone_from(&line.library_dirs);
    options.output = Some(line.output.clone());
    let session = Session::new(&options.run, options.output_path());
    let (added, _registration) = device_link(line, inputs, &mut options, &files, &session)
        .inspect_err(|_| {
            if !files.includes(&line.output) && !options.run.dry_run {
                output::remove_stale(&line.output);
            }
        })?;
    // In front, the registration object draws in the members that it lists, whatever the linker.
    let linker = linker.args(flavour).args(added).args(theirs);
    if options.run.dry_run {
        return Ok(print_only(&linker));
    }
    let mut command = linker.command();
    die_with_parent(&mut command);
    let status =
        timeline::time("host linker", || command.status()).cannot("run", &linker.program)?;
    if status.success() {
        check_registered(&line.output)?;
    }
    link::report_time(&options)?;
    Ok(status.code().map_or(1, |code| code as u8))
}

fn print_only(linker: &Invocation) -> u8 {
    say(linker);
    0
}

/// A compiler that finds us under a linker's name expects that linker. Otherwise ld.lld comes first.
fn host_linker(program: &Path, options: &Options) -> Result<Invocation> {
    let lld = || {
        Llvm::lld(&options.tools, None)
            .ok()
            .map(|(lld, _)| Invocation {
                alias: Some("ld.lld"),
                ..Invocation::new("ld.lld", &lld.path)
            })
    };
    let named = |name: &Path| on_path(name).map(|path| Invocation::new("the host linker", &path));
    let expected = HOST_LINKERS
        .into_iter()
        .find(|name| program.ends_with(name))
        .map(Path::new);
    let wanted = options
        .tools
        .host_linker
        .as_deref()
        .or(expected.filter(|name| *name != "ld"));
    let found = match (wanted, expected) {
        (Some(wanted), _) => named(wanted),
        (None, Some(ld)) => named(ld).or_else(lld),
        (None, None) => lld().or_else(|| named(Path::new("ld"))),
    };
    let wanted = wanted.unwrap_or(Path::new("ld.lld or ld")).display();
    found.ok_or_else(|| {
        Diagnostic::new(format_args!("cannot find the host linker, {wanted}"))
            .note("name it with --host-linker=PROGRAM")
            .into()
    })
}

/// Returns the files to add to the host link, and what keeps the first of them in existence.
fn device_link(
    line: &HostLine,
    inputs: Vec<Entry>,
    options: &mut Options,
    files: &Files,
    session: &Session,
) -> Result<(Vec<PathBuf>, Option<Registration>)> {
    let given_runtime = inputs
        .iter()
        .find(|input| input.name.path.ends_with(DEVICE_RUNTIME))
        .map(|input| input.file);
    let needed = timeline::time("host resolution", || {
        selection::select(line, inputs, files, &session.slots)
    })?;
    if needed.entries.is_empty() {
        return Ok((Vec::new(), None));
    }
    let toolkit = Toolkit::find(&options.tools)?;
    let device_runtime = given_runtime
        .map(Ok)
        .or_else(|| {
            toolkit
                .library(DEVICE_RUNTIME)
                .map(|path| files.open(&path))
        })
        .transpose()?;
    options.backend.nvcc.is_caller = true;
    options.backend.nvcc.registers = true;
    options.backend.nvcc.device_lto = needed.needs_lto;
    options.backend.debug = needed.has_debug_code;
    // Any host object may launch any kernel.
    options
        .backend
        .forwarded
        .nvlink
        .push("--ignore-host-info".into());
    let (options, inputs) = (
        &*options,
        Inputs {
            entries: needed.entries,
            device_runtime,
            missing_libraries: Vec::new(),
        },
    );
    let links: Vec<Link> = needed
        .targets
        .iter()
        .map(|target| Link {
            target,
            options,
            inputs: &inputs,
            files,
            session,
        })
        .collect();
    let done = link::link_all(&links, options, session)?;
    if options.run.dry_run {
        return Ok((vec!["registration.o".into()], None));
    }
    let registration = registration::build(&done, options, &toolkit, session)?;
    let runtime = device_runtime
        .filter(|_| registration.uses_runtime)
        .map(|runtime| runtime.path.to_owned());
    Ok((
        [registration.object()].into_iter().chain(runtime).collect(),
        Some(registration),
    ))
}

/// A shared library links with undefined symbols, and would fail only when it is loaded.
fn check_registered(image: &Path) -> Result<()> {
    let bytes = crate::exec::tools::map_file(image);
    let symbols = bytes
        .as_deref()
        .and_then(|bytes| host::symbols(bytes).ok())
        .unwrap_or_default();
    let is_unregistered = |symbol: &&crate::format::Symbol| {
        symbol.binding == Binding::Undefined
            && symbol.name.starts_with(nvcc::REGISTER_PREFIX.as_bytes())
    };
    let Some(symbol) = symbols.iter().find(is_unregistered) else {
        return Ok(());
    };
    output::remove_stale(image);
    Diagnostic::new(format_args!(
        "{} holds device code that was not linked: {} is undefined",
        image.display(),
        String::from_utf8_lossy(symbol.name)
    ))
    .note("its object came in by a route that we do not follow, such as a linker script; name it on the command line")
    .fail()
}
