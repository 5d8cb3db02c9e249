__device__ unsigned runtime_counts[16];

__device__ __attribute__((noinline)) void runtime_report(int code) { atomicAdd(&runtime_counts[code & 15], 1); }
