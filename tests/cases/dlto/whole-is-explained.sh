# Where dividing is not surely right, or fails, nvlink does the whole and --time says why. Errors are then nvlink's.
# shellcheck shell=bash
# needs: cuda>=12.9
. "$TESTDATA/dlto/lib.sh"
put second.cu <<<'extern "C" __global__ void second(int *p) { *p = 2; }'
put pointer.cu <<<'__device__ int (*hook)(int); extern "C" __global__ void hooked(int *p) { *p = hook(*p); }'
lto_object main.cu helper.cu second.cu pointer.cu
nvcc -arch="$ARCH" -dc main.cu -o ordinary.o
objects=(main.o helper.o second.o)
sliced_link "${objects[@]}"; want_divided
lto_link "${objects[@]}"; want_whole "it has too little code"
lto_link --lto-partitions=1 "${objects[@]}"; want_whole "--lto-partitions is 1"
sliced_link --variables-used=hook "${objects[@]}"; want_whole "--variables-used is given"
sliced_link -g "${objects[@]}"; want_whole "the link is for debugging"
sliced_link ordinary.o helper.o second.o; want_whole "helper is needed outside the LTO-IR"; want_mark 5a17c0d1
nvcc -arch="$ARCH" -dc helper.cu -o ordinary.o
sliced_link ordinary.o main.o pointer.o; want_whole "hooked uses function pointers, and some code is not LTO-IR"

sliced_link main.o second.o; want_failure; want_named "undefined symbol: helper" "referenced by main.o"
lto_object -ftz=true second.cu
sliced_link "${objects[@]}"; want_failure; want_named "'-ftz' do not match"
# Each slice's constants would fit, and all of them do not.
for name in left right; do
  put $name.cu <<<"__constant__ int ${name}_table[10000]; extern \"C\" __global__ void $name(int *p) { *p = ${name}_table[*p]; }"
done
lto_object left.cu right.cu
sliced_link left.o right.o; want_failure; want_named "constant"
