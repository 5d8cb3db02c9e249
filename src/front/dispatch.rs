//! Decides what we are being run as: a device linker, a host linker, a command, or a helper of our own.

use crate::backend::{llvm, nvidia, spirv};
use crate::base::error::{Diagnostic, Error, Result, fail, print};
use crate::base::target::{Target, Vendor};
use crate::base::timeline;
use crate::exec::launcher::remote;
use crate::exec::tools::cuda::Toolkit;
use crate::exec::tools::llvm::Llvm;
use crate::exec::{Invocation, Slots, cleanup, tools};
use crate::front::cli::{CommandLine, help};
use crate::front::{commands, host_link};
use crate::link;
use crate::link::options::{Options, Query};
use std::ffi::OsString;
use std::path::Path;

/// A tool that runs us again is possible once or twice; this often, it is a loop.
const MAX_DEPTH: u32 = 6;

/// Returns the exit status. `program` is the name that we were started under.
pub fn run(program: &Path, arguments: &[OsString]) -> Result<u8> {
    timeline::elapsed();
    if tools::depth() > MAX_DEPTH {
        let problem = Diagnostic::new(format_args!(
            "{} leads back to offload-link",
            program.display()
        ));
        return problem
            .note("name the real tool with --nvlink-path, --lld-path or --host-linker")
            .fail();
    }
    let name = program
        .file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default();
    match arguments.first().and_then(|first| first.to_str()) {
        Some(llvm::worker::COMMAND) => llvm::worker::serve(&arguments[1..]).map(|()| 0),
        Some(remote::COMMAND) => remote::serve(&arguments[1..]).map(|()| 0),
        Some(nvidia::device::holder::COMMAND) => {
            nvidia::device::holder::serve(&arguments[1..]).map(|()| 0)
        }
        Some(spirv::device::COMMAND) => spirv::device::serve().map(|()| 0),
        _ if name == commands::LINKER_WRAPPER => {
            commands::pass_to_linker_wrapper(program, arguments)
        }
        Some(first) if commands::is_command(first) && name.starts_with("offload-link") => {
            commands::run(arguments)
        }
        _ => {
            Slots::connect_to_jobserver();
            match host_link::recognise(name, arguments) {
                Some(host_line) => host_link::link(program, arguments, &host_line),
                None => link_device_code(program, name, arguments).map(|()| 0),
            }
        }
    }
}

fn link_device_code(program: &Path, name: &str, arguments: &[OsString]) -> Result<()> {
    let line = CommandLine::new(program, arguments)?;
    let mut options = line.parse()?;
    if name == "spirv-link" {
        options.targets.vendor = Some(Vendor::Spirv);
    }
    let is_version_probe =
        options.run.verbose && options.inputs.is_empty() && options.output.is_none();
    let query = options.query.or(is_version_probe.then_some(Query::Version));
    if let Some(tool) = tool_that_answers(name, &options, query)? {
        return Err(tool.args(arguments).exec());
    }
    match query {
        Some(Query::Help) => print(help::help()),
        Some(Query::Version) => print(crate::base::version()),
        None if arguments.is_empty() => {
            return fail("no input files; offload-link --help shows the usage");
        }
        None => {
            cleanup::install();
            link::link(&options, |target| line.parse_for(target, &options))?;
        }
    }
    Ok(())
}

/// Build systems ask the linker that they think we are what it can do, so that one has to answer.
fn tool_that_answers(
    name: &str,
    options: &Options,
    query: Option<Query>,
) -> Result<Option<Invocation>, Error> {
    let is_for_amd = options.targets.vendor == Some(Vendor::Amd)
        || matches!(options.targets.cpu, Some(Target::Amdgpu(_)));
    let wants_linker_script = options
        .backend
        .forwarded
        .nvlink
        .iter()
        .any(|word| word == "--gen-host-linker-script");
    Ok(
        if query.is_some() && (is_for_amd || name.ends_with("lld")) {
            Some(Invocation {
                alias: Some("ld.lld"),
                ..Invocation::new("ld.lld", &Llvm::lld(&options.tools, None)?.0.path)
            })
        } else if wants_linker_script || (query.is_some() && name == "nvlink") {
            Some(Invocation::new(
                "nvlink",
                &Toolkit::find(&options.tools)?.nvlink.path,
            ))
        } else {
            None
        },
    )
}
