# After an edit, only the slices of the modules that reach it are optimised again, and only the changed
# kernels' shard is assembled. The image is that of a link without the cache, on any number of cores.
# shellcheck shell=bash
# needs: cuda>=12.9
. "$TESTDATA/dlto/lib.sh"
busy 6 700 'extern "C" __global__ void work@N@(unsigned *p) { unsigned x = *p; @WORK@ *p = x + VALUE@N@; }' >many.cu
put caller.cu <<<'extern "C" __device__ int helper(int); extern __device__ int table[4];
extern "C" __global__ void caller(int *p) { *p = helper(*p) + table[*p]; }'
put table.cu <<<'__device__ int table[4] = {1, 2, 3, LAST};'
lto_object many.cu -DVALUE{0..5}=1; lto_object caller.cu helper.cu table.cu -DLAST=4
objects=(many.o caller.o helper.o table.o)
lto_link "${objects[@]}"; want_divided 3
all=$(slices)

sed -i s/5a17c0d1/6b28d1e2/ helper.cu; lto_object helper.cu
lto_link "${objects[@]}"; want_divided; want_mark 6b28d1e2
want test "$(slices compiled) $(runs ptxas)" = "1 1"; want grep -q '^slice compiled.*caller' log

lto_object many.cu -DVALUE{0..4}=1 -DVALUE5=0x7c39e2f3
lto_link "${objects[@]}"; want_divided; want_mark 7c39e2f3
want test "$(slices compiled) $(runs ptxas)" = "$((all - 1)) 1"

# A new initial value changes no kernel.
lto_object table.cu -DLAST=0x1d4a3f04
lto_link "${objects[@]}"; want_divided; want_mark 1d4a3f04; want test "$(runs ptxas)" = 1

mv out cached; lto_link --no-cache -j1 "${objects[@]}"; want_divided; want cmp out cached
lto_link --dry-run "${objects[@]}"; want_success; want test "$(slices cached)" = "$all"
lto_link --dry-run --no-cache "${objects[@]}"; want_success; want test "$(slices compiled)" = "$all"; want test ! -e out
