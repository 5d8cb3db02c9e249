"""Runs NVPTX bitcode on an x86-64 host, in the place of a generated program's own code.

Each module is compiled by itself, so whatever ties them together must do so by its symbols, as
it must for nvlink. The program is one that build.py wrote with --keep-sources.
"""

import argparse
import difflib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# Address spaces stay: on x86-64, all below 256 are the one flat space.
REWRITES = [
    (r"^target (datalayout|triple) = .*$", ""),
    (r"\bptx_(kernel|device) ", ""),
    (r'"(target-cpu|target-features|nvvm\.\w+)"="[^"]*"', '"retargeted"'),
    # The generator's only inline assembly, which goes on naming its variable.
    (
        r'"atom\.global\.add\.u32 \$0, \[([^]]+)\], 1;"',
        r'"movl $$1, $0; xaddl $0, \1(%rip)"',
    ),
]


def output_of(*command, text=None):
    return subprocess.run(command, input=text, check=True, stdout=subprocess.PIPE, text=True).stdout


def compile_for_host(bitcode, output):
    module = output_of("opt", "--strip-debug", "-S", bitcode)
    for pattern, replacement in REWRITES:
        module = re.sub(pattern, replacement, module, flags=re.MULTILINE)
    flags = ["-mtriple=x86_64-linux-gnu", "-O0", "-relocation-model=pic", "-filetype=obj"]
    output_of("llc", *flags, "-o", output, text=module)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("modules", type=Path, nargs="+")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        objects = [f"{scratch}/{number}.o" for number in range(len(options.modules))]
        for module, output in zip(options.modules, objects):
            compile_for_host(module, output)
        host_main = options.program / "sources/main.o"
        output_of("clang", "-fuse-ld=lld", host_main, *objects, "-o", f"{scratch}/program")
        results = output_of(f"{scratch}/program").splitlines()
    expected = (options.program / "expected").read_text().splitlines()
    if results == expected:
        return 0
    print("\n".join(difflib.unified_diff(expected, results, "host", "linked", lineterm="")))
    return 1


if __name__ == "__main__":
    sys.exit(main())
