"""machine_code.py FILE...: prints each function's name with a digest of its machine code.

Only cubins as ptxas wrote them count, since what nvlink fills in depends on the image's layout.
Equal copies of a function give one line.
"""

import hashlib
import struct
import sys
from pathlib import Path

ET_REL = 1
# e_type, e_shoff, e_shentsize, e_shnum and e_shstrndx.
FILE_HEADER = struct.Struct("<16xH22xQ10xHHH")
# sh_name, sh_offset and sh_size.
SECTION_HEADER = struct.Struct("<I20xQQ")


def functions(cubin):
    kind, table, entry_size, count, names_index = FILE_HEADER.unpack_from(cubin)
    if kind != ET_REL:
        return
    sections = [
        SECTION_HEADER.unpack_from(cubin, table + i * entry_size) for i in range(count)
    ]
    names = sections[names_index][1]
    for name_offset, offset, size in sections:
        start = names + name_offset
        name = cubin[start : cubin.index(0, start)].decode()
        if name.startswith(".text."):
            yield (
                name.removeprefix(".text.").split("$ol$")[0],
                cubin[offset : offset + size],
            )


def main():
    lines = {
        f"{name} {len(code)} {hashlib.sha256(code).hexdigest()[:16]}"
        for path in sys.argv[1:]
        for name, code in functions(Path(path).read_bytes())
    }
    if not lines:
        sys.exit("no machine code")
    print(*sorted(lines), sep="\n")


if __name__ == "__main__":
    main()
