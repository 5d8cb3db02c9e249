# What `ld -r` has put behind the result of `nvcc -r` is linked or refused, also if it has only LTO-IR.
# shellcheck shell=bash
# needs: llvm cuda>=13.0
set_up; lto=(-dlto -L"$CUDA_LIB" -lcudadevrt)
put variable.cu <<<'__device__ int late = 1; void *address() { return &late; }'
put hidden.cu <<<'static __device__ int hidden = 0x6b28d1e2; void *hidden_address() { return &hidden; }'
echo 'void launch() { entry<<<1, 1>>>(0); }' >>main.cu
only=(-gencode 'arch=compute_90,code=lto_90')
nvcc "${only[@]}" -dc variable.cu hidden.cu
joined_links() {
  ld -r partial.o variable.o hidden.o -o joined.o
  link "${lto[@]}" joined.o; want_ok; want_defined entry late; want_mark 5a17c0d1; want_mark 6b28d1e2
}

nvcc "${only[@]}" -dc main.cu helper.cu
"$SETUP/cuda/bin/nvcc" -arch="$ARCH" -dlto -r main.o helper.o -o partial.o; joined_links
nvcc -arch="$ARCH" -dlto -dc main.cu helper.cu
"$SETUP/cuda/bin/nvcc" -arch="$ARCH" -dlto -r main.o helper.o -o partial.o; joined_links
fat main.cu helper.cu
nvcc -arch="$ARCH" -r main.o helper.o -o partial.o; joined_links
link joined.o; want_failure "LTO-IR needs -dlto"; want_named joined.o -dlto
