"""Reads the symbols of a little-endian ELF64 image."""

import struct
from collections import namedtuple

SHT_SYMTAB = 2
SHT_NOBITS = 8
STT_OBJECT = 1
STT_FUNC = 2
SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")
SYMBOL_ENTRY = struct.Struct("<IBBHQQ")

Section = namedtuple("Section", "name type flags address offset size link info align entry_size")
Symbol = namedtuple("Symbol", "name is_function contents")


def defined_symbols(image):
    """The functions and variables of an image, each with its bytes."""
    (table_offset,) = struct.unpack_from("<Q", image, 0x28)
    (count,) = struct.unpack_from("<H", image, 0x3C)
    headers = image[table_offset : table_offset + count * SECTION_HEADER.size]
    sections = [Section(*fields) for fields in SECTION_HEADER.iter_unpack(headers)]
    table = next(section for section in sections if section.type == SHT_SYMTAB)
    entries = image[table.offset : table.offset + table.size]
    for name_offset, info, _, index, value, size in SYMBOL_ENTRY.iter_unpack(entries):
        kind = info & 0xF
        if kind not in (STT_OBJECT, STT_FUNC) or not 0 < index < count:
            continue
        name_start = sections[table.link].offset + name_offset
        name = image[name_start : image.index(0, name_start)].decode()
        section = sections[index]
        start = section.offset + value - section.address
        contents = bytes(size) if section.type == SHT_NOBITS else image[start : start + size]
        yield Symbol(name, kind == STT_FUNC, contents)
