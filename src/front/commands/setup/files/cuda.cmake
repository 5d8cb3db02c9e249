# A toolchain file for CUDA projects. Separable compilation stays as it is, and offload-link does
# its device links.
include("${CMAKE_CURRENT_LIST_DIR}/cmake/cuda-compiler.cmake")
