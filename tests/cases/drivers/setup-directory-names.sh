# setup refuses a directory that nvcc, CMake or make could not name. Any other works on every route.
# needs: llvm cmake ninja make
for name in $'caf\xe9' $'a\tb' $'a\nb' a{\",\#,\$,:,\;,[,\\,],\`,\|}b; do
  invoke setup "$name"; want_failure; want_named "choose another directory"; want test ! -e "$name"
done
SETUP="$WORK/é !%&'()*,<=>?@^{}~+"
invoke setup "$SETUP" --arch $ARCH; want_success; want_unnamed warning
(. "$SETUP/env.sh"; want test -x "$COMPILER_PATH/clang-nvlink-wrapper")
put project/CMakeLists.txt <<'EOF'
cmake_minimum_required(VERSION 3.21)
project(project CUDA)
add_executable(app app.cu)
set_property(TARGET app PROPERTY CUDA_SEPARABLE_COMPILATION ON)
EOF
put project/app.cu <<<'__global__ void entry() {} int main() { entry<<<1, 1>>>(); }'
build() { # source generator toolchain
  rm -rf build; cmake -S "$1" -B build -G "$2" --toolchain "$SETUP/$3.cmake" -DCMAKE_CUDA_ARCHITECTURES=90 >/dev/null
  OFFLOAD_LINK_FLAGS=--time attempt cmake --build build; want_success; want_named "static validation"
}
build "$SETUP/example" "Unix Makefiles" nvptx64
build project Ninja cuda
build project "Unix Makefiles" cuda-host-link
