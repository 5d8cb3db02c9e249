# And with clang as the CUDA compiler.
# needs: llvm cmake new-cmake ninja llvm-tools cuda>=12.4
set_up; . "$TESTDATA/diamond/build.sh"
for cmake in cmake "$NEW_CMAKE"; do
  for route in cuda cuda-host-link; do diamond "$cmake" Ninja $route -DOFFLOAD_LINK_CUDA_COMPILER=clang; done
done
