__device__ float scale(float x, float factor) { return x * factor; }
