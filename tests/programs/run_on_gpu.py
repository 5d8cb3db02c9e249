"""Links the programs that build.py wrote with $LINKER, and checks their results on a GPU.

Each is linked as by default, and divided as finely as the linker allows. All links share one new
cache, so a program may get what was compiled for another.
"""

import argparse
import ctypes
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from elf import defined_symbols

DIVISIONS = {"default": [], "fine": ["--lto-partitions=1000"]}
CU_LIMIT_STACK_SIZE = 0
# The linker cannot bound the stack of recursion and indirect calls.
STACK_BYTES = 16384
DYNAMIC_SHARED_BYTES = 64
SECONDS_FOR_AN_IMAGE = 60


class Failure(Exception):
    pass


class Gpu:
    def __init__(self):
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self.call("cuCtxSetCurrent", self.get("cuDevicePrimaryCtxRetain", 0))
        self.call("cuCtxSetLimit", CU_LIMIT_STACK_SIZE, ctypes.c_size_t(STACK_BYTES))
        self.memory = self.get("cuMemAlloc_v2", ctypes.c_size_t(65536))

    def call(self, name, *arguments):
        status = getattr(self.driver, name)(*arguments)
        if status != 0:
            raise Failure(f"{name} gave error {status}")

    def get(self, name, *arguments):
        """Calls a routine whose first parameter receives a handle or an address."""
        result = ctypes.c_void_p()
        self.call(name, ctypes.byref(result), *arguments)
        return result

    def read(self, address, size):
        data = ctypes.create_string_buffer(size)
        self.call("cuMemcpyDtoH_v2", data, address, ctypes.c_size_t(size))
        return data.raw

    def write(self, address, data):
        self.call("cuMemcpyHtoD_v2", address, data, ctypes.c_size_t(len(data)))

    def variable(self, module, name):
        return self.get("cuModuleGetGlobal_v2", None, module, name.encode())

    def launch(self, module, name, *pointers):
        kernel = self.get("cuModuleGetFunction", module, name.encode())
        parameters = (ctypes.c_void_p * len(pointers))(*map(ctypes.addressof, pointers))
        one_thread = [1] * 6
        try:
            self.call(
                "cuLaunchKernel", kernel, *one_thread, DYNAMIC_SHARED_BYTES, None, parameters, None
            )
            self.call("cuCtxSynchronize")
        except Failure as failure:
            raise Failure(f"in {name}, {failure}") from None

    def construct(self, module, image):
        """nvlink builds no .init_array. Each entry is a variable named for its priority."""
        names = [symbol.name for symbol in defined_symbols(image)]
        entries = [name for name in names if name.startswith("__init_array_object_")]
        if not entries:
            return
        entries.sort(key=lambda name: int(name.rpartition("_")[2]))
        array = b"".join(self.read(self.variable(module, name), 8) for name in entries)
        self.write(self.memory, array)
        start = self.memory.value
        for name, address in [("start", start), ("end", start + len(array))]:
            self.write(self.variable(module, f"__init_array_{name}"), address.to_bytes(8, "little"))
        self.launch(module, "nvptx$device$init")

    def results(self, image, kernels):
        module = self.get("cuModuleLoadData", image)
        self.construct(module, image)
        lines = []
        for number, kernel in enumerate(kernels):
            self.write(self.memory, number.to_bytes(4, "little"))
            self.launch(module, kernel, self.memory)
            word = int.from_bytes(self.read(self.memory, 4), "little")
            lines.append(f"{kernel} {word:08x}")
        self.call("cuModuleUnload", module)
        return lines


gpu = None


def results_in_worker(image, kernels):
    global gpu
    if gpu is None:
        gpu = Gpu()
    return gpu.results(image.read_bytes(), kernels)


class Worker:
    """The process that holds the context. A kernel's fault spoils that, so it is then replaced."""

    def __init__(self):
        self.pool = None

    def results(self, image, kernels):
        if self.pool is None:
            self.pool = multiprocessing.get_context("spawn").Pool(1)
        pending = self.pool.apply_async(results_in_worker, (image, kernels))
        try:
            return pending.get(SECONDS_FOR_AN_IMAGE)
        except multiprocessing.TimeoutError:
            self.stop()
            raise Failure("it hung or crashed") from None
        except Failure:
            self.stop()
            raise

    def stop(self):
        if self.pool is not None:
            self.pool.terminate()
            self.pool = None


def link(linker, program, division, scratch):
    image = scratch / f"{program.name}.{division}"
    arguments = [*(program / "link.rsp").read_text().split(), *DIVISIONS[division]]
    environment = os.environ | {
        "OFFLOAD_LINK_CACHE_DIR": str(scratch / "cache"),
        "OFFLOAD_LINK_FLAGS": "--validate=static",
    }
    command = [linker, *arguments, "-o", image]
    done = subprocess.run(
        command, cwd=program, env=environment, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        errors = [line for line in done.stderr.splitlines() if "warning" not in line]
        raise Failure("\n    ".join(["the link failed", *errors[:4]]))
    return image


def check(worker, program, image):
    expected = (program / "expected").read_text().splitlines()
    results = worker.results(image, [line.split()[0] for line in expected])
    for number, (result, wanted) in enumerate(zip(results, expected)):
        if result != wanted:
            raise Failure(f"launch {number} gave {result}, and on the host {wanted}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, nargs="+")
    parser.add_argument("--division", choices=DIVISIONS, help="default: both")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--link-only", action="store_true", help="use no GPU")
    options = parser.parse_args()
    linker = shutil.which(os.environ.get("LINKER", ""))
    if linker is None:
        parser.error("LINKER must name the linker")
    linker = os.path.abspath(linker)
    divisions = [options.division] if options.division else DIVISIONS
    trials = [(program, division) for program in options.programs for division in divisions]
    worker = Worker()
    failures = 0
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        links = [pool.submit(link, linker, *trial, Path(scratch)) for trial in trials]
        for (program, division), pending in zip(trials, links):
            try:
                image = pending.result()
                if not options.link_only:
                    check(worker, program, image)
            except Failure as failure:
                failures += 1
                print(f"{program.name}, {division}: {failure}", flush=True)
    worker.stop()
    outcome = "linked" if options.link_only else "gave the host's results"
    print(f"{len(trials) - failures} of {len(trials)} images {outcome}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
