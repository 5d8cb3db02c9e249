# clang declares another file's kernel as a plain function, which nvlink refuses. The program is
# valid: it links, or the error names both objects.
# needs: llvm llvm-tools
put bare.h <<'EOF'
#define __global__ __attribute__((global))
struct dim3 { unsigned x, y = 1, z = 1; dim3(unsigned x = 1) : x(x) {} };
extern "C" int cudaLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" int __cudaPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = 0);
EOF
put launch.cu <<<'__global__ void entry(int *); int main() { entry<<<1, 1>>>(0); }'
put kernel.cu <<<'__global__ void entry(int *p) { *p = 1; }'
set_up
clang++ --cuda-path="$SETUP/cuda" --offload-arch="$ARCH" -fgpu-rdc --offload-new-driver -nogpuinc \
  -w -include bare.h -c launch.cu kernel.cu
link launch.o kernel.o
if [ "$RC" = 0 ]; then
  want_ok; want_defined _Z5entryPi
else
  want_failure; want_named launch.o kernel.o
fi
