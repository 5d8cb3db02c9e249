# Divided, kernels get the machine code that nvlink gives them, under the options of the objects and of the link.
# shellcheck shell=bash
# needs: cuda>=12.9
. "$TESTDATA/dlto/lib.sh"
cp "$TESTDATA/host-link/registers.cu" .
put sums.cu <<'END'
__device__ float total, never_written = 3; __constant__ float weights[8];
static __device__ __noinline__ float scaled(float x) { return x * weights[1] + x / total; }
extern "C" __global__ void add(float *p) { atomicAdd(&total, scaled(*p) * never_written); }
extern "C" __global__ void get(float *p) { __shared__ float t[32]; t[threadIdx.x] = total; __syncthreads(); *p = p[1] * p[2] + t[3]; }
extern "C" __global__ void never_launched(float *p) { never_written = *p; }
void start(float *p) { cudaMemcpyToSymbol(weights, p, 32); add<<<1, 1>>>(p); get<<<1, 1>>>(p); }
END
objects=(sums.o registers.o helper.o)
check() {
  nvlink_alone "${objects[@]}" "$@"; sliced_link "${objects[@]}" "$@"
  want_divided 3; want same_kernels
}
lto_object sums.cu registers.cu helper.cu
check; want_absent never_launched never_written
check --maxrregcount 40
check -Xptxas -maxrregcount=48 -Xptxas -dlcm=cg
check --ignore-host-info; want_defined never_launched never_written

# What one object was compiled with holds for all.
lto_object -maxrregcount=32 -lineinfo helper.cu
check; want test "$(grep -c "will build everything with '-lineinfo'" log)" = 1
check --maxrregcount 56
lto_object -lineinfo --use_fast_math sums.cu registers.cu helper.cu
check; want grep -q 'sums.cu' out
lto_object -fmad=false sums.cu registers.cu helper.cu
check
check -Xnvvm -opt=0
