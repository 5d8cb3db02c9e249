# The example project builds with each toolchain file, CMake and generator, in paths with spaces.
# needs: llvm old-llvm cmake new-cmake ninja make
SETUP="$WORK/set up é"; set_up; export OFFLOAD_LINK_FLAGS=--why-extract=why
build() { # cmake generator toolchain option...
  rm -rf "my build"; "$1" -S "$SETUP/example" -B "my build" -G "$2" --toolchain "$SETUP/$3.cmake" "${@:4}" >/dev/null
  "$1" --build "my build"; want grep gcd.c "my build/why"; want not grep unused "my build/why"
  CUDA_VISIBLE_DEVICES= attempt ctest --test-dir "my build"; want_success; want_named "gcd_3 (Skipped)"
}
build cmake "Unix Makefiles" nvptx64
build "$NEW_CMAKE" Ninja nvptx64 -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS_RELEASE="-O2 -flto=thin" -DOFFLOAD_LINK_ARCH=sm_80
invoke inspect "my build/kernels"; want_named "targets: sm_80" check_gcd
build cmake Ninja nvptx64 -DCMAKE_C_COMPILER="$OLD_LLVM_BIN/clang" -DCMAKE_CXX_COMPILER="$OLD_LLVM_BIN/clang++" -DCMAKE_C_FLAGS_RELEASE="-O2 -flto" -DCMAKE_BUILD_TYPE=Release
build cmake Ninja amdgcn
build "$NEW_CMAKE" "Unix Makefiles" amdgcn
