// Everything that makes cutting a module hard. `check` stores 0 in *status if all of it works.
#define NOINLINE __device__ __noinline__

__constant__ int constants[4] = {1, 2, 3, 4};
static __device__ int counter;
__shared__ int module_tile[64];

static NOINLINE int count() { return atomicAdd(&counter, 1); }
// A local function named like an instruction, and strings that several functions share.
namespace { extern "C" { static NOINLINE int trap(int x) { return x + "abc"[x % 3]; } } }
static NOINLINE int spell(int x) { return "abc"[x % 3] + constants[x & 3]; }
template <int N> NOINLINE int scaled(int x) { return N * x + count() * 0; }

static NOINLINE int *own_tile() {
  __shared__ int tile[32];
  return tile;
}
static NOINLINE void store(int i) { module_tile[i] = own_tile()[i] = i + 5; }
NOINLINE int load(int i) { return module_tile[i] + own_tile()[i]; }

static NOINLINE int first(int x) { return x + 1; }
static NOINLINE int second(int x) { return x + 2; }
__device__ int (*table[])(int) = {first, second};
NOINLINE bool is_first(int (*f)(int)) { return f == first; }

// Unbounded, this takes far more than the 64 registers that 1024 threads may have.
static NOINLINE int hungry(volatile int *p) {
  int v[80];
#pragma unroll
  for (int i = 0; i < 80; i++) v[i] = p[i];
#pragma unroll
  for (int i = 0; i < 80; i++) p[i] = v[79 - i];
  return spell(v[0]);
}

extern "C" __global__ void __launch_bounds__(1024) bounded(int *p) { *p = hungry(p); }
extern "C" __global__ void __launch_bounds__(1024) bounded_too(int *p) { *p = hungry(p + 1) + count(); }
extern "C" __global__ void other(int *p) { *p = trap(*p) + scaled<3>(*p) + count(); }

extern "C" __global__ void check(int *status) {
  int zero = *status;
  store(zero + 1);
  count();
  bool right = load(zero + 1) == 12 && scaled<3>(zero + 2) == 6 && count() == 2 && table[zero + 1](1) == 3 &&
               is_first(table[zero]) && trap(zero) == 'a' && spell(zero + 1) == 'b' + 2 && hungry(status + 8) == 'a' + 1;
  *status = !right;
}
