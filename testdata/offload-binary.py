"""offload-binary.py VERSION CUBIN...: packs cubins, each named for its architecture, as LLVM 23 does."""

import struct
import sys
from pathlib import Path

HEADER_SIZE, ENTRY_SIZE = 32, 40
CUBIN, OPENMP = 3, 1


def main() -> None:
    version, names = int(sys.argv[1]), sys.argv[2:]
    start = HEADER_SIZE + ENTRY_SIZE * len(names)
    entries, body = bytearray(), bytearray()

    def place(data: bytes) -> int:
        offset = start + len(body)
        body.extend(data + bytes(8 - len(data) % 8))
        return offset

    for name in names:
        pairs = {b"triple": b"nvptx64-nvidia-cuda", b"arch": name.encode()}
        rows = [struct.pack("<3Q", place(key), place(value), len(value)) for key, value in pairs.items()]
        image = Path(name).read_bytes()
        entries += struct.pack("<HHI4Q", CUBIN, OPENMP, 0, place(b"".join(rows)), len(rows), place(image), len(image))
    header = b"\x10\xff\x10\xad" + struct.pack("<I3Q", version, start + len(body), HEADER_SIZE, len(names))
    sys.stdout.buffer.write(header + entries + body)


main()
