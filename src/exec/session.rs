//! What all the targets of one command share: the job limit, the scratch space and the terminal.

use super::cache::CacheMode;
use super::launcher::remote::Cluster;
use super::launcher::{self, Launcher};
use super::progress::Progress;
use super::slots::Slot;
use super::{Finished, Invocation, Scratch, Slots, limits, with_suffix};
use crate::base::error::{Diagnostic, Error, Result, say};
use crate::base::timeline;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

/// How tools are run. None of this changes an image.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub jobs: Option<usize>,
    pub memory: Option<u64>,
    pub tool_timeout: Option<Duration>,
    pub launcher: Option<Launcher>,
    /// How many jobs the launcher may have at once.
    pub launcher_jobs: Option<usize>,
    /// One that the launcher's machines share with this one.
    pub launcher_directory: Option<PathBuf>,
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
    /// If there is a launcher that runs jobs elsewhere.
    pub(super) cluster: Option<Cluster>,
    pub(super) progress: Progress,
    launcher_blamed: Once,
}

impl Session {
    /// Saved temporaries go beside `output`.
    pub fn new(settings: &Settings, output: &Path) -> Self {
        let keep_in = settings.save_temps.then(|| with_suffix(output, ".temps"));
        let jobs = limits::affordable_jobs(settings.jobs.unwrap_or_else(limits::cores));
        let (mut cluster, mut remote_jobs) = (None, 0);
        if settings
            .launcher
            .as_ref()
            .is_some_and(|launcher| !launcher.is_cache())
        {
            let wanted = settings.launcher_jobs.or_else(launcher::allocated_jobs);
            let in_all = limits::affordable_jobs(jobs.saturating_add(wanted.unwrap_or(jobs)));
            remote_jobs = in_all.saturating_sub(jobs).max(1);
            let directory = settings.launcher_directory.clone().unwrap_or(".".into());
            cluster = Some(Cluster::new(remote_jobs, directory));
        }
        Self {
            settings: settings.clone(),
            slots: Slots::new(jobs, remote_jobs, settings.memory),
            scratch: Scratch::new(keep_in),
            cluster,
            progress: Progress::new(!settings.explains()),
            launcher_blamed: Once::new(),
        }
    }

    /// Runs a tool once a slot is free. Its failing is for the caller to judge.
    pub(super) fn run(&self, invocation: &Invocation) -> Result<Finished> {
        let mut slots = vec![self.slots.acquire(invocation.weight, invocation.memory)];
        if invocation.threads_option.is_some() {
            slots.extend(self.slots.spare_slots(usize::MAX));
        }
        self.run_in(slots, invocation)
    }

    pub(super) fn run_in(&self, slots: Vec<Slot>, invocation: &Invocation) -> Result<Finished> {
        if self.settings.verbose {
            say(invocation);
        }
        timeline::time_detail(invocation.tool, invocation.subject.clone(), || {
            invocation.capture(self.settings.tool_timeout, slots)
        })
    }

    /// Warns once, and without waiting for the end of a link that may now take hours.
    pub(super) fn blame_launcher(&self, trouble: Error) {
        self.launcher_blamed.call_once(|| {
            let mut warning = Diagnostic::new("jobs that fail through the launcher are run here");
            for cause in trouble.diagnostics() {
                warning = warning.note(cause.message).notes(cause.notes);
            }
            self.progress.suspend(|| warning.warn());
        });
    }

    /// Must come before anything is printed.
    pub fn clear_progress(&self) {
        self.progress.clear();
    }
}
