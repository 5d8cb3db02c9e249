# nvlink would pad a section with a damaged alignment for hours. The file is refused first, by name.
# shellcheck shell=bash
module main.ptx <<<'.visible .global .align 65536 .u32 aligned = 1; .visible .entry entry() { ret; }'
ptxas -c -arch $ARCH main.ptx -o main.cubin; link main.cubin; want_silence
python3 - <<'END'
import struct
code = open("main.cubin", "rb").read()
(start,) = struct.unpack_from("<Q", code, 0x28)
size, count = struct.unpack_from("<HH", code, 0x3A)
for number in range(1, count):
    damaged = bytearray(code)
    struct.pack_into("<Q", damaged, start + number * size + 48, 0xC600000004)
    open(f"damaged-{number}.cubin", "wb").write(damaged)
END
for file in damaged-*.cubin; do link --tool-timeout=5 "$file"; want_failure; want_named "$file" alignment; done
fatbinary -64 --create=damaged.fatbin --image3=kind=elf,sm=90,file=damaged-5.cubin
link --tool-timeout=5 damaged.fatbin; want_failure; want_named damaged.fatbin alignment
