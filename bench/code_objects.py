"""Compares two AMDGPU code objects: exports, kernels' arguments and resources, and machine code."""

import re
import struct
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from jobs import LLVM_BIN, output_of

# s_getpc_b64 on gfx9, whatever its register. The two additions that follow hold a distance.
GETPC_MASK, GETPC = 0xFF80FF00, 0xBE801C00
ADDITIONS, TAKES_LITERAL = (0x80, 0x82), 0xFF
# gfx90a
VGPRS, VGPRS_IN_A_BLOCK, MOST_WAVES = 512, 8, 8

COUNTS = [
    *("kernels", "exports differ", "arguments differ", "more stack", "more LDS"),
    *("fewer waves", "more waves", "our registers", "their registers", "functions", "same code"),
]


@dataclass
class Kernel:
    arguments: str
    fields: dict[str, str]

    def count(self, name: str) -> int:
        return int(self.fields[name])

    def waves(self) -> int:
        """How many its registers let a SIMD run."""
        blocks = max(1, -(-self.count("vgpr_count") // VGPRS_IN_A_BLOCK))
        return min(MOST_WAVES, VGPRS // (blocks * VGPRS_IN_A_BLOCK))

    def stack(self) -> tuple[bool, int]:
        is_dynamic = self.fields.get("uses_dynamic_stack") == "true"
        return is_dynamic, self.count("private_segment_fixed_size")


def read_elf(path: Path, option: str) -> str:
    return str(output_of([LLVM_BIN / "llvm-readelf", "-W", option, path]))


def kernels(path: Path) -> dict[str, Kernel]:
    found = {}
    for text in re.split(r"^  - (?=\.)", read_elf(path, "--notes"), flags=re.MULTILINE)[1:]:
        fields = dict(re.findall(r"^(?: {4})?\.(\w+): +(\S+)$", text, flags=re.MULTILINE))
        arguments = "".join(re.findall(r"^ {6}[- ] \..*\n", text, flags=re.MULTILINE))
        found[fields["name"]] = Kernel(arguments, fields)
    return found


def symbols(path: Path, option: str) -> list[list[str]]:
    rows = (line.split() for line in read_elf(path, option).splitlines())
    return [row for row in rows if len(row) == 8 and row[0][:-1].isdigit() and row[6].isdigit()]


def exports(path: Path) -> set[tuple[str, str, str]]:
    """Each with its kind, and a variable with its size."""
    rows = symbols(path, "--dyn-syms")
    return {(row[7], row[3], row[2] if row[3] == "OBJECT" else "") for row in rows}


def without_distances(code: bytes) -> bytes:
    words = [word for (word,) in struct.iter_unpack("<I", code)]
    for start in [at for at, word in enumerate(words) if word & GETPC_MASK == GETPC]:
        for at, addition in zip((start + 1, start + 3), ADDITIONS):
            if at + 1 < len(words) and words[at] >> 24 == addition:
                if words[at] >> 8 & 0xFF == TAKES_LITERAL:
                    words[at + 1] = 0
    return struct.pack(f"<{len(words)}I", *words)


def functions(path: Path) -> list[tuple[str, bytes]]:
    section = re.search(r"\.text +PROGBITS +(\w+) (\w+)", read_elf(path, "--sections"))
    if section is None:
        return []
    data, shift = path.read_bytes(), int(section[2], 16) - int(section[1], 16)
    rows = {(row[1], row[2]): row[7] for row in symbols(path, "--syms") if row[3] == "FUNC"}
    spans = ((name, int(start, 16) + shift, int(size)) for (start, size), name in rows.items())
    return [(name, without_distances(data[start : start + size])) for name, start, size in spans]


def compare(ours: Path, peer: Path) -> Counter[str]:
    """Counts what is alike and what is not."""
    tally: Counter[str] = Counter()
    tally["exports differ"] = len(exports(ours) ^ exports(peer))
    our_kernels = kernels(ours)
    for name, theirs in kernels(peer).items():
        mine = our_kernels[name]
        tally["kernels"] += 1
        tally["arguments differ"] += mine.arguments != theirs.arguments
        tally["more stack"] += mine.stack() > theirs.stack()
        lds = [kernel.count("group_segment_fixed_size") for kernel in (mine, theirs)]
        tally["more LDS"] += lds[0] > lds[1]
        tally["fewer waves"] += mine.waves() < theirs.waves()
        tally["more waves"] += mine.waves() > theirs.waves()
        for who, kernel in (("our", mine), ("their", theirs)):
            tally[f"{who} registers"] += kernel.count("vgpr_count") + kernel.count("sgpr_count")
    our_code = {code for _, code in functions(ours)}
    for _, code in functions(peer):
        tally["functions"] += 1
        tally["same code"] += code in our_code
    return tally
