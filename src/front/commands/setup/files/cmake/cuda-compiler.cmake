# Chooses the CUDA compiler: nvcc, or with -DOFFLOAD_LINK_CUDA_COMPILER=clang, clang.
get_filename_component(OFFLOAD_LINK_DIR "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
include("${CMAKE_CURRENT_LIST_DIR}/found.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/targets.cmake")
set(OFFLOAD_LINK_CUDA_COMPILER nvcc CACHE STRING "nvcc or clang")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES OFFLOAD_LINK_CUDA_COMPILER)

if(OFFLOAD_LINK_CUDA_COMPILER STREQUAL "clang")
  # clang knows only the layout of NVIDIA's installer, which our toolkit of links has.
  set(CUDAToolkit_ROOT "${OFFLOAD_LINK_DIR}/cuda")
  set(CMAKE_CUDA_COMPILER "${OFFLOAD_LINK_CLANG}++")
  # Older CMake identifies clang by compiling for sm_52, which CUDA 13 lacks.
  set(CMAKE_CUDA_COMPILER_ID_TEST_FLAGS_FIRST "--cuda-path=\"${CUDAToolkit_ROOT}\" --cuda-gpu-arch=sm_75")
  set(CMAKE_USER_MAKE_RULES_OVERRIDE_CUDA "${CMAKE_CURRENT_LIST_DIR}/cuda-clang-rules.cmake")
else()
  set(CMAKE_CUDA_COMPILER "${OFFLOAD_LINK_DIR}/cuda/bin/nvcc")
  # Projects record where they found headers and libraries, so those come from the real toolkit.
  set(CUDAToolkit_ROOT "${OFFLOAD_LINK_CUDA_ROOT}")
  # Kokkos's nvcc_wrapper looks here while it configures.
  set(ENV{CUDA_ROOT} "${OFFLOAD_LINK_CUDA_ROOT}")
  # The wheels have libcudart.so.13 but no libcudart.so, so neither CMake nor their nvcc finds it.
  foreach(offload_link_library IN LISTS OFFLOAD_LINK_VERSIONED_LIBRARIES)
    string(REGEX REPLACE "^.*/lib([^/]*)\\.so\\.[^/]*$" "\\1" offload_link_name "${offload_link_library}")
    set(CUDA_${offload_link_name}_LIBRARY "${offload_link_library}" CACHE FILEPATH "")
    if(offload_link_name STREQUAL "cudart")
      set(CUDA_CUDART "${offload_link_library}" CACHE FILEPATH "")
      set(ENV{CUDA_ROOT} "${OFFLOAD_LINK_DIR}/cuda")
    endif()
  endforeach()
endif()
