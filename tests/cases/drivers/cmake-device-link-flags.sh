# Under cuda-host-link.cmake a target's device link gets all the flags that CMake would give nvcc, or
# stays a step of its own. Linker flags from the user do not take us out of the link.
# shellcheck shell=bash
# needs: cmake new-cmake ninja make cuda>=12.4
SETUP="$WORK/set, úp"; . "$TESTDATA/host-link/lib.sh"
nvcc -gencode 'arch=compute_90,code=[sm_90,lto_90]' -Xcompiler -fPIC -dc registers.cu helper.cu
archive libsolver.a registers.o helper.o
put empty.cu </dev/null
put CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.25)
project(flags C CUDA)
add_library(separable OBJECT empty.cu)
set_target_properties(separable PROPERTIES CUDA_SEPARABLE_COMPILATION ON POSITION_INDEPENDENT_CODE ON)
add_library(options INTERFACE)
target_link_options(options INTERFACE $<DEVICE_LINK:-dlto>)
foreach(name plain ipo own inherited conditional)
  add_library(${name} SHARED app.c $<TARGET_OBJECTS:separable>)
  set_target_properties(${name} PROPERTIES CUDA_SEPARABLE_COMPILATION ON LINKER_LANGUAGE CUDA)
  target_link_libraries(${name} PRIVATE "${CMAKE_SOURCE_DIR}/libsolver.a")
endforeach()
set_property(TARGET ipo PROPERTY INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
target_link_options(own PRIVATE $<DEVICE_LINK:-dlto> -Wl,-z,now "$<DEVICE_LINK:SHELL:-Xfatbin -compress-all>")
target_link_libraries(inherited PRIVATE $<BUILD_INTERFACE:options>)
target_link_options(conditional PRIVATE $<$<CONFIG:Release>:$<DEVICE_LINK:-dlto>>)
END
image_size() { size -A "$1" | awk '$1 == ".nv_fatbin" { print $2 }'; }
check() { # cmake generator
  rm -rf "my build"
  "$1" -S . -B "my build" -G "$2" --toolchain "$SETUP/cuda-host-link.cmake" -DCMAKE_CUDA_ARCHITECTURES=90 -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_SHARED_LINKER_FLAGS=-Wl,--as-needed "-DCMAKE_CUDA_FLAGS=-Xptxas -maxrregcount=64" >/dev/null
  attempt "$1" --build "my build"; want_success
  want has_function "$ARCH" helper "my build/libplain.so"
  for name in ipo own inherited conditional; do
    want test "$(registers hungry "my build/lib$name.so")" -le 64
    want not has_function "$ARCH" helper "my build/lib$name.so"
  done
  want test "$(image_size "my build/libown.so")" -lt "$(image_size "my build/libipo.so")"
  want test "$(find "my build" -name cmake_device_link.o -printf '%h\n' | sed 's|.*/||' | sort | xargs)" = "conditional.dir inherited.dir"
  attempt "$1" --build "my build"; want_success; want_unnamed Linking
}
check cmake "Unix Makefiles"
check "$NEW_CMAKE" Ninja
# Another limit links again.
"$NEW_CMAKE" "my build" "-DCMAKE_CUDA_FLAGS=-maxrregcount=40" >/dev/null; "$NEW_CMAKE" --build "my build" --target own
want test "$(registers hungry "my build/libown.so")" -le 40
# A compiler that is given another linker would never run us.
mkdir other; ln -s "$(command -v ld)" other/ld
attempt "$NEW_CMAKE" "my build" "-DCMAKE_SHARED_LINKER_FLAGS=-B$WORK/other"; want_named "keep their device links"
"$NEW_CMAKE" --build "my build" --target plain; want has_function "$ARCH" hungry "my build/libplain.so"
