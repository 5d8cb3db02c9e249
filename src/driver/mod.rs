//! A device link from its command line to its files: for each target, inputs, symbols, resolution,
//! plan, compile, link and validate; then the outputs, all or none.

mod single;
mod targets;

pub use single::{Link, Linked};

use crate::cli::{CommandLine, Location, Options};
use crate::error::{Diagnostic, Error, Result, fail, say};
use crate::input::{Files, Inputs};
use crate::link::nvidia::{fatbinary, registration};
use crate::report;
use crate::system::{Session, Stamp, output, timeline, with_suffix};
use crate::target::Target;
use crate::tools::cuda::Toolkit;
use std::path::{Path, PathBuf};

pub fn link(line: &CommandLine, options: &Options) -> Result<()> {
    let files = Files::default();
    let mut outputs = vec![options.output_path().to_owned()];
    let result = link_targets(line, options, &files, &mut outputs);
    if result.is_err() && !options.run.dry_run {
        outputs.iter().filter(|path| !is_input(options, &files, path)).for_each(|path| output::remove_stale(path));
    }
    result.and(report_time(options))
}

pub fn report_time(options: &Options) -> Result<()> {
    if options.reports.time {
        say(timeline::table());
    }
    let Some(path) = &options.reports.time_trace else { return Ok(()) };
    let path =
        if path.as_os_str().is_empty() { with_suffix(options.output_path(), ".time-trace") } else { path.clone() };
    output::write(&path, output::PLAIN, timeline::trace().as_bytes())
}

/// Looks at the command line too, since an error may have come before the inputs were opened.
fn is_input(options: &Options, files: &Files, path: &Path) -> bool {
    let Some(stamp) = Stamp::of(path).filter(|_| path.is_file()) else { return false };
    let named = options
        .inputs
        .iter()
        .filter_map(|spec| if let Location::Path(path) = &spec.location { Some(path) } else { None });
    files.includes(path)
        || named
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

fn link_targets(line: &CommandLine, options: &Options, files: &Files, outputs: &mut Vec<PathBuf>) -> Result<()> {
    // The value of a misspelt option would look like a missing input.
    let explain = |error: Error| {
        Error::Reported(
            options
                .forwarded
                .unknown
                .iter()
                .map(|word| crate::cli::unknown_option(word))
                .chain(error.diagnostics())
                .collect(),
        )
    };
    let targets = targets::targets(options, files).map_err(explain)?;
    *outputs = targets.iter().map(|target| output_for(options, target, targets.len())).collect();
    let mut jobs = Vec::new();
    for (target, output) in targets.into_iter().zip(outputs.iter()) {
        let own = Options { output: Some(output.clone()), ..line.parse_for(&target, options)? };
        jobs.push((target, own));
    }
    let open = |(target, options): &(Target, Options)| Inputs::open(options, Some(target), files);
    let inputs: Vec<Result<Inputs>> = timeline::time("open inputs", || jobs.iter().map(open).collect());
    let reports = &options.reports;
    let others = [
        &options.nvcc.registration,
        &reports.map,
        &reports.why_extract,
        &reports.dependency_file,
        &reports.reproduce,
        &reports.time_trace,
    ];
    if let Some(path) = outputs.iter().chain(others.into_iter().flatten()).find(|path| is_input(options, files, path)) {
        return fail(format_args!("{} is an input, and would be overwritten", path.display()));
    }
    report::reproduce(options, &jobs, files)?;
    let inputs = inputs.into_iter().collect::<Result<Vec<_>>>().map_err(explain)?;
    let session = Session::new(options);
    let links: Vec<Link> = jobs
        .iter()
        .zip(&inputs)
        .map(|((target, options), inputs)| Link {
            target,
            options,
            inputs,
            files,
            session: &session,
            remembers_quick_links: false,
        })
        .collect();
    let done = link_all(&links, options, &session)?;
    if options.run.dry_run {
        return Ok(());
    }
    files.check_unchanged()?;
    let written = timeline::time("write", || publish(options, &session, &done))?;
    outputs.iter().filter(|path| !written.contains(path)).for_each(|skipped| output::remove_stale(skipped));
    report::dependencies(options, &written, files)
}

/// Links the targets in parallel, prints what they have to say, and returns those that were not skipped.
pub fn link_all<'a>(
    links: &'a [Link<'a>],
    options: &Options,
    session: &Session,
) -> Result<Vec<(&'a Link<'a>, Linked)>> {
    let results = session.jobs.each(links, |_| 0, |link| Ok(link.run()))?;
    session.clear_progress();
    let (mut done, mut problems) = (Vec::new(), Vec::<Diagnostic>::new());
    for (link, result) in links.iter().zip(results) {
        match result {
            Ok(Ok(linked)) => {
                linked.print_remarks(options);
                done.push((link, linked));
            }
            Ok(Err(refusal)) if options.targets.skip_unsupported => {
                Diagnostic { message: format!("skipping {}: {}", link.target, refusal.message), ..refusal }.warn()
            }
            Ok(Err(refusal)) => problems.push(refusal),
            Err(error) if links.len() == 1 => return Err(error),
            Err(error) => problems.extend(
                error
                    .diagnostics()
                    .into_iter()
                    .map(|problem| Diagnostic { message: format!("{}: {}", link.target, problem.message), ..problem }),
            ),
        }
    }
    Error::unless_empty(problems)?;
    if done.is_empty() { fail("no target is left to link") } else { Ok(done) }
}

/// Returns the images' paths.
fn publish(options: &Options, session: &Session, done: &[(&Link, Linked)]) -> Result<Vec<PathBuf>> {
    let (mut written, mut packed) = (Vec::new(), Vec::new());
    for (link, linked) in done {
        if let (Some(path), Target::Nvptx(_)) = (&link.options.nvcc.registration, link.target) {
            registration::write(path, &linked.product.registration)?;
        }
        match link.target {
            _ if options.targets.is_virtual => {}
            Target::Nvptx(sm) if options.targets.fatbin => packed.push((*sm, &linked.product.image[..])),
            _ => {
                let is_executable = !options.relocatable && options.lto.emit.is_none();
                output::write(
                    link.options.output_path(),
                    if is_executable { output::EXECUTABLE } else { output::PLAIN },
                    &linked.product.image,
                )?;
                written.push(link.options.output_path().to_owned());
            }
        }
    }
    if let Some((newest, _)) = packed.iter().max() {
        let toolkit = Toolkit::supporting(*newest, options)??;
        let purpose = if options.relocatable { fatbinary::Purpose::Relocatable } else { fatbinary::Purpose::Image };
        output::write(options.output_path(), output::PLAIN, &fatbinary::pack(session, &toolkit, &packed, purpose)?)?;
        written.push(options.output_path().to_owned());
    }
    Ok(written)
}
