"""same_kernels.py ONE OTHER: fails unless two cubins have the same machine code.

An instruction may name another place in constant memory, if that holds the same thing: the same byte
of the same constant, or the address of the same variable.
"""

import re
import subprocess
import sys
from pathlib import Path

from elf import defined_symbols

INSTRUCTION_SIZE = 16
# Bits 37 to 58 of an instruction name a bank and an offset. LDCU's offset starts one bit lower.
CONSTANT_BITS = (1 << 59) - (1 << 37)
LDCU = 0x7AC


class Image:
    def __init__(self, path: str) -> None:
        symbols = defined_symbols(Path(path).read_bytes())
        # A kernel's code holds that of its callees, whose names start with a dollar sign.
        self.kernels = {it.name: it.contents for it in symbols if it.is_function and it.name[0] != "$"}
        self.meanings: dict[tuple[int, int], str] = {}
        tables = subprocess.run(["readelf", "-SsrW", path], capture_output=True, text=True, check=True).stdout
        for section, bank in re.findall(r"\[ *(\d+)\] \.nv\.constant([34]) ", tables):
            for start, size, name in re.findall(rf": (\w+) +(\d+) OBJECT .* {section} (\S+)\n", tables):
                self.note(bank, start, int(size), name)
        for bank, relocations in re.findall(r"'\.rela?\.nv\.constant([34])'.*\n.*\n((?:.+\n)*)", tables):
            for start, name in re.findall(r"^(\w+) .* \w{16} +(\S+)", relocations, re.MULTILINE):
                self.note(bank, start, 8, f"&{name}")

    def note(self, bank: str, start: str, size: int, name: str) -> None:
        self.meanings |= {(int(bank), int(start, 16) + byte): f"{name}+{byte}" for byte in range(size)}

    def meaning(self, instruction: int) -> tuple[int, str | None]:
        offset = instruction >> (37 if instruction & 0xFFF == LDCU else 38) & 0xFFFF
        return instruction & ~CONSTANT_BITS, self.meanings.get((instruction >> 54 & 0x1F, offset))

    def instructions(self, kernel: str) -> list[int]:
        code = self.kernels.get(kernel, b"")
        starts = range(0, len(code), INSTRUCTION_SIZE)
        return [int.from_bytes(code[at : at + INSTRUCTION_SIZE], "little") for at in starts]


def is_same(one: Image, other: Image, kernel: str) -> bool:
    ours, theirs = one.instructions(kernel), other.instructions(kernel)
    changes = [(one.meaning(old), other.meaning(new)) for old, new in zip(ours, theirs) if old != new]
    return len(ours) == len(theirs) and all(old == new and old[1] for old, new in changes)


def main() -> None:
    one, other = map(Image, sys.argv[1:])
    names = sorted(one.kernels.keys() | other.kernels.keys())
    changed = [name for name in names if not is_same(one, other, name)]
    if changed or not names:
        sys.exit(f"{len(changed)} of {len(names)} kernels differ: {' '.join(changed)}")


main()
