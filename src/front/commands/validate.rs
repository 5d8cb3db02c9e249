//! `offload-link validate`.

use crate::base::error::{InputContext, Result, fail, print};
use crate::exec::Executor;
use crate::exec::{Files, Session};
use crate::format::{self, FileKind, Format, elf, host};
use crate::link::options::{Options, Validation};
use crate::link::validate::Validator;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A cubin, a fat binary, a program that holds some, an AMDGPU code object or a SPIR-V module
    #[arg(required = true)]
    images: Vec<PathBuf>,
    /// How far to check
    #[arg(long, value_enum, value_name = "MODE")]
    validate: Option<Validation>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut options = super::ambient_options()?;
    options.validation = arguments.validate.unwrap_or(options.validation);
    let session = Session::new(&options.run, options.output_path());
    let (executor, files) = (Executor::new(&session, None), Files::default());
    for path in &arguments.images {
        let (bytes, name) = (files.open(path)?.bytes, path.to_string_lossy());
        let contents = format::read(bytes).in_file(&name)?;
        let modules = if matches!(contents.kind, FileKind::HostImage | FileKind::HostObject) {
            host::finished_modules(bytes).in_file(&name)?
        } else {
            contents.modules
        };
        let builds = modules
            .iter()
            .flat_map(|module| &module.builds)
            .filter(|build| build.format.is_machine_code() || build.format == Format::Spirv);
        let mut builds: Vec<_> = builds.collect();
        // Libraries also carry relocatable code, which they link at run time.
        if builds.len() > 1 {
            builds.retain(|build| {
                build
                    .payload
                    .bytes()
                    .map_or(true, |bytes| !elf::is_elf(&bytes) || elf::is_linked(&bytes))
            });
        }
        if builds.is_empty() {
            return fail(format_args!("{name} is not a device image, and holds none"));
        }
        // One GPU cannot load every image of a fat binary; it has to load some.
        let each = if builds.len() > 1 && options.validation == Validation::Device {
            Options {
                validation: Validation::Auto,
                ..options.clone()
            }
        } else {
            options.clone()
        };
        let mut loaded = false;
        for build in builds {
            let Some(target) = build.built_for().in_file(&name)? else {
                return fail(format_args!("{name} is for an unknown processor"));
            };
            let image = build.payload.bytes().in_file(&name)?;
            let gpu = Validator::new(&target, &each, &executor)?.check(&name, &image, None)?;
            loaded |= gpu.is_some();
            match gpu {
                Some(gpu) => print(format_args!("{name}: {target}: loads on {gpu}\n")),
                None if options.validation == Validation::None => {}
                None => print(format_args!(
                    "{name}: {target}: passes the static checks; not loaded on a GPU\n"
                )),
            }
        }
        if options.validation == Validation::Device && !loaded {
            return fail(format_args!(
                "--validate=device: no visible GPU can load any image of {name}"
            ));
        }
    }
    Ok(())
}
