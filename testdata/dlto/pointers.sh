# Sourced by cases, after lib.sh.
# shellcheck shell=bash
put pointers.cu <<'END'
typedef int (*Function)(int);
__device__ int twice(int x) { return 2 * x; }
__device__ int square(int x) { return x * x; }
__device__ int negate(int x) { return -x; }
__device__ Function table[2] = {twice, square}, chosen;
inline __device__ int &calls() { static int count; return count; }
#define KERNEL(name, body) extern "C" __global__ void name(int *p) { body; } void start_##name() { name<<<1, 1>>>(0); }
KERNEL(before, calls() = *p)
KERNEL(choose, chosen = *p ? negate : square)
KERNEL(call_chosen, *p = chosen(*p) + calls()++)
KERNEL(call_table, *p = table[*p](*p) + MARK)
KERNEL(count, *p = calls())
END
# The kernels that share function pointers are one slice, and each has a run of ptxas.
check_pointers() {
  lto_object pointers.cu -DMARK=1
  nvlink_alone pointers.o; sliced_link pointers.o
  want_divided 1; want test "$(slices) $(runs ptxas)" = "1 6"
  want test "$(symbols | grep -cx table)" = 1; want_absent "\$0"
  usage() { cuobjdump -res-usage "$1" | grep -oE 'Function.*|REG.*SHARED:[0-9]+' | paste - - | sort; }
  want diff <(usage expected) <(usage out)
}
