//! Bounds the work in flight: by `--jobs`, by memory, and by a make or ninja jobserver.

use super::limits::{self, free_memory};
use crate::base::error::Result;
use jobserver::{Acquired, Client};
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::Thread;
use std::time::Duration;

/// How often a waiting job asks the jobserver again.
const POLL: Duration = Duration::from_millis(5);
/// Reading less than this is quicker than handing it to a thread.
const BYTES_PER_THREAD: usize = 512 << 10;

static JOBSERVER: OnceLock<Option<Client>> = OnceLock::new();

pub struct Slots {
    limit: usize,
    /// How many jobs can run at once, counting those on other machines.
    width: usize,
    memory: OnceLock<u64>,
    jobserver: Option<&'static Client>,
    /// How many more threads `each` may start.
    spare_threads: AtomicUsize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    running: usize,
    memory: u64,
    /// One fewer than `running`: the process itself stands for a token.
    tokens: Vec<Acquired>,
    /// The heaviest job goes first, then the earliest.
    waiting: BTreeMap<(Reverse<u64>, usize), Thread>,
    arrivals: usize,
}

impl State {
    /// With a cluster to feed, thousands may wait, and only the first can start.
    fn wake_next(&self) {
        if let Some((_, next)) = self.waiting.first_key_value() {
            next.unpark();
        }
    }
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

    /// This machine's, whose threads also wait for `remote_jobs` on others.
    pub(super) fn new(limit: usize, remote_jobs: usize, memory: Option<u64>) -> Self {
        Self {
            limit,
            width: limit + remote_jobs,
            memory: memory.map_or_else(OnceLock::new, OnceLock::from),
            jobserver: JOBSERVER.get().and_then(Option::as_ref),
            spare_threads: limits::waiting_threads().into(),
            state: Mutex::default(),
        }
    }

    /// Those of other machines, which make does not count.
    pub(super) fn elsewhere(limit: usize) -> Self {
        Self {
            jobserver: None,
            ..Self::new(limit, 0, None)
        }
    }

    pub(super) fn are_idle(&self) -> bool {
        self.state().running == 0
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
            if state.running >= self.limit
                || (wanted > 0 && wanted > *self.memory.get_or_init(free_memory))
            {
                return None;
            }
            if let Some(jobserver) = self.jobserver {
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
        state.waiting.insert(ticket, std::thread::current());
        loop {
            let is_next = state.waiting.keys().next() == Some(&ticket);
            if is_next && let Some(slot) = self.try_start(&mut state, memory) {
                state.waiting.remove(&ticket);
                state.wake_next();
                return slot;
            }
            drop(state);
            if is_next && self.jobserver.is_some() {
                std::thread::park_timeout(POLL);
            } else {
                std::thread::park();
            }
            state = self.state();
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
        let help = || {
            let results = work();
            self.spare_threads.fetch_add(1, Ordering::Relaxed);
            results
        };
        let mut results = std::thread::scope(|scope| {
            let spawn = |_| {
                let take = |spare: usize| spare.checked_sub(1);
                let relaxed = Ordering::Relaxed;
                self.spare_threads
                    .fetch_update(relaxed, relaxed, take)
                    .ok()?;
                std::thread::Builder::new().spawn_scoped(scope, help).ok()
            };
            let helpers: Vec<_> = (1..self.width.min(items.len())).map_while(spawn).collect();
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
        state.wake_next();
    }
}

fn join<T>(helper: std::thread::ScopedJoinHandle<T>) -> T {
    helper
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
