# Code is generated for the module's own data layout, which -fcuda-short-ptr makes unlike LLVM's.
# needs: llvm llvm>=22 llvm-tools
put short.cu <<'EOF'
struct Item { __attribute__((address_space(3))) int *tile; int value; };
extern "C" __attribute__((global)) void entry(Item *items, int *result, int index) {
  *result = items[index].value;
}
EOF
compile=(clang -w -x cuda --cuda-device-only -nogpuinc -nogpulib "--offload-arch=$ARCH" -O1)
"${compile[@]}" -fcuda-short-ptr -emit-llvm -c short.cu -o short.bc
stride() { sed -nE 's/.*(mul|mad).wide.s32.*%r[0-9]*, ([0-9]+).*/\2/p' "$1"; }
llc -nvptx-short-ptr short.bc -o expected.ptx; want test "$(stride expected.ptx)" = 16
link short.bc --lto-emit-asm; want_ok; want test "$(stride out)" = 16
link short.bc --save-temps; want_ok
find out.temps -name '*.ptx' -exec cat {} + >assembled.ptx
want test "$(stride assembled.ptx | sort -u)" = 16
