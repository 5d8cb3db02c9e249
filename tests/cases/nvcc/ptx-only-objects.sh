# PTX in nvcc's objects is assembled by us, with its recorded options, once.
put hungry.cu <<'EOF'
extern "C" __global__ void hungry(volatile int *p) {
  int v[64];
#pragma unroll
  for (int i = 0; i < 64; i++) v[i] = p[i];
#pragma unroll
  for (int i = 0; i < 64; i++) p[i] = v[63 - i];
}
EOF
nvcc -arch=compute_80 -maxrregcount=32 -dc main.cu helper.cu hungry.cu
nvlink -arch $ARCH --register-link-binaries=expected.c main.o helper.o hungry.o -o expected
link --time --register-link-binaries=reg.c main.o helper.o hungry.o; want_ok; want test "$(runs ptxas)" = 3
want diff reg.c expected.c; want diff <(cuobjdump -res-usage out) <(cuobjdump -res-usage expected)
link --time helper.o main.o; want_ok; want test "$(runs ptxas)" = 0
