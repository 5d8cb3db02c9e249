# Every route through a directory that release 0.1.0 set up still works.
# needs: llvm cmake ninja cuda>=13.0
# shellcheck shell=bash
particular="s|@LINKER@|$LINKER|;s|@CUDA_PATH@|$CUDA_PATH|;s|@LLVM_BIN@|$LLVM_BIN|;s|@WORK@|$WORK|"
tar -xf "$TESTDATA/release-0.1.0/setup.tar.gz" --transform="$particular"; SETUP=$WORK/setup
find setup -type f -exec sed -i "$particular" {} +
cat "$CUDA_PATH/bin/nvcc.profile" setup/cuda/bin/nvcc.profile >profile; mv profile setup/cuda/bin/nvcc.profile
# Only our linker writes this.
export OFFLOAD_LINK_FLAGS=--time-trace=$WORK/trace
ours() { rm -f trace; attempt "$@"; want_success; want test -s trace; }

cubin main.c helper.c; archive libh.a helper.cubin
ours target_cc --config="$SETUP/clang.cfg" -nostdlib main.cubin libh.a -o out; want_defined entry helper
# shellcheck disable=SC1091
(. setup/env.sh; ours target_cc -nostdlib main.cubin libh.a -o out; want_defined entry helper)

for toolchain in nvptx64 amdgcn; do
  cmake -G Ninja -S setup/example -B $toolchain --toolchain "$SETUP/$toolchain.cmake"
  ours cmake --build $toolchain; invoke inspect $toolchain/kernels; want_named check_gcd
done

has_image() { invoke validate --validate=static "$1"; want_success; want_named $ARCH; }
for toolchain in cuda cuda-host-link; do
  cmake -G Ninja -S "$TESTDATA/diamond" -B $toolchain --toolchain "$SETUP/$toolchain.cmake" -DCMAKE_CUDA_ARCHITECTURES=90
  ours cmake --build $toolchain; has_image $toolchain/app
done
mapfile -t objects < <(find cuda/CMakeFiles -name '*.cu.o')
ours setup/cuda/bin/nvcc -arch=$ARCH "${objects[@]}" -o by-nvcc; has_image by-nvcc
ours g++ -Bsetup/host "${objects[@]}" -Lsetup/cuda/lib64 -lcudart_static -o by-gcc; has_image by-gcc

# Setting it up again leaves nothing of the old one that a new one lacks.
set_up; SETUP=$WORK/fresh set_up
want diff <(find setup -printf '%P\n' | sort) <(find fresh -printf '%P\n' | sort)
