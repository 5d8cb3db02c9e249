# Sourced by cases: diamond CMAKE GENERATOR TOOLCHAIN-FILE [OPTION...] builds this project in ./build.
diamond() {
  rm -rf build
  "$1" -S "$TESTDATA/diamond" -B build -G "$2" --toolchain "$SETUP/$3.cmake" '-DCMAKE_CUDA_ARCHITECTURES=80;90' "${@:4}" >/dev/null
  OFFLOAD_LINK_FLAGS=--time attempt "$1" --build build
  want_success; want_named "static validation"
  invoke inspect build/app
  want_named "linked cubin for sm_80" "linked cubin for sm_90" "both(int*)" only_the_host_launches
  CUDA_VISIBLE_DEVICES= attempt build/app
  want test "$RC" = 77
}
