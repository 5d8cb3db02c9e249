# NVPTX has no instruction for sin(double), so libm's is called; without one the error says so.
# needs: llvm old-llvm
put wave.c <<<'KERNEL void entry(double *p) { *p = __builtin_sin(*p); }'
put sin.c <<<'int helper(int); double sin(double x) { return helper(x); }'
for bin in "$LLVM_BIN" "$OLD_LLVM_BIN"; do
  PATH=$bin:$PATH; rm -f libm.a
  target_cc -flto -fno-math-errno -c wave.c -o wave.bc; bitcode sin.c helper.c; archive libm.a sin.bc helper.bc
  link wave.bc libm.a --why-extract=-; want_ok; want_mark 5a17c0d1; want_named "<code generation>"
  link wave.bc sin.bc helper.bc; want_ok; want_mark 5a17c0d1
  link wave.bc; want_failure; want_named "undefined symbol: sin" libm
done
