"""Measures offload-link against its peers. Run it through bench/run."""

import argparse
import importlib
import os
from pathlib import Path

parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
parser.add_argument(
    "what",
    nargs="?",
    default="timing",
    choices=["timing", "compare", "nvlink", "dlto", "drivers", "gpu"],
    help="link times; image contents; times in nvlink's place; nvcc's device LTO; times through nvcc, clang and CMake; or runs on a GPU",
)
parser.add_argument("rows", nargs="*", help="only these rows; each module in bench/ lists its own")
parser.add_argument("--repeat", type=int, default=3, help="runs of each job, of which the median counts")
parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth job of a set")
parser.add_argument("--each", action="store_true", help="also print each job")
parser.add_argument("--no-memory", dest="memory", action="store_false", help="skip the runs that measure total memory")
parser.add_argument("--no-peer", dest="peer", action="store_false", help="timing: do not run the peer")
parser.add_argument("--baseline", type=os.path.abspath, metavar="BINARY", help="timing: also run this build of offload-link")
parser.add_argument(
    "--manifest",
    type=lambda path: Path(path).resolve(),
    action="append",
    default=[],
    metavar="FILE",
    help="timing, compare and dlto: more jobs, in the format of the corpus's manifest.tsv; each is a row under its name",
)
options = parser.parse_intermixed_args()
importlib.import_module(options.what).run(options)
