__device__ int base(int);

__device__ int left(int x) { return base(x) * 2; }
