# Device LTO is divided under nvcc for several architectures, as the host linker, and under CMake's IPO.
# shellcheck shell=bash
# needs: cuda>=12.9 cmake ninja
. "$TESTDATA/host-link/lib.sh"
export OFFLOAD_LINK_FLAGS="--lto-partitions=2 --time --validate=static"
put second.cu <<<'extern "C" __global__ void second(int *p) { *p = 2; } void start() { second<<<1, 1>>>(0); }'
want_slices() { want_success; want_unnamed "is not divided"; want test "$(grep -c '^slice.*kernel second' log)" = "$1"; }
nvcc -gencode=arch=compute_{80\,code=lto_80,90\,code=lto_90} -Xcompiler -fPIC -dc registers.cu helper.cu second.cu
objects=(registers.o helper.o second.o)

mapfile -t both < <(gencode 80 90)
attempt "$SETUP/cuda/bin/nvcc" "${both[@]}" -dlto -dlink "${objects[@]}" -o linked.o; want_slices 2
g++ app.o "${objects[@]}" linked.o "${RUNTIME[@]}" -o out
for arch in sm_80 sm_90; do want has_function $arch second; want has_function $arch hungry; done
want_launch hungry

host_link app.o "${objects[@]}" -Wl,--no-cache; want_slices 2; want has_function sm_80 second; want_launch hungry

put CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.25)
project(ipo CUDA)
add_library(kernels SHARED registers.cu helper.cu second.cu)
set_target_properties(kernels PROPERTIES CUDA_SEPARABLE_COMPILATION ON INTERPROCEDURAL_OPTIMIZATION ON)
END
for toolchain in cuda cuda-host-link; do
  cmake -B $toolchain -G Ninja --toolchain "$SETUP/$toolchain.cmake" -DCMAKE_CUDA_ARCHITECTURES=90 >/dev/null
  OFFLOAD_LINK_FLAGS+=" --no-cache" attempt cmake --build $toolchain; want_slices 1
  want has_function sm_90 hungry $toolchain/libkernels.so; want not has_function sm_90 helper $toolchain/libkernels.so
done
