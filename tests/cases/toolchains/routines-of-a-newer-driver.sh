# nvlink 13.5 leaves routines to the driver that are undefined symbols to an older one.
# needs: new-cuda old-cuda
for name in cudaDeviceMemcpyAsync cudaDeviceMemcpyBatchAsync; do
  module main.ptx <<<".extern .func $name(); .visible .entry entry() { call $name, (); ret; }"
  link --validate=static --cuda-path="$NEW_CUDA_PATH" main.ptx; want_ok
  link --cuda-path="$OLD_CUDA_PATH" main.ptx; want_failure; want_named "undefined symbol: $name"
done
