//! Bounds the work in flight: by `--jobs`, by memory, and by a make or ninja jobserver.

use crate::base::error::Result;
use jobserver::{Acquired, Client};
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

/// How often a waiting job asks the jobserver again.
const POLL: Duration = Duration::from_millis(5);
/// Jobs that need less than this in all never make us look up the free memory.
const ALWAYS_AFFORDABLE: u64 = 256 << 20;
/// Reading less than this is quicker than handing it to a thread.
const BYTES_PER_THREAD: usize = 512 << 10;

static JOBSERVER: OnceLock<Option<Client>> = OnceLock::new();

pub struct Slots {
    limit: usize,
    memory: OnceLock<u64>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    running: usize,
    memory: u64,
    /// One fewer than `running`: the process itself stands for a token.
    tokens: Vec<Acquired>,
    /// The heaviest job goes first, then the earliest.
    waiting: BTreeSet<(Reverse<u64>, usize)>,
    arrivals: usize,
}

/// The right to keep one core busy.
pub struct Slot<'a> {
    jobs: &'a Slots,
    memory: u64,
}

impl Slots {
    /// Must come before any file is opened, which could take the descriptors that make names.
    pub fn connect_to_jobserver() {
        // SAFETY: no descriptor of ours exists yet, and the library checks that these are pipes.
        JOBSERVER.get_or_init(|| unsafe { Client::from_env_ext(true) }.client.ok());
    }

    pub fn new(limit: Option<usize>, memory: Option<u64>) -> Self {
        Self {
            limit: limit
                .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)),
            memory: memory.map_or_else(OnceLock::new, OnceLock::from),
            state: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn try_start(&self, state: &mut State, memory: u64) -> Option<Slot<'_>> {
        if state.running > 0 {
            let wanted = state.memory + memory;
            let is_small = wanted <= ALWAYS_AFFORDABLE && self.memory.get().is_none();
            if state.running >= self.limit
                || (!is_small && wanted > *self.memory.get_or_init(free_memory))
            {
                return None;
            }
            if let Some(Some(jobserver)) = JOBSERVER.get() {
                state.tokens.push(jobserver.try_acquire().ok()??);
            }
        }
        state.running += 1;
        state.memory += memory;
        Some(Slot { jobs: self, memory })
    }

    /// Waits for a core and for memory. Of the jobs that wait, the heaviest starts first.
    pub fn acquire(&self, weight: u64, memory: u64) -> Slot<'_> {
        let mut state = self.state();
        state.arrivals += 1;
        let ticket = (Reverse(weight), state.arrivals);
        state.waiting.insert(ticket);
        loop {
            let is_next = state.waiting.first() == Some(&ticket);
            if is_next && let Some(slot) = self.try_start(&mut state, memory) {
                state.waiting.remove(&ticket);
                self.changed.notify_all();
                return slot;
            }
            let polls = is_next && matches!(JOBSERVER.get(), Some(Some(_)));
            let patience = if polls {
                POLL
            } else {
                Duration::from_secs(3600)
            };
            state = self
                .changed
                .wait_timeout(state, patience)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
    }

    /// The slots that are free right now, up to `wanted`.
    pub fn spare_slots(&self, wanted: usize) -> Vec<Slot<'_>> {
        let mut state = self.state();
        let wanted = if state.waiting.is_empty() { wanted } else { 0 };
        std::iter::from_fn(|| self.try_start(&mut state, 0))
            .take(wanted)
            .collect()
    }

    /// Computes on the cores that are free. `bytes`, the size of it all, says whether threads would pay.
    pub fn compute<T: Sync, R: Send>(
        &self,
        items: &[T],
        bytes: usize,
        work: impl Fn(&T) -> R + Sync + Send,
    ) -> Vec<R> {
        let slots = self.spare_slots((bytes / BYTES_PER_THREAD).min(items.len()));
        let pool = (slots.len() > 1).then(|| {
            rayon::ThreadPoolBuilder::new()
                .num_threads(slots.len())
                .build()
                .ok()
        });
        match pool.flatten() {
            Some(pool) => pool.install(|| items.par_iter().map(work).collect()),
            None => items.iter().map(work).collect(),
        }
    }

    /// Runs steps that mostly wait for tools, heaviest first, and returns their results in order.
    ///
    /// These threads hold no slot, so steps can nest; each tool takes its own. Every step runs even
    /// after one has failed, so that the error reported does not depend on timing.
    pub fn each<T: Sync, R: Send>(
        &self,
        items: &[T],
        weight: impl Fn(&T) -> usize,
        step: impl Fn(&T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let mut order: Vec<usize> = (0..items.len()).collect();
        order.sort_by_key(|index| Reverse(weight(&items[*index])));
        let next = AtomicUsize::new(0);
        let work = || {
            let indices = std::iter::from_fn(|| order.get(next.fetch_add(1, Ordering::Relaxed)));
            indices
                .map(|index| (*index, step(&items[*index])))
                .collect::<Vec<_>>()
        };
        let mut results = std::thread::scope(|scope| {
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: Vec<_> = (1..self.limit.min(items.len())).filter_map(spawn).collect();
            let mut results = work();
            results.extend(helpers.into_iter().flat_map(join));
            results
        });
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut state = self.jobs.state();
        state.running -= 1;
        state.memory -= self.memory;
        state.tokens.pop();
        self.jobs.changed.notify_all();
    }
}

fn join<T>(helper: std::thread::ScopedJoinHandle<T>) -> T {
    helper
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Three quarters of what the machine, or the container, has to spare.
fn free_memory() -> u64 {
    let number_after = |file: &str, label: &str| {
        let text = std::fs::read_to_string(file).ok()?;
        text.split_once(label)?
            .1
            .split_whitespace()
            .next()?
            .parse::<u64>()
            .ok()
    };
    let machine = number_after("/proc/meminfo", "MemAvailable:").map(|kibibytes| kibibytes << 10);
    machine
        .into_iter()
        .chain(number_after("/sys/fs/cgroup/memory.max", ""))
        .min()
        .unwrap_or(u64::MAX)
        / 4
        * 3
}
