"""Runs the programs that link_openmp.py linked on a GPU, and names each fault of ours.

A program with an `expected` file must print that, in any order. Another must print what the
wrapper's link of it does, apart from addresses. What the wrapper's link gets wrong too is put down
to LLVM, and listed apart.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from link_openmp import DIVISIONS, PEER, kernel_slices

SECONDS_FOR_A_RUN = 20
PASSES = "pass"
FAULT = "FAIL only with ours"
SHARED_FAULT = "fail with the wrapper too"
UNSTABLE = "exit 0, but print something else on each run"
NOT_RUN = "not run in time"


@dataclass
class Result:
    status: int | str
    lines: Counter
    complaint: str = ""

    def is_right(self, wanted):
        return self.status == 0 and self.lines == wanted

    def describe(self, wanted):
        parts = [f"exit {self.status}"]
        for label, lines in [("lacks", wanted - self.lines), ("has", self.lines - wanted)]:
            if lines:
                parts.append(f"{label} {list(lines)[:2]}")
        return "; ".join(filter(None, [*parts, self.complaint]))[:300]


def lines_of(text):
    return Counter(re.sub(r"0x[0-9a-f]{6,}", "ADDRESS", text).splitlines())


def execute(program, way):
    if not (program / way).exists():
        return Result("none, as the link failed", Counter())
    settings = dict(line.split("=", 1) for line in (program / "environment").read_text().split())
    done = subprocess.run(
        ["timeout", "--kill-after=1", str(SECONDS_FOR_A_RUN), f"./{way}"],
        cwd=program,
        env=os.environ | {"OMP_TARGET_OFFLOAD": "mandatory"} | settings,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    return Result(done.returncode, lines_of(done.stdout), done.stderr.strip().partition("\n")[0])


def judge_by_expected(program, ours):
    wanted = lines_of((program / "expected").read_text())
    if ours.is_right(wanted):
        return PASSES, ""
    peer = execute(program, PEER)
    own_errors = (wanted & peer.lines) - ours.lines
    if ours.status in (0, peer.status) and not own_errors:
        return SHARED_FAULT, ours.describe(wanted)
    control = "passes" if peer.is_right(wanted) else peer.describe(wanted)
    return FAULT, f"{ours.describe(wanted)}\n      the wrapper's: {control}"


def judge_by_peer(program, ours):
    peer = execute(program, PEER)
    if peer.status != 0:
        return SHARED_FAULT, f"{peer.describe(peer.lines)}; ours: exit {ours.status}"
    if ours.is_right(peer.lines):
        return PASSES, ""
    if ours.status == 0 and execute(program, PEER).lines != peer.lines:
        return UNSTABLE, ours.describe(peer.lines)
    return FAULT, ours.describe(peer.lines)


def judge(program, way, deadline):
    if time.monotonic() > deadline:
        return NOT_RUN, ""
    ours = execute(program, way)
    if (program / "expected").exists():
        return judge_by_expected(program, ours)
    return judge_by_peer(program, ours)


def report(trials, verdicts):
    groups = defaultdict(list)
    for (program, way), verdict in zip(trials, verdicts):
        groups[program.parent.name, way].append((program, *verdict))
    for (group, way), rows in groups.items():
        counts = Counter(verdict for _, verdict, _ in rows)
        divided = Counter(
            verdict for program, verdict, _ in rows if kernel_slices(program, way) > 1
        )
        print(f"{group}, {way}: {len(rows)} programs")
        for verdict, count in sorted(counts.items()):
            print(f"  {count} {verdict} ({divided[verdict]} with kernels in several slices)")
            for program, _, detail in (row for row in rows if row[1] == verdict):
                if detail:
                    print(f"    {program.name}: {detail}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, nargs="+")
    parser.add_argument("--jobs", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="then start no more")
    options = parser.parse_args()
    deadline = time.monotonic() + options.seconds
    trials = [(program.absolute(), way) for program in options.programs for way in DIVISIONS]
    trials = [(program, way) for program, way in trials if (program / f"{way}.log").exists()]
    # If time runs out, the least divided programs are the ones to miss.
    trials.sort(key=lambda trial: -kernel_slices(*trial))
    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts = list(pool.map(lambda trial: judge(*trial, deadline), trials))
    report(trials, verdicts)
    outcomes = {verdict for verdict, _ in verdicts}
    return 0 if PASSES in outcomes and FAULT not in outcomes else 1


if __name__ == "__main__":
    sys.exit(main())
