//! What the system allows this process: memory, processes, descriptors and mappings.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const CGROUPS: &str = "/sys/fs/cgroup";

/// Its tool, the thread that waits for that, one that times it, and one that removes its files.
const PROCESSES_PER_JOB: u64 = 4;
/// Its tool's two pipes, and the files and directories that its threads have open.
const DESCRIPTORS_PER_JOB: u64 = 8;
/// The standard streams, the jobserver, signals, locks, and the tool that is just starting.
const OTHER_DESCRIPTORS: u64 = 16;

fn number_after(file: &Path, label: &str) -> Option<u64> {
    let text = std::fs::read_to_string(file).ok()?;
    let rest = text.lines().find_map(|line| line.strip_prefix(label))?;
    rest.split_whitespace().next()?.parse().ok()
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Three quarters of what the machine and each cgroup that we are in have to spare.
pub fn free_memory() -> u64 {
    let machine = number_after("/proc/meminfo".as_ref(), "MemAvailable:");
    let machine = machine.map_or(u64::MAX, |kibibytes| kibibytes << 10);
    let membership = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    machine.min(free_in_cgroups(CGROUPS.as_ref(), &membership, machine)) / 4 * 3
}

/// A cgroup's ancestors limit it too. A container may be told its path on the host, of which it
/// sees only the end, as the root.
fn free_in_cgroups(mount: &Path, membership: &str, machine: u64) -> u64 {
    let mut free = u64::MAX;
    for line in membership.lines() {
        let [_, controllers, path] = line.splitn(3, ':').collect::<Vec<_>>()[..] else {
            continue;
        };
        let (root, limits, used): (PathBuf, &[&str], _) = if controllers.is_empty() {
            (mount.into(), &["memory.max", "memory.high"], "anon ")
        } else if controllers.split(',').any(|name| name == "memory") {
            let root = mount.join(controllers);
            (root, &["memory.limit_in_bytes"], "total_rss ")
        } else {
            continue;
        };
        for ancestor in Path::new(path.trim_start_matches('/')).ancestors() {
            let group = root.join(ancestor);
            let limits = limits.iter().map(|file| group.join(file));
            // Version 1 writes a huge number for no limit, and its statistics are slow to read.
            if let Some(limit) = limits.filter_map(|file| number_after(&file, "")).min()
                && limit / 1024 < machine
            {
                // The page cache gives way, so only anonymous memory counts as used.
                let used = number_after(&group.join("memory.stat"), used).unwrap_or(0);
                free = free.min(limit.saturating_sub(used));
            }
        }
    }
    free
}

/// How many of `wanted` jobs the limits on processes and descriptors have room for: at least one.
pub fn affordable_jobs(wanted: usize) -> usize {
    let needed = (wanted as u64).saturating_mul(DESCRIPTORS_PER_JOB);
    let descriptors = raise_descriptor_limit(needed.saturating_add(OTHER_DESCRIPTORS));
    let by_descriptors = descriptors.saturating_sub(OTHER_DESCRIPTORS) / DESCRIPTORS_PER_JOB;
    let most = by_descriptors.min(processes() / PROCESSES_PER_JOB);
    wanted.min(most as usize).max(1)
}

/// How many threads may do nothing but wait for jobs, and still leave room for the tools.
pub fn waiting_threads() -> usize {
    (processes() / PROCESSES_PER_JOB) as usize
}

const UNLIMITED: libc::rlimit = libc::rlimit {
    rlim_cur: libc::RLIM_INFINITY,
    rlim_max: libc::RLIM_INFINITY,
};

/// Threads count as processes.
fn processes() -> u64 {
    let mut limit = UNLIMITED;
    // SAFETY: this only fills in the structure that it is given.
    unsafe { libc::getrlimit(libc::RLIMIT_NPROC, &raw mut limit) };
    limit.rlim_cur
}

/// The usual soft limit, 1,024, is there only for programs that use `select`.
fn raise_descriptor_limit(wanted: u64) -> u64 {
    let mut limit = UNLIMITED;
    // SAFETY: these only read and write the structure that they are given.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit);
        if limit.rlim_cur < wanted {
            limit.rlim_cur = wanted.min(limit.rlim_max);
            libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit);
        }
    }
    limit.rlim_cur
}

/// Whether one more input may be mapped. Threads and the heap need the other half of the mappings.
pub fn may_map(files_open: usize) -> bool {
    const ALWAYS: usize = 100;
    const KERNELS_DEFAULT: u64 = 65_530;
    static MAPPINGS: LazyLock<u64> = LazyLock::new(|| {
        number_after("/proc/sys/vm/max_map_count".as_ref(), "").unwrap_or(KERNELS_DEFAULT)
    });
    files_open < ALWAYS || (files_open as u64) < *MAPPINGS / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    fn free(membership: &str, files: &[(&str, &str)]) -> u64 {
        let mount = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = mount.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        free_in_cgroups(mount.path(), membership, 1 << 30)
    }

    #[test]
    fn the_tightest_ancestor_counts() {
        let files = [
            ("slurm/memory.max", "9000\n"),
            ("slurm/job/memory.max", "5000\n"),
            ("slurm/job/memory.stat", "anon 1000\nfile 3000\n"),
            ("slurm/job/step/memory.max", "max\n"),
            ("slurm/other/memory.max", "1\n"),
        ];
        assert_eq!(free("0::/slurm/job/step\n", &files), 4000);
        assert_eq!(free("0::/\n", &files), u64::MAX);
        assert_eq!(free("0::/a\n", &[("a/memory.high", "70\n")]), 70);
    }

    #[test]
    fn version_1_has_a_tree_for_memory() {
        let files = [
            ("memory/memory.limit_in_bytes", "9223372036854771712\n"),
            ("memory/job/memory.limit_in_bytes", "5000\n"),
            ("memory/job/memory.stat", "rss 1\ntotal_rss 2000\n"),
        ];
        assert_eq!(free("8:pids:/\n4:memory:/job\n0::/\n", &files), 3000);
    }

    #[test]
    fn a_container_sees_its_own_group_as_the_root() {
        let files = [("memory/memory.limit_in_bytes", "5000\n")];
        assert_eq!(free("4:memory:/docker/0123\n", &files), 5000);
    }
}
