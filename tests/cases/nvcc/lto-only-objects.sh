# LTO-IR without PTX beside it extracts members, is extracted, overrides them and is in reports, like any code.
# shellcheck shell=bash
# needs: llvm cuda>=12.9
set_up; lto=(-dlto -L"$CUDA_LIB" -lcudadevrt)
only=(-gencode 'arch=compute_90,code=lto_90')
sed s/5a17c0d1/6b28d1e2/ helper.cu >again.cu
nvcc "${only[@]}" -dc main.cu helper.cu again.cu; nvcc -arch="$ARCH" -dlto -rdc=true -ltoir helper.cu
nvcc -arch="$ARCH" -rdc=true -cubin helper.cu
archive libraw.a helper.cubin; archive libhelper.a helper.o; archive libbare.a helper.ltoir

link "${lto[@]}" main.o libraw.a; want_ok; want_mark 5a17c0d1
link "${lto[@]}" main.o libbare.a; want_ok; want_mark 5a17c0d1
link "${lto[@]}" libhelper.a main.o again.o; want_ok; want_mark 6b28d1e2; want_no_mark 5a17c0d1
link "${lto[@]}" main.o helper.o -y helper; want_ok; want grep -q 'helper.o.*definition' log
link "${lto[@]}" main.o; want_failure; want_named "undefined symbol: helper" "-y helper"
link "${lto[@]}" main.o -y helper; want_failure; want_named "referenced by main.o"

# Listing is cached, and a link that it cannot affect does without it.
link "${lto[@]}" --time main.o libraw.a; want_ok; want test "$(runs 'LTO-IR summary')" = 0
link "${lto[@]}" --time --no-cache main.o libraw.a; want_ok; want test "$(runs 'LTO-IR summary')" = 1
link "${lto[@]}" --time --no-cache main.o helper.o; want_ok; want test "$(runs 'LTO-IR summary')" = 0

# LTO may inline an inline function away. Another object's calls must still find one.
put inline.h <<<'inline __device__ int shared(int x) { return x ^ 0x7c39e2f3; }'
for name in first second; do
  printf '#include "inline.h"\n__global__ void %s(int *p) { *p = shared(*p); }\nvoid run_%s() { %s<<<1, 1>>>(0); }\n' $name $name $name >$name.cu
done
nvcc "${only[@]}" -dc first.cu; nvcc -arch="$ARCH" -G -dc second.cu
for order in "first.o second.o" "second.o first.o"; do
  # shellcheck disable=SC2086
  link "${lto[@]}" $order; want_ok; want_defined _Z5firstPi _Z6secondPi
done

# nvlink passes over a build for one chip in a link for another name, and 13.0 over bare LTO-IR among cubins.
put table.cu <<<'__device__ int table = 5; void *address() { return &table; }'
nvcc -gencode arch=compute_90a,code=lto_90a -dc table.cu
link "${lto[@]}" main.o helper.o table.o; want_failure "table.o is for sm_90a"; want_named table.o sm_90a
nvcc -arch="$ARCH" -dlto -rdc=true -ltoir table.cu
link "${lto[@]}" helper.cubin table.ltoir
if [ "$RC" = 0 ]; then want_defined table; else want_failure; want_named table.ltoir; fi
link "${lto[@]}" main.o helper.cubin table.ltoir --ignore-host-info; want_ok; want_defined table

head -c 200 helper.ltoir >cut.ltoir; archive libcut.a cut.ltoir
link "${lto[@]}" main.o helper.o libcut.a; want_failure; want_named "libcut.a(cut.ltoir)"
