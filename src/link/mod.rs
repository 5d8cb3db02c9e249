//! A device link from its command line to its files: for each target, inputs, symbols, resolution,
//! plan, compile, link and validate; then the outputs, all or none.

pub mod options;
pub mod report;
mod single;
mod targets;
pub mod validate;

pub use single::{Link, Linked};

use crate::backend::nvidia::{fatbinary, registration};
use crate::base::error::{Diagnostic, Error, Result, fail, say};
use crate::base::target::Target;
use crate::base::timeline;
use crate::exec::tools::cuda::Toolkit;
use crate::exec::{Session, Stamp, output, with_suffix};
use crate::front::cli::{CommandLine, unknown_option};
use crate::link::options::{Options, ReportOptions};
use crate::load::{Files, Inputs, Location};
use std::path::{Path, PathBuf};

pub fn link(line: &CommandLine, options: &Options) -> Result<()> {
    let files = Files::default();
    let discard = |outputs: &[PathBuf]| {
        outputs
            .iter()
            .for_each(|path| remove_stale(options, &files, path));
    };
    let targets =
        targets::targets(options, &files).map_err(|error| with_unknown_options(options, error));
    let targets = targets.inspect_err(|_| discard(&[options.output_path().to_owned()]))?;
    let outputs: Vec<PathBuf> = targets
        .iter()
        .map(|target| output_for(options, target, targets.len()))
        .collect();
    let mut requests = Vec::new();
    for (target, output) in targets.into_iter().zip(&outputs) {
        let own = Options {
            output: Some(output.clone()),
            ..line.parse_for(&target, options)?
        };
        requests.push((target, own));
    }
    let result =
        link_targets(&requests, options, &files, &outputs).inspect_err(|_| discard(&outputs));
    result.and(report_time(options))
}

/// The value of a misspelt option looks like a missing input, so the option is reported first.
fn with_unknown_options(options: &Options, error: Error) -> Error {
    let unknown = options
        .forwarded
        .unknown
        .iter()
        .map(|word| unknown_option(word));
    Error::Reported(unknown.chain(error.diagnostics()).collect())
}

pub fn report_time(options: &Options) -> Result<()> {
    if options.reports.time {
        say(timeline::table());
    }
    let Some(path) = &options.reports.time_trace else {
        return Ok(());
    };
    let path = if path.as_os_str().is_empty() {
        with_suffix(options.output_path(), ".time-trace")
    } else {
        path.clone()
    };
    output::write(&path, output::PLAIN, timeline::trace().as_bytes())
}

/// Removes what an earlier link left where this one should have written.
fn remove_stale(options: &Options, files: &Files, output: &Path) {
    if !options.run.dry_run && !options.targets.is_virtual && !is_input(options, files, output) {
        output::remove_stale(output);
    }
}

/// Looks at the command line too, since an error may have come before the inputs were opened.
fn is_input(options: &Options, files: &Files, path: &Path) -> bool {
    let Some(stamp) = Stamp::of(path).filter(|_| path.is_file()) else {
        return false;
    };
    let named = options.inputs.iter().filter_map(|spec| {
        if let Location::Path(path) = &spec.location {
            Some(path)
        } else {
            None
        }
    });
    files.includes(path)
        || named
            .filter(|input| !files.is_open(input))
            .chain(&options.response_files)
            .filter_map(|input| Stamp::of(input))
            .any(|input| input.is_same_file(stamp))
}

fn output_for(options: &Options, target: &Target, count: usize) -> PathBuf {
    let is_alone = count == 1 || (options.targets.fatbin && matches!(target, Target::Nvptx(_)));
    if is_alone {
        options.output_path().to_owned()
    } else {
        with_suffix(options.output_path(), &format!(".{}", target.file_name()))
    }
}

fn refuse_to_overwrite_inputs(options: &Options, files: &Files, outputs: &[PathBuf]) -> Result<()> {
    let ReportOptions {
        map,
        why_extract,
        dependency_file,
        reproduce,
        time_trace,
        ..
    } = &options.reports;
    let others = [
        &options.nvcc.registration,
        map,
        why_extract,
        dependency_file,
        reproduce,
        time_trace,
    ];
    match outputs
        .iter()
        .chain(others.into_iter().flatten())
        .find(|path| is_input(options, files, path))
    {
        Some(path) => fail(format_args!(
            "{} is an input, and would be overwritten",
            path.display()
        )),
        None => Ok(()),
    }
}

/// `requests` are the targets, each with its own options.
fn link_targets(
    requests: &[(Target, Options)],
    options: &Options,
    files: &Files,
    outputs: &[PathBuf],
) -> Result<()> {
    let open = |(target, options): &(Target, Options)| Inputs::open(options, Some(target), files);
    let inputs: Vec<Result<Inputs>> =
        timeline::time("open inputs", || requests.iter().map(open).collect());
    refuse_to_overwrite_inputs(options, files, outputs)?;
    report::reproduce(options, requests, files)?;
    let inputs = inputs
        .into_iter()
        .collect::<Result<Vec<_>>>()
        .map_err(|error| with_unknown_options(options, error))?;
    let session = Session::new(options);
    let mut links = Vec::new();
    for ((target, options), inputs) in requests.iter().zip(&inputs) {
        links.push(Link {
            target,
            options,
            inputs,
            files,
            session: &session,
            remembers_quick_links: false,
        });
    }
    let done = link_all(&links, options, &session)?;
    if options.run.dry_run {
        return Ok(());
    }
    let written = timeline::time("write", || publish(options, &session, &done))?;
    outputs
        .iter()
        .filter(|path| !written.contains(path))
        .for_each(|skipped| remove_stale(options, files, skipped));
    report::dependencies(options, &written, files)
}

/// Links the targets in parallel, prints what they have to say, and returns those that were not skipped.
pub fn link_all<'a>(
    links: &'a [Link<'a>],
    options: &Options,
    session: &Session,
) -> Result<Vec<(&'a Link<'a>, Linked)>> {
    let results = session.slots.each(links, |_| 0, |link| Ok(link.run()))?;
    session.clear_progress();
    let (mut done, mut problems) = (Vec::new(), Vec::<Diagnostic>::new());
    for (link, result) in links.iter().zip(results) {
        match result {
            Ok(Ok(linked)) => {
                linked.print_remarks(options);
                done.push((link, linked));
            }
            Ok(Err(refusal)) if options.targets.skip_unsupported => refusal
                .about(format_args!("skipping {}", link.target))
                .warn(),
            Ok(Err(refusal)) => problems.push(refusal),
            Err(error) if links.len() == 1 => return Err(error),
            Err(error) => problems.extend(
                error
                    .diagnostics()
                    .into_iter()
                    .map(|problem| problem.about(link.target)),
            ),
        }
    }
    Error::unless_empty(problems)?;
    if done.is_empty() {
        fail("no target is left to link")
    } else {
        Ok(done)
    }
}

/// Returns the images' paths.
fn publish(options: &Options, session: &Session, done: &[(&Link, Linked)]) -> Result<Vec<PathBuf>> {
    let (mut written, mut packed) = (Vec::new(), Vec::new());
    for (link, linked) in done {
        if let (Some(path), Target::Nvptx(_)) = (link.options.nvcc.registration_file(), link.target)
        {
            registration::write(path, &linked.product.registration)?;
        }
        match link.target {
            _ if options.targets.is_virtual => {}
            Target::Nvptx(sm) if options.targets.fatbin => {
                packed.push((*sm, &linked.product.image[..]))
            }
            _ => {
                let mode = if options.makes_finished_image() {
                    output::EXECUTABLE
                } else {
                    output::PLAIN
                };
                linked
                    .product
                    .image
                    .write(link.options.output_path(), mode)?;
                written.push(link.options.output_path().to_owned());
            }
        }
    }
    if let Some((newest, _)) = packed.iter().max() {
        let toolkit = Toolkit::supporting(*newest, options)??;
        let purpose = if options.relocatable {
            fatbinary::Purpose::Relocatable
        } else {
            fatbinary::Purpose::Image
        };
        output::write(
            options.output_path(),
            output::PLAIN,
            &fatbinary::pack(session, &toolkit, &packed, purpose)?,
        )?;
        written.push(options.output_path().to_owned());
    }
    Ok(written)
}
