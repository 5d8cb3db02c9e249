// Nothing needs this member, so what it lacks does not matter.
__device__ int missing(int);

extern "C" __global__ void unused(int *value) { *value = missing(*value); }
