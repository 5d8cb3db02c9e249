"""Compiles the tests of LLVM's offload suite that apply to NVPTX, each into a directory.

    openmp-suite.py --runtime CORPUS/libc/nvptx-bc CORPUS/libc/build/src/offload/test OUT

link_openmp.py and run_openmp.py, in tests/programs, then hold our link of each test against
clang-nvlink-wrapper's. Of a test's RUN lines, only the first build and its environment count.
Needs clang on PATH, and CUDA_PATH.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

GROUPS = ["offloading", "mapping", "api", "libc"]
# What lit would know of this configuration.
FEATURES = {"gpu", "nvidiagpu", "libc", "nvptx64-nvidia-cuda", "nvptx64-nvidia-cuda-LTO"}
BUILD = re.compile(r"%libomptarget-compile(\S*?)-(?:generic|nvptx64-nvidia-cuda)([^&|]*)")
TARGET_REGION = re.compile(r"omp\s+target\b(?!\s+(?:data|enter|exit|update))")


@dataclass
class Recipe:
    compiler: str
    flags: list[str]
    environment: list[str]
    needs_libc: bool


def directives(text: str, name: str) -> list[str]:
    lines = "\n".join(re.findall(rf"^\s*// *{name}:(.*)", text, flags=re.MULTILINE))
    return lines.replace("\\\n", " ").splitlines()


def features(text: str, name: str) -> set[str]:
    return {word.strip() for line in directives(text, name) for word in line.split(",")}


def recipe(text: str) -> Recipe | None:
    """None if the test does not apply, has no kernel, or needs more than one plain build."""
    required = features(text, "REQUIRES")
    excluded = features(text, "UNSUPPORTED") | features(text, "XFAIL")
    if not required <= FEATURES or excluded & (FEATURES | {"*"}) or not TARGET_REGION.search(text):
        return None
    runs = directives(text, "RUN")
    build = next(filter(None, map(BUILD.search, runs)), None)
    if build is None or "%" in build[2] or any("run-fail" in run or "%not" in run for run in runs):
        return None
    flags = [flag for flag in shlex.split(build[2]) if flag.startswith("-")]
    if "opt" in build[1]:
        flags.insert(0, "-O3")
    settings = re.search(r"\benv((?:\s+\w+=\S*)+)", "\n".join(runs))
    # The runtime's trace holds sizes and times, which differ between links.
    environment = [s for s in (settings[1].split() if settings else []) if "_INFO=" not in s]
    return Recipe(
        "clang++" if "xx" in build[1] else "clang", flags, environment, "libc" in required
    )


def compile_test(source: Path, how: Recipe, options: argparse.Namespace) -> None:
    name = f"{source.parent.name}.{source.name}-O{options.level}"
    directory = options.directory / name
    directory.mkdir(parents=True, exist_ok=True)
    flags = ["-w", "-fopenmp", f"--offload-arch={options.arch}", "-foffload-lto"]
    flags += [f"--libomptarget-nvptx-bc-path={options.runtime}", f"-O{options.level}", *how.flags]
    command = [how.compiler, *flags, f"--cuda-path={os.environ['CUDA_PATH']}", f"-I{options.suite}"]
    command += ["-c", str(source), "-o", str(directory / "test.o")]
    if subprocess.run(command, capture_output=True, check=False).returncode != 0:
        print(f"{name} does not compile", flush=True)
        shutil.rmtree(directory)
        return
    flags += ["test.o", "-Xoffload-linker", f"-L{options.runtime}"]
    if how.needs_libc:
        flags += ["-Xoffload-linker", "-lc", "-Xoffload-linker", "-lm"]
    (directory / "link.rsp").write_text(shlex.join(flags) + "\n")
    (directory / "environment").write_text("".join(f"{line}\n" for line in how.environment))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--runtime", type=lambda path: Path(path).resolve(), required=True)
    parser.add_argument("--level", default="2", help="for the tests that choose none")
    parser.add_argument("--regions", type=int, default=1, help="skip tests with fewer")
    parser.add_argument("--arch", default="sm_90")
    options = parser.parse_args()
    for group in GROUPS:
        for source in sorted((options.suite / group).glob("*.c*")):
            text = source.read_text()
            how = recipe(text)
            if how is not None and len(TARGET_REGION.findall(text)) >= options.regions:
                compile_test(source, how, options)


if __name__ == "__main__":
    main()
