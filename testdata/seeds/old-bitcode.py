"""Writes the kinds of bitcode that no current tool does.

wrapped.bc is the given file behind a wrapper header. llvm3.bc has the declarations of a module as
LLVM 3 wrote them: no string table, names in a block of their own, and a kernel marked by metadata.
"""
import struct
import sys

plain = open(sys.argv[1], "rb").read()
header = struct.pack("<5I", 0x0B17C0DE, 0, 20, len(plain), 0)
open("wrapped.bc", "wb").write(header + plain + bytes(12))

ID_WIDTH = 4
Bits = list[int]


def fixed(value: int, width: int) -> Bits:
    return [value >> bit & 1 for bit in range(width)]


def variable(value: int, width: int) -> Bits:
    low, high = value % (1 << width - 1), value >> width - 1
    return fixed(low, width - 1) + ([1] + variable(high, width) if high else [0])


def record(code: int, *operands: int) -> Bits:
    numbers = [code, len(operands), *operands]
    return fixed(3, ID_WIDTH) + [bit for number in numbers for bit in variable(number, 6)]


def aligned(bits: Bits) -> Bits:
    return bits + [0] * (-len(bits) % 32)


def block(before: Bits, kind: int, body: Bits, outer_width: int = ID_WIDTH) -> Bits:
    body = aligned(body + fixed(0, ID_WIDTH))
    start = before + fixed(1, outer_width) + variable(kind, 8) + variable(ID_WIDTH, 4)
    return aligned(start) + fixed(len(body) // 32, 32) + body


version, triple = record(1, 1), record(2, *b"nvptx64-nvidia-cuda")
defined, declared = record(8, 0, 0, 0, 0, 0, 0, 0), record(8, 0, 0, 1, 0, 0, 0, 0)
annotation = record(2, 0, 0) + record(1, *b"kernel") + record(3, 1, 2, 0)
names = record(3, 0, 0, *b"entry") + record(1, 1, *b"helper")
module = block(block(version + triple + defined + declared, 15, annotation), 14, names)
bits = block([], 8, module, outer_width=2)
stream = bytes(sum(bit << at for at, bit in enumerate(bits[i : i + 8])) for i in range(0, len(bits), 8))
open("llvm3.bc", "wb").write(b"BC\xc0\xde" + stream)
