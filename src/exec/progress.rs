//! A progress bar for a link that keeps someone at a terminal waiting.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::io::IsTerminal;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(2);
const REDRAW: Duration = Duration::from_millis(100);

pub struct Progress {
    bar: Option<ProgressBar>,
    /// The thread that draws. Dropping the sender ends it.
    painter: Mutex<Option<(Sender<()>, JoinHandle<()>)>>,
}

impl Progress {
    pub fn new(wanted: bool) -> Self {
        let bar = (wanted && std::io::stderr().is_terminal()).then(|| {
            let style =
                ProgressStyle::with_template("offload-link {wide_bar} {pos}/{len} jobs, {elapsed}");
            let bar = ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden());
            bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        });
        Self {
            bar,
            painter: Mutex::new(None),
        }
    }

    /// Counts `job`, from now as pending and afterwards as done.
    pub fn track<T>(&self, job: impl FnOnce() -> T) -> T {
        let Some(bar) = &self.bar else { return job() };
        bar.inc_length(1);
        self.start_painting(bar);
        let result = job();
        bar.inc(1);
        result
    }

    fn start_painting(&self, bar: &ProgressBar) {
        let mut painter = self.painter.lock().unwrap_or_else(PoisonError::into_inner);
        if painter.is_some() {
            return;
        }
        let (bar, (stop, stopped)) = (bar.clone(), channel());
        let paint = move || {
            while stopped.recv_timeout(REDRAW) == Err(RecvTimeoutError::Timeout) {
                if bar.is_hidden() && crate::base::timeline::elapsed() > PATIENCE {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                }
                bar.tick();
            }
            bar.finish_and_clear();
        };
        let thread = std::thread::Builder::new().spawn(paint);
        *painter = thread.ok().map(|thread| (stop, thread));
    }

    /// Hides the bar while something is printed.
    pub fn suspend(&self, print: impl FnOnce()) {
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    /// Takes the bar off the screen, before anything else is printed.
    pub fn clear(&self) {
        if let Some((stop, painter)) = self
            .painter
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
        {
            drop(stop);
            let _ = painter.join();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
