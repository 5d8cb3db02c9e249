// Left alone, this kernel takes over 64 registers, and then cannot run with 1024 threads.
#include <cstdio>

extern "C" __device__ int helper(int);

extern "C" __global__ void hungry(float *p, int n) {
  float v[96];
#pragma unroll
  for (int i = 0; i < 96; i++) v[i] = p[i * 1024 + threadIdx.x];
  for (int round = helper(n) & 3; round > 0; round--) {
#pragma unroll
    for (int i = 0; i < 96; i++) v[i] = v[i] * v[(i + 1) % 96] + 1;
  }
#pragma unroll
  for (int i = 0; i < 96; i++) p[i * 1024 + threadIdx.x] = v[i];
}

extern "C" void run() { hungry<<<1, 1024>>>(0, 2); }
