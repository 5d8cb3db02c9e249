#include "runtime.h"

__device__ int scale(int x) { return x ^ 0x5a17c0d1; }
