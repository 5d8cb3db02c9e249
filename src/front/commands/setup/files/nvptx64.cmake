# A toolchain file for C and C++ on NVIDIA GPUs. -DOFFLOAD_LINK_ARCH=sm_90 chooses the architecture.
include("${CMAKE_CURRENT_LIST_DIR}/cmake/found.cmake")
set(OFFLOAD_LINK_ARCH "${OFFLOAD_LINK_DEFAULT_SM}" CACHE STRING "The GPU to build for")
set(CMAKE_SYSTEM_PROCESSOR nvptx64)
set(OFFLOAD_LINK_TRIPLE nvptx64-nvidia-cuda)
set(OFFLOAD_LINK_TARGET_FLAGS "-march=${OFFLOAD_LINK_ARCH} \"--cuda-path=${CMAKE_CURRENT_LIST_DIR}/cuda\"")
include("${CMAKE_CURRENT_LIST_DIR}/cmake/gpu-triple.cmake")
