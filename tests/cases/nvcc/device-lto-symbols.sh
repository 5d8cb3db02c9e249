# With the PTX that nvcc puts beside LTO-IR, -dlto objects extract members and override them like any others.
# needs: llvm
set_up; lto=(-dlto -nvvmpath="$SETUP/cuda/nvvm" -L"$CUDA_LIB" -lcudadevrt)
sed s/5a17c0d1/6b28d1e2/ helper.cu >again.cu; put variable.cu <<<'__device__ int late = 1; void *address() { return &late; }'
nvcc -arch=$ARCH -dlto -dc main.cu helper.cu again.cu variable.cu; cubin helper.c
archive libraw.a helper.cubin; archive libhelper.a helper.o
link "${lto[@]}" main.o libraw.a; want_ok; want_mark 5a17c0d1
link "${lto[@]}" libhelper.a main.o again.o; want_ok; want_mark 6b28d1e2; want_no_mark 5a17c0d1
link "${lto[@]}" main.o; want_failure; want_named "undefined symbol: helper" "referenced by main.o"

cuda_since 13.0 || exit 0
"$SETUP/cuda/bin/nvcc" -arch=$ARCH -dlto -r main.o helper.o -o partial.o; ld -r partial.o variable.o -o joined.o
link "${lto[@]}" joined.o; want_ok; want_defined entry late
