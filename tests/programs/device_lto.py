"""Builds generated CUDA programs with -dlto, links each whole and in slices, and runs both on a GPU.

SETUP is a directory from `offload-link setup`. Whole, nvlink does all the work. Both programs have
to print what the host's build does. The seed also chooses how a program is compiled and linked.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from generate_cuda import generate

PARTITIONS = {"whole": [1], "divided": [3, 100, 100]}
# The only reason for which a generated program may stay whole.
EXCUSE = "uses function pointers, and some code is not LTO-IR"


class Failure(Exception):
    pass


def run(directory, *command):
    result = subprocess.run(command, cwd=directory, errors="replace", capture_output=True, timeout=300, check=False)
    if result.returncode:
        output = (result.stdout[-500:] + result.stderr[-2000:]).strip()
        raise Failure(f"{Path(command[0]).name} gave {result.returncode}: {output}")
    return result


class Build:
    def __init__(self, seed, options):
        self.program, self.random = generate(seed), random.Random(seed)
        self.directory = options.directory.absolute() / f"{seed:04}"
        self.is_ptx = options.ptx
        self.setup, self.arch = options.setup.absolute(), options.arch
        self.nvcc = self.setup / "cuda/bin/nvcc"

    def sometimes(self, share, *words):
        return list(words) if self.random.random() < share else []

    def write_sources(self):
        shutil.rmtree(self.directory, ignore_errors=True)
        self.directory.mkdir(parents=True)
        (self.directory / "program.h").write_text(self.program.header)
        for file in self.program.files:
            (self.directory / f"{file.name}.cu").write_text(file.text())

    def expected(self):
        sources = [f"{file.name}.cu" for file in self.program.files]
        run(self.directory, "g++", "-std=c++17", "-w", "-DON_HOST", "-xc++", *sources, "-o", "host")
        return run(self.directory, "./host").stdout

    def compile(self):
        """Returns the inputs of the link."""
        number = self.arch.removeprefix("sm_")
        lto_only = [f"-gencode=arch=compute_{number},code=lto_{number}"]
        common = ["-std=c++17", "-w", "-dc", *self.sometimes(0.2, "-maxrregcount=64")]
        for file in self.program.files:
            code = [f"-arch={self.arch}"]
            if self.is_ptx:
                code = [f"-arch=compute_{number}"]
            elif file.is_lto:
                code = self.sometimes(0.3, *lto_only) or [*code, "-dlto"]
            flags = [*common, *code, *self.sometimes(0.25, "-lineinfo")]
            run(self.directory, self.nvcc, *flags, f"{file.name}.cu")
        first, *others = [f"{file.name}.o" for file in self.program.files]
        if self.sometimes(0.3, "archive"):
            run(self.directory, "ar", "rc", "libparts.a", *others)
            others = ["libparts.a"]
        return [first, *others]

    def link(self, inputs):
        """Returns what the divided link said."""
        is_host_link = self.sometimes(0.25, "host")
        extra = self.sometimes(0.15, "-Xnvlink=--ignore-host-info")
        lto = [] if self.is_ptx else ["-dlto"]
        for output, counts in PARTITIONS.items():
            ours = f"--lto-partitions={self.random.choice(counts)},--validate=static,--time"
            if is_host_link:
                command = ["g++", f"-B{self.setup}/host", ",".join(["-Wl", *lto, *(f"-Xnvlink={it}" for it in ours.split(","))]), *inputs]
                command += [f"-L{self.setup}/cuda/lib64", "-lcudart_static", "-ldl", "-lpthread", "-lrt"]
            else:
                command = [self.nvcc, f"-arch={self.arch}", *lto, f"-Xnvlink={ours}", *extra, *inputs]
            said = run(self.directory, *command, "-o", output).stderr
        return said


def check(seed, options):
    """Returns the verdict, and how many slices there were."""
    build = Build(seed, options)
    try:
        build.write_sources()
        expected = build.expected()
        lines = build.link(build.compile()).splitlines()
        slices = sum(line.startswith("slice ") for line in lines)
        reasons = [line for line in lines if "is not divided" in line]
        if options.ptx:
            slices = sum(int(line.split()[1]) for line in lines if line.startswith("ptxas  "))
        if (reasons or not slices) and not any(EXCUSE in reason for reason in reasons):
            raise Failure("\n".join(line for line in lines if not line.startswith("slice ")))
        if options.runs:
            wrong = [name for name in PARTITIONS if run(build.directory, f"./{name}").stdout != expected]
            if wrong:
                raise Failure(f"wrong results: {', '.join(wrong)}")
    except Failure as failure:
        print(f"{build.directory} ({', '.join(build.program.features)}): {failure}", flush=True)
        return "failed", 0
    shutil.rmtree(build.directory)
    return ("divided" if slices else "left whole"), slices


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("setup", type=Path)
    parser.add_argument("directory", type=Path, help="those that fail are left here")
    parser.add_argument("seeds", type=int, nargs="+")
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--ptx", action="store_true", help="build PTX instead, and divide that")
    parser.add_argument("--link-only", dest="runs", action="store_false")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda seed: check(seed, options), options.seeds))
    verdicts = Counter(verdict for verdict, _ in results)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
    print(f"{counts}; {sum(slices for _, slices in results)} slices")
    sys.exit(verdicts["failed"] > 0)


if __name__ == "__main__":
    main()
