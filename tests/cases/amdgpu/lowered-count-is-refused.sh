# An image that reserves less for a kernel than its functions use is refused, whether the descriptor
# alone says so or the metadata agrees.
# needs: llvm llvm-tools llvm>=22
ARCH=gfx90a
python3 "$TESTDATA/table.py" direct 1000 >table.c; amd_cc -O2 -flto -c table.c
put lower.py <<'EOF'
import re, subprocess, sys
image, offset, key = sys.argv[1], int(sys.argv[2]), sys.argv[3:]
symbols = subprocess.check_output(["llvm-nm", image], text=True)
data = bytearray(open(image, "rb").read())
# Read-only data lies at its own address in the file.
at = int(re.search(r"(\w+) \w wide\.kd", symbols)[1], 16) + offset
data[at : at + 2] = bytes([data[at] & 0xC0, data[at + 1]]) if offset == 48 else b"\4\0"
for name in key:
    data = re.sub(name.encode() + rb"\xcd..", name.encode() + b"\xcd\0\4", data, flags=re.DOTALL)
open(image, "wb").write(data)
EOF
script llvm/ld.lld <<EOF
"$LLVM_BIN/ld.lld" "\$@" || exit
while [ "\$1" != -o ]; do shift; done
python3 "$WORK/lower.py" "\$2" \$FAULT
EOF
ln -s "$LLVM_BIN/clang" llvm/clang
refused() { # fault words option...
  FAULT=$1 link table.o --lld-path=llvm "${@:3}"; want_failure; want_named "kernel wide needs" "$2"; want test ! -e out
}
refused 48 "vector registers, but its descriptor reserves" --validate=none
refused 4 "bytes of stack, but its descriptor reserves 4" --validate=none
refused 0 "bytes of LDS, but its descriptor reserves 4" --validate=none
refused "4 .private_segment_fixed_size" "bytes of stack, but its metadata reserves 4"
refused 48 "vector registers, but its descriptor reserves" --lto-partitions=1
