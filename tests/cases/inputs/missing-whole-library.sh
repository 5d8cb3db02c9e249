# A library that is asked for whole, and is not found, is an error beside a host object too.
# needs: llvm llvm-tools
put kernel.cu <<'EOF'
struct dim3 { unsigned x, y, z; };
extern "C" int cudaLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" __attribute__((global)) void entry(int *p) { *p = 1; }
EOF
clang -w -x cuda --offload-arch="$ARCH" --offload-new-driver -fgpu-rdc -nocudainc -nocudalib \
  --cuda-path="$CUDA_PATH" -O1 -c kernel.cu
link kernel.o; want_ok
link kernel.o --whole-archive -lnosuch; want_failure "libnosuch.a does not exist"; want_named nosuch
