# A toolchain file for CUDA projects in which no target has a device-link step: offload-link is the
# host linker, and links the device code of exactly the objects that a program takes.
include("${CMAKE_CURRENT_LIST_DIR}/cmake/cuda-compiler.cmake")
set(CMAKE_CUDA_RESOLVE_DEVICE_SYMBOLS OFF)
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "\"-B${OFFLOAD_LINK_DIR}/host\"")
endforeach()
