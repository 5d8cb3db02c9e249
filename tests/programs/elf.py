"""Reads the symbols of a little-endian ELF64 image."""

import struct
from collections import namedtuple

SHT_SYMTAB = 2
SHT_NOBITS = 8
SHT_DYNSYM = 11
STT_OBJECT = 1
STT_FUNC = 2
SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")
SYMBOL_ENTRY = struct.Struct("<IBBHQQ")

Section = namedtuple("Section", "name type flags address offset size link info align entry_size")
Symbol = namedtuple("Symbol", "name is_function contents")


def sections_of(image):
    (table_offset,) = struct.unpack_from("<Q", image, 0x28)
    (count,) = struct.unpack_from("<H", image, 0x3C)
    headers = image[table_offset : table_offset + count * SECTION_HEADER.size]
    return [Section(*fields) for fields in SECTION_HEADER.iter_unpack(headers)]


def symbol_entries(image, table_type):
    """Each symbol's name, kind, section, value and size."""
    sections = sections_of(image)
    table = next(section for section in sections if section.type == table_type)
    entries = image[table.offset : table.offset + table.size]
    for name_offset, info, _, index, value, size in SYMBOL_ENTRY.iter_unpack(entries):
        name_start = sections[table.link].offset + name_offset
        yield image[name_start : image.index(0, name_start)].decode(), info & 0xF, index, value, size


def symbol_addresses(image):
    """A shared object's dynamic symbols, in their order."""
    return [(name, value) for name, _, _, value, _ in symbol_entries(image, SHT_DYNSYM)]


def defined_symbols(image):
    """The functions and variables of an image, each with its bytes."""
    sections = sections_of(image)
    for name, kind, index, value, size in symbol_entries(image, SHT_SYMTAB):
        if kind not in (STT_OBJECT, STT_FUNC) or not 0 < index < len(sections):
            continue
        section = sections[index]
        start = section.offset + value - section.address
        contents = bytes(size) if section.type == SHT_NOBITS else image[start : start + size]
        yield Symbol(name, kind == STT_FUNC, contents)
