"""Compiles generated OpenMP programs, each into a directory for link_openmp.py.

The directory holds the objects, `link.rsp` with clang's arguments, and `expected`, which is what
the program printed when built without offloading. Needs clang and llvm-ar on PATH, and CUDA_PATH.
"""

import argparse
import os
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from build import run
from generate_openmp import generate

FLAVOURS = ["O2", "O0", "O2-g", "O3", "O2", "O0-g", "O1"]
LANGUAGE = ["-std=c++17", "-w", "-fno-exceptions", "-fno-rtti", "-fopenmp"]
# The linker cannot bound the stack of indirect calls.
ENVIRONMENT = "LIBOMPTARGET_STACK_SIZE=8192\n"


def build(seed, options):
    flavour = options.flavour or FLAVOURS[seed % len(FLAVOURS)]
    program = generate(seed)
    directory = options.directory.absolute() / f"{seed:04}-{flavour}"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    files = {"main": program.main} | program.objects | program.members
    (directory / "program.h").write_text(program.header)
    for name, text in files.items():
        (directory / f"{name}.cpp").write_text(text)
    (directory / "features").write_text("".join(f"{name}\n" for name in program.features))
    (directory / "environment").write_text(ENVIRONMENT)

    sources = [f"{name}.cpp" for name in files]
    libraries = Path(shutil.which("clang++")).resolve().parent.parent / "lib"
    run(directory, "clang++", *LANGUAGE, *sources, f"-Wl,-rpath,{libraries}", "-o", "host")
    # libomp warns when it has fewer cores than a region asks for teams.
    expected = run(directory, "env", "KMP_WARNINGS=0", "KMP_BLOCKTIME=0", "./host")
    (directory / "expected").write_bytes(expected)
    (directory / "host").unlink()

    flags = [*LANGUAGE, *(f"-{flag}" for flag in flavour.split("-")), "-foffload-lto"]
    flags += [f"--offload-arch={options.arch}", f"--libomptarget-nvptx-bc-path={options.runtime}"]
    run(directory, "clang++", *flags, f"--cuda-path={os.environ['CUDA_PATH']}", "-c", *sources)
    run(directory, "llvm-ar", "qcs", "libmembers.a", *(f"{name}.o" for name in program.members))
    inputs = [*(f"{name}.o" for name in ["main", *program.objects]), "libmembers.a"]
    arguments = [*flags, *inputs, "-Xoffload-linker", f"-L{options.runtime}"]
    (directory / "link.rsp").write_text(shlex.join(arguments) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("seeds", type=int, nargs="+")
    parser.add_argument(
        "--runtime",
        type=lambda path: Path(path).resolve(),
        required=True,
        help="the directory of libompdevice.a, which bench/corpus/build-libc.sh builds",
    )
    parser.add_argument("--flavour", choices=sorted(set(FLAVOURS)), help="default: by the seed")
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(lambda seed: build(seed, options), options.seeds))


if __name__ == "__main__":
    main()
