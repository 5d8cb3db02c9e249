// Uses a managed variable and a function pointer of another library, and with NESTED, dynamic parallelism.
#include <cstdio>

extern __managed__ int managed;
extern __device__ int (*operation)(int);
__global__ void child(int x);

__global__ void parent() {
  managed = operation(managed);
#ifdef NESTED
  child<<<1, 1>>>(2);
#else
  managed += 2;
#endif
}

extern "C" int ENTRY() {
  int gpus;
  if (cudaGetDeviceCount(&gpus)) return puts("no GPU"), 77;
  parent<<<1, 1>>>();
  cudaError_t status = cudaDeviceSynchronize();
  printf("result %d, %s\n", status ? 0 : managed, cudaGetErrorName(status));
  return status || managed != 17;
}
