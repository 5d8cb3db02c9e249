//! Builds the object that carries the linked images and registers them, as `nvcc -dlink` would.

use crate::backend::nvidia::{fatbinary, registration};
use crate::base::error::{Diagnostic, Result, fail};
use crate::base::target::Target;
use crate::exec::cache::Cache;
use crate::exec::tools::cuda::Toolkit;
use crate::exec::tools::llvm::Llvm;
use crate::exec::tools::{identity, on_path};
use crate::exec::{Directory, Invocation, Session, variable};
use crate::format::elf::Elf;
use crate::format::nvcc::is_device_runtime;
use crate::link::options::Options;
use crate::link::{Link, Linked};
use std::path::PathBuf;

const SOURCE: &str = include_str!("registration.c");
const OBJECT: &str = "registration.o";

fn compiler(options: &Options) -> Result<PathBuf> {
    let found = match &options.nvcc.host_compiler {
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
        .filter_map(|(link, linked)| {
            if let Target::Nvptx(sm) = link.target {
                Some((*sm, &linked.product.image[..]))
            } else {
                None
            }
        })
        .collect();
    let (compiler, packer, cache) = (
        compiler(options)?,
        toolkit.tool("fatbinary")?,
        Cache::open(options, None),
    );
    let key = cache.key("registration", |key| {
        images.iter().fold(
            key.with(&source)
                .with([&compiler, &packer].map(|tool| identity(tool))),
            |key, (sm, image)| key.with(sm.to_string()).with(image),
        )
    });
    let directory = session.scratch.directory("registration")?;
    if let Some(parts) = cache.get(key) {
        directory.write(OBJECT, &parts.concat())?;
    } else {
        directory.write(
            "image.fatbin",
            &fatbinary::pack(session, toolkit, &images, fatbinary::Purpose::DeviceLink)?,
        )?;
        directory.write("registration.c", source.as_bytes())?;
        let arguments = [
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
        ];
        let invocation = Invocation::new("the C compiler", &compiler)
            .args(arguments)
            .within(directory.path())
            .about("the registration object");
        let finished = session.run(&invocation)?;
        match directory
            .read(OBJECT)
            .filter(|object| finished.status.success() && Elf::parse_complete(object).is_ok())
        {
            Some(object) => cache.put(key, &[object]),
            None => {
                return finished
                    .failure(&invocation, finished.text().lines())
                    .fail();
            }
        }
    }
    session.clear_progress();
    Ok(Registration {
        directory,
        uses_runtime: ids.iter().any(is_device_runtime),
    })
}
