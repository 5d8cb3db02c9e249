//! One request to validated images: for each target, load, resolve, link and validate; then the
//! outputs, all or none.

mod contested;
pub mod options;
mod outputs;
mod report;
mod single;
pub mod validate;

pub use single::{Link, Linked};

use crate::backend;
use crate::base::error::{Diagnostic, Error, Result, fail, say};
use crate::base::target::Target;
use crate::base::timeline;
use crate::exec::{Executor, Files, Session, output};
use crate::load::{self, Inputs};
use options::Options;
use std::path::PathBuf;

/// `options` hold for every target, and `options_for` gives those of one.
pub fn link(options: &Options, options_for: impl Fn(&Target) -> Result<Options>) -> Result<()> {
    let files = Files::default();
    let targets = targets(options, &files).map_err(|error| with_unknown_options(options, error));
    let targets =
        targets.inspect_err(|_| outputs::remove_stale(options, &files, options.output_path()))?;
    let mut requests = Vec::new();
    for target in &targets {
        let output = Some(outputs::image(options, target, targets.len()));
        requests.push((
            target.clone(),
            Options {
                output,
                ..options_for(target)?
            },
        ));
    }
    let open = |(target, own): &(Target, Options)| {
        Inputs::open(&own.inputs, &own.library_dirs, Some(target), &files)
    };
    let inputs: Vec<Result<Inputs>> =
        timeline::time("open inputs", || requests.iter().map(open).collect());
    let remove_stale_but = |written: &[PathBuf]| {
        for (_, own) in &requests {
            if !written.iter().any(|path| path == own.output_path()) {
                outputs::remove_stale(options, &files, own.output_path());
            }
        }
    };
    outputs::refuse_clashes(options, &requests, &files).inspect_err(|_| remove_stale_but(&[]))?;
    let result = link_targets(options, &requests, inputs, &files);
    remove_stale_but(result.as_deref().unwrap_or_default());
    result.and(report_time(options))
}

fn targets(options: &Options, files: &Files) -> Result<Vec<Target>> {
    let given = &options.targets;
    if !given.several.is_empty() {
        return Ok(given.several.clone());
    }
    let target = match given.single.as_ref().or(given.cpu.as_ref()) {
        Some(target) => target.clone(),
        None => {
            let inputs = Inputs::open(&options.inputs, &options.library_dirs, None, files)?;
            load::target::infer(&inputs, given.vendor)?
        }
    };
    // clang passes a target ID's features apart from its processor.
    Ok(vec![
        target.with_features(&options.backend.lto.features.join(",")),
    ])
}

/// The value of a misspelt option looks like a missing input, so the option is reported first.
fn with_unknown_options(options: &Options, error: Error) -> Error {
    let unknown = options
        .backend
        .forwarded
        .unknown
        .iter()
        .map(|option| option.problem.clone());
    Error::Reported(unknown.chain(error.diagnostics()).collect())
}

pub fn report_time(options: &Options) -> Result<()> {
    if options.run.time {
        say(timeline::table());
    }
    match outputs::time_trace(options) {
        Some(path) => output::write(&path, output::PLAIN, timeline::trace().as_bytes()),
        None => Ok(()),
    }
}

/// `requests` are the targets, each with its own options. Returns the images' paths.
fn link_targets(
    options: &Options,
    requests: &[(Target, Options)],
    inputs: Vec<Result<Inputs>>,
    files: &Files,
) -> Result<Vec<PathBuf>> {
    report::reproduce(options, requests, files)?;
    let inputs = inputs.into_iter().collect::<Result<Vec<_>>>();
    let inputs = inputs.map_err(|error| with_unknown_options(options, error))?;
    let session = &Session::new(&options.run, options.output_path());
    let links = requests.iter().zip(&inputs);
    let links: Vec<Link> = links
        .map(|((target, options), inputs)| Link {
            target,
            options,
            inputs,
            files,
            session,
        })
        .collect();
    let done = link_all(&links, options, session)?;
    if options.run.dry_run {
        return Ok(Vec::new());
    }
    let written = timeline::time("write", || publish(options, session, &done))?;
    report::dependencies(options, &written, files)?;
    Ok(written)
}

/// Links the targets in parallel, prints what they have to say, and returns those not skipped.
pub fn link_all<'a>(
    links: &'a [Link<'a>],
    options: &Options,
    session: &Session,
) -> Result<Vec<(&'a Link<'a>, Linked)>> {
    let results = session.slots.each(links, |_| 0, |link| Ok(link.run()))?;
    session.clear_progress();
    let mut done = Vec::new();
    let mut problems: Vec<Diagnostic> = Vec::new();
    for (link, result) in links.iter().zip(results) {
        match result {
            Ok(Ok(linked)) => {
                linked.print_remarks(options);
                done.push((link, linked));
            }
            Ok(Err(refusal)) if options.targets.skip_unsupported => {
                refusal
                    .about(format_args!("skipping {}", link.target))
                    .warn();
            }
            Ok(Err(refusal)) => problems.push(refusal),
            Err(error) if links.len() == 1 => return Err(error),
            Err(error) => {
                let diagnostics = error.diagnostics().into_iter();
                problems.extend(diagnostics.map(|problem| problem.about(link.target)));
            }
        }
    }
    Error::unless_empty(problems)?;
    if done.is_empty() {
        return fail("no target is left to link");
    }
    Ok(done)
}

/// Returns the images' paths.
fn publish(options: &Options, session: &Session, done: &[(&Link, Linked)]) -> Result<Vec<PathBuf>> {
    let (mut written, mut bundled) = (Vec::new(), Vec::new());
    let mode = if options.backend.makes_finished_image() {
        output::EXECUTABLE
    } else {
        output::PLAIN
    };
    for (link, Linked { product, .. }) in done {
        if let Some(path) = &link.options.registration
            && !product.registration.is_empty()
        {
            backend::write_registration(path, &product.registration)?;
        }
        if options.backend.nvcc.only_registers {
            continue;
        }
        if outputs::is_bundled(options, link.target) {
            bundled.push((link.target, &product.image[..]));
        } else {
            output::write(link.options.output_path(), mode, &product.image)?;
            written.push(link.options.output_path().to_owned());
        }
    }
    if !bundled.is_empty() {
        let executor = Executor::new(session, None);
        let bundle = backend::bundle(&executor, &options.tools, &options.backend, &bundled)?;
        output::write(options.output_path(), output::PLAIN, &bundle)?;
        written.push(options.output_path().to_owned());
    }
    Ok(written)
}
