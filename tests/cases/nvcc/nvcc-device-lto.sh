# nvlink's own -lto switch is not mistaken for a library called "to".
# needs: llvm
for f in main helper; do nvcc -gencode arch=compute_90,code=lto_90 -dc $f.cu -o $f.o; done
link -lto -nvvmpath="$CUDA_PATH/nvvm" main.o helper.o -L"$CUDA_PATH/lib" -L"$CUDA_PATH/lib64" -lcudadevrt
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
