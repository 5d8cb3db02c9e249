__managed__ int managed = 5;

__device__ int triple(int x) { return 3 * x; }
__device__ int (*operation)(int) = triple;

__global__ void child(int x) { managed += x; }
