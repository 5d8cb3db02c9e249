# An LLVM option or a request for remarks does not change what links.
# needs: llvm llvm-tools
put wave.c <<<'KERNEL void entry(double *p) { *p = __builtin_sin(*p); }'
put sin.c <<<'double sin(double x) { return (long)x ^ 0x5a17c0d1; }'
target_cc -flto -fno-math-errno -c wave.c -o wave.bc; bitcode sin.c; archive libm.a sin.bc
for options in "" "-mllvm -fp-contract=fast" --opt-remarks-filename=remarks.yaml; do
  link wave.bc libm.a $options; want_ok; want_mark 5a17c0d1
done
