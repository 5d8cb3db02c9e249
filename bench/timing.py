"""Times offload-link and its peer in turn."""

import json
import os
import resource
import shutil
import statistics
import subprocess
import time
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jobs import (
    CACHE,
    CORES,
    DLTO,
    LINKER,
    WORK,
    Job,
    before_edit,
    empty_cache,
    large,
    libc,
    print_head,
    print_row,
    read_manifests,
    real,
)

OUTPUT = WORK / "image"


@dataclass
class Run:
    seconds: float
    largest_process: int
    """Peak resident bytes of the command or of any one process under it."""


@dataclass
class Result:
    job: Job
    peer: Run | None
    cold: Run
    warm: Run
    floor: float
    baseline: tuple[Run, Run] | None
    """Cold and warm."""


def timed(command: list[str], directory: Path) -> Run | None:
    """None if the command fails."""
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    taken = time.perf_counter() - start
    return None if process.returncode else Run(taken, usage.ru_maxrss * 1024)


def median(runs: Sequence[Run | None]) -> Run | None:
    """The median time and the most memory, or None unless all runs succeeded."""
    good = [run for run in runs if run]
    if not good or len(good) < len(runs):
        return None
    return Run(statistics.median(run.seconds for run in good), max(run.largest_process for run in good))


class History:
    """The cache that one linker's earlier links left, kept aside so that every run starts from it."""

    def __init__(self, linker: str, name: str) -> None:
        self.linker = linker
        self.saved = WORK / f"{name}-cache"
        shutil.rmtree(self.saved, ignore_errors=True)

    def restore(self) -> None:
        empty_cache()
        if self.saved.exists():
            shutil.copytree(self.saved, CACHE)

    def add(self, jobs: Sequence[Job]) -> None:
        if not jobs:
            return
        self.restore()
        for job in jobs:
            if not self.link(job):
                raise SystemExit(f"{self.linker} cannot link {job.name}")
        shutil.rmtree(self.saved, ignore_errors=True)
        CACHE.rename(self.saved)

    def link(self, job: Job, *extra: str) -> Run | None:
        return timed(job.ours(OUTPUT, *extra, linker=self.linker), job.directory)

    def cold_and_warm(self, job: Job) -> tuple[Run | None, Run | None]:
        """The first link writes WORK/trace."""
        self.restore()
        cold = self.link(job, f"--time-trace={WORK}/trace")
        # Writing the trace shows in a short link.
        if cold and cold.seconds < 0.1:
            self.restore()
            cold = self.link(job)
        return cold, self.link(job)


def floor(trace):
    """The tools' own time: their sum over the cores, or the longest run of each in a row."""
    runs = {}
    for event in json.loads(trace.read_text())["traceEvents"]:
        if event["args"]["detail"]:
            runs.setdefault(event["name"], []).append(event["dur"] / 1e6)
    return max(sum(map(sum, runs.values())) / CORES, sum(map(max, runs.values())))


def measure(job: Job, repeat: int, ours: History, baseline: History | None, with_peer: bool) -> Result | None:
    """Medians. Short jobs are repeated more, since they are noisier."""
    peers: dict[tuple[str, ...], list[Run | None]] = {(): []}
    if job.directory.name == "large" and job.flavour == "nvptx-lto":
        peers[(f"--plugin-opt=lto-partitions={CORES}",)] = []
    runs: list[tuple[Run | None, Run | None]] = []
    baseline_runs, floors, spent = [], [], 0.0
    while len(runs) < repeat or (spent < 0.05 * repeat and len(runs) < 5 * repeat):
        for variant, earlier in peers.items():
            if with_peer and (len(earlier) < repeat or (earlier[0] and earlier[0].seconds < 1)):
                earlier.append(timed(job.peer(OUTPUT, *variant), job.directory))
        if baseline:
            baseline_runs.append(baseline.cold_and_warm(job))
        first, second = ours.cold_and_warm(job)
        if not first:
            return None
        runs.append((first, second))
        floors.append(floor(WORK / "trace"))
        spent += first.seconds
    peer = min(filter(None, map(median, peers.values())), key=lambda run: run.seconds, default=None)
    both = medians(runs)
    return both and Result(job, peer, *both, statistics.median(floors), medians(baseline_runs))


def medians(pairs: Sequence[tuple[Run | None, Run | None]]) -> tuple[Run, Run] | None:
    cold, warm = median([pair[0] for pair in pairs]), median([pair[1] for pair in pairs])
    return (cold, warm) if cold and warm else None


def resident(pid):
    try:
        children = [int(child) for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()]
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 + sum(map(resident, children))
    except OSError:
        return 0


def peak_megabytes(command, directory):
    """The most that a process and its children held together, and at least what GNU time saw of one."""
    report, timer = WORK / "peak", shutil.which("time")
    prefix = [timer, "-f", "%M", "-o", report] if timer else []
    process, peak = subprocess.Popen(prefix + command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
    own = resident(process.pid) if timer else 0
    while process.poll() is None:
        peak = max(peak, resident(process.pid) - min(own, 2 << 20))
        time.sleep(0.0005 if peak < 100e6 else 0.02)
    return max(peak, int(report.read_text().split()[-1]) * 1024 if timer else 0) / 1e6


def duration(value):
    return f"{value:.2f} s" if value >= 1 else f"{value * 1e3:.3g} ms"


def largest_process(runs: Sequence[Run]) -> str:
    if not runs:
        return "-"
    peak = max(run.largest_process for run in runs)
    # Linux charges a child with its parent's memory until it starts its program, which hides a smaller peak.
    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return f"{peak / 1e6:.0f}" if peak > own else f"under {own / 1e6:.0f}"


def against_baseline(results: Sequence[Result]) -> str:
    """Our time over the baseline's, cold and warm."""
    ratios = [
        (result.cold.seconds / result.baseline[0].seconds, result.warm.seconds / result.baseline[1].seconds)
        for result in results
        if result.baseline
    ]
    return " / ".join(f"{statistics.geometric_mean(column):.3g}" for column in zip(*ratios)) or "-"


def print_results(title: str, results: Sequence[Result], total_memory: str, options: Namespace) -> None:
    mean = statistics.geometric_mean
    peers = [result.peer for result in results if result.peer]
    gains = [result.peer.seconds / result.cold.seconds for result in results if result.peer]
    peer = mean(run.seconds for run in peers) if peers else None

    def with_gain(taken: float) -> str:
        return duration(taken) + (f" ({peer / taken:.3g}x)" if peer else "")

    floors = [result.floor for result in results]
    print_row(
        title,
        duration(peer) if peer else "-",
        with_gain(mean(result.cold.seconds for result in results)),
        duration(mean(floors)) if all(floors) else "-",
        with_gain(mean(result.warm.seconds for result in results)),
        f"{min(gains):.3g}x" if len(gains) > 1 else "",
        total_memory,
        f"{largest_process([result.cold for result in results])} / {largest_process(peers)}",
        *([against_baseline(results)] if options.baseline else []),
    )


def report(title: str, jobs: list[Job], options: Namespace, before: Sequence[Job] = (), with_peer: bool = True) -> None:
    """With `before`, a job finds the cache as those links and all earlier jobs left it. Without, it is empty."""
    ours = History(LINKER, "our")
    baseline = History(options.baseline, "baseline") if options.baseline else None
    linked, earlier = [], before
    for number in range(0, len(jobs), options.every):
        for history in filter(None, (ours, baseline)):
            history.add(earlier)
        if result := measure(jobs[number], options.repeat, ours, baseline, with_peer and options.peer):
            linked.append(result)
        if before:
            earlier = jobs[number : number + options.every]
    if not linked:
        print_row(title, "offload-link fails")
        return
    results = [result for result in linked if result.peer] or linked
    memory = "-"
    if options.memory:
        typical = sorted(results, key=lambda result: result.cold.seconds)[len(results) // 2].job
        if before:
            # The last job is the one whose starting cache is still at hand.
            typical = results[-1].job
        ours.restore()
        peer = f"{peak_megabytes(typical.peer(OUTPUT), typical.directory):.0f}" if results[0].peer else "-"
        memory = f"{peak_megabytes(typical.ours(OUTPUT), typical.directory):.0f} / {peer}"
    print_results(title + (f", {len(results)} jobs" if len(jobs) > 1 else ""), results, memory, options)
    for result in results if options.each else []:
        print_results(f"  {result.job.name}", [result], "", options)


def libc_only(flavour):
    return [job for job in libc(flavour) if not job.name.startswith("openmp.")]


ROWS = {
    "cubin": lambda o: report("libc cubins", libc_only("nvptx-cubin"), o),
    "ptx": lambda o: report("libc PTX", libc("nvptx-ptx"), o, with_peer=False),
    "bc": lambda o: report("nvptx-bc", libc("nvptx-bc"), o),
    "lto": lambda o: report("nvptx-lto", libc("nvptx-lto"), o),
    "amdgcn": lambda o: report("amdgcn-bc", libc("amdgcn-bc"), o),
    "many": lambda o: report("100 of 20,000 members", [large("many20000", "nvptx-cubin")], o),
    "cub-ptx": lambda o: report("CUB from PTX, against nvlink", [large("cub", "nvptx-ptx")], o),
    "cub": lambda o: report("CUB", [large("cub")], o),
    "cub-connected": lambda o: report("CUB, connected", [large("cub-connected")], o),
    "cub-edited": lambda o: report("CUB, one unit edited", [large("cub-edited")], o, before=[large("cub")]),
    "cub-connected-edited": lambda o: report(
        "CUB, connected, one file edited", [large("cub-connected-edited")], o, before=[large("cub-connected")]
    ),
    "miniqmc": lambda o: report("miniQMC", [real("miniqmc")], o),
    "miniqmc-edited": lambda o: report("miniQMC, one kernel edited", [real("miniqmc-edited")], o, before=[real("miniqmc")]),
    "library": lambda o: report(
        "Later programs of one library", [large(f"library{n}") for n in range(2, 21)], o, before=[large("library1")]
    ),
    "hip-library": lambda o: report(
        "Later programs of one HIP library",
        [large(f"library{n}", "amdgcn-bc") for n in range(2, 21)],
        o,
        before=[large("library1", "amdgcn-bc")],
    ),
    "cub-tenfold": lambda o: report("CUB, tenfold", [large("cub-tenfold")], o, with_peer=False),
    "cub-lines": lambda o: report("CUB, two units, line tables", [large("cub-lines")], o),
    "cub-debug": lambda o: report("CUB, two units, -g", [large("cub-debug")], o),
    "thrust": lambda o: report("Thrust", [large("thrust")], o),
    "calls": lambda o: report("200 non-inlined functions", [large("calls")], o),
    "nvshmem": lambda o: report("NVSHMEM", [large("nvshmem")], o, with_peer=False),
    "amd-kernels": lambda o: report("256 AMDGPU kernels", [large("kernels", "amdgcn-bc")], o),
}


def run(options: Namespace) -> None:
    print_head(
        f"Work, {CORES} cores",
        "Peer",
        "Empty cache",
        "Floor",
        "Warm",
        "Worst job",
        "Peak MB, ours / peer",
        "Largest process MB, ours / peer",
        *(["Time over the baseline's, empty / warm"] if options.baseline else []),
    )
    extra = [job for job in read_manifests(options.manifest) if job.flavour != DLTO]
    for row in options.rows or [*ROWS, *(job.name for job in extra)]:
        if jobs := [job for job in extra if job.name == row]:
            report(row, jobs, options, before=before_edit(jobs[0], extra))
        else:
            ROWS[row](options)
