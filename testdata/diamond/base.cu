__device__ int calls;

__device__ int base(int x) { return atomicAdd(&calls, 1), x + 1; }
