//! What all the targets of one command share: the job limit, the scratch space and the terminal.

use super::cache::CacheMode;
use super::progress::Progress;
use super::{Finished, Invocation, Scratch, Slots, with_suffix};
use crate::base::error::{Result, say};
use crate::base::timeline;
use std::path::Path;
use std::time::Duration;

/// How tools are run. None of this changes an image.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub jobs: Option<usize>,
    pub memory: Option<u64>,
    pub tool_timeout: Option<Duration>,
    pub cache: CacheMode,
    pub dry_run: bool,
    pub verbose: bool,
    pub save_temps: bool,
    /// Say where the time went.
    pub time: bool,
}

impl Settings {
    /// Whether the user wants to know why the link takes the time that it does.
    pub fn explains(&self) -> bool {
        self.time || self.dry_run || self.verbose
    }
}

pub struct Session {
    pub settings: Settings,
    pub slots: Slots,
    pub scratch: Scratch,
    progress: Progress,
}

impl Session {
    /// Saved temporaries go beside `output`.
    pub fn new(settings: &Settings, output: &Path) -> Self {
        let keep_in = settings.save_temps.then(|| with_suffix(output, ".temps"));
        Self {
            settings: settings.clone(),
            slots: Slots::new(settings.jobs, settings.memory),
            scratch: Scratch::new(keep_in),
            progress: Progress::new(!settings.explains()),
        }
    }

    /// Runs a tool once a slot is free. Its failing is for the caller to judge.
    pub(super) fn run(&self, invocation: &Invocation) -> Result<Finished> {
        self.progress.track(|| {
            let mut slots = vec![self.slots.acquire(invocation.weight, invocation.memory)];
            if invocation.threads_option.is_some() {
                slots.extend(self.slots.spare_slots(usize::MAX));
            }
            if self.settings.verbose {
                say(invocation);
            }
            timeline::time_detail(invocation.tool, invocation.subject.clone(), || {
                invocation.capture(self.settings.tool_timeout, slots)
            })
        })
    }

    /// Must come before anything is printed.
    pub fn clear_progress(&self) {
        self.progress.clear();
    }
}
