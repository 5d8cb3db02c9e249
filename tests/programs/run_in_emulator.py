"""Links the AMDGPU programs that build.py wrote with $LINKER, as finely divided as it allows, and
checks their results in the emulator.

A program that ld.lld's own image of does not run there either is left out, and counted.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path

import emulate_amdgpu
from emulate_amdgpu import Failure


class Worker:
    """The emulator keeps what it has compiled. A wild store kills it, and it is then replaced."""

    def __init__(self):
        self.pool = ProcessPoolExecutor(1)

    def fault_of(self, program, image):
        """None if the image gives the host's results."""
        expected = (program / "expected").read_text().splitlines()
        processor = (program / "link.rsp").read_text().split()[1]
        kernels = [line.split()[0] for line in expected]
        try:
            results = self.pool.submit(emulate_amdgpu.results, image, processor, kernels).result()
        except BrokenExecutor:
            self.pool = ProcessPoolExecutor(1)
            return "it crashed"
        except Failure as failure:
            return str(failure)
        wrong = (pair for pair in zip(results, expected) if pair[0] != pair[1])
        return next((f"it gave {got}, and on the host {wanted}" for got, wanted in wrong), None)


def link(program, partitions, scratch):
    """Gives the image, and the lines that say how it was divided."""
    image = scratch / "image"
    command = [os.environ["LINKER"], "@link.rsp", f"--lto-partitions={partitions}", "--time"]
    environment = os.environ | {"OFFLOAD_LINK_CACHE_DIR": str(scratch / "cache")}
    done = subprocess.run(
        [*command, "-o", image], cwd=program, env=environment, capture_output=True, text=True
    )
    if done.returncode != 0:
        sys.exit(f"{program.name}: the link failed\n{done.stderr}")
    return image.read_bytes(), done.stderr.splitlines()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, nargs="+")
    worker, right, left_out, leaves = Worker(), 0, 0, 0
    programs = parser.parse_args().programs
    with tempfile.TemporaryDirectory() as scratch:
        for program in programs:
            image, report = link(program, 1000, Path(scratch))
            for line in report:
                if "not divided" in line:
                    print(f"{program.name}: {line}")
            fault = worker.fault_of(program, image)
            if fault is None:
                right += 1
                leaves += sum("  leaf " in line for line in report)
            elif lld_fault := worker.fault_of(program, link(program, 1, Path(scratch))[0]):
                left_out += 1
                print(f"{program.name} is left out: {lld_fault}", flush=True)
            else:
                print(f"{program.name} is wrong: {fault}", flush=True)
    worker.pool.shutdown()
    tried = len(programs) - left_out
    print(f"{right} of {tried} images gave the host's results, with {leaves} leaves in all")
    return 0 if right == tried else 1


if __name__ == "__main__":
    sys.exit(main())
