"""Times nvcc's device LTO against nvlink's, and compares the kernels. With a GPU, it times CUB's too."""

import re
from argparse import Namespace
from pathlib import Path

from compare import sections_and_symbols
from jobs import (
    CORES,
    CORPUS,
    CUDA_BIN,
    DLTO,
    LINKER,
    TOOLKIT,
    WORK,
    Job,
    before_edit,
    load,
    output_of,
    print_head,
    print_row,
    read_manifests,
    set_up_toolkit,
)
from timing import History, Run, duration, largest_process, median, timed

OURS, PEER = WORK / "image", WORK / "peer"


def resources(image: Path) -> dict[str, list[int]]:
    """Each kernel's registers, stack and shared memory."""
    usage = output_of([CUDA_BIN / "cuobjdump", "-res-usage", image])
    rows = re.findall(r"Function (.*):\n *REG:(\d+) STACK:(\d+) SHARED:(\d+)", usage)
    return {name: [int(number) for number in numbers] for name, *numbers in rows}


def comparison() -> list[str]:
    ours, peer = resources(OURS), resources(PEER)
    if ours.keys() != peer.keys():
        return ["other kernels", "", ""]
    our_code, peer_code = sections_and_symbols(OURS)[0], sections_and_symbols(PEER)[0]
    same = sum(our_code.get(name) == code for name, code in peer_code.items())
    registers = sum(row[0] for row in ours.values()) / sum(row[0] for row in peer.values())
    larger = sum(ours[name][1] > peer[name][1] or ours[name][2] > peer[name][2] for name in peer)
    return [f"{same} of {len(peer_code)}", f"{registers - 1:+.1%}", str(larger)]


def measure(job: Job, before: list[Job], repeat: int) -> None:
    history = History(LINKER, "our")
    history.add(before)
    rounds: list[list[Run | None]] = []
    # Short links are repeated for two seconds.
    while len(rounds) < repeat or sum(run.seconds for runs in rounds for run in runs if run) < 2:
        split = timed(job.peer(PEER, f"--split-compile={CORES}"), job.directory)
        peer = timed(job.peer(PEER), job.directory)
        history.restore()
        rounds.append([peer, split, history.link(job)])
        if None in rounds[-1]:
            break
    peer, split, ours = map(median, zip(*rounds))
    if not (peer and split and ours):
        print_row(job.name, "a link fails")
        return
    gains = [f"{other.seconds / ours.seconds:.3g}x" for other in (peer, split)]
    times = [duration(run.seconds) for run in (peer, split, ours)]
    memory = f"{largest_process([ours])} / {largest_process([peer])}"
    print_row(job.name, *times, " / ".join(gains), memory, *comparison())


def kernel_times() -> None:
    def times(partitions: int) -> dict[str, float]:
        program = WORK / f"sort-{partitions}"
        if not program.exists():
            nvcc = [TOOLKIT / "bin/nvcc", "-arch=sm_90", "-dlto", f"-Xnvlink=--lto-partitions={partitions}"]
            output_of([*nvcc, CORPUS / "dlto/sort.o", "-o", program])
        rows = (line.split("\t") for line in output_of([program]).splitlines())
        return {name: float(time) for name, time in rows}

    rounds = [(times(1), times(16)) for _ in range(3)]
    print_head("Kernels", "Whole, ms", "Divided, ms", "Change")
    for name in rounds[0][0]:
        whole, divided = (min(side[name] for side in sides) for sides in zip(*rounds))
        print_row(name, f"{whole:.4f}", f"{divided:.4f}", f"{divided / whole - 1:+.1%}")


def run(options: Namespace) -> None:
    set_up_toolkit()
    print_head(
        f"Work, {CORES} cores",
        "nvlink",
        "With --split-compile",
        "Ours",
        "Gain over each",
        "Largest process MB, ours / nvlink",
        "Same code",
        "Registers",
        "More stack or shared memory",
    )
    jobs = load("dlto") + read_manifests(options.manifest)
    for job in jobs:
        if job.flavour == DLTO and (not options.rows or job.name in options.rows):
            measure(job, before_edit(job, jobs), options.repeat)
    if Path("/dev/nvidiactl").exists() and (not options.rows or "kernels" in options.rows):
        kernel_times()
