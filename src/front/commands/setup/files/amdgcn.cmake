# A toolchain file for C and C++ on AMD GPUs. -DOFFLOAD_LINK_ARCH=gfx942 chooses the processor.
include("${CMAKE_CURRENT_LIST_DIR}/cmake/found.cmake")
set(OFFLOAD_LINK_ARCH gfx90a CACHE STRING "The GPU to build for")
set(CMAKE_SYSTEM_PROCESSOR amdgcn)
set(OFFLOAD_LINK_TRIPLE amdgcn-amd-amdhsa)
set(OFFLOAD_LINK_TARGET_FLAGS "-mcpu=${OFFLOAD_LINK_ARCH} -nogpulib")
include("${CMAKE_CURRENT_LIST_DIR}/cmake/gpu-triple.cmake")
