//! Runs a job on another machine. The link writes an order into a shared directory, and has the
//! launcher start us on it. There we check the tools, run the job as any other, and write back
//! what it gave.

use super::{Launcher, Order, order};
use crate::base::error::{Diagnostic, IoContext, Result, fail};
use crate::base::timeline;
use crate::exec::cache::CacheMode;
use crate::exec::tools::Tool;
use crate::exec::{
    Completed, Executor, Invocation, Job, Scratch, Session, Settings, Slots, cleanup,
};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const COMMAND: &str = "--internal-job";
const ORDER: &str = "order";
const RESULT: &str = "result";

/// The other machines, as a link sees them.
pub struct Cluster {
    slots: Slots,
    shared: Scratch,
}

impl Cluster {
    pub fn new(jobs: usize, directory: PathBuf) -> Self {
        Self {
            slots: Slots::elsewhere(jobs),
            shared: Scratch::within(directory),
        }
    }

    /// Fails whether the launcher or the tool is to blame, which only a run here can tell.
    pub fn run(&self, session: &Session, launcher: &Launcher, job: &Job) -> Result<Completed> {
        let slot = self.slots.acquire(job.hints.weight, 0);
        let directory = self.shared.directory(job.command.name)?;
        timeline::time("write inputs", || {
            let line = job.command.line(Path::new(""));
            let order = Order::new(job, &line).encode();
            directory.write(ORDER, &order.cannot("write", directory.path())?)
        })?;
        let ourselves = std::env::current_exe().cannot("find", &Tool::ourselves().path)?;
        let invocation = Invocation::new(job.command.name, &ourselves)
            .args([Path::new(COMMAND), directory.path()])
            .about(&job.hints.subject)
            .through(Some(launcher));
        let finished = session.run_in(vec![slot], &invocation)?;
        let result = directory.read(RESULT);
        // A whole result is good even if the node was lost just after it.
        if let Some(completed) = result.and_then(|file| order::decode_result(job, &file)) {
            return Ok(completed);
        }
        let problem = format!("{} {}", launcher.program.display(), finished.fate());
        let lines = finished.text();
        let lines = lines.lines().map(|line| line.trim_start_matches(">>> "));
        Diagnostic::new(problem).some_notes(8, lines).fail()
    }
}

/// What the launcher starts.
pub fn serve(arguments: &[OsString]) -> Result<()> {
    let [directory] = arguments else {
        return fail(format_args!("{COMMAND} is not for direct use"));
    };
    let directory = Path::new(directory);
    let path = directory.join(ORDER);
    let file = std::fs::read(&path).or_else(|error| {
        Diagnostic::new(format_args!("cannot read {}: {error}", path.display()))
            .note("--launcher-dir must name a directory that every machine sees")
            .fail()
    })?;
    let Some(order) = Order::decode(file.leak()) else {
        return fail(format_args!("{} is damaged", path.display()));
    };
    cleanup::install();
    let tools = order.tools.iter().map(same_tool);
    let tools = tools.collect::<Result<Vec<Tool>>>()?;
    let Some(job) = order.job(&tools) else {
        return fail(format_args!("{} is damaged", path.display()));
    };
    stop_when_withdrawn(path);
    let settings = Settings {
        cache: CacheMode::Off,
        ..Settings::default()
    };
    let session = Session::new(&settings, directory);
    let completed = Executor::new(&session, None).run(&job)?;
    let path = directory.join(RESULT);
    order::write_result(&path, &completed).cannot("write", &path)
}

/// Another tool's result would change the image, and be cached as that of the link's tool.
fn same_tool((path, identity): &(OsString, [u8; 32])) -> Result<Tool> {
    let tool = Tool::new(path.into());
    tool.path.metadata().cannot("find", &tool.path)?;
    if tool.identity().0 != *identity {
        let path = tool.path.canonicalize().cannot("find", &tool.path)?;
        return fail(format_args!(
            "{} or one of its libraries differs from that of the linking machine",
            path.display()
        ));
    }
    Ok(tool)
}

/// A launcher that is killed may leave us running. The link removes an order that it has given up.
fn stop_when_withdrawn(order: PathBuf) {
    let _ = std::thread::Builder::new().spawn(move || {
        while order.exists() {
            std::thread::sleep(Duration::from_secs(1));
        }
        signal_hook::low_level::raise(libc::SIGTERM)
    });
}
