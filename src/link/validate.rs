//! Checks an image, so that nobody learns at launch what the linker could have said.

use super::contested;
use super::options::{Options, Validation};
use crate::backend::{self, Backend, Context, Image, Loader, Refusal, Requirement};
use crate::base::error::{Diagnostic, Error, Result, fail};
use crate::base::target::Target;
use crate::base::timeline;
use crate::exec::Executor;
use crate::format::demangle;
use foldhash::{HashMap, HashSet};
use std::sync::OnceLock;

/// The link that made an image.
pub struct Origin<'a> {
    pub context: Context<'a>,
    requirements: OnceLock<Result<Vec<Requirement<'a>>>>,
}

impl<'a> Origin<'a> {
    pub fn new(context: Context<'a>) -> Self {
        let requirements = OnceLock::new();
        Self {
            context,
            requirements,
        }
    }

    /// Works out what the image must have while `link` runs, if a thread can be had.
    pub fn prepare_during<T>(&self, backend: &dyn Backend, link: impl FnOnce() -> T) -> T {
        let prepare = || self.requirements.set(backend.requirements(self.context));
        std::thread::scope(|scope| {
            let _ = std::thread::Builder::new().spawn_scoped(scope, prepare);
            link()
        })
    }

    fn requirements(self, backend: &dyn Backend) -> Result<Vec<Requirement<'a>>> {
        let prepared = self.requirements.into_inner();
        prepared.unwrap_or_else(|| backend.requirements(self.context))
    }
}

pub struct Validator<'a> {
    backend: Box<dyn Backend>,
    options: &'a Options,
    executor: &'a Executor<'a>,
    loader: Option<Box<dyn Loader>>,
}

impl<'a> Validator<'a> {
    pub fn new(target: &Target, options: &'a Options, executor: &'a Executor) -> Result<Self> {
        let backend = backend::for_target(target);
        let insists = options.validation == Validation::Device;
        let is_loadable = options.backend.makes_finished_image();
        let mut loader = None;
        if insists || (options.validation == Validation::Auto && is_loadable) {
            loader = backend.loader(insists, options.run.tool_timeout);
        }
        if insists && loader.is_none() {
            return fail(format_args!(
                "--validate=device: images for {target} cannot be loaded"
            ));
        }
        if insists && !is_loadable {
            return fail("--validate=device: only a finished image can be loaded");
        }
        Ok(Self {
            backend,
            options,
            executor,
            loader,
        })
    }

    /// Has the driver start while the link still runs.
    pub fn warm_up(&mut self) {
        if let Some(loader) = &mut self.loader {
            loader.warm_up();
        }
    }

    /// Returns the GPU that loaded it.
    pub fn check(
        &mut self,
        name: &str,
        bytes: &[u8],
        origin: Option<Origin>,
    ) -> Result<Option<String>> {
        let (validation, settings) = (self.options.validation, &self.options.backend);
        if validation == Validation::None || !settings.makes_image() {
            return Ok(None);
        }
        timeline::time("static validation", || {
            self.check_statically(
                Image {
                    name,
                    bytes,
                    settings,
                },
                origin,
            )
        })?;
        let Some(loader) = &mut self.loader else {
            return Ok(None);
        };
        match timeline::time("device validation", || loader.check(bytes, self.executor))? {
            Ok(device) => Ok(Some(device.name)),
            Err(Refusal::Faulty { reason, notes }) => {
                Diagnostic::new(format_args!("{name} does not load: {reason}"))
                    .notes(notes)
                    .fail()
            }
            Err(Refusal::Unavailable(_)) if validation == Validation::Auto => Ok(None),
            Err(Refusal::Unavailable(reason)) => fail(format_args!(
                "--validate=device cannot check {name}: {reason}"
            )),
        }
    }

    fn check_statically(&self, image: Image, origin: Option<Origin>) -> Result<()> {
        let findings = self
            .backend
            .check(image, &self.options.tools, self.executor)?;
        let mut problems = findings.problems;
        let Some(origin) = origin else {
            return Error::unless_empty(problems);
        };
        let link = origin.context;
        let mut shared = HashMap::default();
        for required in origin.requirements(&*self.backend)? {
            let (name, kind, source) = (required.name, required.kind, required.source);
            if findings.defined.contains(&(name, kind)) {
                continue;
            }
            // Shared memory exists only while a kernel that uses it runs.
            let read = || HashSet::from_iter(source.shared_variables());
            if shared
                .entry(source.bytes.as_ptr())
                .or_insert_with(read)
                .contains(name)
            {
                continue;
            }
            let problem = format!("{} lacks {} {}", image.name, kind.name(), demangle(name));
            let source = link.program.definer(name).unwrap_or(source).name();
            problems.push(Diagnostic::new(problem).note(format_args!("it comes from {source}")));
        }
        problems.extend(contested::check(link.program, image));
        Error::unless_empty(problems)
    }
}
