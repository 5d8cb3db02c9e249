//! Leaves no child and no temporary file behind, however the process ends.

use super::leftovers::{self, remove};
use signal_hook::consts::{SIGBUS, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Registry {
    /// Each child leads a process group, so that a wrapper script's children stop with it.
    pub children: Vec<u32>,
    paths: Vec<PathBuf>,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    children: Vec::new(),
    paths: Vec::new(),
});

/// Once a signal has come this never returns, so nothing new starts and nothing is published.
pub fn registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A file or directory that is removed when this is dropped, on a signal, or by a later link.
pub struct Temporary {
    pub path: PathBuf,
    /// It holds the lock that marks this as in use.
    pub handle: File,
}

impl Temporary {
    fn create(create: impl FnOnce() -> io::Result<(File, PathBuf)>) -> io::Result<Self> {
        let mut registry = registry();
        let (handle, path) = create()?;
        registry.paths.push(path.clone());
        Ok(Self { path, handle })
    }

    /// A new directory that only this user can enter.
    pub fn directory(parent: &Path) -> io::Result<Self> {
        leftovers::sweep(parent);
        Self::create(|| leftovers::new_directory(parent))
    }

    /// The umask applies to `mode`.
    pub fn file(parent: &Path, mode: u32) -> io::Result<Self> {
        Self::create(|| leftovers::new_file(parent, mode))
    }

    pub fn rename_to(self, destination: &Path) -> io::Result<()> {
        let mut registry = registry();
        std::fs::rename(&self.path, destination)?;
        registry.paths.retain(|path| *path != self.path);
        Ok(())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let mut registry = registry();
        if let Some(position) = registry.paths.iter().position(|path| *path == self.path) {
            remove(&registry.paths.swap_remove(position));
        }
    }
}

/// Says whether the group still has a member.
pub fn signal_group(leader: u32, signal: i32) -> bool {
    // SAFETY: kill touches no memory of ours.
    unsafe { libc::kill(-(leader as i32), signal) == 0 }
}

fn stop_everything(registry: &Registry, signal: i32) {
    const GRACE: Duration = Duration::from_millis(500);
    let send = |signal| {
        registry
            .children
            .iter()
            .filter(|leader| signal_group(**leader, signal))
            .count()
    };
    for signal in [signal, SIGKILL] {
        let start = Instant::now();
        send(signal);
        // The pause also lets the threads that wait for children give their jobserver tokens back.
        while !registry.children.is_empty() && start.elapsed() < GRACE {
            let running = send(0);
            std::thread::sleep(Duration::from_millis(5));
            if running == 0 {
                break;
            }
        }
    }
    registry.paths.iter().for_each(|path| remove(path));
}

/// If our parent ignored SIGCHLD, the kernel would discard our children's exit statuses.
pub fn heed_children() {
    // SAFETY: this only sets a disposition.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

pub fn install() {
    // SAFETY: these calls only set dispositions. Rust's own SIGBUS handler would end the process
    // before ours has cleaned up, and a file size limit should be an error like a full disk.
    let hang_up_is_ignored = unsafe {
        libc::signal(SIGBUS, libc::SIG_DFL);
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        libc::signal(SIGHUP, libc::SIG_IGN) == libc::SIG_IGN
    };
    let fatal = [SIGINT, SIGTERM, SIGQUIT, SIGBUS]
        .into_iter()
        .chain((!hang_up_is_ignored).then_some(SIGHUP));
    let Ok(mut signals) = signal_hook::iterator::Signals::new(fatal.clone()) else {
        return;
    };
    let listener = std::thread::Builder::new().spawn(move || {
        let Some(signal) = signals.forever().next() else {
            return;
        };
        let registry = registry();
        stop_everything(&registry, if signal == SIGBUS { SIGTERM } else { signal });
        if signal == SIGBUS {
            crate::base::error::say(
                "offload-link: error: an input file was cut short during the link",
            );
            signal_hook::low_level::exit(1);
        }
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    });
    if listener.is_err() {
        // Signals must still end the link. A later one cleans up.
        for signal in fatal {
            // SAFETY: this only sets a disposition.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
    }
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        if let Ok(registry) = REGISTRY.try_lock() {
            stop_everything(&registry, SIGKILL);
        }
    }));
}
