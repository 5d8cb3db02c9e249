# A toolchain with no libLLVM links through llvm-lto2, and says what it then cannot mend.
# needs: llvm old-llvm llvm>=22 llvm-tools
put ring.c <<<'extern void *b; void *a = &b, *b = &a;'
put hook.c <<<'__attribute__((weak)) int hook(int); KERNEL void hooked(int *p) { *p = hook ? hook(*p) : 1; }'
put wave.c <<<'KERNEL void wave(double *p) { *p = __builtin_sin(*p); }'
put start.c <<<'int state; __attribute__((constructor)) static void start(void) { *(volatile int *)&state = 1; }'
for bin in "$LLVM_BIN" "$OLD_LLVM_BIN"; do
  PATH=$bin:$PATH
  LLVM_BIN=$bin static_llvm llvm-lto2 llvm-link
  target_cc -flto -fvisibility=hidden -c main.c -o main.bc; target_cc -flto=thin -c helper.c -o helper.bc
  bitcode ring.c hook.c; target_cc -flto -fno-math-errno -c wave.c -o wave.bc
  link --llvm-path=static --time main.bc helper.bc hook.bc
  want_ok; want_defined entry hooked; want_mark 5a17c0d1; want test "$(runs llvm-lto2)" = 1
  link --llvm-path=static --lto-emit-llvm main.bc helper.bc; want_ok; llvm-dis out -o out.ll
  link --llvm-path=static ring.bc; want_failure; want_named ring.bc "shared library"
  link --llvm-path=static wave.bc; want_failure; want_named wave.bc -fno-builtin
done
