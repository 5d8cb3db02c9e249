//! One target's link, from opened inputs to a validated image.

use crate::backend::diagnose::{self, Remarks};
use crate::backend::nvidia::assemble::Context;
use crate::backend::{self, Backend, Image, Outcome, Product};
use crate::base::digest::Key;
use crate::base::error::{Diagnostic, Error, Result, say};
use crate::base::target::Target;
use crate::base::timeline;
use crate::exec::Session;
use crate::exec::cache::{Cache, Event};
use crate::exec::tools::cuda::Toolkit;
use crate::link::options::Options;
use crate::link::report;
use crate::link::validate::{Subject, Validator};
use crate::load::{Files, Inputs, Modules};
use crate::resolve::Selection;

pub struct Link<'a> {
    pub target: &'a Target,
    pub options: &'a Options,
    pub inputs: &'a Inputs,
    pub files: &'a Files,
    pub session: &'a Session,
    /// Most host links come after an edit that left the device code alone.
    pub remembers_quick_links: bool,
}

#[derive(Default)]
pub struct Linked {
    pub product: Product,
    pub remarks: Remarks,
}

impl Linked {
    pub fn print_remarks(&self, options: &Options) {
        self.remarks.information.iter().for_each(say);
        self.remarks
            .warnings
            .iter()
            .filter(|_| !options.nvcc.no_warnings)
            .for_each(Diagnostic::warn);
    }
}

/// What the inputs alone say about the image to come.
struct Survey {
    kernels: Result<Vec<&'static [u8]>>,
    advice: Vec<Diagnostic>,
}

impl Survey {
    fn of(selection: &Selection, backend: &dyn Backend) -> Self {
        Self {
            kernels: backend.expected_kernels(selection),
            advice: backend.advice(selection),
        }
    }
}

impl Link<'_> {
    /// The inner error says that no toolkit supports the target.
    ///
    /// Asking a toolkit what it supports takes as long as a small link. So the preferred one is
    /// simply tried, and asked only if the link fails.
    pub fn run(&self) -> Result<Result<Linked, Diagnostic>> {
        let objects = timeline::time("read inputs", || {
            Modules::read(
                &self.inputs.entries,
                self.target,
                self.options,
                &self.session.slots,
            )
        });
        let objects = &*Box::leak(Box::new(objects?));
        let (error, sm) = match (self.link(objects, None), self.target) {
            (Err(error), Target::Nvptx(sm)) if self.options.lto.emit.is_none() => (error, *sm),
            (result, _) => return result.map(Ok),
        };
        let (Ok(tried), Ok(supporting)) = (
            Toolkit::find(self.options),
            Toolkit::supporting(sm, self.options),
        ) else {
            return Err(error);
        };
        match supporting {
            Ok(toolkit) if toolkit.nvlink.path == tried.nvlink.path => Err(error),
            Ok(toolkit) => self.link(objects, Some(&toolkit)).map(Ok),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    fn link(&self, objects: &Modules, toolkit: Option<&Toolkit>) -> Result<Linked> {
        let (options, session) = (self.options, self.session);
        let cache = Cache::open(
            options,
            (!options.forwarded.unknown.is_empty()).then_some(Event::UnseenFiles),
        );
        let mut validator = Validator::new(self.target, options, session, &cache)?;
        let mut roots: Vec<&'static [u8]> = options
            .roots
            .iter()
            .map(|root| &*root.clone().leak())
            .collect();
        loop {
            let (selection, problems) = timeline::time("resolve", || {
                Selection::new(self.target, options, self.inputs, objects, roots.clone())
            })?;
            let context = Context {
                selection: &selection,
                session,
                cache: &cache,
            };
            let attempt = Error::unless_empty(problems)
                .and_then(|()| {
                    timeline::time("find tools", || backend::backend(&selection, toolkit))
                })
                .and_then(|backend| {
                    let bytes = selection
                        .member_objects()
                        .map(|object| object.entry.bytes.len())
                        .sum();
                    let produce = || self.produce(context, &*backend, &mut validator);
                    let (outcome, survey) = session
                        .slots
                        .meanwhile(bytes, produce, || Survey::of(&selection, &*backend));
                    Ok((outcome?, survey))
                });
            match attempt {
                Ok((Outcome::Needs(names), _)) => {
                    roots.extend(names.into_iter().map(|name| &*name.leak()))
                }
                Ok((Outcome::Linked(product), survey)) => {
                    return report::on_selection(&selection)
                        .and_then(|()| self.finish(&selection, survey, product, &mut validator));
                }
                Err(error) => return report::on_selection(&selection).and(Err(error)),
            }
        }
    }

    fn produce(
        &self,
        context: Context,
        backend: &dyn Backend,
        validator: &mut Validator,
    ) -> Result<Outcome> {
        let (selection, cache) = (context.selection, context.cache);
        if self.options.run.dry_run {
            backend.describe(context)?.iter().for_each(say);
            return Ok(Outcome::Linked(Product::default()));
        }
        let identify = |key| backend.identify(selection, self.identify(selection, key));
        let is_cached = self.remembers_quick_links || !backend.is_quick(selection);
        let key = is_cached
            .then(|| timeline::time("hash", || cache.key("link", identify)))
            .flatten();
        if let Some([image, registration, messages]) = cache.get_parts(key) {
            self.files.check_unchanged()?;
            cache.count(Event::Hit);
            return Ok(Outcome::Linked(Product {
                image: Image::Owned(image),
                registration,
                messages: String::from_utf8_lossy(&messages).into_owned(),
            }));
        }
        validator.warm_up();
        let outcome = backend.link(context);
        // A changed input explains any failure, and must not leave a result under its old key.
        self.files.check_unchanged()?;
        if let (Ok(Outcome::Linked(product)), Some(_)) = (&outcome, key) {
            cache.count(Event::Miss);
            let parts = [
                &product.image[..],
                &product.registration,
                product.messages.as_bytes(),
            ];
            timeline::time("store", || cache.put(key, &parts));
        }
        outcome
    }

    /// What any back end's product depends on. No path is among it.
    fn identify(&self, selection: &Selection, key: Key) -> Key {
        let options = self.options;
        let members: Vec<_> = selection.member_objects().collect();
        let digests = self.session.slots.compute(
            &members,
            members.iter().map(|object| object.bytes.len()).sum(),
            |object| object.digest(),
        );
        let order: Vec<usize> = selection
            .resolution
            .chosen
            .iter()
            .map(|index| selection.position(*index))
            .collect();
        let flags = [
            options.relocatable,
            options.allow_multiple_definition,
            options.allow_undefined,
            options.debug,
        ];
        key.with(self.target.to_string())
            .with(digests)
            .with(order)
            .with(&selection.roots)
            .with(flags)
            .with(&options.lto)
            .with(&options.forwarded)
    }

    fn finish(
        &self,
        selection: &Selection,
        survey: Survey,
        product: Product,
        validator: &mut Validator,
    ) -> Result<Linked> {
        if self.options.run.dry_run {
            return Ok(Linked::default());
        }
        let mut remarks = diagnose::remarks(selection, &product);
        if self.options.nvcc.fatal_warnings && !self.options.nvcc.no_warnings {
            Error::unless_empty(std::mem::take(&mut remarks.warnings))?;
        }
        remarks
            .warnings
            .extend(selection.warnings.iter().cloned().chain(survey.advice));
        let source_of = |kernel: &[u8]| {
            let has_stub = |object: &&crate::load::Module| {
                object
                    .launched_kernels()
                    .is_ok_and(|kernels| kernels.contains(&kernel))
            };
            selection
                .definer(kernel)
                .or_else(|| selection.chosen().map(|(_, object)| object).find(has_stub))
                .map(|object| object.name().to_string())
        };
        let (name, kernels) = (
            self.options.output_path().to_string_lossy(),
            survey.kernels?,
        );
        validator.check(&Subject {
            name: &name,
            image: &product.image,
            target: self.target,
            kernels: &kernels,
            source_of: &source_of,
        })?;
        report::map(selection, &product.image)?;
        Ok(Linked { product, remarks })
    }
}
