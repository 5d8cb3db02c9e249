// One unit of a random project. The names in capitals are replaced in the compiled object.
extern "C" {
int puts(const char *);
void HOST_CALLEE_NAME();
__device__ int DEVICE_CALLEE(int);

#ifdef LEAF
__device__ __noinline__ int d_UNIT_NAME__(int x) { return x + 1; }
#else
__device__ __noinline__ int d_UNIT_NAME__(int x) { return DEVICE_CALLEE(x) + 1; }
#endif

__global__ void k_UNIT_NAME__(int *p) { *p = d_UNIT_NAME__(*p); }

void HOST_SYMBOL_NAME() {
  puts("in UNIT_NAME");
  k_UNIT_NAME__<<<1, 1>>>(0);
  HOST_CALLEE_NAME();
}
}

#ifdef CONSTRUCTOR
static int constructed = puts("constructed UNIT_NAME");
#endif
