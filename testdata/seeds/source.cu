__device__ int helper(int);
extern __device__ int elsewhere[4];
__constant__ int table[2] = {1, 2};
__shared__ int tile[32];

static __device__ __noinline__ int local(int x) { return tile[x] + table[x]; }
template <class T> __device__ __noinline__ T weak(T x) { return x * elsewhere[x]; }
__device__ int (*pointer)(int) = weak<int>;

__global__ void __launch_bounds__(1024) entry(int *p) { *p = local(helper(*p)) + pointer(*p); }
void launch() { entry<<<1, 1>>>(nullptr); }
