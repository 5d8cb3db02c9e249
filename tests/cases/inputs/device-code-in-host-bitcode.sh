# Under -flto, clang embeds device code in host bitcode. It is linked, also from a file of two modules.
# shellcheck shell=bash
# needs: llvm llvm-tools
put first.cu <<'END'
struct dim3 { unsigned x, y, z; };
extern "C" int cudaLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" __attribute__((device)) int helper(int);
extern "C" __attribute__((global)) void entry(int *p) { *p = helper(*p); }
__attribute__((device)) int only_the_host_reads = 3;
struct Task { virtual int run(); };
int Task::run() { return 1; }
int call(Task *task) { return task->run(); }
END
cuda_cc() {
  clang -w -x cuda -fgpu-rdc -nocudainc -nocudalib --cuda-path="$CUDA_PATH" -O1 -c first.cu -o first.o "$@"
  want test "$(head -c 2 first.o)" = BC
}
cubin helper.c; archive libh.a helper.cubin
cuda_cc --offload-new-driver --offload-arch=sm_80,sm_90 -flto
link first.o libh.a; want_silence; want_defined entry; want_mark 5a17c0d1
cuda_cc --offload-new-driver --offload-arch=sm_90 -flto -foffload-lto
link first.o libh.a; want_silence; want_defined entry only_the_host_reads
cuda_cc --offload-new-driver --offload-arch=sm_90 -flto=thin -Xarch_host -fwhole-program-vtables -fvisibility=hidden
want test "$(llvm-bcanalyzer -dump first.o | grep -c '<MODULE_BLOCK')" = 2
link first.o libh.a; want_silence; want_defined entry

# The older driver embeds a fat binary, as nvcc does.
nvcc -arch="$ARCH" -rdc=true -fatbin main.cu
cuda_cc --cuda-host-only --no-offload-new-driver -emit-llvm -Xclang -fcuda-include-gpubinary -Xclang main.fatbin
link first.o libh.a --register-link-binaries=list
# nvlink 13.5 remarks on a bare cubin in a link that registers.
sed -i '/has no host code/d' log; want_silence; want_defined entry
want grep -q "$(llvm-nm first.o | sed -n 's/.*__cudaRegisterLinkedBinary//p')" list
