# Sourced by cases, after lib.sh.
# shellcheck shell=bash
put variables.cu <<'END'
__device__ int global = 1;
static __device__ int local = 2;
namespace { __device__ int anonymous = 3; }
__managed__ int managed = 4;
template <class T> __device__ T instance = 5;
__device__ int from_host = 6, to_host, pointee = 7, *pointer = &pointee;
static __device__ int local_from_host = 8;
__constant__ int constant = 9, middle[3] = {1, 2, 3}, last;
inline __device__ int &kept() { static int value = 10; return value; }
#define KERNEL(name, body) extern "C" __global__ void name(int *p) { body; } void start_##name() { name<<<1, 1>>>(0); }
KERNEL(write_all, global = local = anonymous = managed = instance<int> = to_host = *p)
KERNEL(read_all, *p = global + local + anonymous + managed + instance<int>)
KERNEL(read_host, *p = from_host + local_from_host + constant)
KERNEL(read_last, *p = last + middle[2])
KERNEL(write_through, *pointer = *p)
KERNEL(read_pointee, *p = pointee)
KERNEL(write_kept, kept() = *p)
KERNEL(read_kept, *p = kept())
void copy(int *p) {
  cudaMemcpyToSymbol(from_host, p, 4), cudaMemcpyToSymbol(local_from_host, p, 4);
  cudaMemcpyToSymbol(constant, p, 4), cudaMemcpyToSymbol(middle, p, 12), cudaMemcpyToSymbol(last, p, 4);
  cudaMemcpyFromSymbol(p, to_host, 4), cudaMemcpyFromSymbol(p, pointer, 8);
}
END
# A load that is folded, or a store that is dropped, would change a kernel's code.
check_variables() {
  local code
  for code in "compute_${ARCH#sm_},lto_${ARCH#sm_}" "lto_${ARCH#sm_}"; do
    nvcc -w -gencode "arch=compute_${ARCH#sm_},code=[$code]" -dc variables.cu
    nvlink_alone variables.o; sliced_link variables.o
    want_divided 6; want_named "kept()::value has to keep its name"
    want same_kernels
    want diff <(symbols expected | grep -v '^[._]*nv[._]' | sort) <(symbols | grep -v -e '^[._]*nv[._]' -e '[$]address$' | sort)
    want test "$(symbols | grep -c 'local_from_host$')" = 1
    want test "$(value_of global) $(value_of constant)" = "00000001 00000009"
  done
}
