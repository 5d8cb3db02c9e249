//! The process that holds the CUDA contexts and judges images.

use super::cuda::{Context, Driver, Failure, Gpu};
use super::{Request, Verdict, receive, send};
use crate::base::error::{Result, fail, list};
use crate::base::target::Sm;
use crate::format::cubin::{Cubin, Space};
use crate::format::{SymbolKind, demangle};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

pub const COMMAND: &str = "--internal-holder";
/// Standard input is a listening socket.
pub const SHARED: &str = "shared";
/// Standard input is the one connection.
pub const PRIVATE: &str = "private";

/// How long the holder waits for another link.
const LINGER: Duration = Duration::from_secs(3);

struct Judge {
    driver: Option<Result<Driver, String>>,
    contexts: Vec<Context>,
    /// A failed load has left a context unusable.
    is_spoiled: bool,
}

static JUDGE: Mutex<Judge> = Mutex::new(Judge {
    driver: None,
    contexts: Vec::new(),
    is_spoiled: false,
});
/// How many connections are open, and how many there have been.
static CONNECTIONS: (Mutex<(usize, usize)>, Condvar) = (Mutex::new((0, 0)), Condvar::new());

pub fn serve(arguments: &[std::ffi::OsString]) -> Result<()> {
    // SAFETY: nothing here owns a descriptor yet. Those inherited are the build's pipes and its
    // jobserver, which must not stay open; and the build's terminal is not ours either.
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
        libc::signal(libc::SIGHUP, libc::SIG_IGN);
    }
    let socket: OwnedFd = std::io::stdin()
        .as_fd()
        .try_clone_to_owned()
        .or_else(fail)?;
    if arguments != [SHARED] {
        converse(socket.into());
        return Ok(());
    }
    std::thread::spawn(leave_when_idle);
    for stream in UnixListener::from(socket).incoming().map_while(Result::ok) {
        count_connection(1);
        std::thread::spawn(move || {
            converse(stream);
            count_connection(-1);
        });
    }
    Ok(())
}

fn count_connection(change: isize) {
    let mut counts = CONNECTIONS.0.lock().unwrap_or_else(PoisonError::into_inner);
    *counts = (counts.0.saturating_add_signed(change), counts.1 + 1);
    CONNECTIONS.1.notify_all();
}

fn leave_when_idle() {
    let mut counts = CONNECTIONS.0.lock().unwrap_or_else(PoisonError::into_inner);
    loop {
        let before = *counts;
        counts = CONNECTIONS
            .1
            .wait_timeout_while(counts, LINGER, |now| *now == before)
            .unwrap_or_else(PoisonError::into_inner)
            .0;
        if *counts == before && counts.0 == 0 {
            signal_hook::low_level::exit(0);
        }
    }
}

fn converse(mut stream: UnixStream) {
    let mut exchange = || -> std::io::Result<()> {
        let request: Request = serde_json::from_slice(&receive(&mut stream)?)?;
        let image = receive(&mut stream)?;
        send(&mut stream, b"")?;
        let mut judge = JUDGE.lock().unwrap_or_else(PoisonError::into_inner);
        let verdict = judge
            .judge(&request, &image)
            .unwrap_or_else(Verdict::Unavailable);
        let sent = send(&mut stream, &serde_json::to_vec(&verdict)?);
        if judge.is_spoiled {
            // The links that wait will start a new holder.
            signal_hook::low_level::exit(0);
        }
        sent
    };
    while exchange().is_ok() {}
}

impl Judge {
    /// Fails with the reason why no GPU can judge the image.
    fn judge(&mut self, request: &Request, image: &[u8]) -> Result<Verdict, String> {
        let driver = self.driver.get_or_insert_with(Driver::open).clone()?;
        let gpu = driver.gpu_for(Sm::parse(&request.sm).ok_or("unknown architecture")?)?;
        if gpu.is_exclusive && !request.insist {
            return Err(format!("{} is in exclusive mode", gpu.name));
        }
        let context = match self
            .contexts
            .iter()
            .position(|context| context.gpu.ordinal == gpu.ordinal)
        {
            Some(position) => self.contexts.swap_remove(position),
            None => Context::new(gpu.clone())
                .map_err(|failure| format!("cannot use {}: {failure}", gpu.name))?,
        };
        let verdict = context
            .make_current()
            .map_err(|failure| failure.to_string())
            .and_then(|()| load(driver, &context, image));
        self.is_spoiled =
            !matches!(verdict, Ok(Verdict::Loads { .. })) && context.synchronise().is_err();
        if !gpu.is_exclusive {
            self.contexts.push(context);
        }
        verdict
    }
}

fn load(driver: Driver, context: &Context, image: &[u8]) -> Result<Verdict, String> {
    let Gpu {
        name: gpu, memory, ..
    } = &context.gpu;
    if image.is_empty() {
        return Ok(Verdict::Loads {
            gpu: gpu.clone(),
            free_memory: context
                .free_memory()
                .map_err(|failure| failure.to_string())?,
        });
    }
    let faulty = |reason: String, notes| Ok(Verdict::Faulty { reason, notes });
    let Ok((cubin, graph)) =
        Cubin::parse(image).and_then(|cubin| cubin.graph().map(|graph| (cubin, graph)))
    else {
        return faulty("it is not a whole cubin".into(), Vec::new());
    };
    if cubin
        .provenance()
        .is_some_and(|made| made.toolkit / 10 > driver.version / 1000)
    {
        return Err(format!(
            "the driver, for CUDA {}, is older than the toolkit",
            driver.version / 1000
        ));
    }
    let variables = || {
        graph
            .defined(SymbolKind::Variable)
            .filter(|variable| variable.space == Space::Global)
    };
    let needed = variables().fold(0, |sum: u64, variable| sum.saturating_add(variable.size));
    if let Some(largest) = variables()
        .max_by_key(|variable| variable.size)
        .filter(|_| needed > *memory)
    {
        let note = format!(
            "the largest is {}, {} bytes",
            demangle(largest.name),
            largest.size
        );
        return faulty(
            format!("its variables need {needed} bytes, and {gpu} has {memory}"),
            vec![note],
        );
    }
    // The driver's error log is empty, so the explanation has to come from the image.
    let blame = |failure: Failure, step: String| match failure {
        _ if !failure.is_about_image() => Err(format!("{gpu} cannot take it now: {failure}")),
        Failure::NOT_FOUND => {
            let open = list(
                cubin
                    .open_references()
                    .unwrap_or_default()
                    .into_iter()
                    .map(demangle),
            );
            faulty(
                format!("{step} on {gpu} fails with {failure}"),
                vec![format!(
                    "the driver lacks one of the routines that the image leaves to it: {open}"
                )],
            )
        }
        _ => faulty(format!("{step} on {gpu} fails with {failure}"), Vec::new()),
    };
    let module = match context.load(image) {
        Ok(module) => module,
        Err(failure) => return blame(failure, "loading the module".into()),
    };
    // Under lazy loading, the default, a module loads although its kernels cannot.
    for kernel in graph.defined(SymbolKind::Kernel) {
        if let Err(failure) = module.kernel(kernel.name) {
            return blame(failure, format!("loading kernel {}", demangle(kernel.name)));
        }
    }
    Ok(Verdict::Loads {
        gpu: gpu.clone(),
        free_memory: 0,
    })
}
