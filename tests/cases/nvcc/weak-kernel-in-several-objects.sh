# A template kernel that several objects instantiate has the resources that nvlink alone gives it,
# whichever copy wins.
put tile.h <<'EOF'
template <int N> __global__ void tile(double *p) {
  __shared__ double s[200]; double r[40];
  for (int i = 0; i < 40; i++) r[i] = p[i] * p[i + 40];
  s[threadIdx.x] = *p; __syncthreads();
  for (int i = 0; i < 40; i++) p[i] = s[N] * r[39 - i];
}
EOF
for name in a b lean; do printf '#include "tile.h"\nvoid %s(double *p) { tile<1><<<1, 1>>>(p); }\n' $name >$name.cu; done
resources() { cuobjdump -res-usage "$1" | grep -A1 tile; }
compare() {
  nvlink -arch $ARCH -cpu-arch=X86_64 "$@" -o stock
  link "$@"; want_ok; want diff <(resources stock) <(resources out)
}
fat a.cu b.cu; nvcc -arch=$ARCH -maxrregcount=24 -dc lean.cu
compare a.o b.o; compare a.o lean.o b.o
# Beside a bare cubin, the symbol table's choice is forced on nvlink.
nvcc -arch=$ARCH -rdc=true -cubin b.cu; nvlink -arch $ARCH -cpu-arch=X86_64 a.o -o stock
for inputs in "a.o b.cubin" "b.cubin a.o"; do
  link $inputs; want_ok; want diff <(resources stock) <(resources out)
done
if cuda_since 12.9; then ARCH=sm_100; fat a.cu b.cu; compare a.o b.o; fi
