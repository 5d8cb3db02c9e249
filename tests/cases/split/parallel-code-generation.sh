# A program that is optimised as one module gets parallel code generation and assembly, and the same code as without.
# needs: llvm old-llvm llvm>=22
python3 "$TESTDATA/chain.py" 48 500 >chain.c
sizes() { readelf -sW "$1" 2>/dev/null | awk '$4 == "FUNC" { sub(/\$ol\$.*/, "", $NF); print $NF, $3 }' | sort -u; }
for bin in "$LLVM_BIN" "$OLD_LLVM_BIN"; do
  PATH=$bin:$PATH; target_cc -flto -fvisibility=hidden -c chain.c -o chain.bc
  link --lto-emit-asm chain.bc; want_ok; ptxas -c -arch $ARCH out -o whole.cubin
  link whole.cubin; want_ok; mv out whole
  link --time --lto-partitions=1 chain.bc; want_ok
  want test "$(runs LLVM)" = 1; want test "$(runs 'LLVM codegen')" -gt 1; want test "$(runs ptxas)" -gt 1
  want diff <(sizes whole) <(sizes out)
done
