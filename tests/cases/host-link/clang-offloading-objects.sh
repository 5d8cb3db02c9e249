# clang's -fgpu-rdc objects would pass through a plain link, and every launch would fail.
# shellcheck shell=bash
# needs: llvm llvm-tools
. "$TESTDATA/host-link/lib.sh"
put offload.cu <<'END'
struct dim3 { unsigned x, y = 1, z = 1; dim3(unsigned x = 1) : x(x) {} };
extern "C" int cudaLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" int __cudaPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = 0);
extern "C" __attribute__((global)) void entry(int *p) { *p = 1; }
extern "C" void run() { entry<<<1, 1>>>(0); }
END
cuda_cc() { clang++ --cuda-path="$SETUP/cuda" --offload-arch="$ARCH" -fgpu-rdc -nogpuinc -w -c offload.cu "$@"; }
cuda_cc --offload-new-driver; archive liboffload.a offload.o
host_link app.o offload.o; want_failure; want_named offload.o --offload-link; want test ! -e out
host_link app.o liboffload.a -Wl,--gc-sections; want_failure; want_named "liboffload.a(offload.o)"; want test ! -e out
# A member that nothing takes does no harm, and both ways out work.
put run.c <<<'void run(void) {}'; host_link app.o -x c run.c -x none liboffload.a; want_silence
cat >>runtime.c <<<'void __cudaRegisterManagedVar(void) {} void __cudaRegisterSurface(void) {} void __cudaRegisterTexture(void) {}'
gcc -w -shared -fPIC runtime.c -o libcudart-stub.so
attempt clang++ --offload-link --config="$SETUP/clang.cfg" --cuda-path="$SETUP/cuda" -B"$SETUP/host" app.o offload.o "${RUNTIME[@]}" -o out
want_launch
cuda_cc --no-offload-new-driver; host_link app.o offload.o; want_launch
