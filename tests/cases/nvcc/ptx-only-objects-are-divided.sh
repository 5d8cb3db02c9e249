# A large object's PTX is assembled in shards, which an edit finds in the cache. It is registered once, and
# nvlink still drops the kernels that nothing launches.
# shellcheck shell=bash
{ echo 'static __device__ unsigned count;'
  busy 6 300 'extern "C" __global__ void work@N@(unsigned *p) { unsigned x = *p; @WORK@ *p = x + VALUE@N@; }
void start@N@(unsigned *p) { work@N@<<<1, 1>>>(p); }'
  echo 'extern "C" __global__ void unused() { count++; }'
} >many.cu
nvcc -arch=compute_90 -dc many.cu -DVALUE{0..5}=1
nvlink -arch "$ARCH" --register-link-binaries=expected.c many.o -o expected
link --time --register-link-binaries=listed.c many.o; want_ok; want test "$(runs ptxas)" -gt 2
want diff listed.c expected.c; want python3 "$PROGRAMS/same_kernels.py" expected out
nvcc -arch=compute_90 -dc many.cu -DVALUE{0..4}=1 -DVALUE5=0x7c39e2f3
link --time many.o; want_ok; want_mark 7c39e2f3; want test "$(runs ptxas)" = 1
