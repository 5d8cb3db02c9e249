#ifdef __NVPTX__
#define KERNEL __attribute__((nvptx_kernel))
#else
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected")))
#endif

int gcd(int a, int b);

/* `offload-link run` exits with what the kernel stores in *status. */
KERNEL void check_gcd(int *status, int n) { *status = gcd(6 * n, 10 * n) != 2 * n; }
