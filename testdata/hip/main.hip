#include "runtime.h"

__device__ int scale(int x);
int threads();
extern "C" void solve_(int *x);

__global__ void entry(int *p) { *p = scale(*p); }

int main() {
  int count = threads();
  solve_(&count);
  entry<<<1, count>>>(nullptr);
}
