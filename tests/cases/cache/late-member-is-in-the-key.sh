# Code generation asks for sin. Adding the library that has it changes the result, cache or not.
# needs: llvm
put wave.c <<<'KERNEL void entry(double *p) { *p = __builtin_sin(*p); }'
put sin.c <<<'double sin(double x) { return x * 0.5; }'
target_cc -flto -fno-math-errno -c wave.c -o wave.bc; bitcode sin.c; archive libm.a sin.bc
modes=(--lto-emit-asm "--target-cpu=$ARCH"); ! cuda_since 13.0 || modes+=(-r)
for mode in "${modes[@]}"; do
  link "$mode" wave.bc; want_ok; mv out without
  link "$mode" wave.bc libm.a --no-cache; want_ok; want not cmp -s out without; mv out uncached
  link "$mode" wave.bc libm.a; want_ok; want cmp out uncached
done
