"""Times offload-link in nvlink's place, on the lines that nvcc writes, and compares what the two make."""

import os
import re
import statistics
from pathlib import Path

from jobs import CORES, CORPUS, CUDA_BIN, TOOLKIT, WORK, Job, empty_cache, load, output_of, print_head, print_row, seconds, set_up_toolkit
from timing import duration


def jobs():
    yield from load("nvcc")
    if Path(cufft := os.environ.get("CUFFT_STATIC", "/nonexistent")).exists():
        yield Job("Four objects and libcufft_static.a", "nvcc", ("app.o", "libparts.a", cufft), CORPUS / "nvcc")


def link(job, nvlink, output):
    """The time that it takes. As under nvcc, the outputs are new files."""
    for stale in output, Path(f"{output}.c"):
        stale.unlink(missing_ok=True)
    files = [f"--register-link-binaries={output}.c", "-o", str(output)]
    line = [str(nvlink), "-m64", "--arch=sm_90", f"-L{TOOLKIT}/lib64", "-cpu-arch=X86_64", *job.arguments, "-lcudadevrt", *files]
    return seconds(line, job.directory)


def contents(output):
    """The registered objects, and each function with its resources."""
    usage = output_of([CUDA_BIN / "cuobjdump", "-res-usage", output])
    return sorted(Path(f"{output}.c").read_text().splitlines()), sorted(re.findall(r"Function (.*):\n(.*)", usage))


def run(options):
    os.environ["OFFLOAD_LINK_FLAGS"] = "--validate=static"
    set_up_toolkit()
    print_head(f"Work, {CORES} cores", "nvlink", "Empty cache", "Warm", "Same kernels")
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
