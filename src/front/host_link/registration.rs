//! Builds the object that carries the linked images and registers them, as `nvcc -dlink` would.

use crate::backend::nvidia::{fatbinary, registration};
use crate::base::error::{Diagnostic, Result, fail};
use crate::exec::tools::cuda::Toolkit;
use crate::exec::tools::llvm::Llvm;
use crate::exec::tools::{Tool, on_path};
use crate::exec::{Directory, Executor, Job, Session, variable};
use crate::format::elf;
use crate::format::nvcc::is_device_runtime;
use crate::link::options::Options;
use crate::link::{Link, Linked};
use std::path::PathBuf;

const SOURCE: &str = include_str!("registration.c");
const OBJECT: &str = "registration.o";

fn compiler(options: &Options) -> Result<PathBuf> {
    let found = match &options.tools.host_compiler {
        Some(named) => on_path(named),
        None => variable("CC")
            .and_then(on_path)
            .or_else(|| ["cc", "gcc"].into_iter().find_map(on_path))
            .or_else(|| Llvm::program(&options.tools, "clang")),
    };
    found.ok_or_else(|| {
        Diagnostic::new("cannot find a C compiler for the registration object")
            .note("name one with --host-ccbin=PROGRAM")
            .into()
    })
}

pub struct Registration {
    directory: Directory,
    /// It registers the device runtime too.
    pub uses_runtime: bool,
}

impl Registration {
    pub fn object(&self) -> PathBuf {
        self.directory.path().join(OBJECT)
    }
}

pub fn build(
    done: &[(&Link, Linked)],
    options: &Options,
    toolkit: &Toolkit,
    session: &Session,
) -> Result<Registration> {
    // The lists differ only where some architecture needs the device runtime.
    let ids = done
        .iter()
        .map(|(_, linked)| registration::ids(&linked.product.registration))
        .max_by_key(Vec::len)
        .unwrap_or_default();
    if let Some(id) = ids.iter().find(|id| {
        !id.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$')
    }) {
        return fail(format_args!(
            "an nvcc object has the damaged module id {id:?}"
        ));
    }
    let source = format!(
        "#define OBJECTS(X){}\n{SOURCE}",
        ids.iter().map(|id| format!(" X({id})")).collect::<String>()
    );
    let images: Vec<_> = done
        .iter()
        .map(|(link, linked)| (link.target, &linked.product.image[..]))
        .collect();
    let executor = Executor::new(session, None);
    let (packer, purpose) = (fatbinary::find(toolkit)?, fatbinary::Purpose::DeviceLink);
    let packed = fatbinary::pack(&executor, &packer, &fatbinary::cubins(&images), purpose)?;
    let compiler = Tool::new(compiler(options)?);
    let job = Job::new("the C compiler", &compiler, "the registration object")
        .args([
            "-x",
            "c",
            "-std=gnu99",
            "-fPIC",
            "-w",
            "-pipe",
            "-c",
            "registration.c",
            "-o",
            OBJECT,
        ])
        .input("registration.c", source.as_bytes())
        .input("image.fatbin", packed)
        .output(OBJECT, elf::is_complete);
    let directory = session.scratch.directory("registration")?;
    directory.write(OBJECT, &executor.run(&job)?.into_output())?;
    session.clear_progress();
    Ok(Registration {
        directory,
        uses_runtime: ids.iter().any(is_device_runtime),
    })
}
