# Debian's and Ubuntu's nvcc is a script, and their toolkit shares its directories with the system.
# needs: debian-cuda llvm cmake ninja
use_cuda "$DEBIAN_CUDA_PATH"
invoke setup setup --arch $ARCH; want_success; want_unnamed warning; want_named "proved: clang for NVPTX, nvcc"
SETUP=$WORK/setup; want test ! -e setup/cuda/bin/compute-sanitizer; want test ! -e setup/cuda/lib64/pkgconfig
nvcc -arch=$ARCH -dlto -dc main.cu helper.cu
attempt setup/cuda/bin/nvcc -arch=$ARCH -dlto -dlink main.o helper.o -Xnvlink --time -o out
want_ok; want test "$(runs nvlink)" -ge 1
. "$TESTDATA/diamond/build.sh"; diamond cmake Ninja cuda
