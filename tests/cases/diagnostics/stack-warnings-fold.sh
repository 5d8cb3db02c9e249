# Many kernels with an unknown stack size give one warning, which names the cause.
# needs: llvm
{ echo 'int (*hook)(int); __attribute__((noinline)) int dispatch(int x) { return hook(x) + 1; }'
  echo '__attribute__((noinline)) int again(int x) { return x ? dispatch(x - 1) * 3 : 0; } int (*keep)(int) = again;'
  for n in 1 2 3 4 5; do echo "KERNEL void k$n(int *p) { *p = dispatch(*p); }"; done; } >many.c
cubin many.c
link many.cubin; want_ok; want test "$(grep -c warning: log)" = 1; want_named "k1, k2, k3 and 2 more" "dispatch in many.cubin"
link -w many.cubin; want_silence
link -Werror many.cubin; want_failure; want test ! -e out
