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
TOOLKIT = WORK / "setup/cuda"
DLTO = "nvcc-dlto"
os.environ.update(OFFLOAD_LINK_CACHE_DIR=str(CACHE), PATH=f"{CUDA_BIN}:{LLVM_BIN}:{os.environ['PATH']}")


@dataclass(frozen=True)
class Job:
    name: str
    flavour: str
    arguments: tuple
    directory: Path

    def ours(self, output: Path, *extra: str, linker: str = LINKER) -> list[str]:
        return [linker, "--validate=static", *self.line(), *extra, "-o", str(output)]

    def peer(self, output, *extra):
        """The linker that clang or nvcc would run. For PTX, which the wrapper refuses, it is bare nvlink."""
        tool = {"amdgcn-bc": LLVM_BIN / "ld.lld", "nvptx-ptx": CUDA_BIN / "nvlink", DLTO: CUDA_BIN / "nvlink"}
        return [str(tool.get(self.flavour, LLVM_BIN / "clang-nvlink-wrapper")), *self.line(), *extra, "-o", str(output)]

    def line(self) -> list[str]:
        """Device LTO needs set_up_toolkit() first."""
        if self.flavour != DLTO:
            return list(self.arguments)
        own = [word for word in self.arguments if not word.startswith(("-nvvmpath", "-lcudadevrt"))]
        return [*own, f"-nvvmpath={WORK}/nvvm", f"-L{TOOLKIT}/lib64", "-lcudadevrt"]


def read_manifests(paths: list[Path]) -> list[Job]:
    """A line has a name, a flavour and the arguments, between tabs. Files lie beside their manifest."""
    rows = ((path, *line.split("\t")) for path in paths for line in path.read_text().splitlines())
    return [Job(name, flavour, tuple(os.path.expandvars(words).split()), path.parent) for path, name, flavour, words in rows]


def load(part: str) -> list[Job]:
    return read_manifests([CORPUS / part / "manifest.tsv"])


def before_edit(job: Job, jobs: list[Job]) -> list[Job]:
    """The job NAME-edited starts with the cache that NAME leaves."""
    return [other for other in jobs if job.name == f"{other.name}-edited"]


def set_up_toolkit() -> None:
    output_of([LINKER, "setup", TOOLKIT.parent])
    # The nvlink of the wheels finds libnvvm only where an installer puts it.
    (WORK / "nvvm/lib64").mkdir(parents=True)
    (WORK / "nvvm/lib64/libnvvm.so").symlink_to(max(CUDA_BIN.parent.rglob("libnvvm.so*")))
    (WORK / "nvvm/libdevice").symlink_to(TOOLKIT / "nvvm/libdevice")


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
