"""Compares our images with the peer's: symbols, and each kernel's resources and machine code."""

import json
import random
import re
import struct
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import code_objects
from jobs import (
    CORES,
    DLTO,
    LINKER,
    WORK,
    Job,
    large,
    libc,
    output_of,
    print_head,
    print_row,
    read_manifests,
    real,
    seconds,
)


def sections_and_symbols(path):
    data = path.read_bytes()
    offset, count, names = struct.unpack_from("<Q12xHH", data, 0x28)
    headers = [struct.unpack_from("<IIQQQQIIQQ", data, offset + 64 * index) for index in range(count)]

    def contents(header: tuple[int, ...]) -> bytes:
        return data[header[4] : header[4] + header[5]]

    def string(table: int, at: int) -> str:
        return data[headers[table][4] + at : data.index(b"\0", headers[table][4] + at)].decode()

    sections = {string(names, header[0]): header for header in headers}
    table = sections[".symtab"]
    symbols = set()
    for name, info, other, section, _, _ in struct.iter_unpack("<IBBHQQ", contents(table)):
        # Kernels and variables.
        if section and info >> 4 and (info & 15 == 1 or other & 0x10):
            symbols.add(re.sub(r"^(__(init|fini)_array_object_.*)_[0-9a-f]+(_\d+)$", r"\1\3", string(table[6], name)))
    return {name: contents(header) for name, header in sections.items() if name.startswith(".text.")}, symbols


def kernels(path):
    code = json.loads(output_of([LINKER, "inspect", "--json", path]))["members"][0]["code"][0]
    return {kernel["symbol"]: kernel for kernel in code["kernels"]}


def link_both(job):
    """Returns our image and the peer's, with None for one that does not link."""
    images = [WORK / f"{job.flavour}.{job.name}.{who}" for who in ("ours", "peer")]
    commands = job.ours(images[0]), job.peer(images[1])
    return [seconds(command, job.directory) and image for command, image in zip(commands, images)]


def spread(changes: Sequence[float], form: str) -> str:
    lower, higher = sum(change < 0 for change in changes), sum(change > 0 for change in changes)
    return f"{lower} lower, {higher} higher" + (f" (at most {form.format(max(changes))})" if higher else "")


def growth(ours: int | None, theirs: int | None) -> float:
    """None is a size that has no known bound."""
    if ours == theirs:
        return 0
    return (float("inf") if ours is None else ours) - (float("inf") if theirs is None else theirs)


def report(title: str, jobs: list[Job]) -> None:
    with ThreadPoolExecutor(CORES) as pool:
        images = list(pool.map(link_both, jobs))
    lacking, pairs, same = [], [], 0
    for job, (ours, peer) in zip(jobs, images):
        if not (ours and peer):
            continue
        (our_code, our_symbols), (peer_code, peer_symbols) = map(sections_and_symbols, (ours, peer))
        lacking += [f"{job.name}: {name}" for name in sorted(peer_symbols - our_symbols)]
        our_kernels = kernels(ours)
        for name, theirs in kernels(peer).items():
            if name in our_kernels:
                pairs.append((our_kernels[name], theirs))
                same += f".text.{name}" in peer_code and our_code[f".text.{name}"] == peer_code[f".text.{name}"]
    linked = [sum(bool(pair[side]) for pair in images) for side in (0, 1)]
    registers = [sum(pair[side]["registers"] for pair in pairs) for side in (0, 1)]
    print_row(
        title,
        f"{linked[0]} / {linked[1]} of {len(jobs)}",
        len(lacking),
        len(pairs),
        same,
        spread([mine["registers"] / theirs["registers"] - 1 for mine, theirs in pairs], "{:+.0%}"),
        f"{registers[0]} / {registers[1]} ({registers[0] / registers[1] - 1:+.1%})" if pairs else "-",
        *(
            spread([growth(mine[size], theirs[size]) for mine, theirs in pairs], "{:+.0f} bytes")
            for size in ("stack_bytes", "shared_bytes")
        ),
    )
    for line in lacking[:10]:
        print("  lacks", line)


def reordered(job: Job, order: str) -> Job:
    """The order of the files decides which copy of an inline function or a constant prevails."""
    files = [word for word in job.arguments if word.endswith(".o")]
    options = [word for word in job.arguments if word not in files]
    if order == "reversed":
        files.reverse()
    else:
        random.Random(1).shuffle(files)
    return replace(job, name=f"{job.name}-{order}", arguments=(*files, *options))


def jobs_of(row: str, every: int) -> list[Job]:
    if row.startswith(("nvptx-", "amdgcn-")):
        return libc(row)[::every]
    name, _, order = row.partition("-")
    if name == "miniqmc":
        return [reordered(real(name), order) if order in ("reversed", "shuffled") else real(row)]
    if row == "hip-library":
        return [large("library1", "amdgcn-bc")]
    return [large(row, "amdgcn-bc" if row == "kernels" else "nvptx-lto")]


ROWS = [
    *("nvptx-cubin", "nvptx-bc", "nvptx-lto", "amdgcn-bc"),
    *("cub", "cub-connected", "thrust", "calls", "kernels", "library1", "hip-library"),
    *("miniqmc", "miniqmc-reversed", "miniqmc-shuffled"),
]


def run(options: Namespace) -> None:
    print_head(
        "Work",
        "Linked, ours / peer",
        "Symbols lacking",
        "Kernels",
        "Same code",
        "Registers",
        "All registers, ours / peer",
        "Stack",
        "Shared memory",
    )
    extra = {job.name: job for job in read_manifests(options.manifest) if job.flavour != DLTO}
    amdgpu = {}
    for row in options.rows or [*ROWS, *extra]:
        jobs = [extra[row]] if row in extra else jobs_of(row, options.every)
        if jobs[0].flavour == "amdgcn-bc":
            amdgpu[row] = jobs
        else:
            report(row, jobs)
    print_head("Work, AMDGPU", *(name.capitalize() for name in code_objects.COUNTS))
    for row, jobs in amdgpu.items():
        tally = sum((code_objects.compare(*link_both(job)) for job in jobs), Counter[str]())
        print_row(row, *(tally[name] for name in code_objects.COUNTS))
