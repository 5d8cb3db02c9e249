"""Links OpenMP programs through clang, with $LINKER and with clang-nvlink-wrapper.

Each directory has objects, and clang's arguments in `link.rsp`. It gains a program for each way of
linking, and beside it a log of the link. All links share one new cache, since an image that is
found whole in a cache lists no slices. Needs clang on PATH, and CUDA_PATH.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PEER = "wrapper"
DIVISIONS = {"fine": "--lto-partitions=1000", "default": "", "whole": "--lto-partitions=1"}


def kernel_slices(program, way):
    log = (program / f"{way}.log").read_text()
    return len(re.findall(r"^slice .* instructions +kernel ", log, flags=re.MULTILINE))


def link(program, way, scratch):
    toolkit = os.environ["CUDA_PATH"]
    command = ["clang++", "@link.rsp", f"--cuda-path={toolkit}", "-s", "-o", way]
    environment = os.environ | {"PATH": f"{toolkit}/bin:{os.environ['PATH']}"}
    if way != PEER:
        command.append(f"--config={scratch}/setup/clang.cfg")
        environment["OFFLOAD_LINK_FLAGS"] = f"--validate=static --time {DIVISIONS[way]}"
        environment["OFFLOAD_LINK_CACHE_DIR"] = str(scratch / "cache")
    (program / way).unlink(missing_ok=True)
    with open(program / f"{way}.log", "wb") as log:
        done = subprocess.run(
            command, cwd=program, env=environment, stdout=log, stderr=log, check=False
        )
    if done.returncode != 0:
        print(f"{program.name}, {way}: the link failed; see {way}.log", flush=True)
    return done.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, nargs="+")
    parser.add_argument("--way", choices=[PEER, *DIVISIONS], action="append", dest="ways")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    linker = shutil.which(os.environ.get("LINKER", ""))
    if linker is None:
        parser.error("LINKER must name the linker")
    ways = options.ways or [PEER, "fine", "default"]
    trials = [(program, way) for program in options.programs for way in ways]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        setup = Path(scratch) / "setup"
        subprocess.run([linker, "setup", setup], check=True, stdout=subprocess.DEVNULL)
        linked = sum(pool.map(lambda trial: link(*trial, Path(scratch)), trials))
    print(f"{linked} of {len(trials)} links succeeded")
    return 0 if linked == len(trials) else 1


if __name__ == "__main__":
    sys.exit(main())
