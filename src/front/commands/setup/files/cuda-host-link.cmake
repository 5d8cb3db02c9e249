# A toolchain file for CUDA projects in which targets have no device-link step: offload-link is the
# host linker, and links the device code of the objects that a program takes.
include("${CMAKE_CURRENT_LIST_DIR}/cmake/cuda-compiler.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/cmake/host-link.cmake")
