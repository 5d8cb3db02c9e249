//! One target's link, from opened inputs to a validated image.

use super::options::Options;
use super::report;
use super::validate::{Origin, Validator};
use crate::backend::{self, Backend, Context, Linker, Outcome, Product, Remarks};
use crate::base::digest::Key;
use crate::base::error::{Diagnostic, Error, Result, say};
use crate::base::target::Target;
use crate::base::timeline;
use crate::exec::cache::Event;
use crate::exec::tools::ToolPaths;
use crate::exec::{Executor, Files, Session};
use crate::load::{Inputs, Modules};
use crate::resolve::Program;

pub struct Link<'a> {
    pub target: &'a Target,
    pub options: &'a Options,
    pub inputs: &'a Inputs,
    pub files: &'a Files,
    pub session: &'a Session,
}

#[derive(Default)]
pub struct Linked {
    pub product: Product,
    pub remarks: Remarks,
}

impl Linked {
    pub fn print_remarks(&self, options: &Options) {
        let remarks = &self.remarks;
        remarks.information.iter().for_each(say);
        if !options.no_warnings {
            remarks
                .warnings
                .iter()
                .chain(&remarks.advice)
                .for_each(Diagnostic::warn);
        }
    }
}

impl Link<'_> {
    /// The inner error says that no tools support the target.
    pub fn run(&self) -> Result<Result<Linked, Diagnostic>> {
        let options = self.options;
        let executor = Executor::new(
            self.session,
            options.backend.forwarded.unseen_files.as_deref(),
        );
        let read = || Modules::read(self.inputs, self.target, &options.reading(), &executor);
        // Freeing the modules of a large archive would only cost time.
        let modules = Box::leak(Box::new(timeline::time("read inputs", read)?));
        if options.backend.makes_finished_image() {
            modules.offer_runtime(self.target)?;
        }
        let backend = backend::for_target(self.target);
        let attempt = |paths| {
            Attempt {
                link: self,
                backend: &*backend,
                executor: &executor,
                paths,
            }
            .run(modules)
        };
        let error = match attempt(options.tools.clone()) {
            Ok(linked) => return Ok(Ok(linked)),
            Err(error) => error,
        };
        match backend.other_tools(&options.backend, &options.tools) {
            None => Err(error),
            Some(Ok(paths)) => attempt(paths).map(Ok),
            Some(Err(refusal)) => Ok(Err(refusal)),
        }
    }
}

/// A link with one choice of tools.
struct Attempt<'a> {
    link: &'a Link<'a>,
    backend: &'a dyn Backend,
    executor: &'a Executor<'a>,
    paths: ToolPaths,
}

impl Attempt<'_> {
    fn run(&self, modules: &Modules) -> Result<Linked> {
        let (options, target) = (self.link.options, self.link.target);
        let mut validator = Validator::new(target, options, self.executor)?;
        let name = options.output_path().to_string_lossy();
        let (roots, rules) = (leaked(options.roots.clone()), options.rules());
        let mut late_roots = Vec::new();
        loop {
            let resolve = || Program::new(target, modules, &rules, &roots, &late_roots);
            let program = &timeline::time("resolve", resolve)?;
            let context = Context {
                program,
                settings: &options.backend,
                executor: self.executor,
                name: &name,
            };
            let origin = Origin::new(context);
            let product = match self.produce(&origin, &mut validator) {
                Ok(Outcome::Needs(names)) => {
                    late_roots.extend(leaked(names));
                    late_roots.sort_unstable();
                    late_roots.dedup();
                    continue;
                }
                Ok(Outcome::Linked(product)) => Ok(product),
                Err(error) => Err(error),
            };
            report::on_program(program, options)?;
            return self.finish(origin, product?, &mut validator);
        }
    }

    fn produce(&self, origin: &Origin, validator: &mut Validator) -> Result<Outcome> {
        let context = origin.context;
        Error::unless_empty(context.program.problems.clone())?;
        let linker = timeline::time("find tools", || self.backend.linker(context, &self.paths))?;
        if self.executor.is_dry_run() {
            return linker.link(context);
        }
        let cache = &self.executor.cache;
        let mut key = None;
        if linker.is_worth_caching(context.program) {
            let hash = || cache.key("link", |key| identify(context, &*linker, key));
            key = timeline::time("hash", hash);
        }
        if let Some(outcome) = cache.get(key).and_then(decode) {
            self.link.files.check_unchanged()?;
            self.count(&outcome, Event::Hit);
            return Ok(outcome);
        }
        validator.warm_up();
        let outcome = origin.prepare_during(self.backend, || linker.link(context));
        // A changed input explains any failure, and must not leave a result under its old key.
        self.link.files.check_unchanged()?;
        let outcome = outcome?;
        if key.is_some() {
            timeline::time("store", || cache.put(key, &encode(&outcome)));
            self.count(&outcome, Event::Miss);
        }
        Ok(outcome)
    }

    fn count(&self, outcome: &Outcome, event: Event) {
        if let Outcome::Linked(_) = outcome {
            self.executor.cache.count(event);
        }
    }

    fn finish(
        &self,
        origin: Origin,
        product: Product,
        validator: &mut Validator,
    ) -> Result<Linked> {
        let context = origin.context;
        let (program, options) = (context.program, self.link.options);
        if options.run.dry_run {
            report::dry_run(program);
            return Ok(Linked::default());
        }
        let mut remarks = self.backend.remarks(program, &product);
        if options.fatal_warnings && !options.no_warnings {
            Error::unless_empty(std::mem::take(&mut remarks.warnings))?;
        }
        remarks
            .advice
            .splice(0..0, program.warnings.iter().cloned());
        validator.check(context.name, &product.image, Some(origin))?;
        report::map(program, options, &product.image)?;
        Ok(Linked { product, remarks })
    }
}

/// A linker is given the program, the settings and its tools, and nothing else.
fn identify(context: Context, linker: &dyn Linker, key: Key) -> Key {
    let key = context
        .program
        .identify(key, &context.executor.session.slots);
    linker.identify(context, key.with(context.settings))
}

fn leaked(names: Vec<Vec<u8>>) -> Vec<&'static [u8]> {
    names.into_iter().map(|name| &*name.leak()).collect()
}

// The first part of a cache entry tells which outcome the others describe.
const LINKED: &[u8] = b"linked";
const NEEDS: &[u8] = b"needs";

fn encode(outcome: &Outcome) -> Vec<&[u8]> {
    match outcome {
        Outcome::Linked(product) => vec![
            LINKED,
            &product.image,
            &product.registration,
            product.messages.as_bytes(),
        ],
        Outcome::Needs(names) => [NEEDS]
            .into_iter()
            .chain(names.iter().map(Vec::as_slice))
            .collect(),
    }
}

fn decode(mut parts: Vec<Vec<u8>>) -> Option<Outcome> {
    if parts.first()? == NEEDS {
        return Some(Outcome::Needs(parts.split_off(1)));
    }
    let [_, image, registration, messages] = parts.try_into().ok()?;
    let messages = String::from_utf8(messages).ok()?;
    Some(Outcome::Linked(Product {
        image,
        registration,
        messages,
    }))
}
