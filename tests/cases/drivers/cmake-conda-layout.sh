# The same works on conda's layout, with CUDA 12.9.
# needs: old-cuda new-cmake ninja
export CUDA_PATH=$OLD_CUDA_PATH; set_up; . "$TESTDATA/diamond/build.sh"
diamond "$NEW_CMAKE" Ninja cuda; want grep -a 'release 12.9\|V12.9' -r build/CMakeFiles -l
diamond "$NEW_CMAKE" Ninja cuda-host-link
