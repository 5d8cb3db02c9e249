//! Ends the shared holder. No link ever signals it: a process id means nothing to a link in
//! another PID namespace, and may have passed to another process.

use super::{FROZEN_LIMIT, HEARTBEAT};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How long the holder waits for another link.
const LINGER: Duration = Duration::from_secs(3);

struct Connections {
    open: usize,
    last_change: Option<Instant>,
}

static CONNECTIONS: Mutex<Connections> = Mutex::new(Connections {
    open: 0,
    last_change: None,
});

/// While one exists, the holder stays.
pub struct InUse(());

impl InUse {
    pub fn new() -> Self {
        count_connection(1);
        Self(())
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        count_connection(-1);
    }
}

fn count_connection(change: isize) {
    let mut connections = CONNECTIONS.lock().unwrap_or_else(PoisonError::into_inner);
    connections.open = connections.open.saturating_add_signed(change);
    connections.last_change = Some(Instant::now());
}

/// Leaves at once. The driver's exit handlers could hang.
pub fn leave() -> ! {
    signal_hook::low_level::exit(0)
}

/// From now on the process ends when it has been idle, or has not run at all, for long enough.
pub fn watch() {
    let (started, timer) = (Instant::now(), KillTimer::new());
    std::thread::spawn(move || {
        loop {
            if let Some(timer) = &timer {
                timer.set(FROZEN_LIMIT);
            }
            std::thread::sleep(HEARTBEAT);
            let connections = CONNECTIONS.lock().unwrap_or_else(PoisonError::into_inner);
            let idle = connections.last_change.unwrap_or(started).elapsed();
            if connections.open == 0 && idle >= LINGER {
                leave();
            }
        }
    });
}

/// Has the kernel kill this process, which works even if it is stopped.
struct KillTimer(libc::timer_t);

// SAFETY: a timer's id is a number that any thread of the process may use.
unsafe impl Send for KillTimer {}

impl KillTimer {
    fn new() -> Option<Self> {
        let mut id = std::ptr::null_mut();
        // SAFETY: zeros are a valid sigevent, and both pointers are to live locals.
        let status = unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_SIGNAL;
            event.sigev_signo = libc::SIGKILL;
            libc::timer_create(libc::CLOCK_MONOTONIC, &raw mut event, &raw mut id)
        };
        (status == 0).then_some(Self(id))
    }

    fn set(&self, delay: Duration) {
        // SAFETY: zeros are a valid itimerspec, and the timer is never deleted.
        unsafe {
            let mut setting: libc::itimerspec = std::mem::zeroed();
            setting.it_value.tv_sec = delay.as_secs() as libc::time_t;
            libc::timer_settime(self.0, 0, &raw const setting, std::ptr::null_mut());
        }
    }
}
