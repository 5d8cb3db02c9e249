# The emit modes write all the code into one file, also where ld.lld would write several.
# needs: llvm llvm-tools
ARCH=gfx90a
for name in one two; do
  put $name.c <<<"KERNEL void $name(int *p) { *p = *p * 3 + sizeof \"$name\"; }"
  amd_cc -flto -c $name.c -o $name.bc; amd_cc -flto=thin -c $name.c -o $name.thin.bc
done
for inputs in "one.bc two.bc --lto-partitions=2" "one.bc two.thin.bc" "one.thin.bc two.thin.bc"; do
  # shellcheck disable=SC2086
  { link --lto-emit-asm $inputs; want_ok; mv out assembly; link --lto-emit-llvm $inputs; want_ok; }
  for name in one two; do want grep -qw $name assembly; want grep -qw $name <(llvm-nm out); done
done
script bare/ld.lld <<<"exec '$LLVM_BIN/ld.lld' \"\$@\""
link --lto-emit-asm one.bc two.thin.bc --lld-path=bare; want_failure; want_named two.thin.bc ThinLTO
