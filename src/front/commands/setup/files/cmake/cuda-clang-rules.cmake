# Read after CMake has detected clang, whose detection overwrites what a toolchain file sets.
get_filename_component(OFFLOAD_LINK_DIR "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
# CMake asks nvcc for the toolkit's root, and conda's names a directory without the programs.
if(NOT EXISTS "${CMAKE_CUDA_COMPILER_TOOLKIT_LIBRARY_ROOT}/bin/ptxas")
  set(CMAKE_CUDA_COMPILER_TOOLKIT_LIBRARY_ROOT "${OFFLOAD_LINK_DIR}/cuda")
endif()
if(CMAKE_CUDA_COMPILER_HAS_DEVICE_LINK_PHASE AND NOT _CMAKE_CUDA_RDC_FLAG MATCHES "offload-new-driver")
  # This CMake runs nvlink itself, and registers only objects in nvcc's format.
  string(APPEND _CMAKE_CUDA_RDC_FLAG " --no-offload-new-driver")
  set(CMAKE_CUDA_DEVICE_LINKER "${OFFLOAD_LINK_DIR}/cuda/bin/nvlink")
  set(CMAKE_CUDA_FATBINARY "${OFFLOAD_LINK_DIR}/cmake/fatbinary")
else()
  # This one leaves the device link to clang.
  foreach(rule CMAKE_CUDA_LINK_EXECUTABLE CMAKE_CUDA_CREATE_SHARED_LIBRARY)
    string(APPEND ${rule} " \"-B${OFFLOAD_LINK_DIR}/bin\"")
  endforeach()
endif()
