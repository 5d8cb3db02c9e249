# The same works on conda's layout, with CUDA 12.9.
# needs: old-cuda new-cmake ninja
export CUDA_PATH=$OLD_CUDA_PATH; set_up; . "$TESTDATA/diamond/build.sh"
diamond "$NEW_CMAKE" Ninja cuda; want grep -a 'release 12.9\|V12.9' -r build/CMakeFiles -l
diamond "$NEW_CMAKE" Ninja cuda-host-link
# Wrappers and projects are told of an nvcc that works.
put probe/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.21)
project(probe CXX)
find_package(CUDAToolkit REQUIRED)
foreach(nvcc "${CUDAToolkit_NVCC_EXECUTABLE}" "$ENV{CUDA_ROOT}/bin/nvcc")
  execute_process(COMMAND "${nvcc}" -w -dc helper.cu COMMAND_ERROR_IS_FATAL ANY)
endforeach()
END
attempt "$NEW_CMAKE" -S probe -B probe/build -G Ninja --toolchain "$SETUP/cuda.cmake"; want_success; want test -s helper.o
