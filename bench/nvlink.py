"""Times offload-link in nvlink's place, on the lines that nvcc writes, and compares what the two make."""

import os
import re
import statistics
from pathlib import Path

from jobs import CORES, CORPUS, CUDA_BIN, LINKER, WORK, Job, empty_cache, load, output_of, print_head, print_row, seconds
from timing import duration

TOOLKIT = WORK / "setup/cuda"


def jobs():
    yield from load("nvcc")
    if Path(cufft := os.environ.get("CUFFT_STATIC", "/nonexistent")).exists():
        yield Job("Four objects and libcufft_static.a", "nvcc", ("app.o", "libparts.a", cufft), CORPUS / "nvcc")


def link(job, nvlink, output):
    """The time that it takes. As under nvcc, the outputs are new files."""
    for stale in output, Path(f"{output}.c"):
        stale.unlink(missing_ok=True)
    lto = [f"-nvvmpath={WORK}/nvvm"] * ("-dlto" in job.arguments)
    files = [f"--register-link-binaries={output}.c", "-o", str(output)]
    line = [str(nvlink), "-m64", "--arch=sm_90", f"-L{TOOLKIT}/lib64", "-cpu-arch=X86_64", *lto, *job.arguments, "-lcudadevrt", *files]
    return seconds(line, job.directory)


def contents(output):
    """The registered objects, and each function with its resources."""
    usage = output_of([CUDA_BIN / "cuobjdump", "-res-usage", output])
    return sorted(Path(f"{output}.c").read_text().splitlines()), sorted(re.findall(r"Function (.*):\n(.*)", usage))


def run(options):
    os.environ["OFFLOAD_LINK_FLAGS"] = "--validate=static"
    output_of([LINKER, "setup", TOOLKIT.parent])
    print_head(f"Work, {CORES} cores", "nvlink", "Empty cache", "Warm", "Same kernels")
    # The nvlink of the wheels finds libnvvm only where an installer puts it.
    (WORK / "nvvm/lib64").mkdir(parents=True)
    (WORK / "nvvm/lib64/libnvvm.so").symlink_to(max(CUDA_BIN.parent.rglob("libnvvm.so*")))
    (WORK / "nvvm/libdevice").symlink_to(TOOLKIT / "nvvm/libdevice")
    for job in jobs():
        if options.rows and not any(row in job.name for row in options.rows):
            continue
        ours = TOOLKIT / "bin/nvlink", WORK / "ours"
        runs = []
        # Short links are repeated for two seconds.
        while len(runs) < options.repeat or sum(map(sum, runs)) < 2:
            empty_cache()
            runs.append([link(job, *side) for side in [(CUDA_BIN / "nvlink", WORK / "peer"), ours, ours]])
        alone, cold, warm = map(statistics.median, zip(*runs))
        same = "yes" if contents(WORK / "peer") == contents(WORK / "ours") else "NO"
        print_row(job.name, duration(alone), *(f"{duration(time)} ({alone / time:.3g}x)" for time in (cold, warm)), same)
