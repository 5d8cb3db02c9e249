"""Builds generated programs, each into a directory that needs no compiler to link and check.

The directory holds the objects, `link.rsp` with the linker's arguments, and `expected`, which is
what the host's build printed. Needs clang, llvm-ar, ld.lld and ptxas on PATH, and CUDA_PATH.
"""

import argparse
import os
import random
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import generate_amdgpu
from generate import generate

# The seed chooses from both lists, so any 20 seeds in a row have every pair.
FORMATS = ["lto", "mixed", "ptx", "lto", "cubin"]
FLAVOURS = ["O2", "O0", "O2-g", "O0-g"]
OUTPUT_FLAGS = {"bc": ["-flto", "-c"], "ptx": ["-S"], "cubin": ["-c"]}
LANGUAGE = ["-std=c++17", "-w", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics"]


def run(directory, *command):
    return subprocess.run(command, cwd=directory, check=True, stdout=subprocess.PIPE).stdout


def write_sources(program, directory):
    (directory / "program.h").write_text(program.header)
    (directory / "main.cpp").write_text(program.host_main())
    for name, text in (program.objects | program.members).items():
        (directory / f"{name}.cpp").write_text(text)


def results_on_host(program, directory):
    sources = [f"{name}.cpp" for name in ["main", *program.objects, *program.members]]
    run(directory, "clang++", *LANGUAGE, "-c", *sources)
    objects = [f"{name}.o" for name in ["main", *program.objects]]
    members = [f"{name}.o" for name in program.members]
    archive = ["-Wl,--start-lib", *members, "-Wl,--end-lib"]
    run(directory, "clang", "-fuse-ld=lld", *objects, *archive, "-o", "host")
    return run(directory, directory / "host")


def add_launch_bounds(module, launch_bounds):
    """clang ignores the attribute outside CUDA, so it goes into the IR."""
    for kernel, (threads, blocks) in launch_bounds.items():
        attributes = f'"nvvm.maxntid"="{threads}" "nvvm.minctasm"="{blocks}"'
        definition = rf"^(define .*@{kernel}\(.* #\d+)"
        module, count = re.subn(definition, rf"\1 {attributes}", module, flags=re.MULTILINE)
        assert count == 1, kernel
    return module


def compile_for_device(program, directory, name, suffix, flags):
    source = f"{name}.cpp"
    text = (directory / source).read_text()
    bounds = {k: bound for k, bound in program.launch_bounds.items() if f" {k}(" in text}
    if bounds:
        front_end = ["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes"]
        module = run(directory, "clang++", *flags, *front_end, source, "-o", "-").decode()
        source = f"{name}.ll"
        (directory / source).write_text(add_launch_bounds(module, bounds))
    output = f"{name}.{suffix}"
    run(directory, "clang++", *flags, *OUTPUT_FLAGS[suffix], source, "-o", output)
    return output


def is_amdgpu(architecture):
    return architecture.startswith("gfx")


def device_flags(program, form, flavour, architecture):
    flags = [*LANGUAGE, "-fdebug-compilation-dir=."]
    if is_amdgpu(architecture):
        flags += ["--target=amdgcn-amd-amdhsa", f"-mcpu={architecture}", "-nogpulib"]
    else:
        flags += ["--target=nvptx64-nvidia-cuda", f"-march={architecture}"]
        flags.append(f"--cuda-path={os.environ['CUDA_PATH']}")
    flags += [f"-{flag}" for flag in flavour.split("-")]
    if "hidden" in program.features:
        flags.append("-fvisibility=hidden")
    if form == "lto":
        flags.append("-flto")
        if "whole-program vtables" in program.features:
            flags.append("-fwhole-program-vtables")
    return flags


def build(seed, options):
    form = options.format or FORMATS[seed % len(FORMATS)]
    flavour = options.flavour or FLAVOURS[seed % len(FLAVOURS)]
    if is_amdgpu(options.arch):
        form, program = "lto", generate_amdgpu.generate(seed)
    else:
        program = generate(seed)
    directory = options.directory.absolute() / f"{seed:04}-{form}-{flavour}"
    shutil.rmtree(directory, ignore_errors=True)
    sources = directory / "sources"
    sources.mkdir(parents=True)
    write_sources(program, sources)
    (directory / "expected").write_bytes(results_on_host(program, sources))
    (directory / "features").write_text("".join(f"{name}\n" for name in program.features))

    flags = device_flags(program, form, flavour, options.arch)
    suffixes = {"lto": ["bc"], "mixed": ["bc", "bc", "ptx", "cubin"]}.get(form, [form])
    chooser = random.Random(seed)

    def compile_all(names):
        return [
            compile_for_device(program, sources, name, chooser.choice(suffixes), flags)
            for name in names
        ]

    inputs = compile_all(program.objects)
    if program.members:
        run(sources, "llvm-ar", "qcs", "libmembers.a", *compile_all(program.members))
        inputs.append("libmembers.a")
    for name in inputs:
        shutil.move(sources / name, directory)
    debug = ["-g"] if "-g" in flags else []
    (directory / "link.rsp").write_text(" ".join(["-arch", options.arch, *debug, *inputs]) + "\n")
    if not options.keep_sources:
        shutil.rmtree(sources)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("seeds", type=int, nargs="+")
    parser.add_argument("--format", choices=sorted(set(FORMATS)), help="default: by the seed")
    parser.add_argument("--flavour", choices=FLAVOURS, help="default: by the seed")
    parser.add_argument("--arch", default="sm_90", help="for AMDGPU, the format is lto")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--keep-sources", action="store_true")
    options = parser.parse_args()
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(lambda seed: build(seed, options), options.seeds))


if __name__ == "__main__":
    main()
