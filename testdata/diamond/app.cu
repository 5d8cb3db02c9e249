#include <cstdio>

extern __device__ int calls;
__device__ int left(int), right(int);
void add_three(int *);

__global__ void both(int *p) { *p = left(1) + right(2); }

int main() {
  int *device, result = 0, count = 0;
  if (cudaMalloc(&device, sizeof(int))) return puts("no GPU"), 77;
  both<<<1, 1>>>(device);
  add_three(device);
  cudaMemcpy(&result, device, sizeof(int), cudaMemcpyDeviceToHost);
  cudaMemcpyFromSymbol(&count, calls, sizeof(int));
  printf("result %d, calls %d, %s\n", result, count, cudaGetErrorName(cudaGetLastError()));
  return result != 16 || count != 3;
}
