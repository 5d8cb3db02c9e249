__device__ int base(int);

__device__ int right(int x) { return base(x) * 3; }

__global__ void only_the_host_launches(int *p) { *p += right(0); }
void add_three(int *p) { only_the_host_launches<<<1, 1>>>(p); }
