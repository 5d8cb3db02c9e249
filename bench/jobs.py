"""The corpus's link jobs, and how each linker is run on one.

The environment gives LINKER, CORPUS, LLVM_BIN and CUDA_PATH.
"""

import os
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

LINKER = os.path.abspath(os.environ["LINKER"])
CORPUS = Path(os.environ["CORPUS"]).resolve()
LLVM_BIN = Path(os.environ["LLVM_BIN"])
CUDA_BIN = Path(os.environ["CUDA_PATH"]) / "bin"
CORES = len(os.sched_getaffinity(0))

_work = tempfile.TemporaryDirectory(prefix="offload-link-bench-")
WORK = Path(_work.name)
CACHE = WORK / "cache"
os.environ.update(OFFLOAD_LINK_CACHE_DIR=str(CACHE), PATH=f"{CUDA_BIN}:{LLVM_BIN}:{os.environ['PATH']}")


@dataclass(frozen=True)
class Job:
    name: str
    flavour: str
    arguments: tuple
    directory: Path

    def ours(self, output: Path, *extra: str, linker: str = LINKER) -> list[str]:
        return [linker, "--validate=static", *self.arguments, *extra, "-o", str(output)]

    def peer(self, output, *extra):
        """The linker that clang would run. For PTX, which that refuses, it is bare nvlink."""
        tool = {"amdgcn-bc": LLVM_BIN / "ld.lld", "nvptx-ptx": CUDA_BIN / "nvlink"}
        return [str(tool.get(self.flavour, LLVM_BIN / "clang-nvlink-wrapper")), *self.arguments, *extra, "-o", str(output)]


def load(part):
    directory = CORPUS / part
    rows = (line.split("\t") for line in (directory / "manifest.tsv").read_text().splitlines())
    return [Job(name, flavour, tuple(arguments.split()), directory) for name, flavour, arguments in rows]


def large(name, flavour="nvptx-lto"):
    return next(job for job in load("large") if (job.name, job.flavour) == (name, flavour))


def real(name: str) -> Job:
    return next(job for job in load("real") if job.name == name)


def libc(flavour):
    return [job for job in load("libc") if job.flavour == flavour]


def empty_cache():
    shutil.rmtree(CACHE, ignore_errors=True)


def seconds(command, directory):
    """The wall time of a command, or None if it fails."""
    start = time.perf_counter()
    status = subprocess.call(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return None if status else time.perf_counter() - start


def output_of(command, directory=None):
    return subprocess.run(command, cwd=directory, check=True, text=True, capture_output=True).stdout


def print_row(*cells):
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)


def print_head(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
