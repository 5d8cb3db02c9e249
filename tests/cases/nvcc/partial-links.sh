# What `nvcc -r` has linked is linked once, and what `ld -r` has joined to it is not lost.
# needs: cuda>=13.0
for n in a b c d; do put $n.cu <<<"__device__ int v$n = 1; __global__ void k$n(int *p) { *p = v$n; } void h$n() { k$n<<<1, 1>>>(0); }"; done
put hidden.cu <<<'static __device__ int hidden = 0x5a17c0d1; void *address() { return &hidden; }'
fat a.cu b.cu c.cu hidden.cu; nvcc -arch=compute_90 -dc d.cu
partial() { nvcc -arch=$ARCH -r "${@:2}" -o "$1"; }
partial ab.o a.o b.o; partial cd.o c.o d.o; partial abh.o ab.o hidden.o
whole() { # registered modules, then the objects to join
  ld -r "${@:2}" -o joined.o; link joined.o --register-link-binaries=reg.c; want_silence
  want_defined va vb vc vd _Z2k{a,b,c,d}Pi; want_mark 5a17c0d1; want test "$(symbols | grep -c hidden$)" = 1
  want test "$(sort -u reg.c | grep -c DEFINE)" = "$1"; want grep -x "#define NUM_PRELINKED_OBJECTS $1" reg.c
}
whole 6 ab.o c.o d.o hidden.o; whole 6 c.o ab.o hidden.o d.o; whole 7 hidden.o ab.o cd.o; whole 8 cd.o abh.o

set_up; put app.cpp <<<'int main() {}'
want g++ -B"$SETUP/host" app.cpp joined.o -L"$CUDA_LIB" -lcudart_static -ldl -lpthread -lrt -o app

# An object without relocatable code has an id too, which must not be taken for the next module's.
put whole.cu <<<'__global__ void whole() {}'; nvcc -arch=$ARCH -c whole.cu; ld -r whole.o a.o -o joined.o
want "$SETUP/cuda/bin/nvcc" -arch=$ARCH app.cpp joined.o -o app
want g++ -B"$SETUP/host" app.cpp joined.o -L"$CUDA_LIB" -lcudart_static -ldl -lpthread -lrt -o app
