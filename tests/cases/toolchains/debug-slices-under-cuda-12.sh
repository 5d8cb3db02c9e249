# The ptxas of CUDA 12.9 fails on a compile unit with only variables. Here a slice would have one.
# needs: llvm llvm-tools old-cuda
use_cuda "$OLD_CUDA_PATH"
python3 "$PROGRAMS/build.py" --format lto --flavour O0-g programs 3; cd programs/* || exit
link @link.rsp --lto-partitions=1000; want_ok; want grep -qF .debug_info <(readelf -SW out 2>&1)
