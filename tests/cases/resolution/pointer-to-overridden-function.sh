# A table that names a weak function holds the one that overrides it, in any order and format.
# nvlink alone drops that function, and leaves the entry null.
# needs: llvm
put table.c <<<'__attribute__((weak)) int handler(int x) { return x * 0x6b28d1e3; } int (*table[1])(int) = {handler};'
put winner.c <<<'int handler(int x) { return x * 0x5a17c0d1; }'
put user.c <<<'extern int (*table[])(int); KERNEL void k(int *p) { *p = table[*p](*p); }'
# nvlink 12.0 ties relocations to the wrong section, so readelf cannot name their symbols.
want_pointer() {
  local offset index; want_ok
  offset=$(readelf -SW out 2>/dev/null | sed -nE 's/.* \.rela?\.nv\.global\.init +\w+ +\w+ (\w+) .*/\1/p')
  want test -n "$offset"; index=$(od -An -tu4 -N4 -j $((0x$offset + 12)) out)
  want grep -q "^ *$((index)):.*handler" <(readelf -sW out 2>/dev/null)
}
architectures=(sm_80 sm_90); if cuda_since 12.9 && llvm_since 22; then architectures+=(sm_100); fi
for ARCH in "${architectures[@]}"; do
  cubin table.c winner.c user.c; ptx table.c winner.c; bitcode winner.c
  for inputs in {"winner."{cubin,ptx,bc}" table."{cubin,ptx},"table.cubin winner.cubin"}; do
    link $inputs user.cubin; want_pointer; want_mark 5a17c0d1
  done
done

ARCH=sm_90
put handler.h <<<'__device__ inline __noinline__ int handler(int x) { return x * 0x5a17c0d1; }'
put caller.cu <<<$'#include "handler.h"\n__device__ int unused(int x) { return handler(x); }'
put table.cu <<<$'#include "handler.h"\n__device__ int (*table[1])(int) = {handler};'
put user.cu <<'EOF'
extern __device__ int (*table[1])(int);
__global__ void k(int *p) { *p = table[*p](*p); }
void launch(int *p) { k<<<1, 1>>>(p); }
EOF
fat caller.cu table.cu user.cu
link caller.o table.o user.o; want_pointer; want_mark 5a17c0d1
