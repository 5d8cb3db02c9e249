# conda has its headers only under targets/, where clang does not look. The toolkit that setup writes has them.
# needs: llvm llvm-tools old-cuda cmake ninja
use_cuda "$OLD_CUDA_PATH"; set_up
attempt clang++ --cuda-path="$SETUP/cuda" --offload-arch=$ARCH -Wno-unknown-cuda-version -c helper.cu -o out; want_ok
. "$TESTDATA/diamond/build.sh"; diamond cmake Ninja cuda -DOFFLOAD_LINK_CUDA_COMPILER=clang
