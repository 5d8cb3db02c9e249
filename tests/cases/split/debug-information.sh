# With debug information, the image has what one module would give.
# needs: llvm old-llvm llvm>=22
{ echo 'unsigned shared_by_all = 1; __attribute__((used)) static unsigned kept;'
  for n in $(seq 20); do
    echo "static unsigned own$n; static __attribute__((noinline)) unsigned f$n(unsigned x) {"
    for step in $(seq 200); do echo "x = (x ^ x >> $((step % 13 + 1))) * $((2 * step * n + 1))u;"; done
    echo "return x + own$n++; } KERNEL void k$n(unsigned *p) { *p = f$n(*p) + shared_by_all; }"
  done; } >many.c
defined() { symbols "$1" | grep -E '^(k|f|own|shared)' | sed 's/\$ol\$.*//' | sort; }
for bin in "$LLVM_BIN" "$OLD_LLVM_BIN"; do
  for flags in "-gline-tables-only:" "-g --cuda-noopt-device-debug:-g"; do
    PATH=$bin:$PATH; target_cc -w -flto ${flags%:*} -c many.c -o many.bc
    link --lto-emit-asm many.bc; mv out whole.ptx; link ${flags#*:} whole.ptx; want_ok; mv out whole
    link --time ${flags#*:} many.bc; want_ok; grep -q "this ptxas cannot" log || want test "$(runs LLVM)" -gt 1
    want diff <(defined whole) <(defined out); want grep -F .debug_line <(readelf -SW out 2>&1)
  done
done
