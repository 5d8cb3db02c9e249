# A cubin calls vprintf by the driver's convention. That call must not reach a function that uses
# more registers than the convention spares, whereas calls that we assemble can.
# needs: llvm
put caller.c <<'EOF'
int vprintf(const char *, void *);
__attribute__((noinline)) int say(void *p) { vprintf("text", p); return 0; }
KERNEL void entry(int *p) { *p = say(p); }
EOF
put own.c <<'EOF'
int vprintf(const char *format, void *arguments) {
  volatile int *p = arguments;
  int v[64];
#pragma unroll
  for (int i = 0; i < 64; i++) v[i] = p[i];
#pragma unroll
  for (int i = 0; i < 64; i++) p[i] = v[63 - i];
  return *format ^ 0x5a17c0d1;
}
EOF
for form in cubin ptx bitcode; do $form caller.c; done; cubin own.c; archive libc.a own.cubin
link caller.cubin libc.a; want_ok; want_absent vprintf
link caller.cubin own.cubin
# Up to CUDA 12.4 all calls have one convention, and under 12.9 so small a caller is not at risk.
if cuda_since 13.0; then
  want_failure; want_named "would corrupt the registers of say" own.cubin caller.cubin
else
  want_ok
fi
for caller in caller.ptx caller.bc; do
  link $caller libc.a; want_ok; want_mark 5a17c0d1
  want not grep -qa '#ill|' out
done
