__device__ float scale(float x, float factor);

extern "C" __global__ void double_all(float *values) { values[threadIdx.x] = scale(values[threadIdx.x], 2); }
