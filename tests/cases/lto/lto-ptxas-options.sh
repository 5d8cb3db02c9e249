# -Xptxas options reach the assembler that runs after LTO.
# needs: llvm
put main.c <<'EOF'
KERNEL void entry(volatile int *p) {
  int v[64];
#pragma unroll
  for (int i = 0; i < 64; i++) v[i] = p[i];
#pragma unroll
  for (int i = 0; i < 64; i++) p[i] = v[63 - i];
}
EOF
bitcode main.c
link main.bc -Xptxas=--maxrregcount=32
want_ok; want_defined entry
regs=$(cuobjdump -res-usage out | sed -n "s/.*REG:\([0-9]*\).*/\1/p" | head -n 1)
[ "${regs:-999}" -le 32 ] || wrong "exit 0 but the kernel uses $regs registers, 32 were asked for"
