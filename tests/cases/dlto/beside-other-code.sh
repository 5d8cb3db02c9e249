# LTO-IR is divided beside ordinary objects and libcudadevrt, and when it is bare. Every object is registered once.
# shellcheck shell=bash
# needs: cuda>=12.9
. "$TESTDATA/dlto/lib.sh"
put common.h <<<'inline __device__ int count; template <int N> __global__ void both(int *p) { *p = count++; }'
put lto.cu <<'END'
#include "common.h"
extern "C" __device__ int helper(int);
__device__ int set_elsewhere = 0x7c39e2f3;
extern "C" __global__ void caller(int *p) { *p = helper(count); }
extern "C" __global__ void reader(int *p) { *p = set_elsewhere + 1; }
void start(int *p) { caller<<<1, 1>>>(p); reader<<<1, 1>>>(p); both<1><<<1, 1>>>(p); }
END
put ordinary.cu <<'END'
#include "common.h"
extern __device__ int set_elsewhere;
__global__ void writer(int *p) { set_elsewhere = count = *p; }
void run(int *p) { writer<<<1, 1>>>(p); both<1><<<1, 1>>>(p); }
END
put nested.cu <<<'extern "C" __global__ void child() {} __global__ void parent() { child<<<1, 1>>>(); } void nest() { parent<<<1, 1>>>(); }'
lto_object lto.cu nested.cu; fat ordinary.cu helper.cu; ar rc libhelper.a helper.o
for order in "lto.o ordinary.o" "ordinary.o lto.o"; do
  read -ra objects <<<"$order nested.o libhelper.a"
  nvlink_alone "${objects[@]}" --register-link-binaries=expected.c
  # Both kinds of object have the template's kernel, whether or not the LTO-IR is divided.
  lto_link "${objects[@]}"; want_ok; want_defined _Z4bothILi1EEvPi
  rm -f listed.c; sliced_link "${objects[@]}" --register-link-binaries=listed.c; want_divided 3
  want diff <(sort listed.c) <(sort expected.c); want grep -q cuda_device_runtime listed.c
  want_defined child _Z4bothILi1EEvPi; want_mark 5a17c0d1; want_no_mark 7c39e2f4 "a folded variable"
  want test "$(symbols | grep -cx count)" = 1
done

# As NVSHMEM and the MathDx libraries ship. nvlink alone would also need -lcudadevrt.
lto_object main.cu
put second.cu <<<'extern "C" __global__ void second(int *p) { *p = 2; }'
nvcc -arch="$ARCH" -dlto -rdc=true -ltoir helper.cu; nvcc -arch="$ARCH" -dlto -rdc=true -fatbin second.cu
link -dlto main.o helper.ltoir; want_ok; want_mark 5a17c0d1
link -dlto --time --lto-partitions=2 main.o helper.ltoir second.fatbin; want_divided
want_mark 5a17c0d1; want_defined entry second; want_absent helper
