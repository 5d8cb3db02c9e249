# However PTX is cut, each function's machine code is what one ptxas gives, in every copy.
# shellcheck shell=bash
put bounds.cu <<'EOF'
#define NOINLINE __device__ __noinline__
__device__ unsigned data[256];
// It takes many registers, unless a kernel with launch bounds is in the same file.
template <int Tag> static NOINLINE void wide(unsigned at) {
  volatile unsigned *p = data + at;
  unsigned v[40];
#pragma unroll
  for (int i = 0; i < 40; i++) v[i] = p[i];
#pragma unroll
  for (int i = 0; i < 40; i++) p[i] = v[39 - i];
}
// Large enough for the callee to be worth copying, and with values live across the call.
template <void Callee(unsigned)> __device__ __forceinline__ void work(volatile unsigned *p) {
  unsigned x = p[1], y = p[3], z = p[4];
  Callee(p[2]);
#pragma unroll
  for (int i = 0; i < 150; i++) x = (x ^ x >> 7) * (2 * i + 3);
  *p = x * y + z;
}
#define KERNEL(name, callee, ...) extern "C" __global__ __VA_ARGS__ void name(unsigned *p) { work<callee>(p); }
NOINLINE void visible(unsigned at) { wide<0>(at); data[at + 64] = 1; }
KERNEL(through_visible, visible)
KERNEL(through_visible_too, visible)
KERNEL(beside_visible, wide<0>, __launch_bounds__(1024, 2))
KERNEL(mixed_free, wide<1>)
KERNEL(mixed_loose, wide<1>, __launch_bounds__(1024))
KERNEL(mixed_tight, wide<1>, __launch_bounds__(1024, 2))
KERNEL(equal, wide<2>, __launch_bounds__(1024, 2))
KERNEL(equal_too, wide<2>, __launch_bounds__(1024, 2))
KERNEL(harmless, wide<3>, __launch_bounds__(128))
KERNEL(unbounded, wide<3>)
EOF
code() { python3 "$TESTDATA/../tests/machine_code.py" "$@"; }
shard_code() { local shards; mapfile -t shards < <(find out.temps -name '*.cubin'); code "${shards[@]}"; }
resources() { cuobjdump -res-usage "$1" 2>&1 | paste -sd' ' | grep -oE 'Function [^ ]+ +REG:[1-9][^F]*' | sed 's/ *$//' | sort; }
for source in "$TESTDATA/tangle.cu" bounds.cu; do
  nvcc -arch="$ARCH" -rdc=true -ptx "$source" -o module.ptx; ptxas -c -arch "$ARCH" module.ptx -o whole.cubin
  code whole.cubin >whole.code
  link whole.cubin; want_ok; mv out whole
  for parts in 2 5 64; do
    rm -rf out.temps
    link --time --no-cache --save-temps --lto-partitions=$parts module.ptx; want_ok; want test "$(runs ptxas)" -gt 1
    shard_code >shards.code
    want diff whole.code shards.code; want diff <(resources whole) <(resources out)
  done
done
