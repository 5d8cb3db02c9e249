# Chooses the CUDA compiler: nvcc, or with -DOFFLOAD_LINK_CUDA_COMPILER=clang, clang.
get_filename_component(OFFLOAD_LINK_DIR "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
include("${CMAKE_CURRENT_LIST_DIR}/found.cmake")
set(OFFLOAD_LINK_CUDA_COMPILER nvcc CACHE STRING "nvcc or clang")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES OFFLOAD_LINK_CUDA_COMPILER)
set(CUDAToolkit_ROOT "${OFFLOAD_LINK_DIR}/cuda")

if(OFFLOAD_LINK_CUDA_COMPILER STREQUAL "clang")
  set(CMAKE_CUDA_COMPILER "${OFFLOAD_LINK_CLANG}++")
  # Older CMake identifies clang by compiling for sm_52, which CUDA 13 lacks.
  set(CMAKE_CUDA_COMPILER_ID_TEST_FLAGS_FIRST "--cuda-path=\"${CUDAToolkit_ROOT}\" --cuda-gpu-arch=sm_75")
  set(CMAKE_USER_MAKE_RULES_OVERRIDE_CUDA "${CMAKE_CURRENT_LIST_DIR}/cuda-clang-rules.cmake")
else()
  set(CMAKE_CUDA_COMPILER "${OFFLOAD_LINK_DIR}/cuda/bin/nvcc")
endif()
