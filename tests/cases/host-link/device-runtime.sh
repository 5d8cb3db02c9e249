# A program that launches kernels from the GPU gets its own libcudadevrt, also beside a library's.
# shellcheck shell=bash
. "$TESTDATA/host-link/lib.sh"
RUNTIME=(-L"$CUDA_LIB" -lcudart)
for name in library program; do
  put $name.cu <<<"__global__ void ${name}_child() {} __global__ void $name() { ${name}_child<<<1, 1>>>(); }"
done
put run.c <<<'void run(void) {}'; gcc -c run.c; fat library.cu program.cu kernel.cu helper.cu
runtimes() { readelf -p __nv_module_id out | awk '/cuda_device_runtime/ { count++ } END { print count + 0 }'; }
host_link -shared library.o; want_silence; want test "$(runtimes)" = 1; mv out liblaunches.so
host_link app.o run.o program.o ./liblaunches.so -lcudadevrt; want_silence; want test "$(runtimes)" = 1
host_link app.o kernel.o helper.o -lcudadevrt; want_silence; want test "$(runtimes)" = 0
