extern "C" __device__ int helper(int);
extern "C" __global__ void entry(int *p) { *p = helper(*p); }
extern "C" void run() { entry<<<1, 1>>>(0); }
