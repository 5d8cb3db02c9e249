# Device code that clang embedded in a host object is linked, for the architecture asked for.
# needs: llvm llvm>=22 llvm-tools
put kern.cu <<'EOF'
struct dim3 { unsigned x, y, z; };
extern "C" int cudaLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" __attribute__((device)) int helper(int);
extern "C" __attribute__((global)) void entry(int *p) { *p = helper(*p); }
EOF
cubin helper.c; archive libh.a helper.cubin
for lto in -fno-offload-lto -foffload-lto; do
  clang -w -x cuda --offload-arch=sm_80,sm_90 --offload-new-driver -fgpu-rdc $lto -nocudainc -nocudalib \
    --cuda-path="$CUDA_PATH" -O1 -c kern.cu -o kern.o
  link kern.o libh.a
  want_ok; want_defined entry; want_mark 5a17c0d1
done
bitcode main.c
llvm-offload-binary --image=file=main.bc,triple=nvptx64-nvidia-cuda,arch=sm_90,kind=openmp -o bare
link bare libh.a
want_ok; want_defined entry
