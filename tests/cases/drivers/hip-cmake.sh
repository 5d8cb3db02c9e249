# hip.cmake links a project in CMake's HIP language, with a static library and objects of g++ and gfortran.
# needs: llvm llvm-tools llvm>=22 rocm gfortran cmake ninja
SETUP="$WORK/set up"; set_up
attempt cmake -S "$TESTDATA/hip" -B build -G Ninja --toolchain "$SETUP/hip.cmake" -DCMAKE_CXX_COMPILER=g++ \
  -DCMAKE_HIP_ARCHITECTURES=gfx90a -DCMAKE_HIP_FLAGS="-O2 --rocm-path=$ROCM_PATH -nogpuinc -nogpulib --hip-version=6.3" \
  -DCMAKE_HIP_COMPILER_ROCM_ROOT="$ROCM_PATH" -DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined
want_success
OFFLOAD_LINK_FLAGS=--time attempt cmake --build build
want_success; want test "$(runs ld.lld)" = 1; cp build/program out; want_mark 5a17c0d1; want_defined solve_
