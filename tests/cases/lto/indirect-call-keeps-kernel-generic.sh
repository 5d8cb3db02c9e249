# LLVM takes a call through a pointer for harmless, and would have all of an OpenMP kernel's threads
# make it. The kernel has to stay in generic mode, where one does.
# needs: llvm llvm-tools llvm>=22
put region.c <<'EOF'
#pragma omp declare target
int count;
int once(int x) { return x + count++; }
int other(int x) { return x + 1; }
int (*stored)(int);
#pragma omp end declare target
int main(int x) {
#pragma omp target map(x)
  stored = x & 1 ? once : other;
#pragma omp target map(x)
  x = stored(x);
  return x;
}
EOF
# Debian has no device runtime, so a few stubs stand for it.
put runtime.c <<'EOF'
__attribute__((used)) volatile int state;
__attribute__((noinline)) int __kmpc_get_hardware_thread_id_in_block(void) { return state; }
__attribute__((noinline)) void __kmpc_barrier_simple_spmd(void *place, int thread) { state = 1; }
__attribute__((noinline)) int __kmpc_target_init(void *environment, void *launch) {
  __kmpc_barrier_simple_spmd(environment, __kmpc_get_hardware_thread_id_in_block());
  return state;
}
__attribute__((noinline)) void __kmpc_target_deinit(void) { state = 0; }
EOF
generic_kernels() { grep -cE '_kernel_environment"? = .*\{ i8 ., i8 ., i8 1,' log; }
static_llvm llvm-lto2 ld.lld
for ARCH in sm_90 gfx90a; do
  clang -w -O2 -fopenmp --offload-arch=$ARCH --offload-device-only -nogpulib -foffload-lto -c -emit-llvm region.c -o region.bc
  if [ $ARCH = gfx90a ]; then amd_cc -flto -c runtime.c; else target_cc -flto -c runtime.c; fi
  rm -rf out.temps; link region.bc runtime.o --save-temps -mllvm -pass-remarks-analysis=openmp-opt; want_ok
  want_named "preventing SPMD-mode execution" "to the called function"
  for slice in out.temps/*/*/optimised.bc; do llvm-dis "$slice" -o -; done >log
  want_unnamed offload.unknown
  want test "$(generic_kernels)" = 1

  # llvm-lto2 or ld.lld optimises.
  link region.bc runtime.o --llvm-path=static --lto-emit-llvm --time; want_ok
  want_named "OpenMP pass is off: region.bc calls through a pointer"
  llvm-dis out -o log; want test "$(generic_kernels)" = 1
done
