# A weak reference extracts nothing, strong beats weak, and of two weak definitions the first wins,
# although nvlink would take the one with fewer registers.
# needs: llvm
put hook.c <<<'__attribute__((weak)) int helper(int); KERNEL void entry(int *p) { *p = helper ? helper(*p) : 1; }'
put small.c <<<'__attribute__((weak)) int helper(int x) { return x ^ 0x6b28d1e2; }'
put large.c <<'EOF'
__attribute__((weak)) int helper(int x) {
  volatile int *p = (int *)(long)x;
  int v[48];
#pragma unroll
  for (int i = 0; i < 48; i++) v[i] = p[i];
#pragma unroll
  for (int i = 0; i < 48; i++) p[i] = v[47 - i];
  return x ^ 0x7c39e2f3;
}
EOF
cubin main.c helper.c small.c large.c; archive libh.a helper.cubin
for form in ptx bitcode; do
  $form hook.c large.c; suffix=${form/bitcode/bc}
  link hook.$suffix libh.a; want_ok; want_no_mark 5a17c0d1
  link hook.$suffix helper.cubin; want_ok; want_mark 5a17c0d1
done
for large in large.cubin large.ptx large.bc; do
  link main.cubin $large helper.cubin; want_ok; want_mark 5a17c0d1; want_no_mark 7c39e2f3
  link main.cubin $large small.cubin; want_ok; want_mark 7c39e2f3; want_no_mark 6b28d1e2
done
