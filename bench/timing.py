"""Times offload-link and its peer in turn."""

import json
import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from jobs import CORES, WORK, Job, empty_cache, large, libc, print_head, print_row, seconds

OUTPUT = WORK / "image"


@dataclass
class Result:
    job: Job
    peer: float
    cold: float
    warm: float
    floor: float


def floor(trace):
    """The tools' own time: their sum over the cores, or the longest run of each in a row."""
    runs = {}
    for event in json.loads(trace.read_text())["traceEvents"]:
        if event["args"]["detail"]:
            runs.setdefault(event["name"], []).append(event["dur"] / 1e6)
    return max(sum(map(sum, runs.values())) / CORES, sum(map(max, runs.values())))


def measure(job, repeat, before=None, with_peer=True):
    """Medians. Short jobs are repeated more, since they are noisier."""
    variants = [()]
    if job.directory.name == "large" and job.flavour == "nvptx-lto":
        variants.append((f"--plugin-opt=lto-partitions={CORES}",))
    peers, cold, warm, floors = [[] for _ in variants], [], [], []
    while len(cold) < repeat or (sum(cold) < 0.05 * repeat and len(cold) < 5 * repeat):
        for variant, times in zip(variants, peers):
            if with_peer and (len(times) < repeat or times[0] is None or times[0] < 1):
                times.append(seconds(job.peer(OUTPUT, *variant), job.directory))
        empty_cache()
        if before:
            seconds(before.ours(OUTPUT), before.directory)
        cold.append(seconds(job.ours(OUTPUT, f"--time-trace={WORK}/trace"), job.directory))
        if cold[-1] is None:
            return None
        floors.append(floor(WORK / "trace"))
        # Writing the trace shows in a short link.
        if cold[-1] < 0.1 and not before:
            empty_cache()
            cold[-1] = seconds(job.ours(OUTPUT), job.directory)
        warm.append(seconds(job.ours(OUTPUT), job.directory))
    peer = min((statistics.median(times) for times in peers if times and None not in times), default=None)
    return Result(job, peer, *map(statistics.median, (cold, warm, floors)))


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


def report(title, jobs, options, before=None, with_peer=True):
    measured = [measure(job, options.repeat, before, with_peer) for job in jobs[:: options.every]]
    linked = [result for result in measured if result]
    results = [result for result in linked if result.peer] or linked
    mean = lambda field: statistics.geometric_mean(getattr(result, field) for result in results)
    ratio = lambda field: f" ({mean('peer') / mean(field):.3g}x)" if results[0].peer else ""
    worst = min(results, key=lambda result: (result.peer or 0) / result.cold)
    typical = sorted(results, key=lambda result: result.cold)[len(results) // 2].job
    memory = "-"
    if options.memory:
        empty_cache()
        peer = f"{peak_megabytes(typical.peer(OUTPUT), typical.directory):.0f}" if results[0].peer else "-"
        memory = f"{peak_megabytes(typical.ours(OUTPUT), typical.directory):.0f} / {peer}"
    print_row(
        title + (f", {len(results)} jobs" if len(jobs) > 1 else ""),
        duration(mean("peer")) if results[0].peer else "-",
        duration(mean("cold")) + ratio("cold"),
        duration(mean("floor")),
        duration(mean("warm")) + ratio("warm"),
        f"{worst.peer / worst.cold:.3g}x" if len(results) > 1 and worst.peer else "",
        memory,
    )
    for result in results if options.each else []:
        print_row(f"  {result.job.name}", *(duration(value or 0) for value in (result.peer, result.cold, result.floor, result.warm)))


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
    "cub-edited": lambda o: report("CUB, one unit edited", [large("cub-edited")], o, before=large("cub")),
    "cub-tenfold": lambda o: report("CUB, tenfold", [large("cub-tenfold")], o, with_peer=False),
    "cub-lines": lambda o: report("CUB, two units, line tables", [large("cub-lines")], o),
    "cub-debug": lambda o: report("CUB, two units, -g", [large("cub-debug")], o),
    "thrust": lambda o: report("Thrust", [large("thrust")], o),
    "calls": lambda o: report("200 non-inlined functions", [large("calls")], o),
    "nvshmem": lambda o: report("NVSHMEM", [large("nvshmem")], o, with_peer=False),
    "amd-kernels": lambda o: report("256 AMDGPU kernels", [large("kernels", "amdgcn-bc")], o),
}


def run(options):
    print_head(f"Work, {CORES} cores", "Peer", "Empty cache", "Floor", "Warm", "Worst job", "Peak MB, ours / peer")
    for row in options.rows or ROWS:
        ROWS[row](options)
