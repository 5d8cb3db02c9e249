"""Runs the kernels of an AMDGPU code object on one thread, in tinygrad's emulator.

TINYGRAD names a checkout of tinygrad/tinygrad at a9069c17. It lends the meaning of each
instruction. Loading, calls, apertures and the limits that a descriptor sets are done here.
"""

import ctypes
import mmap
import os
import struct
import sys

from elf import sections_of, symbol_addresses

sys.path.insert(0, os.environ["TINYGRAD"])
from test.mockgpu.amd import emu  # noqa: E402

# Each processor's family in the emulator, and the opcodes of s_mov_b64 and s_getpc_b64.
PROCESSORS = {"gfx942": ("cdna", 1, 28), "gfx1100": ("rdna3", 1, 71)}
SOP1_PREFIX = 0x17D
FLAT_MASK, FLAT, NO_BASE_REGISTER = 0xFC00C000, 0xDC000000, 0x7F << 48
SHARED_BASE, PRIVATE_BASE = 235, 237
SHT_RELA, SHT_NOBITS, SHF_ALLOC = 4, 8, 2
R_AMDGPU_ABS64, R_AMDGPU_RELATIVE64 = 3, 13
# The bits of a descriptor's properties.
DISPATCH, QUEUE, ARGUMENTS, DISPATCH_ID, DYNAMIC_STACK = 1, 2, 3, 4, 11
VGPRS_IN_A_BLOCK = 8

SEGMENT_BYTES = 1 << 17
DYNAMIC_STACK_BYTES = 16384
DYNAMIC_LDS_BYTES = 64
MOST_INSTRUCTIONS = 3_000_000
POISON = 0xA5
POISON_WORD = 0xA5A5A5A5


class Failure(Exception):
    pass


def address_of(memory):
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


class Aperture:
    """Memory that starts at a multiple of 4 GiB, so that a flat address reaches it as on a GPU."""

    def __init__(self):
        self.memory = mmap.mmap(-1, 1 << 33, flags=mmap.MAP_PRIVATE | 0x4000)  # MAP_NORESERVE
        self.address = -(-address_of(self.memory) >> 32) << 32

    def poison(self):
        ctypes.memset(self.address, POISON, SEGMENT_BYTES)

    def is_untouched_from(self, offset):
        rest = ctypes.string_at(self.address + offset, SEGMENT_BYTES - offset)
        return rest.count(POISON) == len(rest)


class Emulator:
    def __init__(self, image, processor):
        self.family, self.move_opcode, self.getpc_opcode = PROCESSORS[processor]
        self.lanes = 64 if self.family == "cdna" else 32
        self.lds, self.stack = Aperture(), Aperture()
        self.steps = {}
        self.load(image)

    def load(self, image):
        loaded = [section for section in sections_of(image) if section.flags & SHF_ALLOC]
        self.size = max(section.address + section.size for section in loaded)
        self.memory = mmap.mmap(-1, self.size + SEGMENT_BYTES)
        self.base = address_of(self.memory)
        self.symbols = dict(symbol_addresses(image))
        for section in loaded:
            if section.type != SHT_NOBITS:
                contents = image[section.offset : section.offset + section.size]
                self.memory[section.address : section.address + section.size] = contents
        addresses = [address for _, address in symbol_addresses(image)]
        for section in loaded:
            if section.type == SHT_RELA:
                entries = image[section.offset : section.offset + section.size]
                for place, kind, symbol, addend in struct.iter_unpack("<QIIq", entries):
                    if kind not in (R_AMDGPU_ABS64, R_AMDGPU_RELATIVE64):
                        raise Failure(f"it has a relocation of kind {kind}")
                    value = self.base + addresses[symbol] + addend
                    struct.pack_into("<Q", self.memory, place, value)

    def own_step(self, pc):
        """The instructions that the emulator lacks: calls, returns, and reading an aperture."""
        word = ctypes.c_uint32.from_address(pc).value
        opcode, source, target = word >> 8 & 255, word & 255, word >> 16 & 127
        if word >> 23 != SOP1_PREFIX:
            return None
        bases = {SHARED_BASE: self.lds.address, PRIVATE_BASE: self.stack.address}
        reads_aperture = opcode == self.move_opcode and source in bases
        saves_pc = opcode in (self.getpc_opcode, self.getpc_opcode + 2)
        jumps = opcode in (self.getpc_opcode + 1, self.getpc_opcode + 2)
        if not (reads_aperture or saves_pc or jumps):
            return None

        def step(buffers):
            def pair(number):
                return ctypes.c_uint64.from_address(buffers[0].value + 4 * number)

            following = pair(source).value if jumps else pc + 4
            if reads_aperture or saves_pc:
                pair(target).value = bases[source] if reads_aperture else pc + 4
            pair(emu.PC_LO_IDX).value = following

        return step

    def step_at(self, pc):
        if not self.base <= pc < self.base + self.size:
            raise Failure("it jumped out of the image")
        if step := self.own_step(pc):
            return step
        instruction = ctypes.c_uint64.from_address(pc)
        if self.family == "cdna" and instruction.value & FLAT_MASK == FLAT:
            # The emulator would take the unused field for a base register.
            instruction.value |= NO_BASE_REGISTER
        try:
            (program, runtime), _ = emu._decode_at(pc, self.family)
        except Exception as error:
            raise Failure(str(error)[:200]) from None
        return lambda buffers: runtime.fxn(*(buffers[at] for at in program.arg.globals))

    def user_registers(self, properties, word):
        """Writes the dispatch packet and the arguments behind the image."""
        word_at, packet, arguments = (self.size + 256 * at & ~255 for at in (1, 2, 3))
        struct.pack_into("<I", self.memory, word_at, word)
        struct.pack_into("<4xHHH2x3I", self.memory, packet, *[1] * 6)
        struct.pack_into("<Q3I3H", self.memory, arguments, self.base + word_at, *[1] * 6)
        pointers = {DISPATCH: packet, QUEUE: packet, ARGUMENTS: arguments, DISPATCH_ID: 0}
        given = [self.base + at for bit, at in pointers.items() if properties >> bit & 1]
        return word_at, [half for at in given for half in (at & 0xFFFFFFFF, at >> 32)] or [0]

    def launch(self, kernel, word=0):
        """Gives what the kernel has made of the word that its one argument points to."""
        descriptor = self.symbols[f"{kernel}.kd"]
        lds, stack, entry, rsrc1, rsrc2, properties = struct.unpack_from(
            "<II8xq24xIIH", self.memory, descriptor
        )
        stack += DYNAMIC_STACK_BYTES * (properties >> DYNAMIC_STACK & 1)
        word_at, registers = self.user_registers(properties, word)
        start = self.base + descriptor + entry
        wave = emu._init_wave(
            start, 0, *[1] * 4, 0, rsrc2, SEGMENT_BYTES, self.family, 0, 0, 0, registers, self.lanes
        )
        vgprs = wave.vgpr_buf._buf.va_addr
        ctypes.memset(vgprs + 4 * self.lanes, POISON, 4 * self.lanes * 255)
        self.lds.poison()
        self.stack.poison()
        addresses = [wave.sgpr_buf._buf.va_addr, vgprs, 0, self.lds.address, self.stack.address]
        buffers = [ctypes.c_uint64(at) for at in [*addresses, wave.accvgpr_buf._buf.va_addr]]
        self.run(wave, buffers)

        unreserved = range(((rsrc1 & 63) + 1) * VGPRS_IN_A_BLOCK, 256)
        overruns = {
            "registers": any(wave._read_vgpr(at, 0) != POISON_WORD for at in unreserved),
            "stack": not self.stack.is_untouched_from(stack),
            "LDS": not self.lds.is_untouched_from(lds + DYNAMIC_LDS_BYTES),
        }
        for what in filter(overruns.get, overruns):
            raise Failure(f"{kernel} used more {what} than its descriptor reserves")
        return struct.unpack_from("<I", self.memory, word_at)[0]

    def run(self, wave, buffers):
        for _ in range(MOST_INSTRUCTIONS):
            pc = wave.pc
            if pc == emu.ENDPGM_PC:
                return
            if pc not in self.steps:
                self.steps[pc] = self.step_at(pc)
            self.steps[pc](buffers)
        raise Failure("it does not end")


def results(image, processor, kernels):
    emulator = Emulator(image, processor)
    if "amdgcn.device.init.kd" in emulator.symbols:
        emulator.launch("amdgcn.device.init")
    return [f"{name} {emulator.launch(name, number):08x}" for number, name in enumerate(kernels)]
