# Kokkos compiles and links C++ targets through a launcher that runs $CUDA_ROOT/bin/nvcc, or else the
# nvcc in PATH. Both toolchain files reach that link, and nothing installed names our directory.
# shellcheck shell=bash
# needs: cmake new-cmake ninja make
SETUP="$WORK/set up"; . "$TESTDATA/host-link/lib.sh"
script wrapper <<'END'
shift
words=()
for word; do
  case $word in
    -c) words+=(-c -x cu) ;;
    *.so.*) words+=(-Xlinker "$word") ;;
    -Wl,*) words+=(-Xlinker "${word#-Wl,}") ;;
    -B*) words+=(-Xcompiler "\"$word\"") ;;
    *) words+=("$word") ;;
  esac
done
exec "${CUDA_ROOT:+$CUDA_ROOT/bin/}nvcc" -arch=sm_90 -rdc=true -dlto -maxrregcount=64 "${words[@]}"
END
{ cat registers.cu helper.cu; echo 'int main() { run(); }'; } >main.cpp
put CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.21)
project(wrapped CXX)
find_package(CUDAToolkit REQUIRED)
add_executable(app main.cpp)
target_link_libraries(app CUDA::cudart)
set_property(TARGET app PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE "${CMAKE_SOURCE_DIR}/wrapper")
set_property(GLOBAL PROPERTY RULE_LAUNCH_LINK "${CMAKE_SOURCE_DIR}/wrapper")
file(WRITE "${CMAKE_BINARY_DIR}/config.cmake" "${CUDAToolkit_ROOT} ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_DIR}")
install(TARGETS app)
install(FILES "${CMAKE_BINARY_DIR}/config.cmake" DESTINATION lib)
END
check() { # cmake generator route
  rm -rf build installed
  "$1" -S . -B build -G "$2" --toolchain "$SETUP/$3.cmake" --install-prefix "$WORK/installed" >/dev/null
  CUDA_ROOT=$CUDA_PATH OFFLOAD_LINK_FLAGS=--time attempt "$1" --build build --target install
  want_success; want test "$(runs nvlink)" -le 1; want_named "static validation"
  want test "$(registers hungry installed/bin/app)" -le 64
  want not grep -rF "$SETUP" installed
}
check cmake Ninja cuda; want_unnamed "host linker"
check "$NEW_CMAKE" "Unix Makefiles" cuda-host-link; want_named "host linker"
