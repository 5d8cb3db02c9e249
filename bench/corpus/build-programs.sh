#!/usr/bin/env bash
# Builds whole programs through clang and CMake, for `bench/run gpu` to run: NAME.ours and NAME.peer.
#
#   LLVM_BIN=... build-programs.sh CORPUS      (after `offload-link setup CORPUS/setup` and build-libc.sh)
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd) corpus=$(realpath "${1:?usage: build-programs.sh CORPUS}")
mkdir -p "$corpus/programs" && cd "$corpus/programs"
export PATH=$LLVM_BIN:$PATH
toolkit=$(dirname "$(dirname "$(realpath "$corpus/setup/cuda/bin/ptxas")")")
ours=(--config="$corpus/setup/clang.cfg" --cuda-path="$toolkit")
# The peer must not find our nvlink, and is not always told where the real one is.
peer() { PATH=$toolkit/bin:$PATH clang++ --cuda-path="$toolkit" "$@"; }

runtime=$corpus/libc/nvptx-bc
for object in "$runtime"/openmp/*.host.o; do
  name=openmp.$(basename "$object" .host.o)
  line=(-w -O2 -fopenmp --offload-arch=sm_90 -foffload-lto "$object" --libomptarget-nvptx-bc-path="$runtime"
    -Xoffload-linker -L"$runtime" -Wl,-rpath,"$LLVM_BIN/../lib")
  clang++ "${ours[@]}" "${line[@]}" -o "$name.ours"
  peer "${line[@]}" -o "$name.peer"
done

# The peer drops hidden kernels, so only its CUB is changed to make them visible.
cuda=(-w -O3 -std=c++17 --offload-arch=sm_90 -fgpu-rdc -foffload-lto -I"$corpus/setup/cuda/include"{,/cccl}
  "$here/sort.cu" -L"$corpus/setup/cuda/lib64" -lcudart_static)
clang++ "${ours[@]}" "${cuda[@]}" -o sort.ours
peer -DCCCL_DETAIL_KERNEL_ATTRIBUTES=__global__ "${cuda[@]}" -o sort.peer

cmake -S "$corpus/setup/example" -B example -G Ninja --toolchain "$corpus/setup/nvptx64.cmake" \
  -DOFFLOAD_LINK_ARCH=sm_90 -DTEST_COUNT=200 >/dev/null
cmake --build example >/dev/null
