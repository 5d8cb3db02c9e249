# One flag turns us on under clang's offloading driver: for CUDA, and for OpenMP on both vendors.
# needs: llvm old-llvm llvm>=22 llvm-tools cuda>=12.4
SETUP="$WORK/set up"; set_up; export OFFLOAD_LINK_FLAGS=--trace
put kernel.cu <<<'__device__ int helper(int); __global__ void entry(int *p) { *p = helper(*p); } int main() { entry<<<1, 1>>>(0); }'
put callee.cu <<<'__device__ int helper(int x) { return x; }'
attempt clang++ --config="$SETUP/clang.cfg" --cuda-path="$SETUP/cuda" -w --offload-arch=$ARCH -fgpu-rdc -foffload-lto -O2 \
  kernel.cu callee.cu -L"$CUDA_LIB" -lcudart -o out
want_ok; want_named nvptx64-nvidia-cuda-sm_90; invoke inspect out; want_named "entry(int*)"
# Debian has no device runtime, so a few stubs stand for it.
put region.c <<<'int main(void) { int x = 1;
#pragma omp target map(x)
  x ^= 0x5a17c0d1; return x; }'
put runtime.c <<<'int __kmpc_target_init(void *a, void *b) { return -1; } void __kmpc_target_deinit(void) {}
int __kmpc_get_hardware_thread_id_in_block(void) { return 0; }'
for bin in "$LLVM_BIN" "$OLD_LLVM_BIN"; do
  for arch in $ARCH gfx90a; do
    PATH=$bin:$PATH; rm -f out
    if [ $arch = gfx90a ]; then amd_cc -flto -c runtime.c; else target_cc -flto -c runtime.c; fi
    attempt clang --config="$SETUP/clang.cfg" --cuda-path="$SETUP/cuda" -w -fopenmp --offload-arch=$arch -nogpulib -foffload-lto -O2 \
      region.c -Xoffload-linker "$WORK/runtime.o" -L"$LLVM_BIN/../lib" -o out
    want_ok; want_named "$WORK/runtime.o"; want_mark 5a17c0d1
  done
done
